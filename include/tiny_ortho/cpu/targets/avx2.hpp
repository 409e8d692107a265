// The fp32 kernels for AVX2 with FMA: 16 registers of 8 floats.
#pragma once

#include "tiny_ortho/cpu/int8_tiles.hpp"
#include "tiny_ortho/cpu/targets/region.hpp"

#ifdef __x86_64__
TINY_ORTHO_BEGIN_TARGET("avx2,fma")
namespace tiny_ortho::cpu::inline TINY_ORTHO_FLAGS::avx2 {

using Value = float;
inline constexpr int lanes = 8;
// 6 x 2 sums, 2 loaded vectors and a broadcast take 15 registers.
inline constexpr int tile_vectors = 2;

#include "tiny_ortho/cpu/simd/vec.inc"

inline __m256i first(int count) {
  return _mm256_cmpgt_epi32(_mm256_set1_epi32(count), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
}
inline Vec load_partial(const float* from, int count) {
  return _mm256_maskload_ps(from, first(count));
}
inline void store_partial(float* to, Vec x, int count) {
  _mm256_maskstore_ps(to, first(count), x.raw);
}

inline Vec permute(Vec x, const int* order) {
  return _mm256_permutevar8x32_ps(x.raw,
                                  _mm256_loadu_si256(reinterpret_cast<const __m256i*>(order)));
}
inline Vec fma(Vec a, Vec b, Vec c) { return _mm256_fmadd_ps(a.raw, b.raw, c.raw); }
inline Vec min(Vec a, Vec b) { return _mm256_min_ps(a.raw, b.raw); }
inline Vec max(Vec a, Vec b) { return _mm256_max_ps(a.raw, b.raw); }
inline Vec sqrt(Vec x) { return _mm256_sqrt_ps(x.raw); }

#include "tiny_ortho/cpu/simd/bf16.inc"

#include "tiny_ortho/cpu/kernels/all.inc"

}  // namespace tiny_ortho::cpu::inline TINY_ORTHO_FLAGS::avx2
TINY_ORTHO_END_TARGET

namespace tiny_ortho::cpu::inline TINY_ORTHO_FLAGS {
TINY_ORTHO_API const Backend& avx2_kernels() { return avx2::kernels; }
TINY_ORTHO_API const TrainingBackend& avx2_training_kernels() { return avx2::training_kernels; }
}  // namespace tiny_ortho::cpu::inline TINY_ORTHO_FLAGS
#endif
