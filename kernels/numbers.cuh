// Reading, writing and combining numbers in a kernel. Values are stored as float or BFloat16, and
// all arithmetic is in float.
#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>
#include <type_traits>

#include "ptx.cuh"
#include "tiny_ortho/core/backend.hpp"

namespace tiny_ortho::cuda {

inline constexpr int warp_size = 32;

/// The type in which to compute with stored values of type T.
template <class T>
using Wide = std::conditional_t<std::is_same_v<T, double>, double, float>;

__device__ __forceinline__ float first_bf16(std::uint32_t pair) {
  return __uint_as_float(pair << 16U);
}
__device__ __forceinline__ float second_bf16(std::uint32_t pair) {
  return __uint_as_float(pair & 0xFFFF0000U);
}

template <class T>
__device__ __forceinline__ Wide<T> widen(T x) {
  if constexpr (std::is_same_v<T, BFloat16>) {
    return first_bf16(x.bits);
  } else {
    return x;
  }
}

template <class T>
__device__ __forceinline__ T narrow(Wide<T> x) {
  if constexpr (std::is_same_v<T, BFloat16>) {
    BFloat16 rounded;
    rounded.bits = static_cast<std::uint16_t>(pack_bf16(x, 0));
    return rounded;
  } else {
    return x;
  }
}

/// N neighbouring values, widened. They move in as few aligned accesses as they can, so their
/// address must be a multiple of their size, or of 16 bytes.
template <class T, int N>
struct Pack {
  Wide<T> values[N];

  __device__ __forceinline__ Wide<T>& operator[](int i) { return values[i]; }
  __device__ __forceinline__ Wide<T> operator[](int i) const { return values[i]; }

  static __device__ __forceinline__ Pack load(const T* from) {
    const Stored stored = *reinterpret_cast<const Stored*>(from);
    Pack pack;
#pragma unroll
    for (int i = 0; i < N; ++i) {
      if constexpr (in_pairs) {
        pack[i] = i % 2 == 0 ? first_bf16(stored.items[i / 2]) : second_bf16(stored.items[i / 2]);
      } else {
        pack[i] = widen(stored.items[i]);
      }
    }
    return pack;
  }

  __device__ __forceinline__ void store(T* to) const {
    Stored stored;
#pragma unroll
    for (int i = 0; i < (in_pairs ? N / 2 : N); ++i) {
      if constexpr (in_pairs) {
        stored.items[i] = pack_bf16(values[2 * i], values[2 * i + 1]);
      } else {
        stored.items[i] = narrow<T>(values[i]);
      }
    }
    *reinterpret_cast<Stored*>(to) = stored;
  }

 private:
  static constexpr bool in_pairs = std::is_same_v<T, BFloat16> && N > 1;
  struct alignas(N * sizeof(T) < 16 ? N * sizeof(T) : 16) Stored {
    std::conditional_t<in_pairs, std::uint32_t, T> items[in_pairs ? N / 2 : N];
  };
};

// What core/formulas.inc builds on.
using std::abs, std::cos, std::erf, std::exp, std::fma, std::log, std::pow, std::sin, std::sqrt,
    std::tanh;

template <class V>
__device__ __forceinline__ V if_less(V a, V b, V yes, V no) {
  return a < b ? yes : no;
}
template <class V>
__device__ __forceinline__ V if_equal(V a, V b, V yes, V no) {
  return a == b ? yes : no;
}
__device__ __forceinline__ float fast_exp(float x) {
  return fast_exp2(x * std::numbers::log2e_v<float>);
}
__device__ __forceinline__ double fast_exp(double x) { return exp(x); }
__device__ __forceinline__ double fast_reciprocal(double x) { return 1 / x; }
__device__ __forceinline__ float fast_reciprocal(float x) { return __fdividef(1, x); }
__device__ __forceinline__ double normal_cdf(double x) {
  return std::erfc(-x / std::numbers::sqrt2) / 2;
}

#define TINY_ORTHO_FORMULA __device__ __forceinline__
#include "tiny_ortho/core/formulas.inc"

/// Combines the values of `Lanes` neighbouring lanes, and gives each of them the result.
template <Elementwise F, int Lanes = warp_size, class V>
__device__ __forceinline__ V across_lanes(V x) {
#pragma unroll
  for (int mask = Lanes / 2; mask > 0; mask /= 2) x = evaluate<F>(x, shuffle_xor(x, mask));
  return x;
}

}  // namespace tiny_ortho::cuda
