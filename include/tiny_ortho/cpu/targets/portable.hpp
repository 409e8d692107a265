// The fp32 kernels for any processor. The compiler maps 4 floats onto the vectors that it can
// assume.
#pragma once

#include "tiny_ortho/cpu/int8_tiles.hpp"
#include "tiny_ortho/cpu/targets/region.hpp"

namespace tiny_ortho::cpu::inline TINY_ORTHO_FLAGS::portable {

using Value = float;
inline constexpr int lanes = 4;
inline constexpr int tile_vectors = 2;

#include "tiny_ortho/cpu/simd/portable.inc"

#include "tiny_ortho/cpu/kernels/all.inc"

}  // namespace tiny_ortho::cpu::inline TINY_ORTHO_FLAGS::portable

namespace tiny_ortho::cpu::inline TINY_ORTHO_FLAGS {
TINY_ORTHO_API const Backend& portable_kernels() { return portable::kernels; }
TINY_ORTHO_API const TrainingBackend& portable_training_kernels() {
  return portable::training_kernels;
}
}  // namespace tiny_ortho::cpu::inline TINY_ORTHO_FLAGS
