// How far a figure can be trusted: bootstrap intervals, and a test between two models.
#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <string>
#include <vector>

#include "tiny_ortho/core/random.hpp"
#include "tiny_ortho/cpu/thread_pool.hpp"
#include "tiny_ortho/data/groups.hpp"
#include "tiny_ortho/eval/metrics.hpp"

namespace tiny_ortho::eval {

/// Of sorted values, with straight lines between them.
inline double quantile(const std::vector<double>& sorted, double share) {
  const double place = share * static_cast<double>(sorted.size() - 1);
  return std::lerp(sorted.at(static_cast<std::size_t>(place)),
                   sorted[static_cast<std::size_t>(std::ceil(place))], place - std::floor(place));
}

namespace detail {

// Where a share is 0 or 1, so is every resample's, however few the samples. Such a share gets
// Clopper and Pearson's exact interval: a true share p leaves n groups all right with chance pⁿ.
inline void widen_point_intervals(Metrics& metrics, const std::vector<Outcome>& outcomes) {
  const auto widen = [&](const std::string& name, Figure share, const auto& is_counted) {
    const auto found = metrics.intervals.find(name);
    if (found == metrics.intervals.end() || (share != 0 && share != 1)) return;
    data::GroupNumbers groups;
    for (const Outcome& outcome : outcomes) {
      if (is_counted(outcome)) groups.next(outcome.group);
    }
    const double least = std::pow(0.025, 1 / static_cast<double>(groups.count()));
    found->second = share == 1 ? Interval{least, 1} : Interval{0, 1 - least};
  };
  widen("accuracy", metrics.accuracy, [](const Outcome& /*any*/) { return true; });
  for (Index c = 0; c < metrics.confusion.classes(); ++c) {
    widen(join_text("class_precision.", c), metrics.class_precision[c],
          [c](const Outcome& outcome) { return outcome.prediction() == c; });
    widen(join_text("class_recall.", c), metrics.class_recall[c],
          [c](const Outcome& outcome) { return outcome.label == c; });
    widen(join_text("class_specificity.", c), metrics.class_specificity[c],
          [c](const Outcome& outcome) { return outcome.label != c; });
  }
}

}  // namespace detail

/// Adds 95% percentile intervals, from 1000 resamples. One patient's images are not independent, so
/// whole groups are drawn. A figure gets none if most resamples leave it undefined, if they do not
/// vary it and it has no exact interval, or if there is a single group.
inline Metrics measure_with_intervals(const std::vector<Outcome>& outcomes,
                                      const data::Classes& classes) {
  constexpr Index resamples = 1000;
  const Scorer scorer(outcomes, classes);
  Metrics metrics = scorer.measure();
  data::GroupNumbers groups;
  std::vector<Index> group_of;
  for (const Outcome& outcome : outcomes) group_of.push_back(groups.next(outcome.group));
  if (groups.count() < 2) return metrics;

  std::vector<Metrics> drawn(resamples);
  parallel_for(resamples, [&](Index resample) {
    Random random = Random(0).fork(resample);
    std::vector<Index> draws(groups.count());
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
  detail::widen_point_intervals(metrics, outcomes);
  // Any that is still a point, as F1's is at a perfect score, would claim that there is no doubt.
  std::erase_if(metrics.intervals,
                [](const auto& named) { return named.second.high - named.second.low < 1e-12; });
  return metrics;
}

/// McNemar's exact test of whether two models are right equally often on the same samples. If they
/// are, a fair coin decides which of them leads on each sample. One patient's images are not
/// independent, so a whole group shares one coin.
class McNemar {
 public:
  Index only_first = 0;  ///< samples that only the first got right
  Index only_second = 0;

  McNemar(Index first, Index second) : only_first(first), only_second(second), leads_(first, 1) {
    leads_.insert(leads_.end(), second, -1);
  }

  McNemar(const std::vector<Outcome>& first, const std::vector<Outcome>& second)
      : leads_(first.size()) {
    require(first.size() == second.size(), "McNemar: the models were scored on ", first.size(),
            " and ", second.size(), " samples");
    data::GroupNumbers groups;
    for (std::size_t i = 0; i < first.size(); ++i) {
      if (first[i].is_right() == second[i].is_right()) continue;
      ++(first[i].is_right() ? only_first : only_second);
      leads_[groups.next(first[i].group)] += first[i].is_right() ? 1 : -1;
    }
  }

  /// Two-sided: the chance that the coins fall as unevenly.
  double p() const {
    Index won = 0;
    Index lost = 0;
    Index ones = 0;
    for (const Index lead : leads_) {
      (lead > 0 ? won : lost) += std::abs(lead);
      ones += std::abs(lead) == 1 ? 1 : 0;
    }
    // The chance that one model's leads add up to each total. For leads of 1, it is binomial.
    std::vector<double> chances(std::min(won, lost) + 1);
    double log_chance = -static_cast<double>(ones) * std::numbers::ln2;
    for (Index total = 0; total <= std::min({won, lost, ones}); ++total) {
      chances[total] = std::exp(log_chance);
      log_chance += std::log(static_cast<double>(ones - total) / static_cast<double>(total + 1));
    }
    for (const Index lead : leads_) {
      const Index size = std::abs(lead);
      if (size < 2) continue;
      for (Index total = std::ssize(chances) - 1; total >= 0; --total)
        chances[total] = (chances[total] + (total >= size ? chances[total - size] : 0)) / 2;
    }
    return std::min(2 * std::accumulate(chances.begin(), chances.end(), 0.0), 1.0);
  }

 private:
  std::vector<Index> leads_;  // how many more of each group's samples the first got right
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
