// The area under the ROC curve.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "tiny_ortho/core/error.hpp"
#include "tiny_ortho/eval/confusion.hpp"

namespace tiny_ortho::eval {

/// The chance that a positive sample scores above a negative one. A tie counts half.
inline Figure auc(const std::vector<double>& positives, std::vector<double> negatives) {
  const auto is_nan = [](double score) { return std::isnan(score); };
  require(std::ranges::none_of(positives, is_nan) && std::ranges::none_of(negatives, is_nan),
          "auc: a score is NaN");

  std::sort(negatives.begin(), negatives.end());
  double wins = 0;
  for (const double score : positives) {
    const auto [first_tie, past_ties] = std::equal_range(negatives.begin(), negatives.end(), score);
    wins += static_cast<double>(first_tie - negatives.begin()) +
            static_cast<double>(past_ties - first_tie) / 2;
  }
  return ratio(wins, static_cast<double>(positives.size() * negatives.size()));
}

}  // namespace tiny_ortho::eval
