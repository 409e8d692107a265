// Ways to keep rare classes from being drowned out.
#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "tiny_ortho/core/random.hpp"

namespace tiny_ortho::data {

enum class Balance {
  none,
  sampler,      ///< each epoch draws as many samples anew, with every class as likely
  undersample,  ///< once, each class is cut at random to the size of the smallest
  oversample,   ///< once, each class is filled with random repeats to the size of the largest
  weights,      ///< the loss weighs each class by samples / (classes × its samples)
};

inline std::string to_string(Balance balance) {
  constexpr const char* names[] = {"none", "sampler", "undersample", "oversample", "weights"};
  return names[static_cast<int>(balance)];
}

inline Balance parse_balance(const std::string& name) {
  for (int i = 0; i <= static_cast<int>(Balance::weights); ++i) {
    if (name == to_string(Balance{i})) return Balance{i};
  }
  throw Error("balance: expected none, sampler, undersample, oversample or weights, got '", name,
              "'");
}

inline std::vector<float> class_weights(const std::vector<Index>& counts) {
  double total = 0;
  for (const Index count : counts) total += static_cast<double>(count);
  std::vector<float> weights;
  for (const Index count : counts)
    weights.push_back(
        count > 0 ? static_cast<float>(total / static_cast<double>(std::ssize(counts) * count))
                  : 0);
  return weights;
}

/// `labels` has one for each of `samples`.
inline std::vector<Index> rebalanced(const std::vector<Index>& samples,
                                     const std::vector<Index>& labels, Balance balance,
                                     Random random) {
  if (balance == Balance::none || balance == Balance::weights || samples.empty()) return samples;
  require(labels.size() == samples.size(), "balance: expected ", samples.size(), " labels, got ",
          labels.size());
  std::map<Index, std::vector<Index>> by_label;
  for (std::size_t i = 0; i < samples.size(); ++i) by_label[labels[i]].push_back(samples[i]);
  std::vector<std::vector<Index>> classes;
  for (const auto& [label, members] : by_label) classes.push_back(members);
  const auto any_of = [&](const auto& choices) -> const auto& {
    return choices[random.below(std::ssize(choices))];
  };

  std::vector<Index> chosen;
  if (balance == Balance::sampler) {
    while (chosen.size() < samples.size()) chosen.push_back(any_of(any_of(classes)));
    return chosen;
  }
  const auto [smallest, largest] = std::ranges::minmax(classes, {}, &std::vector<Index>::size);
  const std::size_t each = balance == Balance::undersample ? smallest.size() : largest.size();
  for (std::vector<Index>& members : classes) {
    random.shuffle(members);
    for (std::size_t i = 0; i < each; ++i)
      chosen.push_back(i < members.size() ? members[i] : any_of(members));
  }
  return chosen;
}

}  // namespace tiny_ortho::data
