// Element types.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <limits>
#include <string>
#include <type_traits>

namespace tiny_ortho {

/// The upper half of a float: the same range, with 8 significant bits.
struct BFloat16 {
  std::uint16_t bits = 0;

  BFloat16() = default;
  constexpr explicit BFloat16(float value) {
    const auto wide = std::bit_cast<std::uint32_t>(value);
    const bool is_nan = (wide & 0x7FFFFFFFU) > 0x7F800000U;
    const std::uint32_t to_nearest_even = 0x7FFFU + ((wide >> 16U) & 1U);
    bits = static_cast<std::uint16_t>((is_nan ? wide | 0x400000U : wide + to_nearest_even) >> 16U);
  }
  constexpr operator float() const { return std::bit_cast<float>(std::uint32_t{bits} << 16U); }
};

template <class To, class From>
constexpr To convert(From value) {
  if constexpr (std::is_same_v<To, BFloat16>) {
    return BFloat16(static_cast<float>(value));
  } else if constexpr (std::is_integral_v<To> && !std::is_integral_v<From>) {
    // Casting a float that is out of range is undefined, so saturate.
    using Limits = std::numeric_limits<To>;
    const double wide = value;
    if (wide >= static_cast<double>(Limits::max())) return Limits::max();
    if (wide <= static_cast<double>(Limits::min())) return Limits::min();
    return wide > static_cast<double>(Limits::min()) ? static_cast<To>(wide) : 0;  // NaN gives 0
  } else {
    return static_cast<To>(value);
  }
}

/// In order of promotion: mixing two types gives the later one.
enum class DType { uint8, int64, bf16, fp32, fp64 };

template <class T>
constexpr DType dtype_of() {
  if constexpr (std::is_same_v<T, std::uint8_t>)
    return DType::uint8;
  else if constexpr (std::is_same_v<T, std::int64_t>)
    return DType::int64;
  else if constexpr (std::is_same_v<T, BFloat16>)
    return DType::bf16;
  else if constexpr (std::is_same_v<T, float>)
    return DType::fp32;
  else {
    static_assert(std::is_same_v<T, double>,
                  "a tensor holds float, double, BFloat16, int64_t or uint8_t");
    return DType::fp64;
  }
}

/// Calls `function` with a zero of the C++ type that `dtype` stands for.
template <class Function>
auto with_element_type(DType dtype, Function&& function) {
  switch (dtype) {
    case DType::uint8: return function(std::uint8_t{});
    case DType::int64: return function(std::int64_t{});
    case DType::bf16: return function(BFloat16{});
    case DType::fp32: return function(float{});
    default: return function(double{});
  }
}

inline std::int64_t size_of(DType dtype) {
  return with_element_type(dtype, [](auto zero) { return std::int64_t{sizeof zero}; });
}

constexpr bool is_floating(DType dtype) { return dtype >= DType::bf16; }
constexpr DType promote(DType a, DType b) { return std::max(a, b); }

/// The type that sums, statistics and biases use beside values of `dtype`.
constexpr DType accumulator_of(DType dtype) { return promote(dtype, DType::fp32); }

inline std::string to_string(DType dtype) {
  constexpr const char* names[] = {"uint8", "int64", "bf16", "fp32", "fp64"};
  return names[static_cast<int>(dtype)];
}

}  // namespace tiny_ortho
