// Samples that belong together, such as one patient's images, or the copies of one picture.
#pragma once

#include <algorithm>
#include <map>
#include <numeric>
#include <vector>

#include "tiny_ortho/core/shape.hpp"

namespace tiny_ortho::data {

/// Sets of samples, which grow by joining.
class Groups {
 public:
  explicit Groups(Index count) : parents_(count) { std::iota(parents_.begin(), parents_.end(), 0); }

  /// The first member of this sample's set.
  Index of(Index sample) {
    while (parents_[sample] != sample) sample = parents_[sample] = parents_[parents_[sample]];
    return sample;
  }

  void join(Index a, Index b) {
    const auto [first, second] = std::minmax({of(a), of(b)});
    parents_[second] = first;
  }

  /// Those with more than one member.
  std::vector<std::vector<Index>> shared() {
    std::vector<std::vector<Index>> sets(parents_.size());
    for (Index sample = 0; sample < std::ssize(parents_); ++sample)
      sets[of(sample)].push_back(sample);
    std::erase_if(sets, [](const std::vector<Index>& set) { return set.size() < 2; });
    return sets;
  }

 private:
  std::vector<Index> parents_;
};

/// Numbers groups from 0, in the order that it meets them.
class GroupNumbers {
 public:
  /// For the next sample, whose `group` is -1 if it stands alone.
  Index next(Index group) {
    const Index number = group < 0 ? count_ : numbers_.try_emplace(group, count_).first->second;
    if (number == count_) ++count_;
    return number;
  }

  Index count() const { return count_; }

 private:
  std::map<Index, Index> numbers_;
  Index count_ = 0;
};

}  // namespace tiny_ortho::data
