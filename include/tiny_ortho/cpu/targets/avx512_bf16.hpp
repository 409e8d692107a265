// The bf16 kernels for AVX-512 BF16, whose one instruction does two multiply-adds in each lane.
#pragma once

#include "tiny_ortho/cpu/int8_tiles.hpp"
#include "tiny_ortho/cpu/targets/region.hpp"

#ifdef __x86_64__
TINY_ORTHO_BEGIN_TARGET("avx512bf16,avx512f,avx512dq,avx512bw,avx512vl,avx2,fma")
namespace tiny_ortho::cpu::inline TINY_ORTHO_FLAGS::avx512_bf16 {

using Value = BFloat16;

#include "tiny_ortho/cpu/simd/avx512.inc"

// These do what simd/bf16.inc spells out, except that they take denormals for 0.

inline Vec load(const BFloat16* from, int count = lanes) {
  const __m256i halves = count == lanes ? _mm256_loadu_si256(reinterpret_cast<const __m256i*>(from))
                                        : _mm256_maskz_loadu_epi16(first(count), from);
  return reinterpret_cast<Floats>(reinterpret_cast<Bits>(_mm512_maskz_cvtepu16_epi32(all, halves))
                                  << 16U);
}

inline __m256i narrowed(Vec x) {
  return reinterpret_cast<__m256i>(_mm512_maskz_cvtneps_pbh(all, x.raw));
}

inline void store(BFloat16* to, Vec x, int count = lanes) {
  const __m256i halves = narrowed(x);
  if (count == lanes) return _mm256_storeu_si256(reinterpret_cast<__m256i*>(to), halves);
  _mm256_mask_storeu_epi16(to, first(count), halves);
}

inline Vec pair(Vec low, Vec high) {
  static constexpr std::uint16_t in_turns[] = {0,  32, 1,  33, 2,  34, 3,  35, 4,  36, 5,
                                               37, 6,  38, 7,  39, 8,  40, 9,  41, 10, 42,
                                               11, 43, 12, 44, 13, 45, 14, 46, 15, 47};
  return reinterpret_cast<Floats>(
      _mm512_permutex2var_epi16(_mm512_castsi256_si512(narrowed(low)), _mm512_loadu_si512(in_turns),
                                _mm512_castsi256_si512(narrowed(high))));
}

inline Vec dot_pairs(Vec a, Vec b, Vec sum) {
#ifdef __clang__
  // Clang 16 crashes if it can see that a vector of bf16 repeats one word.
  asm("" : "+v"(a.raw));
#endif
  return _mm512_dpbf16_ps(sum.raw, reinterpret_cast<__m512bh>(a.raw),
                          reinterpret_cast<__m512bh>(b.raw));
}

#include "tiny_ortho/cpu/kernels/all.inc"

}  // namespace tiny_ortho::cpu::inline TINY_ORTHO_FLAGS::avx512_bf16
TINY_ORTHO_END_TARGET

namespace tiny_ortho::cpu::inline TINY_ORTHO_FLAGS {
TINY_ORTHO_API const Backend& avx512_bf16_kernels() { return avx512_bf16::kernels; }
TINY_ORTHO_API const TrainingBackend& avx512_bf16_training_kernels() {
  return avx512_bf16::training_kernels;
}
}  // namespace tiny_ortho::cpu::inline TINY_ORTHO_FLAGS
#endif
