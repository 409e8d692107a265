// tiny-ortho predict
#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <span>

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

void print_prediction(const std::string& file, const Prediction& prediction,
                      const std::vector<std::string>& classes, bool has_status, bool json) {
  const double probability = prediction.probabilities[prediction.index];
  std::string status;
  if (has_status) status = probability >= least_sure_probability ? "ok" : "uncertain";
  if (json) return fmt::print("{}\n", json_line(file, prediction, classes, status));
  fmt::print("{}\t{}\t{:.4f}{}\n", file, prediction.label, probability,
             has_status ? "\t" + status : "");
}

// The images that could be read, and for each file the reason why not, if any.
struct Decoded {
  std::vector<Image> images;
  std::vector<std::string> errors;
};

Decoded read_images(std::span<const std::string> files) {
  Decoded decoded{std::vector<Image>(files.size()), std::vector<std::string>(files.size())};
  parallel_for(std::ssize(files), [&](Index i) {
    try {
      decoded.images[i] = read_image(files[i]);
    } catch (const Error& error) {
      decoded.errors[i] = error.what();
    }
  });
  std::erase_if(decoded.images, [](const Image& image) { return image.width() == 0; });
  return decoded;
}

}  // namespace

void predict(const PredictRequest& request, Device device) {
  const std::vector<std::string> files = image_files(request.inputs);
  const fs::path model = locate(request.model);
  const Classifier classifier = Classifier::load(model);
  classifier.model().to(device);
  const bool has_status = is_trained_by_us(model);

  // An image's result does not depend on its batch, so the size is only a matter of speed.
  const std::size_t batch = std::clamp(2 * thread_count(), 8, 32);
  std::size_t failures = 0;
  for (std::size_t first = 0; first < files.size(); first += batch) {
    const auto group = std::span(files).subspan(first, std::min(batch, files.size() - first));
    const auto [images, errors] = read_images(group);
    const std::vector<Prediction> predictions = classifier.predict(images);
    auto prediction = predictions.begin();
    for (std::size_t i = 0; i < group.size(); ++i) {
      if (errors[i].empty()) {
        print_prediction(group[i], *prediction++, classifier.classes(), has_status, request.json);
        continue;
      }
      require(files.size() > 1, errors[i]);
      fmt::print(stderr, "{}\n", errors[i]);
      ++failures;
    }
  }
  require(failures == 0, "could not read ", failures, " of ", files.size(), " images");
}

}  // namespace cli
