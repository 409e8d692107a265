// What a run found, and the text of its history.csv, predictions.csv and metrics.json.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "tiny_ortho/core/linkage.hpp"
#include "tiny_ortho/data/dataset.hpp"
#include "tiny_ortho/eval/raters.hpp"
#include "tiny_ortho/models/confidence.hpp"
#include "tiny_ortho/train/history.hpp"
#include "tiny_ortho/train/settings.hpp"

namespace tiny_ortho::train {

struct Results {
  data::Dataset dataset;
  History history;                      ///< empty if a saved model was only scored
  std::vector<eval::Outcome> outcomes;  ///< one for each sample of the dataset
  std::vector<Status> statuses;         ///< likewise, if the model is calibrated
  std::optional<eval::Metrics> validation;
  std::optional<eval::Metrics> test;        ///< empty if there were too few images to set any aside
  std::vector<eval::Agreement> agreements;  ///< on the `last_split`
  std::vector<double> test_accuracies;      ///< after each epoch, if a study asked for them
  std::string warning;                      ///< for the top of a report
  double temperature = 1;
  Index parameters = 0;
  Index multiply_adds = 0;

  data::Split last_split() const { return test ? data::Split::test : data::Split::validation; }

  std::vector<eval::Outcome> outcomes_of(data::Split split) const {
    std::vector<eval::Outcome> chosen;
    for (const Index i : dataset.members(split)) chosen.push_back(outcomes.at(i));
    return chosen;
  }
};

/// One run among several.
struct Trial {
  std::string name;
  Settings settings;
  Results results;
  std::filesystem::path folder;
};

/// The chosen run against another, on their last split.
struct Contest {
  const Trial* other;
  eval::McNemar test;
  double corrected_p;  ///< by Holm's method, over all of these
};
TINY_ORTHO_API std::vector<Contest> contests(const std::vector<Trial>& trials, const Trial& chosen);

/// Works out the metrics and agreements.
TINY_ORTHO_API void measure_outcomes(Results& results);

/// For another rank, which has the dataset already.
TINY_ORTHO_API std::string pack(const Results& results);
TINY_ORTHO_API Results unpack(const std::string& packed, data::Dataset dataset,
                              Criterion criterion);

/// JSON holds only UTF-8, which a folder's name need not be. Stray bytes become U+FFFD.
TINY_ORTHO_API std::string as_utf8(const std::string& name);

TINY_ORTHO_API std::string history_csv(const History& history);
TINY_ORTHO_API std::vector<Epoch> parse_history_csv(const std::string& table);
/// Lines of predictions.csv, with their ends.
TINY_ORTHO_API std::string predictions_header(const data::Classes& classes);
TINY_ORTHO_API std::string prediction_row(const Results& results, Index sample);
TINY_ORTHO_API std::string predictions_csv(const Results& results);
TINY_ORTHO_API std::string metrics_json(const Results& results);
TINY_ORTHO_API std::string comparison_json(const std::vector<Trial>& trials, const Trial& chosen);

}  // namespace tiny_ortho::train

#ifndef TINY_ORTHO_COMPILED
#include "tiny_ortho/train/results_impl.hpp"
#endif
