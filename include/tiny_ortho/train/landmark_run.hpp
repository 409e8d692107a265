// A whole landmark run: from annotated images to a folder with a detector and its results.
#pragma once

#include <functional>
#include <map>

#include "tiny_ortho/eval/landmarks.hpp"
#include "tiny_ortho/models/landmark_detector.hpp"
#include "tiny_ortho/train/landmark_settings.hpp"
#include "tiny_ortho/train/run.hpp"

namespace tiny_ortho::train {

struct LandmarkEpoch {
  std::array<double, detection::loss_names.size()> losses{};  ///< the means, in training
  double validation_error =
      0;  ///< the mean, as a share of the diagonal; a missed point counts as 1

  double loss() const { return std::accumulate(losses.begin(), losses.end(), 0.0); }
};

/// The number of the epoch that a run keeps, from 1.
inline Index best_epoch(const std::vector<LandmarkEpoch>& epochs) {
  return std::ranges::min_element(epochs, {}, &LandmarkEpoch::validation_error) - epochs.begin() +
         1;
}

/// Of something worked out from the landmarks, such as an angle.
struct MeasurementError {
  std::string name, unit;
  Index count = 0;
  double mean_absolute = 0;
  double bias = 0;  ///< the mean of detected less annotated
};

struct LandmarkResults {
  data::LandmarkSet set;
  std::vector<LandmarkEpoch> epochs;
  std::vector<std::optional<LandmarkFinding>> findings{};  ///< one for each image
  std::map<data::Split, std::vector<MeasurementError>> measurements{};

  Landmarks found(Index sample) const {
    const std::optional<LandmarkFinding>& finding = findings.at(sample);
    return finding ? finding->points : Landmarks(set.names.size());
  }

  std::vector<eval::PointError> errors_of(data::Split split) const {
    std::vector<eval::PointError> errors;
    for (const Index i : set.images.members(split))
      std::ranges::copy(eval::point_errors(set.annotations[i], found(i)),
                        std::back_inserter(errors));
    return errors;
  }

  data::Split last_split() const {
    return set.images.members(data::Split::test).empty() ? data::Split::validation
                                                         : data::Split::test;
  }
};

struct LandmarkRunOptions {
  /// Its resume, device, locate, recalls_finished, save_every, on_reading, on_dataset, on_step and
  /// on_predicting.
  RunOptions run{};
  std::function<void(const std::vector<LandmarkEpoch>&, Index all_epochs)> on_epoch = {};
  /// Before the metrics are written. It may add measurements, and write a report.
  std::function<void(const std::filesystem::path&, const LandmarkSettings&, LandmarkResults&)>
      on_results = {};
};

/// Inspects and splits the images, trains, and writes model.safetensors, config.toml, history.csv,
/// points.csv and metrics.json in `folder`. Resuming a finished run returns nothing.
TINY_ORTHO_API std::optional<LandmarkResults> run_landmarks(data::LandmarkSet set,
                                                            const LandmarkSettings& settings,
                                                            const std::filesystem::path& folder,
                                                            const LandmarkRunOptions& options = {});

/// What a reader of these points must know, if anything.
inline std::string note_on(const LandmarkFinding& finding, const std::vector<std::string>& names) {
  std::vector<std::string> notes, unsure;
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (!finding.points[i]) unsure.push_back(names[i]);
  }
  if (finding.is_mirrored) notes.emplace_back("mirrored");
  if (!unsure.empty()) notes.push_back("not found: " + text::listed(unsure, " "));
  return text::listed(notes, "; ");
}

/// A table of points starts with some columns of its writer's own, and goes on with these.
TINY_ORTHO_API std::string points_header(const std::vector<std::string>& names);
TINY_ORTHO_API std::string points_row(const std::optional<LandmarkFinding>& finding,
                                      std::optional<Place> spacing,
                                      const std::vector<std::string>& names);

}  // namespace tiny_ortho::train

#ifndef TINY_ORTHO_COMPILED
#include "tiny_ortho/train/landmark_run_impl.hpp"
#endif
