// How far a figure can be trusted: bootstrap intervals, and a test between two models.
#pragma once

#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>
#include <numeric>
#include <string>
#include <vector>

#include "tiny_ortho/core/random.hpp"
#include "tiny_ortho/cpu/thread_pool.hpp"
#include "tiny_ortho/eval/metrics.hpp"

namespace tiny_ortho::eval {

/// Of sorted values, with straight lines between them.
inline double quantile(const std::vector<double>& sorted, double share) {
  const double place = share * static_cast<double>(sorted.size() - 1);
  return std::lerp(sorted.at(static_cast<std::size_t>(place)),
                   sorted[static_cast<std::size_t>(std::ceil(place))], place - std::floor(place));
}

/// Adds 95% percentile intervals, from 1000 resamples. One patient's images are not independent, so
/// whole groups are drawn. A figure that most resamples leave undefined gets none, and nor does any
/// figure of a single group.
inline Metrics measure_with_intervals(const std::vector<Outcome>& outcomes,
                                      const data::Classes& classes) {
  constexpr Index resamples = 1000;
  const Scorer scorer(outcomes, classes);
  Metrics metrics = scorer.measure();
  std::map<Index, Index> numbers;
  std::vector<Index> group_of;
  for (const Outcome& outcome : outcomes) {
    const Index key = outcome.group >= 0 ? outcome.group : -1 - std::ssize(group_of);
    group_of.push_back(numbers.try_emplace(key, std::ssize(numbers)).first->second);
  }
  if (numbers.size() < 2) return metrics;

  std::vector<Metrics> drawn(resamples);
  parallel_for(resamples, [&](Index resample) {
    Random random = Random(0).fork(resample);
    std::vector<Index> draws(numbers.size());
    for (std::size_t i = 0; i < draws.size(); ++i) ++draws[random.below(std::ssize(draws))];
    std::vector<Index> times;
    for (const Index group : group_of) times.push_back(draws[group]);
    drawn[resample] = scorer.measure(times);
    drawn[resample].confusion = {};
  });

  const auto add_interval = [&](const std::string& name, const auto& figure_of) {
    std::vector<double> values;
    for (const Metrics& resample : drawn) {
      if (const Figure value = figure_of(resample)) values.push_back(*value);
    }
    if (2 * std::ssize(values) < resamples) return;
    std::ranges::sort(values);
    metrics.intervals[name] = {quantile(values, 0.025), quantile(values, 0.975)};
  };
  for (const auto& figure : overall_figures)
    add_interval(figure.name, [&](const Metrics& m) { return m.*figure.field; });
  for (const auto& figure : class_figures) {
    for (std::size_t c = 0; c < classes.names.size(); ++c) {
      add_interval(join_text(figure.name, ".", c),
                   [&](const Metrics& m) { return (m.*figure.field)[c]; });
    }
  }
  return metrics;
}

/// McNemar's exact test of whether two models are right equally often on the same samples.
struct McNemar {
  Index only_first = 0;  ///< samples that only the first got right
  Index only_second = 0;

  McNemar(Index first, Index second) : only_first(first), only_second(second) {}
  McNemar(const std::vector<Outcome>& first, const std::vector<Outcome>& second) {
    require(first.size() == second.size(), "McNemar: the models were scored on ", first.size(),
            " and ", second.size(), " samples");
    for (std::size_t i = 0; i < first.size(); ++i) {
      if (first[i].is_right() != second[i].is_right())
        ++(first[i].is_right() ? only_first : only_second);
    }
  }

  /// Two-sided: the chance that fair coins fall as unevenly.
  double p() const {
    const auto tosses = static_cast<double>(only_first + only_second);
    double log_term = -tosses * std::numbers::ln2;
    double tail = 0;
    for (Index heads = 0; heads <= std::min(only_first, only_second); ++heads) {
      tail += std::exp(log_term);
      log_term += std::log((tosses - static_cast<double>(heads)) / static_cast<double>(heads + 1));
    }
    return std::min(2 * tail, 1.0);
  }
};

/// Holm's correction of p-values, for having made several tests.
inline std::vector<double> holm(std::vector<double> p) {
  std::vector<std::size_t> order(p.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](std::size_t i) { return p[i]; });
  double least = 0;
  auto left = static_cast<double>(p.size());
  for (const std::size_t i : order) p[i] = least = std::clamp(p[i] * left--, least, 1.0);
  return p;
}

}  // namespace tiny_ortho::eval
