// The fp32 kernels for AVX-512.
#pragma once

#include "tiny_ortho/cpu/int8_tiles.hpp"
#include "tiny_ortho/cpu/targets/region.hpp"

#ifdef __x86_64__
TINY_ORTHO_BEGIN_TARGET("avx512f,avx512dq,avx512bw,avx512vl,avx2,fma")
namespace tiny_ortho::cpu::inline TINY_ORTHO_FLAGS::avx512 {

using Value = float;

#include "tiny_ortho/cpu/simd/avx512.inc"
#include "tiny_ortho/cpu/simd/bf16.inc"

#include "tiny_ortho/cpu/kernels/all.inc"

}  // namespace tiny_ortho::cpu::inline TINY_ORTHO_FLAGS::avx512
TINY_ORTHO_END_TARGET

namespace tiny_ortho::cpu::inline TINY_ORTHO_FLAGS {
TINY_ORTHO_API const Backend& avx512_kernels() { return avx512::kernels; }
TINY_ORTHO_API const TrainingBackend& avx512_training_kernels() { return avx512::training_kernels; }
}  // namespace tiny_ortho::cpu::inline TINY_ORTHO_FLAGS
#endif
