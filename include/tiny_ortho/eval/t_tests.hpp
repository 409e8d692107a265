// Student's t: intervals for the mean of a few scores, and tests between two sets of them.
#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <vector>

#include "tiny_ortho/eval/metrics.hpp"

namespace tiny_ortho::eval {

/// The chance that Student's t lies further from 0 than this. For whole degrees of freedom, the
/// distribution is a finite series in the cosine of atan(t / √freedom).
inline double two_sided_p(double t, Index freedom) {
  const double angle = std::atan(std::abs(t) / std::sqrt(freedom));
  const double cosine = std::cos(angle);
  const bool is_odd = freedom % 2 == 1;
  double series = 0;
  double term = is_odd ? cosine : 1;
  for (Index power = freedom % 2; power <= freedom - 2; power += 2) {
    series += term;
    term *= cosine * cosine * static_cast<double>(power + 1) / static_cast<double>(power + 2);
  }
  series *= std::sin(angle);
  return std::max(1 - (is_odd ? 2 / std::numbers::pi * (angle + series) : series), 0.0);
}

/// The t at which `two_sided_p` is 0.05, by bisection.
inline double critical_t(Index freedom) {
  Interval range{0, 16};
  for (int halving = 0; halving < 60; ++halving) {
    const double middle = (range.low + range.high) / 2;
    (two_sided_p(middle, freedom) > 0.05 ? range.low : range.high) = middle;
  }
  return range.low;
}

struct Spread {
  Index count;
  double mean;
  double variance = 0;  ///< with the correction for a sample

  explicit Spread(const std::vector<double>& scores)
      : count(std::ssize(scores)),
        mean(std::reduce(scores.begin(), scores.end()) / static_cast<double>(count)) {
    require(count >= 2, "t-test: expected 2 scores or more, got ", count);
    for (const double score : scores)
      variance += std::pow(score - mean, 2) / static_cast<double>(count - 1);
  }

  double variance_of_mean() const { return variance / static_cast<double>(count); }

  /// For scores on k folds, whose training data overlap: the variance times 1/k + tested/learned.
  /// Nadeau and Bengio, "Inference for the Generalization Error", 2003.
  double corrected_variance_of_mean() const {
    return variance_of_mean() + variance / static_cast<double>(count - 1);
  }

  /// Of the mean, at 95%, for independent scores.
  Interval interval() const { return interval_for(variance_of_mean()); }
  /// The same for scores on folds.
  Interval corrected_interval() const { return interval_for(corrected_variance_of_mean()); }

 private:
  Interval interval_for(double of_mean) const {
    const double reach = critical_t(count - 1) * std::sqrt(of_mean);
    return {mean - reach, mean + reach};
  }
};

/// Of the second scores against the first. Scores that do not vary leave t and p undefined.
struct TTest {
  double difference;
  Index freedom;
  Figure t;
  Figure p;

  TTest(double of_means, double variance, Index degrees) : difference(of_means), freedom(degrees) {
    if (variance < 1e-24) return;  // only rounding
    t = difference / std::sqrt(variance);
    p = two_sided_p(*t, freedom);
  }
};

/// For independent samples of one size, with their variance pooled. Folds share their training
/// data, so they are not independent, and this p can mislead.
inline TTest independent_t_test(const std::vector<double>& first,
                                const std::vector<double>& second) {
  require(first.size() == second.size(), "t-test: there are ", first.size(), " and ", second.size(),
          " scores");
  const Spread a(first), b(second);
  return {b.mean - a.mean, a.variance_of_mean() + b.variance_of_mean(), 2 * a.count - 2};
}

/// For scores on the same k folds, by the corrected variance of their differences.
inline TTest corrected_t_test(const std::vector<double>& first, std::vector<double> second) {
  require(first.size() == second.size(), "t-test: there are ", first.size(), " and ", second.size(),
          " scores");
  for (std::size_t i = 0; i < first.size(); ++i) second[i] -= first[i];
  const Spread gaps(second);
  return {gaps.mean, gaps.corrected_variance_of_mean(), gaps.count - 1};
}

}  // namespace tiny_ortho::eval
