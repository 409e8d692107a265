// The text of a run's history.csv, predictions.csv and metrics.json.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tiny_ortho/core/linkage.hpp"
#include "tiny_ortho/data/dataset.hpp"
#include "tiny_ortho/eval/metrics.hpp"
#include "tiny_ortho/train/history.hpp"

namespace tiny_ortho::train {

struct Results {
  History history;
  std::vector<eval::Outcome> outcomes;  ///< one for each sample of the dataset
  eval::Metrics validation;
  std::optional<eval::Metrics> test;  ///< empty if there were too few images to set any aside
};

/// JSON holds only UTF-8, which a folder's name need not be. Stray bytes become U+FFFD.
TINY_ORTHO_API std::string as_utf8(const std::string& name);

TINY_ORTHO_API std::string history_csv(const History& history);
TINY_ORTHO_API std::string predictions_csv(const data::Dataset& dataset, const Results& results);
TINY_ORTHO_API std::string metrics_json(const data::Classes& classes, const Results& results);

}  // namespace tiny_ortho::train

#ifndef TINY_ORTHO_COMPILED
#include "tiny_ortho/train/results_impl.hpp"
#endif
