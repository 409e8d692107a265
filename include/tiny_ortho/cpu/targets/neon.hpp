// The fp32 kernels for NEON, which every 64-bit Arm has: 32 registers of 4 floats.
#pragma once

#include "tiny_ortho/cpu/int8_tiles.hpp"
#include "tiny_ortho/cpu/targets/region.hpp"

#ifdef __aarch64__
namespace tiny_ortho::cpu::inline TINY_ORTHO_FLAGS::neon {

using Value = float;
inline constexpr int lanes = 4;
// 6 x 4 sums, 4 loaded vectors and a broadcast take 29 registers.
inline constexpr int tile_vectors = 4;

#include "tiny_ortho/cpu/simd/vec.inc"

// NEON has no masks, so these go a lane at a time.
inline Vec load_partial(const float* from, int count) {
  Vec x;
#pragma GCC unroll 4
  for (int i = 0; i < lanes; ++i) {
    if (i < count) std::memcpy(reinterpret_cast<float*>(&x.raw) + i, from + i, sizeof(float));
  }
  return x;
}
inline void store_partial(float* to, Vec x, int count) {
#pragma GCC unroll 4
  for (int i = 0; i < lanes; ++i) {
    if (i < count) std::memcpy(to + i, reinterpret_cast<const float*>(&x.raw) + i, sizeof(float));
  }
}

// A table look-up moves bytes, and lane n has the bytes 4n to 4n + 3.
inline Vec permute(Vec x, const int* order) {
  const int32x4_t bytes = vld1q_s32(order) * 0x04040404 + 0x03020100;
  return vreinterpretq_f32_u8(vqtbl1q_u8(vreinterpretq_u8_f32(x.raw), vreinterpretq_u8_s32(bytes)));
}
inline Vec fma(Vec a, Vec b, Vec c) { return vfmaq_f32(c.raw, a.raw, b.raw); }
inline Vec min(Vec a, Vec b) { return if_less(a, b, a, b); }
inline Vec max(Vec a, Vec b) { return if_less(b, a, a, b); }
inline Vec sqrt(Vec x) { return vsqrtq_f32(x.raw); }

#include "tiny_ortho/cpu/simd/bf16.inc"

#include "tiny_ortho/cpu/kernels/all.inc"

}  // namespace tiny_ortho::cpu::inline TINY_ORTHO_FLAGS::neon

namespace tiny_ortho::cpu::inline TINY_ORTHO_FLAGS {
TINY_ORTHO_API const Backend& neon_kernels() { return neon::kernels; }
TINY_ORTHO_API const TrainingBackend& neon_training_kernels() { return neon::training_kernels; }
}  // namespace tiny_ortho::cpu::inline TINY_ORTHO_FLAGS
#endif
