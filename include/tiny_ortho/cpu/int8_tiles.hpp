// The int8 micro-kernel, for each instruction that can multiply bytes. All give the very same sums.
//
// A step takes 8 inputs, as two words of 4 bytes. In each lane, `add_products` adds to the sum the
// dot products of those unsigned bytes with two words of signed weights.
#pragma once

#include "tiny_ortho/cpu/targets/region.hpp"

#ifdef __x86_64__
#include <cpuid.h>
#endif

namespace tiny_ortho::cpu::inline TINY_ORTHO_FLAGS::int8_portable {

using Words [[gnu::vector_size(16)]] = std::int32_t;
inline constexpr Index rows = 3, vectors = 2;

// Products fit in 16 bits, and so do their sums in fours: see Int8Weights.
inline Words add_products(Words sums, Words a0, Words b0, Words a1, Words b1) {
  using Halves [[gnu::vector_size(16)]] = std::uint16_t;
  using SignedHalves [[gnu::vector_size(16)]] = std::int16_t;
  const auto in_pairs = [](Words a, Words b) {
    const auto high_byte = [](Halves x) {
      return reinterpret_cast<Halves>(reinterpret_cast<SignedHalves>(x) >> 8);
    };
    const auto inputs = reinterpret_cast<Halves>(a);
    const auto weights = reinterpret_cast<Halves>(b);
    return (inputs & 255U) * high_byte(weights << 8U) + (inputs >> 8U) * high_byte(weights);
  };
  const auto fours = reinterpret_cast<Words>(in_pairs(a0, b0) + in_pairs(a1, b1));
  return sums + (fours << 16 >> 16) + (fours >> 16);
}

#include "tiny_ortho/cpu/kernels/int8_tile.inc"  // NOLINT(readability-duplicate-include)

}  // namespace tiny_ortho::cpu::inline TINY_ORTHO_FLAGS::int8_portable

#ifdef __x86_64__

TINY_ORTHO_BEGIN_TARGET("avx2")
namespace tiny_ortho::cpu::inline TINY_ORTHO_FLAGS::int8_avx2 {

using Words [[gnu::vector_size(32)]] = std::int32_t;
inline constexpr Index rows = 4, vectors = 2;

// Widening to 32 bits takes a multiplier too. Doing it for two words at once saves one in four.
[[gnu::always_inline]] inline Words add_products(Words sums, Words a0, Words b0, Words a1,
                                                 Words b1) {
  const __m256i fours = _mm256_add_epi16(_mm256_maddubs_epi16(__m256i(a0), __m256i(b0)),
                                         _mm256_maddubs_epi16(__m256i(a1), __m256i(b1)));
  return sums + Words(_mm256_madd_epi16(fours, _mm256_set1_epi16(1)));
}

#include "tiny_ortho/cpu/kernels/int8_tile.inc"  // NOLINT(readability-duplicate-include)

}  // namespace tiny_ortho::cpu::inline TINY_ORTHO_FLAGS::int8_avx2
TINY_ORTHO_END_TARGET

TINY_ORTHO_BEGIN_TARGET("avxvnni,avx2")
namespace tiny_ortho::cpu::inline TINY_ORTHO_FLAGS::int8_avx_vnni {

using Words [[gnu::vector_size(32)]] = std::int32_t;
inline constexpr Index rows = 5, vectors = 2;

[[gnu::always_inline]] inline Words add_products(Words sums, Words a0, Words b0, Words a1,
                                                 Words b1) {
  const __m256i half = _mm256_dpbusd_avx_epi32(__m256i(sums), __m256i(a0), __m256i(b0));
  return Words(_mm256_dpbusd_avx_epi32(half, __m256i(a1), __m256i(b1)));
}

#include "tiny_ortho/cpu/kernels/int8_tile.inc"  // NOLINT(readability-duplicate-include)

}  // namespace tiny_ortho::cpu::inline TINY_ORTHO_FLAGS::int8_avx_vnni
TINY_ORTHO_END_TARGET

