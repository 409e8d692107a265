// tiny-ortho explain
#include <fmt/core.h>

#include "commands.hpp"
#include "images.hpp"
#include "locate.hpp"
#include "tiny_ortho/eval/grad_cam.hpp"

namespace cli {
namespace {

using namespace tiny_ortho;
namespace fs = std::filesystem;

// No file is ever replaced: two inputs may share a name, and one may lie in the folder.
fs::path unused_name(const fs::path& folder, const fs::path& input) {
  const std::string stem = input.stem().string() + "-grad-cam";
  fs::path path = folder / (stem + ".png");
  for (int copy = 2; exists(path); ++copy) path = folder / join_text(stem, "-", copy, ".png");
  return path;
}

}  // namespace

Job explain_command(const Command& command) {
  struct Request {
    std::string model, out, label;
    std::vector<std::string> inputs;
  };
  const auto request = std::make_shared<Request>();
  command.option("model", request->model, "A run's folder or model file, a timm folder or a hub id",
                 true);
  command.list("images", request->inputs, "Image files, or folders of them");
  command.option("--out", request->out, "A folder for the maps", true);
  command.option("--class", request->label,
                 "The class whose evidence to show; by default, the predicted one");

  return [request](const Hardware& hardware) {
    const std::vector<std::string> files = image_files(request->inputs);
    const Classifier classifier = Classifier::load(locate(request->model));
    classifier.model().to(hardware.device);
    classifier.model().freeze();  // so that the tape starts at the map's layer
    const std::optional<Index> asked = data::find_class(classifier.classes(), request->label);
    if (!request->label.empty() && !asked)
      throw Misuse("--class: the model has no class '", request->label, "'");

    const auto draw = [&](const std::vector<std::size_t>& places,
                          const std::vector<Image>& images) {
      const std::vector<Prediction> predictions = classifier.predict(images);
      for (std::size_t i = 0; i < places.size(); ++i) {
        const Index label = asked.value_or(predictions[i].index);
        const fs::path path = unused_name(request->out, files[places[i]]);
        write_image(path, eval::explain(classifier, images[i], label).picture());
        fmt::print("{}\t{}\t{:.4f}\t{}\n", files[places[i]], classifier.classes()[label],
                   predictions[i].probabilities[label], path.string());
      }
    };
    require_all_read(for_each_batch(files, draw), files);
  };
}

}  // namespace cli
