// Every figure that a run reports for one split.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "tiny_ortho/data/classes.hpp"
#include "tiny_ortho/eval/confusion.hpp"
#include "tiny_ortho/eval/roc.hpp"

namespace tiny_ortho::eval {

/// What a model said about one sample, beside the truth.
struct Outcome {
  Index label = 0;
  std::vector<double> probabilities;
  Index group = -1;  ///< as in data::Sample; a bootstrap draws a group whole

  /// The most probable class; the first of them, in a tie.
  Index prediction() const {
    return std::max_element(probabilities.begin(), probabilities.end()) - probabilities.begin();
  }
  bool is_right() const { return prediction() == label; }
};

struct Interval {
  double low = 0;
  double high = 0;
};

struct Metrics {
  Confusion confusion;
  Figure accuracy, macro_precision, macro_recall, macro_specificity, macro_f1, macro_auc, micro_auc;
  Figure kappa, kappa_linear, kappa_quadratic, calibration_error;
  std::vector<Figure> class_precision, class_recall, class_specificity, class_f1, class_auc;
  std::map<std::string, std::string> undefined;  ///< the reason for each empty figure, by its name
  /// From `measure_with_intervals`, by name. A class's are named like "class_auc.2".
  std::map<std::string, Interval> intervals;
};

template <class Field>
struct Named {
  const char* name;
  const char* title;
  Field Metrics::*field;
};

inline constexpr Named<Figure> overall_figures[] = {
    {"accuracy", "Accuracy", &Metrics::accuracy},
    {"macro_precision", "Macro precision", &Metrics::macro_precision},
    {"macro_recall", "Macro recall", &Metrics::macro_recall},
    {"macro_specificity", "Macro specificity", &Metrics::macro_specificity},
    {"macro_f1", "Macro F1", &Metrics::macro_f1},
    {"macro_auc", "Macro AUC", &Metrics::macro_auc},
    {"micro_auc", "Micro AUC", &Metrics::micro_auc},
    {"kappa", "Kappa", &Metrics::kappa},
    {"kappa_linear", "Linear kappa", &Metrics::kappa_linear},
    {"kappa_quadratic", "Quadratic kappa", &Metrics::kappa_quadratic},
    {"calibration_error", "Calibration error", &Metrics::calibration_error}};

/// Those that clinical papers lead with. They are defined for any samples.
inline constexpr Named<Figure> headline_figures[] = {
    {"accuracy", "Accuracy", &Metrics::accuracy},
    {"macro_f1", "F1", &Metrics::macro_f1},
    {"macro_recall", "Sensitivity", &Metrics::macro_recall},
    {"macro_specificity", "Specificity", &Metrics::macro_specificity}};

inline constexpr Named<std::vector<Figure>> class_figures[] = {
    {"class_precision", "Precision", &Metrics::class_precision},
    {"class_recall", "Recall (sensitivity)", &Metrics::class_recall},
    {"class_specificity", "Specificity", &Metrics::class_specificity},
    {"class_f1", "F1", &Metrics::class_f1},
    {"class_auc", "AUC", &Metrics::class_auc}};

/// Scores one set of outcomes, as it is or resampled.
class Scorer {
 public:
  Scorer(const std::vector<Outcome>& outcomes, data::Classes classes)
      : classes_(std::move(classes)) {
    require(!outcomes.empty(), "metrics: there are no samples");
    const Index count = std::ssize(classes_.names);
    std::vector<std::vector<Scored>> scores(count + 1);  // the last pools every class
    for (const Outcome& outcome : outcomes) {
      require(std::ssize(outcome.probabilities) == count, "metrics: expected ", count,
              " probabilities for each sample, got ", outcome.probabilities.size());
      for (Index c = 0; c < count; ++c) {
        scores[count].push_back(scores[c].emplace_back(
            Scored{outcome.probabilities[c], c == outcome.label, std::ssize(answers_)}));
      }
      answers_.push_back(
          {outcome.label, outcome.prediction(), outcome.probabilities[outcome.prediction()]});
    }
    for (std::vector<Scored>& list : scores) rankings_.emplace_back(std::move(list));
  }

  /// One class against the rest, scored by that class's probability.
  const Ranking& ranking(Index label) const { return rankings_.at(label); }
  /// Every pair of a sample and a class.
  const Ranking& pooled() const { return rankings_.back(); }

  /// `times`, if given, says how often each sample counts.
  Metrics measure(std::span<const Index> times = {}) const {
    Metrics metrics;
    Confusion& matrix = metrics.confusion = Confusion(std::ssize(classes_.names));
    std::array<double, 10> excess{};  // of confidence over correctness, in each tenth of its range
    for (std::size_t i = 0; i < answers_.size(); ++i) {
      const auto& [label, prediction, confidence] = answers_[i];
      const Index count = times.empty() ? 1 : times[i];
      matrix.add(label, prediction, count);
      excess[std::clamp(static_cast<int>(std::ceil(10 * confidence)) - 1, 0, 9)] +=
          static_cast<double>(count) * (confidence - (label == prediction ? 1 : 0));
    }
    double gap = 0;
    for (const double part : excess) gap += std::abs(part);
    metrics.calibration_error = ratio(gap, matrix.total());
    metrics.accuracy = accuracy(matrix);
    metrics.macro_precision = macro(matrix, precision);
    metrics.macro_recall = macro(matrix, recall);
    metrics.macro_specificity = macro(matrix, specificity);
    metrics.macro_f1 = macro(matrix, f1);
    metrics.micro_auc = pooled().auc(times);
    add_classes(metrics, times);
    add_kappas(metrics);
    return metrics;
  }

 private:
  void add_classes(Metrics& metrics, std::span<const Index> times) const {
    const Confusion& matrix = metrics.confusion;
    double areas = 0;
    for (Index label = 0; label < matrix.classes(); ++label) {
      metrics.class_precision.push_back(precision(matrix, label));
      metrics.class_recall.push_back(recall(matrix, label));
      metrics.class_specificity.push_back(specificity(matrix, label));
      metrics.class_f1.push_back(f1(matrix, label));
      const Figure area = metrics.class_auc.emplace_back(ranking(label).auc(times));
      areas += area.value_or(0);
      if (area) continue;
      metrics.undefined.emplace(
          "macro_auc", join_text(matrix.actual(label) == 0 ? "no" : "every", " sample is of class ",
                                 classes_.names[label]));
    }
    if (!metrics.undefined.contains("macro_auc"))
      metrics.macro_auc = areas / static_cast<double>(matrix.classes());
  }

  void add_kappas(Metrics& metrics) const {
    const auto kappa_or_reason = [&](const char* name, Weighting weighting) {
      const bool meaningful = weighting == Weighting::plain || classes_.ordered;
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
  }

  struct Answer {
    Index label;
    Index prediction;
    double confidence;
  };

  data::Classes classes_;
  std::vector<Answer> answers_;
  std::vector<Ranking> rankings_;
};

inline Metrics measure(const std::vector<Outcome>& outcomes, const data::Classes& classes) {
  return Scorer(outcomes, classes).measure();
}

/// Adds up the probabilities of the classes that `into` puts together.
inline std::vector<Outcome> merge_classes(std::vector<Outcome> outcomes,
                                          const std::vector<Index>& into) {
  for (Outcome& outcome : outcomes) {
    std::vector<double> merged(std::ranges::max(into) + 1);
    for (std::size_t c = 0; c < into.size(); ++c) merged[into[c]] += outcome.probabilities.at(c);
    outcome = {into.at(outcome.label), merged, outcome.group};
  }
  return outcomes;
}

}  // namespace tiny_ortho::eval
