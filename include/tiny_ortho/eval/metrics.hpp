// Every figure that a run reports for one split.
#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "tiny_ortho/core/error.hpp"
#include "tiny_ortho/data/classes.hpp"
#include "tiny_ortho/eval/auc.hpp"
#include "tiny_ortho/eval/confusion.hpp"

namespace tiny_ortho::eval {

/// What a model said about one sample, beside the truth.
struct Outcome {
  Index label = 0;
  std::vector<double> probabilities;

  /// The most probable class; the first of them, in a tie.
  Index prediction() const {
    return std::max_element(probabilities.begin(), probabilities.end()) - probabilities.begin();
  }
};

struct Metrics {
  Confusion confusion;
  Figure accuracy, macro_f1, macro_auc, kappa, kappa_linear, kappa_quadratic;
  std::vector<Figure> class_auc;
  std::map<std::string, std::string> undefined;  ///< the reason for each empty figure, by its name
};

/// One class against the rest, scored by that class's probability.
inline Figure class_auc(const std::vector<Outcome>& outcomes, Index label) {
  std::vector<double> positives;
  std::vector<double> negatives;
  for (const Outcome& outcome : outcomes) {
    (outcome.label == label ? positives : negatives).push_back(outcome.probabilities.at(label));
  }
  return auc(positives, std::move(negatives));
}

inline Metrics measure(const std::vector<Outcome>& outcomes, const data::Classes& classes) {
  require(!outcomes.empty(), "metrics: there are no samples");
  const Index count = std::ssize(classes.names);
  Metrics metrics;
  metrics.confusion = Confusion(count);
  for (const Outcome& outcome : outcomes) {
    require(std::ssize(outcome.probabilities) == count, "metrics: expected ", count,
            " probabilities for each sample, got ", outcome.probabilities.size());
    metrics.confusion.add(outcome.label, outcome.prediction());
  }
  metrics.accuracy = accuracy(metrics.confusion);
  metrics.macro_f1 = macro_f1(metrics.confusion);

  double auc_sum = 0;
  for (Index label = 0; label < count; ++label) {
    metrics.class_auc.push_back(class_auc(outcomes, label));
    auc_sum += metrics.class_auc.back().value_or(0);
    if (!metrics.class_auc.back()) {
      const bool absent = metrics.confusion.actual(label) == 0;
      metrics.undefined.emplace(
          "macro_auc", (absent ? "no" : "every") + (" sample is of class " + classes.names[label]));
    }
  }
  if (!metrics.undefined.contains("macro_auc")) {
    metrics.macro_auc = auc_sum / static_cast<double>(count);
  }

  const auto kappa_or_reason = [&](const char* name, Weighting weighting) {
    const bool meaningful = weighting == Weighting::plain || classes.ordered;
    const Figure value = meaningful ? kappa(metrics.confusion, weighting) : std::nullopt;
    if (!value) {
      metrics.undefined[name] = meaningful
                                    ? "every label and prediction is the same class"
                                    : "the classes have no evident order, and none was given";
    }
    return value;
  };
  metrics.kappa = kappa_or_reason("kappa", Weighting::plain);
  metrics.kappa_linear = kappa_or_reason("kappa_linear", Weighting::linear);
  metrics.kappa_quadratic = kappa_or_reason("kappa_quadratic", Weighting::quadratic);
  return metrics;
}

}  // namespace tiny_ortho::eval
