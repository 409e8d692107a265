// tiny-ortho explain
#include <fmt/core.h>

#include "commands.hpp"
#include "images.hpp"
#include "locate.hpp"
#include "outputs.hpp"
#include "tiny_ortho/data/label_table.hpp"
#include "tiny_ortho/eval/grad_cam.hpp"

namespace cli {
namespace {

using namespace tiny_ortho;
namespace fs = std::filesystem;

// No file is ever replaced: one of the inputs may lie in the folder.
fs::path unused_name(const fs::path& folder, const fs::path& input, Numbering& numbering) {
  const auto path_of = [&](const std::string& stem) { return folder / (stem + ".png"); };
  return path_of(numbering.next(input.stem().string() + "-grad-cam",
                                [&](const std::string& stem) { return !exists(path_of(stem)); }));
}

}  // namespace

Job explain_command(const Command& command) {
  struct Request {
    std::string model, out, label, encoding = "UTF-8";
    std::vector<std::string> inputs;
  };
  const auto request = std::make_shared<Request>();
  command.option("model", request->model, "A run's folder or model file, a timm folder or a hub id",
                 true);
  command.list("images", request->inputs, "Image files, folders of them, or tables");
  command.option("--out", request->out, "A folder for the maps", true);
  command.option("--class", request->label,
                 "The class whose evidence to show; by default, the predicted one");

  command.option("--encoding", request->encoding, "A table's text encoding, such as windows-1252");
  return [request](const Hardware& hardware) {
    const std::vector<std::string> files = image_files(request->inputs);
    const Classifier classifier = Classifier::load(locate_model(request->model));
    classifier.model().to(hardware.device);
    classifier.model().freeze();  // so that the tape starts at the map's layer
    const std::optional<Index> asked = data::find_class(classifier.classes(), request->label);
    if (!request->label.empty() && !asked)
      throw Misuse("--class: the model has no class '", request->label, "'");

    Numbering numbering;
    const auto draw = [&](const std::vector<std::string>& names, std::span<const Image> images) {
      const std::vector<eval::Explanation> found = eval::explain(classifier, images, asked);
      std::vector<std::string> pictures(found.size());
      parallel_for(std::ssize(found),
                   [&](Index i) { pictures[i] = encode_image(found[i].picture(), ".png"); });
      for (std::size_t i = 0; i < found.size(); ++i) {
        const fs::path path = unused_name(request->out, names[i], numbering);
        write_file(path, pictures[i]);
        fmt::print("{}\t{}\t{:.4f}\t{}\n", names[i], classifier.classes()[found[i].label],
                   found[i].probability, path.string());
      }
    };
    for (const std::string& input : request->inputs) {
      if (!is_table(input)) continue;
      const data::Dataset listed =
          data::read_label_table(input, {.use = data::Use::looking, .encoding = request->encoding});
      require(static_cast<bool>(listed.read), input, " has no column named 'file'");
      for (Index i = 0; i < std::ssize(listed.samples); ++i)
        draw({listed.samples[i].file}, std::array{listed.picture(i)});
    }
    const auto draw_all = [&](const std::vector<std::size_t>& places,
                              const std::vector<Image>& images) {
      std::vector<std::string> names;
      for (const std::size_t place : places) names.push_back(files[place]);
      draw(names, images);
    };
    require_all_read(for_each_batch(files, draw_all), files);
  };
}

}  // namespace cli
