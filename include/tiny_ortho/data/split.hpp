// Dividing samples into training, validation and test.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

#include "tiny_ortho/core/error.hpp"
#include "tiny_ortho/data/dataset.hpp"
#include "tiny_ortho/data/streams.hpp"

namespace tiny_ortho::data {

/// The share of each class's training samples that a missing split takes.
struct SplitShares {
  double validation = 0.15;
  double test = 0.15;
};

/// Fills whichever of validation and test is empty from the training samples, class by class.
/// A split that exists stays as it is. Each class keeps a training sample; after that, a rare class
/// gives one to validation first, then one to test.
inline void complete_splits(Dataset& dataset, std::uint64_t seed, const SplitShares& shares = {}) {
  require(shares.validation >= 0 && shares.test >= 0 && shares.validation + shares.test < 1,
          "split: the shares ", shares.validation, " and ", shares.test,
          " must be at least 0, and leave some samples for training");
  const double validation = dataset.members(Split::validation).empty() ? shares.validation : 0;
  const double test = dataset.members(Split::test).empty() ? shares.test : 0;

  std::vector<std::vector<Index>> by_class(dataset.classes.names.size());
  for (const Index i : dataset.members(Split::train)) {
    by_class.at(dataset.samples[i].label).push_back(i);
  }

  for (std::size_t label = 0; label < by_class.size(); ++label) {
    std::vector<Index>& left = by_class[label];
    random_for(Purpose::splitting, seed).fork(label).shuffle(left);
    const auto size = static_cast<double>(left.size());
    const auto draw = [&](Split split, double share) {
      const auto wanted =
          static_cast<Index>(share > 0 ? std::max(1.0, std::round(share * size)) : 0);
      for (Index drawn = 0; drawn < wanted && left.size() > 1; ++drawn) {
        dataset.samples[left.back()].split = split;
        left.pop_back();
      }
    };
    draw(Split::validation, validation);
    draw(Split::test, test);
  }
}

}  // namespace tiny_ortho::data
