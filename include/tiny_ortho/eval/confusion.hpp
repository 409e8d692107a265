// The confusion matrix, and the figures that follow from it alone.
#pragma once

#include <cstdlib>
#include <optional>
#include <vector>

#include "tiny_ortho/core/error.hpp"
#include "tiny_ortho/core/shape.hpp"

namespace tiny_ortho::eval {

/// A figure is empty, never NaN, where its formula would divide by zero.
using Figure = std::optional<double>;

inline Figure ratio(double part, double whole) {
  return whole != 0 ? Figure(part / whole) : std::nullopt;
}

/// `at(truth, prediction)` counts the samples of one class that were given another.
class Confusion {
 public:
  Confusion() = default;
  explicit Confusion(Index classes)
      : rows_(classes, std::vector<Index>(classes)), actual_(classes), predicted_(classes) {}

  void add(Index truth, Index prediction, Index count = 1) {
    require(truth >= 0 && truth < classes() && prediction >= 0 && prediction < classes(),
            "confusion: expected classes below ", classes(), ", got ", truth, " and ", prediction);
    rows_[truth][prediction] += count;
    actual_[truth] += count;
    predicted_[prediction] += count;
    correct_ += truth == prediction ? count : 0;
    total_ += count;
  }

  Index classes() const { return std::ssize(rows_); }
  const std::vector<std::vector<Index>>& rows() const { return rows_; }

  double at(Index truth, Index prediction) const {
    return static_cast<double>(rows_.at(truth).at(prediction));
  }
  double actual(Index truth) const { return static_cast<double>(actual_.at(truth)); }
  double predicted(Index prediction) const {
    return static_cast<double>(predicted_.at(prediction));
  }
  double correct() const { return static_cast<double>(correct_); }
  double total() const { return static_cast<double>(total_); }

 private:
  std::vector<std::vector<Index>> rows_;
  std::vector<Index> actual_, predicted_;
  Index correct_ = 0, total_ = 0;
};

inline Figure accuracy(const Confusion& matrix) { return ratio(matrix.correct(), matrix.total()); }

// These four take one class against the rest.

/// TP / (TP + FP)
inline Figure precision(const Confusion& matrix, Index label) {
  return ratio(matrix.at(label, label), matrix.predicted(label));
}

/// TP / (TP + FN), also called sensitivity.
inline Figure recall(const Confusion& matrix, Index label) {
  return ratio(matrix.at(label, label), matrix.actual(label));
}

/// TN / (TN + FP)
inline Figure specificity(const Confusion& matrix, Index label) {
  const double negatives = matrix.total() - matrix.actual(label);
  return ratio(negatives - matrix.predicted(label) + matrix.at(label, label), negatives);
}

/// 2 TP / (2 TP + FP + FN)
inline Figure f1(const Confusion& matrix, Index label) {
  return ratio(2 * matrix.at(label, label), matrix.actual(label) + matrix.predicted(label));
}

/// The mean over the classes that occur or are predicted. As in scikit-learn, one whose figure is
/// undefined counts as 0.
inline Figure macro(const Confusion& matrix, Figure (*of_class)(const Confusion&, Index)) {
  double sum = 0;
  double counted = 0;
  for (Index label = 0; label < matrix.classes(); ++label) {
    if (matrix.actual(label) + matrix.predicted(label) == 0) continue;
    sum += of_class(matrix, label).value_or(0);
    ++counted;
  }
  return ratio(sum, counted);
}

/// What it costs to mistake class i for class j: 1, |i - j| or (i - j)^2.
enum class Weighting { plain, linear, quadratic };

/// Cohen's kappa: 1 - (cost of the mistakes) / (cost that chance would give).
inline Figure kappa(const Confusion& matrix, Weighting weighting = Weighting::plain) {
  double observed = 0;
  double by_chance = 0;  // times the total
  for (Index i = 0; i < matrix.classes(); ++i) {
    const double actual = matrix.actual(i);
    for (Index j = 0; j < matrix.classes(); ++j) {
      auto cost = static_cast<double>(std::abs(i - j));
      if (weighting == Weighting::plain) cost = i != j ? 1 : 0;
      if (weighting == Weighting::quadratic) cost *= cost;
      observed += cost * matrix.at(i, j);
      by_chance += cost * actual * matrix.predicted(j);
    }
  }
  return ratio(by_chance - observed * matrix.total(), by_chance);
}

}  // namespace tiny_ortho::eval
