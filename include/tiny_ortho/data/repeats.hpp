// Finds repeated pictures, also after re-encoding, resizing or a change of exposure.
//
// Thumbnails of two radiographs look alike, since all heads do. So this keeps only fine detail: on
// a 64×64 grid, whether each pixel is brighter or darker than its neighbours. No tone curve changes
// that. Copies agree at over 80% of the pixels, and different radiographs at 50% to 72%.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <numeric>
#include <tuple>
#include <vector>

#include "tiny_ortho/core/random.hpp"
#include "tiny_ortho/data/groups.hpp"
#include "tiny_ortho/io/resize.hpp"

namespace tiny_ortho::data {

class Signature {
 public:
  static constexpr int side = 64;

  Signature() = default;  ///< of no picture; it matches none

  explicit Signature(const Image& picture) {
    const auto shrink = [](const Image& x) {
      return resize(x, side + 2, side + 2, Interpolation::bilinear);
    };
    const Image small = picture.bits() == 8 ? shrink(picture) : shrink(to_8_bits(picture));
    const auto levels = small.samples();
    std::vector<int> grey((side + 2) * (side + 2));
    for (std::size_t i = 0; i < levels.size(); ++i)
      grey[i / small.channels()] += levels[i] * 3 / small.channels();
    hash_ = 1;
    for (const std::uint8_t level : levels) hash_ = random_bits(hash_, level);
    for (int y = 0; y < side; ++y) {
      for (int x = 0; x < side; ++x) {
        int excess = 9 * grey[(y + 1) * (side + 2) + x + 1];
        for (int i = 0; i < 9; ++i) excess -= grey[(y + i / 3) * (side + 2) + x + i % 3];
        brighter_[y] |= std::uint64_t{excess > 0} << x;
        uneven_[y] |= std::uint64_t{excess != 0} << x;
      }
      uneven_count_ += std::popcount(uneven_[y]);
    }
  }

  std::uint64_t hash() const { return hash_; }
  bool is_brighter(Index pixel) const {
    return (brighter_[pixel / side] >> (pixel % side) & 1U) != 0;
  }

  /// Flat areas, such as a black border or a burnt-out highlight, say nothing and do not count.
  bool matches(const Signature& other) const {
    if (hash_ == other.hash_) return hash_ != 0;
    if (std::min(uneven_count_, other.uneven_count_) < least_compared) return false;
    int compared = 0;
    int differing = 0;
    for (int first = 0; first < 4; ++first) {
      for (int y = first; y < side; y += 4) {
        const std::uint64_t both = uneven_[y] & other.uneven_[y];
        compared += std::popcount(both);
        differing += std::popcount(both & (brighter_[y] ^ other.brighter_[y]));
      }
      if (3 * differing > compared) return false;  // most pairs end here at once
    }
    return compared >= least_compared && 5 * differing <= compared;
  }

 private:
  static constexpr int least_compared = side * side / 4;

  std::array<std::uint64_t, side> brighter_{};
  std::array<std::uint64_t, side> uneven_{};
  int uneven_count_ = 0;
  std::uint64_t hash_ = 0;
};

namespace detail {

// The half of the pixels that best tell these pictures apart.
inline std::vector<Index> telling_pixels(const std::vector<Signature>& signatures) {
  std::vector<Index> lean(Signature::side * Signature::side);
  for (std::size_t i = 0; i < signatures.size(); i += 1 + signatures.size() / 1000) {
    for (Index pixel = 0; pixel < std::ssize(lean); ++pixel)
      lean[pixel] += signatures[i].is_brighter(pixel) ? 1 : -1;
  }
  std::vector<Index> pixels(lean.size());
  std::iota(pixels.begin(), pixels.end(), 0);
  std::ranges::stable_sort(pixels, {}, [&](Index pixel) { return std::abs(lean[pixel]); });
  pixels.resize(pixels.size() / 2);
  return pixels;
}

}  // namespace detail

/// The sets of copies. Comparing every pair would take time as the square of their number. So each
/// round sorts the pictures by a few random pixels, and compares only near neighbours that agree at
/// the first half of those. Copies almost surely meet in one round.
inline std::vector<std::vector<Index>> find_repeats(const std::vector<Signature>& signatures) {
  const Index count = std::ssize(signatures);
  const bool are_few = count <= 500;  // then one round compares every pair
  const int half = are_few ? 0 : static_cast<int>(std::bit_width(signatures.size())) + 1;
  const Index reach = are_few ? count : 8;
  std::vector<Index> pixels = detail::telling_pixels(signatures);
  Groups copies(count);
  Random random(0);
  // The hash puts exact copies side by side, even among pictures that are mostly blank.
  std::vector<std::tuple<std::uint64_t, std::uint64_t, Index>> sorted(count);
  for (int round = 0; round < (are_few ? 1 : 192); ++round) {
    random.shuffle(pixels);
    for (Index i = 0; i < count; ++i) {
      std::uint64_t key = 0;
      for (int bit = 0; bit < 2 * half; ++bit)
        key = key << 1U | std::uint64_t{signatures[i].is_brighter(pixels[bit])};
      sorted[i] = {key, signatures[i].hash(), i};
    }
    std::ranges::sort(sorted);
    for (Index i = 0; i < count; ++i) {
      const auto [key, hash, sample] = sorted[i];
      for (Index j = i + 1; j < std::min(i + 1 + reach, count); ++j) {
        const auto [other_key, other_hash, other] = sorted[j];
        if (key >> half != other_key >> half) break;
        if (copies.of(sample) != copies.of(other) && signatures[sample].matches(signatures[other]))
          copies.join(sample, other);
      }
    }
  }
  return copies.shared();
}

}  // namespace tiny_ortho::data
