// tiny-ortho sort
#include <fmt/core.h>

#include <map>

#include "commands.hpp"
#include "images.hpp"
#include "locate.hpp"
#include "outputs.hpp"
#include "tiny_ortho/io/file.hpp"
#include "tiny_ortho/models/classifier.hpp"

namespace cli {
namespace {

using namespace tiny_ortho;
namespace fs = std::filesystem;

constexpr const char* review = "review";

struct SortRequest {
  std::string folder, out;
  std::vector<std::string> models;
};

// A class's name comes from a file, so it must not be able to lead to another folder.
std::string folder_name(std::string name) {
  name = text::replaced(text::replaced(name, "/", "_"), std::string(1, '\0'), "_");
  return name.empty() || name.starts_with('.') || name == review ? join_text("_", name) : name;
}

class Sorter {
 public:
  Sorter(const std::vector<std::string>& sources, Device device) {
    for (const std::string& source : sources) {
      const fs::path path = fs::weakly_canonical(locate_model(source));
      const Classifier& model = models_.emplace_back(Classifier::load(path));
      require(model.confidence().has_value(), source,
              " cannot tell what it does not know; use a model that a finished run made");
      model.model().to(device);
      const fs::path name =
          (path.filename() == "model.safetensors" ? path.parent_path() : path).stem();
      prefixes_.push_back(sources.size() > 1 ? name.string() + "_" : "");
    }
  }

  // An image is placed only if exactly one model finds it familiar, and that one is sure.
  std::vector<std::string> places_for(const std::vector<Image>& images) const {
    std::vector<std::string> places(images.size(), review);
    std::vector<int> claims(images.size());
    for (std::size_t m = 0; m < models_.size(); ++m) {
      const std::vector<Prediction> predictions = models_[m].predict(images);
      for (std::size_t i = 0; i < images.size(); ++i) {
        if (predictions[i].status == Status::unfamiliar) continue;
        const bool is_clear = ++claims[i] == 1 && predictions[i].status == Status::ok;
        places[i] = is_clear ? folder_name(prefixes_[m] + predictions[i].label) : review;
      }
    }
    return places;
  }

 private:
  std::vector<Classifier> models_;
  std::vector<std::string> prefixes_;
};

void sort_images(const SortRequest& request, Device device) {
  if (request.models.empty()) throw Misuse("--models is required");
  require(fs::is_directory(request.folder), request.folder, " is not a folder");
  NewFolder::check(request.out);
  const std::vector<std::string> files = image_files({request.folder});
  const Sorter sorter(request.models, device);
  const NewFolder folder(request.out);

  const auto is_visible_file = [](const fs::directory_entry& entry) {
    return entry.is_regular_file() && !entry.path().filename().string().starts_with('.');
  };
  const Index others =
      std::ranges::count_if(fs::recursive_directory_iterator(request.folder), is_visible_file) -
      std::ssize(files);
  if (others > 0)
    fmt::print(stderr, "Note: {} other files, such as a camera's raw ones, are not copied\n",
               others);
  std::map<std::string, Index> counts;
  const auto copy = [&](std::size_t file, const std::string& place) {
    write_file(
        fs::path(request.out) / place / fs::path(files[file]).lexically_relative(request.folder),
        map_file(files[file]).bytes);
    ++counts[place];
  };
  const auto place_all = [&](const std::vector<std::size_t>& positions,
                             const std::vector<Image>& images) {
    const std::vector<std::string> places = sorter.places_for(images);
    for (std::size_t i = 0; i < places.size(); ++i) copy(positions[i], places[i]);
  };
  for (const std::size_t unreadable : for_each_batch(files, place_all)) copy(unreadable, review);
  for (const auto& [place, count] : counts)
    fmt::print("{:>6}  {}\n", count, (fs::path(request.out) / place).string());
}

}  // namespace

Job sort_command(const Command& command) {
  const auto request = std::make_shared<SortRequest>();
  command.option("folder", request->folder, "The images, which are left as they are", true);
  command.list("--models,--model", request->models,
               "One trained model for each kind of image, as A,B", ',');
  command.option("--out", request->out,
                 "A new folder for the copies; doubtful ones go in its review/", true);
  return [request](const Hardware& hardware) { sort_images(*request, hardware.device); };
}

}  // namespace cli
