// Shows the parity tests what the library makes of images, pretrained weights and predictions.
//
//   image-probe decode OUT IMAGE...             writes OUT/0.png, OUT/1.png and so on
//   image-probe resize OUT IMAGE WIDTH HEIGHT INTERPOLATION
//   image-probe input OUT IMAGE WIDTH HEIGHT INTERPOLATION FIT CROP_FRACTION
//   image-probe transfer OUT WEIGHTS ARCHITECTURE WIDTH HEIGHT
//   image-probe copy OUT SAFETENSORS
//   image-probe grad-cam OUT MODEL IMAGE CLASS
//   image-probe metrics OUT SAFETENSORS         of "labels" and "probabilities", as metrics.json
//   image-probe mcnemar OUT FIRST SECOND
#include <exception>
#include <filesystem>
#include <iostream>
#include <string>
#include <vector>

#include "tiny_ortho/eval/grad_cam.hpp"
#include "tiny_ortho/io/file.hpp"
#include "tiny_ortho/io/image.hpp"
#include "tiny_ortho/io/safetensors.hpp"
#include "tiny_ortho/models/classifier.hpp"
#include "tiny_ortho/train/results.hpp"

namespace {

using namespace tiny_ortho;

std::string metrics_of(const StateDict& given) {
  const Tensor& probabilities = given.at("probabilities");
  train::Results results;
  results.dataset.classes = {std::vector<std::string>(probabilities.size(1)), true};
  for (const Index label : given.at("labels").to_vector<Index>()) {
    results.outcomes.push_back(
        {label, select(probabilities, 0, std::ssize(results.outcomes)).to_vector<double>()});
  }
  results.test = measure_with_intervals(results.outcomes, results.dataset.classes);
  return metrics_json(results);
}

void probe(const std::string& command, const std::filesystem::path& output,
           const std::vector<std::string>& arguments) {
  const auto number = [&](int position) { return Index{std::stol(arguments.at(position))}; };
  if (command == "decode") {
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      write_image(output / join_text(i, ".png"), read_image(arguments[i]));
    }
  } else if (command == "resize") {
    write_image(output, resize(read_image(arguments.at(0)), number(1), number(2),
                               parse_interpolation(arguments.at(3))));
  } else if (command == "input") {
    const Preprocessing steps{.width = number(1),
                              .height = number(2),
                              .fit_mode = parse_fit(arguments.at(4)),
                              .crop_fraction = std::stod(arguments.at(5)),
                              .interpolation = parse_interpolation(arguments.at(3))};
    std::vector<float> input(steps.height * steps.width * 3);
    steps.normalise(steps.fit(read_image(arguments.at(0))), input);
    write_safetensors(output, {{"input", Tensor::from(input, {steps.height, steps.width, 3})}});
  } else if (command == "transfer") {
    const Task task{.classes = {"A", "B", "C"}, .width = number(2), .height = number(3)};
    Classifier::create(models::find(arguments.at(1)), task, models::read_weights(arguments.at(0)))
        .save(output);
  } else if (command == "grad-cam") {
    write_safetensors(output, {{"map", eval::explain(Classifier::load(arguments.at(0)),
                                                     read_image(arguments.at(1)), number(2))
                                           .map}});
  } else if (command == "metrics") {
    write_file(output, metrics_of(read_safetensors(arguments.at(0)).tensors));
  } else if (command == "mcnemar") {
    write_file(output, join_text(eval::McNemar(number(0), number(1)).p()));
  } else {
    require(command == "copy", "unknown command ", command);
    const TensorFile file = read_safetensors(arguments.at(0));
    write_safetensors(output, file.tensors, file.metadata);
  }
}

}  // namespace

int main(int argc, char** argv) {
  try {
    require(argc > 3, "usage: image-probe COMMAND OUT ARGUMENT...");
    probe(argv[1], argv[2], {argv + 3, argv + argc});
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
