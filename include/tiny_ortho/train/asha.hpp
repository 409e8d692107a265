// Asynchronous successive halving: Li et al., "A System for Massively Parallel Hyperparameter
// Tuning", 2020, in the form that Ray Tune has. At each rung, a trial goes on only if it is among
// the best of those that came there before it. So no trial ever waits for another.
#pragma once

#include <algorithm>
#include <cmath>
#include <map>
#include <vector>

#include "tiny_ortho/eval/statistics.hpp"

namespace tiny_ortho::train {

struct AshaOptions {
  Index grace = 1;  ///< the epoch of the first rung
  Index reduction =
      4;  ///< one trial in this many passes a rung, and the next is this many times as high
};

class Asha {
 public:
  Asha(Index most_epochs, const AshaOptions& options = {})
      : most_epochs_(most_epochs), options_(options) {
    require(options.grace >= 1 && options.reduction >= 2,
            "asha: expected a grace of 1 or more and a reduction of 2 or more, got ", options.grace,
            " and ", options.reduction);
    for (Index epoch = options.grace; epoch <= most_epochs; epoch *= options.reduction)
      rungs_[epoch];
  }

  /// A higher score is better.
  bool goes_on(Index trial, Index epoch, double score) {
    if (epoch >= most_epochs_) return false;
    for (auto rung = rungs_.rbegin(); rung != rungs_.rend(); ++rung) {
      auto& [height, scores] = *rung;
      if (epoch < height || scores.contains(trial)) continue;
      const bool is_behind = score < cutoff(scores);
      scores[trial] = score;
      return !is_behind;
    }
    return true;
  }

 private:
  double cutoff(const std::map<Index, double>& scores) const {
    std::vector<double> sorted;
    for (const auto& [trial, score] : scores) {
      if (!std::isnan(score)) sorted.push_back(score);
    }
    std::ranges::sort(sorted);
    return sorted.empty() ? -HUGE_VAL
                          : eval::quantile(sorted, 1 - 1 / static_cast<double>(options_.reduction));
  }

  Index most_epochs_;
  AshaOptions options_;
  std::map<Index, std::map<Index, double>> rungs_;  // each trial's score, by the rung's epoch
};

}  // namespace tiny_ortho::train
