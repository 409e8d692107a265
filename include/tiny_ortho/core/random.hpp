// Counter-based random numbers: the n-th number is a hash of a key and n. Nothing is shared, so
// neither threads nor a resumed run can change a sequence.
#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>
#include <utility>

#include "tiny_ortho/core/shape.hpp"

namespace tiny_ortho {

/// 64 random bits for (key, counter), by the SplitMix64 mixing function.
constexpr std::uint64_t random_bits(std::uint64_t key, std::uint64_t counter) {
  std::uint64_t x = key + (counter + 1) * 0x9E3779B97F4A7C15ULL;
  x = (x ^ (x >> 30U)) * 0xBF58476D1CE4E5B9ULL;
  x = (x ^ (x >> 27U)) * 0x94D049BB133111EBULL;
  return x ^ (x >> 31U);
}

/// One stream of numbers. `Random(seed).fork(epoch).fork(sample)` names a sample's own stream.
class Random {
 public:
  explicit Random(std::uint64_t seed) : key_(random_bits(0, seed)) {}

  /// An independent stream, the same whatever has been drawn from this one.
  Random fork(std::uint64_t label) const { return Random(random_bits(~key_, label)); }

  std::uint64_t bits() { return random_bits(key_, counter_++); }

  /// In [low, high).
  double uniform(double low = 0, double high = 1) {
    return low + (high - low) * (static_cast<double>(bits() >> 11U) * 0x1p-53);
  }

  /// By the Box-Muller transform.
  double normal(double mean = 0, double deviation = 1) {
    const double radius = std::sqrt(-2 * std::log(1 - uniform()));
    return mean + deviation * radius * std::cos(2 * std::numbers::pi * uniform());
  }

  bool chance(double probability) { return uniform() < probability; }

  /// In [0, count).
  Index below(Index count) {
    require(count > 0, "random: cannot draw from ", count, " choices");
    return static_cast<Index>(bits() % static_cast<std::uint64_t>(count));
  }

  /// Fisher-Yates. Unlike std::shuffle, it gives the same order with every standard library.
  template <class Container>
  void shuffle(Container& items) {
    for (auto left = static_cast<Index>(items.size()); left > 1; --left) {
      std::swap(items[left - 1], items[below(left)]);
    }
  }

 private:
  std::uint64_t key_;
  std::uint64_t counter_ = 0;
};

}  // namespace tiny_ortho
