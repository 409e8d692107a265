// How well a model, the raters and the reference labels agree with one another.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "tiny_ortho/data/dataset.hpp"
#include "tiny_ortho/eval/statistics.hpp"

namespace tiny_ortho::eval {

/// `metrics` takes the first's labels as the truth, on the samples that both labelled. Its accuracy
/// is their agreement, and its AUCs mean nothing.
struct Agreement {
  std::string first;
  std::string second;
  Metrics metrics;
};

inline constexpr const char* reference_name = "reference";
inline constexpr const char* model_name = "model";

/// Every pair, on one split. `outcomes` has one for each sample of the dataset.
inline std::vector<Agreement> agreements(const data::Dataset& dataset,
                                         const std::vector<Outcome>& outcomes, data::Split split) {
  if (dataset.raters.empty()) return {};
  std::vector<std::string> names{reference_name, model_name};
  for (const std::string& rater : dataset.raters) names.push_back("rater " + rater);
  const auto label_by = [&](std::size_t who, Index sample) {
    if (who >= 2) return dataset.samples[sample].ratings.at(who - 2);
    return who == 0 ? dataset.samples[sample].label : outcomes.at(sample).prediction();
  };
  std::vector<Agreement> found;
  for (std::size_t first = 0; first < names.size(); ++first) {
    for (std::size_t second = first + 1; second < names.size(); ++second) {
      std::vector<Outcome> pairs;
      for (const Index sample : dataset.members(split)) {
        if (label_by(first, sample) == data::unrated || label_by(second, sample) == data::unrated)
          continue;
        pairs.push_back({label_by(first, sample), std::vector<double>(dataset.classes.names.size()),
                         dataset.samples[sample].group});
        pairs.back().probabilities[label_by(second, sample)] = 1;
      }
      if (!pairs.empty())
        found.push_back(
            {names[first], names[second], measure_with_intervals(pairs, dataset.classes)});
    }
  }
  return found;
}

/// Landis and Koch's word for a kappa.
inline const char* kappa_band(double kappa) {
  if (kappa < 0) return "poor";
  if (kappa <= 0.2) return "slight";
  if (kappa <= 0.4) return "fair";
  if (kappa <= 0.6) return "moderate";
  return kappa <= 0.8 ? "substantial" : "almost perfect";
}

}  // namespace tiny_ortho::eval
