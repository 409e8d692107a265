// Dividing samples into training, validation and test.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <map>
#include <utility>
#include <vector>

#include "tiny_ortho/core/error.hpp"
#include "tiny_ortho/data/dataset.hpp"
#include "tiny_ortho/data/groups.hpp"
#include "tiny_ortho/data/streams.hpp"

namespace tiny_ortho::data {

/// The share of each class's training samples that a missing split takes.
struct SplitShares {
  double validation = 0.15;
  double test = 0.15;
};

namespace detail {

// Samples that go to one split together.
struct Lot {
  std::vector<Index> samples;
  std::map<Index, Index> counts;  // by label
};

inline std::vector<Lot> training_lots(const Dataset& dataset) {
  GroupNumbers numbers;
  std::vector<Lot> lots;
  for (const Index i : dataset.members(Split::train)) {
    const Sample& sample = dataset.samples[i];
    const Index number = numbers.next(sample.group);
    lots.resize(numbers.count());
    Lot& lot = lots[number];
    lot.samples.push_back(i);
    ++lot.counts[sample.label];
  }
  return lots;
}

// Takes each lot that brings the split's counts nearer to those `wanted`.
inline void fill_split(Dataset& dataset, Split split, const std::vector<Lot>& lots,
                       const std::vector<double>& wanted) {
  std::vector<Index> left = dataset.class_counts(Split::train);
  std::vector<double> lacking = wanted;
  const auto gain = [&](const Lot& lot) {
    double nearer = 0;
    for (const auto& [label, count] : lot.counts) {
      if (dataset.samples[lot.samples[0]].split != Split::train || count >= left[label])
        return -HUGE_VAL;
      nearer +=
          (std::pow(lacking[label], 2) - std::pow(lacking[label] - static_cast<double>(count), 2)) /
          wanted[label];
    }
    return nearer;
  };
  const auto take = [&](const Lot& lot) {
    for (const Index i : lot.samples) dataset.samples[i].split = split;
    for (const auto& [label, count] : lot.counts) {
      left[label] -= count;
      lacking[label] -= static_cast<double>(count);
    }
  };
  for (const Lot& lot : lots) {
    if (gain(lot) > 0) take(lot);
  }
  // With few patients, each may be too large. One is still better than none.
  const auto best = std::ranges::max_element(lots, {}, gain);
  if (lacking == wanted && best != lots.end() && std::isfinite(gain(*best))) take(*best);
}

}  // namespace detail

/// Fills whichever of validation and test is empty from the training samples, keeping each group
/// whole, and the classes as near their shares as that allows. A split that exists stays as it is.
/// Each class keeps a training sample; after that, a rare one serves validation first, then test.
inline void complete_splits(Dataset& dataset, std::uint64_t seed, const SplitShares& shares = {}) {
  require(shares.validation >= 0 && shares.test >= 0 && shares.validation + shares.test < 1,
          "split: the shares ", shares.validation, " and ", shares.test,
          " must be at least 0, and leave some samples for training");
  std::vector<detail::Lot> lots = detail::training_lots(dataset);
  random_for(Purpose::splitting, seed).shuffle(lots);
  const std::vector<Index> sizes = dataset.class_counts(Split::train);
  for (const auto& [split, share] :
       {std::pair(Split::validation, shares.validation), {Split::test, shares.test}}) {
    if (share == 0 || !dataset.members(split).empty()) continue;
    std::vector<double> wanted;
    for (const Index size : sizes)
      wanted.push_back(std::max(1.0, std::round(share * static_cast<double>(size))));
    detail::fill_split(dataset, split, lots, wanted);
  }
}

}  // namespace tiny_ortho::data
