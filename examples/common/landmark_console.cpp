#include "landmark_console.hpp"

#include <fmt/format.h>

#include "console.hpp"
#include "progress.hpp"
#include "tiny_ortho/data/read_landmarks.hpp"
#include "tiny_ortho/ortho/measurement_errors.hpp"
#include "tiny_ortho/report/landmark_sections.hpp"

namespace cli {

using namespace tiny_ortho;

data::LandmarkSet read_annotations(const std::string& path, const data::ReadOptions& table,
                                   const std::vector<std::string>& landmarks, double spacing) {
  data::LandmarkSet set = data::read_landmarks(
      path, {table, landmarks, spacing != 0 ? std::optional(spacing) : std::nullopt});
  const ortho::Cephalometer refuses_two_names_for_one_landmark(set);
  return set;
}

train::LandmarkRunOptions landmark_console_options(Device device, const Destination& destination) {
  const auto bar = std::make_shared<ProgressBar>();
  train::LandmarkRunOptions options{console_options(device, destination)};
  options.run.on_dataset = [](const data::Dataset& images) {
    for (const std::string& note : images.notes) fmt::print(stderr, "Note: {}\n", note);
    for (const data::Split split : data::all_splits)
      fmt::print(stderr, "  {:<10} {:>6} images\n", to_string(split), images.members(split).size());
  };
  options.run.on_step = [=](const train::Progress& at) {
    bar->show(fmt::format("Epoch {:>2}/{}  loss {:.4f}", at.epoch, at.epochs, at.loss),
              (at.epoch - 1) * at.steps + at.step, at.epochs * at.steps);
  };
  options.on_epoch = [=](const std::vector<train::LandmarkEpoch>& epochs, Index all) {
    bar->clear();
    print_progress(fmt::format(
        "Epoch {:>2}/{}  train loss {:.4f}  validation error {:.2f}% of the diagonal{}{}\n",
        epochs.size(), all, epochs.back().loss(), 100 * epochs.back().validation_error,
        std::ssize(epochs) < all ? "  " + bar->time_left() + " left" : "",
        best_epoch(epochs) == std::ssize(epochs) ? "  (best so far)" : ""));
  };
  options.on_results = [](const std::filesystem::path& folder,
                          const train::LandmarkSettings& settings,
                          train::LandmarkResults& results) {
    ortho::add_measurement_errors(results);
    report::write_landmark_run(folder, settings, results);
  };
  return options;
}

void print_results(const train::LandmarkResults& results) {
  fmt::print("Kept epoch {} of {}\n", best_epoch(results.epochs), results.epochs.size());
  const report::Rows validation = report::landmark_table(results, data::Split::validation);
  const report::Rows test = report::landmark_table(results, data::Split::test);
  fmt::print("{:<24} {:>10} {:>10}\n", "", "validation", "test");
  for (std::size_t i = 1; i < test[0].size(); ++i)
    fmt::print("{:<24} {:>10} {:>10}\n", test[0][i], validation[1][i], test[1][i]);
  if (!results.measurements.contains(results.last_split())) return;
  for (const train::MeasurementError& error : results.measurements.at(results.last_split()))
    fmt::print("Mean absolute error of {}, {}: {:.2f} {}\n", error.name,
               to_string(results.last_split()), error.mean_absolute, error.unit);
}

}  // namespace cli
