// tiny-ortho landmarks train, and landmarks predict
#include <fmt/core.h>

#include <set>

#include "commands.hpp"
#include "images.hpp"
#include "landmark_console.hpp"
#include "outputs.hpp"
#include "tiny_ortho/data/landmark_json.hpp"
#include "tiny_ortho/report/overlay.hpp"

namespace cli {
namespace {

using namespace tiny_ortho;
namespace fs = std::filesystem;

// Writes each image's overlay and LabelMe file, and gathers the table of all.
class PointWriter {
 public:
  PointWriter(const LandmarkDetector& detector, fs::path folder, std::optional<Place> spacing)
      : detector_(detector),
        folder_(std::move(folder)),
        spacing_(spacing),
        table_("file," + train::points_header(detector.names)) {}

  void add(const std::string& file, const Image& image) {
    const std::optional<LandmarkFinding> finding = detector_.find(image);
    const std::optional<Place> spacing = data::spacing_of(file, {}, spacing_, file);
    table_ += text::csv_cell(train::as_utf8(path_from(folder_, file)), "./") + "," +
              train::points_row(finding, spacing, detector_.names);
    if (!finding) return fmt::print("{}\tno detection\n", file);

    const std::string stem = unused_stem(train::as_utf8(file));
    report::Overlay overlay(image);
    overlay.dots(finding->points, report::detected_colour);
    overlay.names(finding->points, detector_.names, report::detected_colour);
    write_image(folder_ / "overlays" / (stem + ".jpg"), overlay.image());

    // LabelMe opens neither DICOM nor 16 bits, and JSON cannot hold every name. Those get a copy.
    const std::set<std::string> plain{".jpg", ".jpeg", ".png", ".bmp"};
    const bool needs_copy = image.bits() > 8 || train::as_utf8(file) != file ||
                            !plain.contains(text::lower_case(fs::path(file).extension().string()));
    if (needs_copy) write_image(folder_ / "labelme" / (stem + ".png"), to_8_bits(image));
    write_file(folder_ / "labelme" / (stem + ".json"),
               data::labelme_json(needs_copy ? stem + ".png" : path_from(folder_ / "labelme", file),
                                  image, detector_.names, {finding->points, spacing}));
    fmt::print("{}\t{} landmarks\t{:.4f}\t{}\n", file,
               std::ranges::count_if(finding->points, &std::optional<Place>::has_value),
               finding->mean_confidence(), train::note_on(*finding, detector_.names));
  }

  void finish() const { write_file(folder_ / "points.csv", table_); }

 private:
  static std::string path_from(const fs::path& folder, const fs::path& file) {
    return file.is_absolute() ? file.string() : fs::proximate(file, fs::absolute(folder)).string();
  }

  // Some file systems take no notice of letter case.
  std::string unused_stem(const fs::path& file) {
    return numbering_.next(file.stem().string(), [&](const std::string& stem) {
      return stems_.insert(text::lower_case(stem)).second;
    });
  }

  const LandmarkDetector& detector_;
  fs::path folder_;
  std::optional<Place> spacing_;
  std::string table_;
  Numbering numbering_;
  std::set<std::string> stems_;
};

}  // namespace

Job train_landmarks_command(const Command& command) {
  struct Request : Destination {
    train::Choices choices;
  };
  const auto request = std::make_shared<Request>();
  command.landmark_settings(request->choices);
  command.destination(*request, "the detector and its results");
  return [request](const Hardware& hardware) {
    const train::LandmarkSettings settings =
        checking_usage([&] { return train::landmark_settings_from(request->choices); });
    const data::LandmarkSet set = read_annotations(
        settings.data, {.patient = settings.patient, .encoding = settings.encoding},
        settings.landmarks, settings.spacing);
    train::LandmarkRunOptions options = landmark_console_options(hardware.device, *request);
    options.run.on_dataset = [&, describe = options.run.on_dataset](const data::Dataset& images) {
      fmt::print(stderr, "Landmarks: {}\n", text::listed(set.names));
      describe(images);
      if (!std::ranges::all_of(set.annotations,
                               [](const auto& x) { return x.spacing.has_value(); }))
        fmt::print(stderr,
                   "Note: images with no pixel spacing get no errors in millimetres; --spacing "
                   "gives one\n");
    };
    const auto results = train::run_landmarks(set, settings, request->out, options);
    if (!results) return fmt::print("The run in {} has finished already\n", request->out);
    print_results(*results);
    fmt::print("The detector and its results are in {0}; open {0}/report.html\n", request->out);
  };
}

Job predict_landmarks_command(const Command& command) {
  struct Request {
    std::string model, out;
    std::vector<std::string> inputs;
    std::optional<double> spacing;
  };
  const auto request = std::make_shared<Request>();
  command.option("model", request->model, "A landmark run's folder, or its model file", true);
  command.list("images", request->inputs, "Image files, or folders of them");
  command.option("--out", request->out, "A new folder for points.csv, overlays and LabelMe files",
                 true);
  command.option("--spacing", request->spacing,
                 "Millimetres for each pixel, to pass on to `measure`");
  return [request](const Hardware& hardware) {
    const auto spacing = checking_usage([&] {
      return request->spacing ? std::optional(data::checked_spacing(*request->spacing, "--spacing"))
                              : std::nullopt;
    });
    if (std::ranges::any_of(request->inputs, [](const auto& input) { return is_table(input); }))
      throw Misuse("name images or folders, not a table");
    NewFolder::check(request->out);  // a clinician's corrections may lie there
    const std::vector<std::string> files = image_files(request->inputs);
    for (const std::string& file : files) {
      if (spacing) data::spacing_of(file, {}, spacing, file);  // to refuse before any work
    }
    const LandmarkDetector detector = load_detector(request->model);
    detector.network().to(hardware.device);
    const NewFolder folder(request->out);
    PointWriter writer(detector, request->out, spacing);
    const auto unreadable = for_each_batch(
        files, [&](const std::vector<std::size_t>& places, const std::vector<Image>& images) {
          for (std::size_t i = 0; i < places.size(); ++i) writer.add(files[places[i]], images[i]);
        });
    writer.finish();
    require_all_read(unreadable, files);
  };
}

}  // namespace cli
