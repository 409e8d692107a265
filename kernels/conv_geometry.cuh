// A convolution's sizes, in the form that its kernels index with: 32 bits, and no division.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "numbers.cuh"

namespace tiny_ortho::cuda::convolution {

/// Values move between memories in chunks of 16 bytes.
template <class T>
inline constexpr int chunk = 16 / static_cast<int>(sizeof(T));

/// A coordinate that stays outside every image, whatever other coordinate is added to it.
inline constexpr int nowhere = -(1 << 29);

inline int checked_count(Index count) {
  constexpr Index most = 2'000'000'000;  // leaves room below 2^31 for a tile that overhangs
  require(count <= most, "conv2d: on CUDA a tensor may have at most ", most, " elements, not ",
          count, "; use a smaller batch");
  return static_cast<int>(count);
}

/// A GPU has no integer divider, so this multiplies by 2^(32 + shift) / divisor, rounded up, and
/// shifts back. That multiplier has 33 bits; adding n stands for the top one. Exact below 2^31.
class Divisor {
 public:
  struct Result {
    int quotient, remainder;
  };

  explicit Divisor(Index divisor) : value_(static_cast<int>(divisor)) {
    const auto positive = static_cast<std::uint64_t>(std::max<Index>(divisor, 1));
    shift_ = static_cast<unsigned>(std::bit_width(positive - 1));
    multiplier_ = static_cast<unsigned>((std::uint64_t{1} << (32 + shift_)) / positive + 1);
  }

  __host__ __device__ operator int() const { return value_; }

  __device__ __forceinline__ Result divide(int n) const {
    const auto quotient = static_cast<int>((__umulhi(n, multiplier_) + n) >> shift_);
    return {quotient, n - quotient * value_};
  }

 private:
  int value_;
  unsigned multiplier_, shift_;
};

/// Down or across: output position o and tap t meet input position o * stride - padding + t.
struct Axis {
  Divisor input, output, taps, stride;
  int padding;

  static Axis of(Index input, Index output, Index taps, Index stride, Index padding) {
    require(std::max(input + 2 * padding, stride) < -nowhere / 2, "conv2d: a side of ", input,
            " with padding ", padding, " and stride ", stride, " is too long for CUDA");
    return {Divisor(input), Divisor(output), Divisor(taps), Divisor(stride),
            static_cast<int>(padding)};
  }
  static Axis pointwise(Index size) { return of(size, size, 1, 1, 0); }
};

struct Geometry {
  int batch;
  Axis down, across;
  int groups;
  Divisor channels, filters;  ///< in each group

  static Geometry of(const Tensor& x, const Tensor& weight, const Tensor& y, const Window& window) {
    checked_count(std::max({x.count(), weight.count(), y.count()}));
    const auto& [size, stride, padding, groups] = window;
    return {static_cast<int>(x.size(0)),
            Axis::of(x.size(1), y.size(1), size.height, stride.height, padding.height),
            Axis::of(x.size(2), y.size(2), size.width, stride.width, padding.width),
            static_cast<int>(groups),
            Divisor(x.size(3) / groups),
            Divisor(y.size(3) / groups)};
  }

  __host__ __device__ int output_pixels() const { return batch * down.output * across.output; }
  __host__ __device__ int filter_length() const { return down.taps * across.taps * channels; }
};

}  // namespace tiny_ortho::cuda::convolution