TINY_ORTHO_BEGIN_TARGET("avx512vnni,avx512f,avx512dq,avx512bw,avx512vl,avx2")
namespace tiny_ortho::cpu::inline TINY_ORTHO_FLAGS::int8_avx512_vnni {

using Words [[gnu::vector_size(64)]] = std::int32_t;
inline constexpr Index rows = 5, vectors = 4;

[[gnu::always_inline]] inline Words add_products(Words sums, Words a0, Words b0, Words a1,
                                                 Words b1) {
  const __m512i half = _mm512_dpbusd_epi32(__m512i(sums), __m512i(a0), __m512i(b0));
  return Words(_mm512_dpbusd_epi32(half, __m512i(a1), __m512i(b1)));
}

#include "tiny_ortho/cpu/kernels/int8_tile.inc"  // NOLINT(readability-duplicate-include)

}  // namespace tiny_ortho::cpu::inline TINY_ORTHO_FLAGS::int8_avx512_vnni
TINY_ORTHO_END_TARGET

#elif defined(__aarch64__)

#ifdef __clang__
TINY_ORTHO_BEGIN_TARGET("dotprod")
#else
TINY_ORTHO_BEGIN_TARGET("arch=armv8.2-a+dotprod")
#endif
namespace tiny_ortho::cpu::inline TINY_ORTHO_FLAGS::int8_neon_dot {

using Words = int32x4_t;
inline constexpr Index rows = 5, vectors = 4;

// Both sides must be signed here, so the inputs lose 128. The sums' starts make up for that.
[[gnu::always_inline]] inline Words add_products(Words sums, Words a0, Words b0, Words a1,
                                                 Words b1) {
  const int8x16_t top_bit = vdupq_n_s8(-128);
  const Words half = vdotq_s32(sums, int8x16_t(a0) ^ top_bit, int8x16_t(b0));
  return vdotq_s32(half, int8x16_t(a1) ^ top_bit, int8x16_t(b1));
}

#include "tiny_ortho/cpu/kernels/int8_tile.inc"  // NOLINT(readability-duplicate-include)

}  // namespace tiny_ortho::cpu::inline TINY_ORTHO_FLAGS::int8_neon_dot
TINY_ORTHO_END_TARGET

#endif

namespace tiny_ortho::cpu::inline TINY_ORTHO_FLAGS {

/// Those that this processor can run with no more than the instruction set `most`, slowest first.
inline std::vector<Int8Tile> int8_tiles(InstructionSet most) {
#define TINY_ORTHO_TILE(name) \
  Int8Tile{#name, int8_##name::rows, int8_##name::columns, int8_##name::multiply}
  std::vector tiles{TINY_ORTHO_TILE(portable)};
  if (most == InstructionSet::portable) return tiles;
#ifdef __x86_64__
  static const bool has_avx_vnni = [] {  // Clang 16 has no name for it
    unsigned features[4] = {};
    __get_cpuid_count(7, 1, features, features + 1, features + 2, features + 3);
    return (features[0] & 16U) != 0;
  }();
  tiles.push_back(TINY_ORTHO_TILE(avx2));
  if (has_avx_vnni) tiles.push_back(TINY_ORTHO_TILE(avx_vnni));
  if (most >= InstructionSet::avx512 && __builtin_cpu_supports("avx512vnni"))
    tiles.push_back(TINY_ORTHO_TILE(avx512_vnni));
#elif defined(__aarch64__)
  if (os::has_arm_dot_products()) tiles.push_back(TINY_ORTHO_TILE(neon_dot));
#endif
#undef TINY_ORTHO_TILE
  return tiles;
}

/// The one that int8 layers use.
inline Int8Tile int8_tile() {
  static const auto fastest = [] {
    std::array<Int8Tile, static_cast<int>(InstructionSet::neon) + 1> by_set{};
    for (const InstructionSet set : supported_instruction_sets())
      by_set[static_cast<int>(set)] = int8_tiles(set).back();
    return by_set;
  }();
  return fastest[static_cast<int>(instruction_set())];
}

}  // namespace tiny_ortho::cpu::inline TINY_ORTHO_FLAGS
