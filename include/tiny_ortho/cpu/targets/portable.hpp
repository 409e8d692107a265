// The kernels for any processor. The compiler maps 4 floats onto whatever vectors it can assume.
#pragma once

#include "tiny_ortho/cpu/targets/region.hpp"

namespace tiny_ortho::cpu::inline TINY_ORTHO_FLAGS::portable {

inline constexpr int lanes = 4;
inline constexpr int tile_vectors = 2;

#include "tiny_ortho/cpu/simd/vec.inc"

[[gnu::noinline]] inline Vec load_partial(const float* from, int count) {
  Vec x;
  for (int i = 0; i < count; ++i) x.raw[i] = from[i];
  return x;
}
[[gnu::noinline]] inline void store_partial(float* to, Vec x, int count) {
  for (int i = 0; i < count; ++i) to[i] = x.raw[i];
}

inline Vec permute(Vec x, const int* order) {
  return Floats{x.raw[order[0]], x.raw[order[1]], x.raw[order[2]], x.raw[order[3]]};
}
inline Vec fma(Vec a, Vec b, Vec c) { return a * b + c; }
inline Vec min(Vec a, Vec b) { return if_less(a, b, a, b); }
inline Vec max(Vec a, Vec b) { return if_less(b, a, a, b); }
inline Vec sqrt(Vec x) {
  return Floats{std::sqrt(x.raw[0]), std::sqrt(x.raw[1]), std::sqrt(x.raw[2]), std::sqrt(x.raw[3])};
}
// Conversion rounds toward zero, so shift exp's arguments to be positive.
inline Vec round(Vec x) {
  const Ints whole = __builtin_convertvector((max(x, -126.0F) + 128.5F).raw, Ints) - 128;
  return __builtin_convertvector(whole, Floats);
}
inline Vec times_power_of_two(Vec x, Vec n) {
  return if_less(n, 128.0F, x, x + x) * power_of_two(min(n, 127.0F));
}

#include "tiny_ortho/cpu/kernels/all.inc"

}  // namespace tiny_ortho::cpu::inline TINY_ORTHO_FLAGS::portable

namespace tiny_ortho::cpu::inline TINY_ORTHO_FLAGS {
TINY_ORTHO_API const Backend& portable_kernels() { return portable::kernels; }
TINY_ORTHO_API const TrainingBackend& portable_training_kernels() {
  return portable::training_kernels;
}
}  // namespace tiny_ortho::cpu::inline TINY_ORTHO_FLAGS
