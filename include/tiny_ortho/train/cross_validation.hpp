// Training each of some arms on the same k folds, and what their scores say.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tiny_ortho/data/folds.hpp"
#include "tiny_ortho/eval/t_tests.hpp"
#include "tiny_ortho/train/experiment.hpp"

namespace tiny_ortho::train {

/// One arm's runs, in the order of the folds.
struct FoldedArm {
  std::string name;
  std::vector<Trial> folds;

  /// Each fold's test figure. None, if any fold leaves it undefined.
  std::vector<double> scores(eval::Figure eval::Metrics::*field) const {
    std::vector<double> all;
    for (const Trial& fold : folds) {
      const eval::Figure score = fold.results.test.value().*field;
      if (!score) return {};
      all.push_back(*score);
    }
    return all;
  }

  /// Every sample, as the model that tested on it saw it.
  std::vector<eval::Outcome> outcomes() const {
    std::vector<eval::Outcome> all;
    for (const Trial& fold : folds) {
      for (const eval::Outcome& outcome : fold.results.outcomes_of(data::Split::test))
        all.push_back(outcome);
    }
    return all;
  }
};

struct CrossValidation {
  std::vector<FoldedArm> arms;        ///< later ones are tested against the first
  std::vector<std::string> diverged;  ///< the names of runs whose whole arm is left out
};

/// Each arm on each of `data::make_folds`, for `Experiment::run_all`.
inline std::vector<Arm> on_each_fold(const std::vector<Arm>& arms,
                                     const std::vector<data::Dataset>& folds) {
  std::vector<Arm> runs;
  for (const Arm& arm : arms) {
    for (std::size_t fold = 0; fold < folds.size(); ++fold)
      runs.push_back({join_text(arm.name, ", fold ", fold + 1), arm.settings, folds[fold]});
  }
  return runs;
}

/// From the trials of those runs.
inline CrossValidation collect_folds(const std::vector<Arm>& arms,
                                     const std::vector<std::optional<Trial>>& trials) {
  CrossValidation all;
  const std::size_t folds = trials.size() / arms.size();
  for (std::size_t i = 0; i < arms.size(); ++i) {
    FoldedArm arm{arms[i].name, {}};
    for (std::size_t fold = 0; fold < folds; ++fold) {
      if (const std::optional<Trial>& trial = trials[i * folds + fold]) {
        arm.folds.push_back(*trial);
      } else {
        all.diverged.push_back(join_text(arm.name, ", fold ", fold + 1));
      }
    }
    if (arm.folds.size() == folds) all.arms.push_back(arm);
  }
  require(!all.arms.empty(), "every arm diverged in some fold; try a lower learning rate");
  return all;
}

/// Each sample's test prediction, for each arm.
inline std::string predictions_csv(const CrossValidation& all) {
  std::string table =
      "arm,fold," + predictions_header(all.arms.at(0).folds.at(0).results.dataset.classes);
  for (const auto& [name, folds] : all.arms) {
    for (std::size_t fold = 0; fold < folds.size(); ++fold) {
      for (const Index sample : folds[fold].results.dataset.members(data::Split::test))
        table += join_text(text::csv_cell(name), ",", fold + 1, ",",
                           prediction_row(folds[fold].results, sample));
    }
  }
  return table;
}

TINY_ORTHO_API std::string metrics_json(const CrossValidation& all);

}  // namespace tiny_ortho::train

#ifndef TINY_ORTHO_COMPILED
#include "tiny_ortho/train/cross_validation_impl.hpp"
#endif
