// tiny-ortho predict
#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "commands.hpp"
#include "locate.hpp"
#include "tiny_ortho/data/folders.hpp"
#include "tiny_ortho/io/safetensors.hpp"
#include "tiny_ortho/models/classifier.hpp"

namespace cli {
namespace {

using namespace tiny_ortho;
namespace fs = std::filesystem;

constexpr double least_sure_probability = 0.7;

std::vector<std::string> image_files(const std::vector<std::string>& inputs) {
  std::vector<std::string> files;
  for (const std::string& input : inputs) {
    if (!fs::is_directory(input)) {
      files.push_back(input);
      continue;
    }
    const std::vector<std::string> found = data::find_images(input);
    require(!found.empty(), "there are no images in ", input);
    for (const std::string& file : found) files.push_back((fs::path(input) / file).string());
  }
  return files;
}

// Only our own files carry their classes in their metadata.
bool is_trained_by_us(const fs::path& model) {
  const fs::path file = fs::is_directory(model) ? model / "model.safetensors" : model;
  return read_safetensors(file).metadata.contains("classes");
}

std::string json_line(const std::string& file, const Prediction& prediction,
                      const std::vector<std::string>& classes, const std::string& status) {
  nlohmann::ordered_json line = {{"file", file}, {"label", prediction.label}};
  for (std::size_t i = 0; i < classes.size(); ++i) {
    line["probabilities"][classes[i]] = prediction.probabilities[i];
  }
  line["logits"] = prediction.logits;
  if (!status.empty()) line["status"] = status;
  // A file's name need not be UTF-8, as JSON must be.
  return line.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace

void predict(const PredictRequest& request, Device device) {
  const std::vector<std::string> files = image_files(request.inputs);
  const fs::path model = locate(request.model);
  const Classifier classifier = Classifier::load(model);
  classifier.model().to(device);
  const bool has_status = is_trained_by_us(model);

  // One image at a time, so that no result depends on which other images were named.
  std::size_t failures = 0;
  for (const std::string& file : files) {
    Image image;
    try {
      image = read_image(file);
    } catch (const Error& error) {
      if (files.size() == 1) throw;
      fmt::print(stderr, "{}\n", error.what());
      ++failures;
      continue;
    }
    const Prediction prediction = classifier.predict(image);
    const double probability = prediction.probabilities[prediction.index];
    std::string status;
    if (has_status) status = probability >= least_sure_probability ? "ok" : "uncertain";
    if (request.json) {
      fmt::print("{}\n", json_line(file, prediction, classifier.classes(), status));
    } else {
      fmt::print("{}\t{}\t{:.4f}{}\n", file, prediction.label, probability,
                 has_status ? "\t" + status : "");
    }
  }
  require(failures == 0, "could not read ", failures, " of ", files.size(), " images");
}

}  // namespace cli
