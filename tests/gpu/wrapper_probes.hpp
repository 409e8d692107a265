#pragma once

#include "tiny_ortho/core/tensor.hpp"

namespace gpu_checks {

inline constexpr int probe_threads = 64;  // two warps
inline constexpr int probe_values = 16;   // that each thread may read, and writes

/// Runs one small kernel for each wrapper of kernels/ptx.cuh. Both arguments and all results are
/// fp32 [probe_threads, probe_values], on the GPU. Those of `integers` must be exact in bf16.
tiny_ortho::StateDict run_probes(const tiny_ortho::Tensor& integers,
                                 const tiny_ortho::Tensor& reals);

}  // namespace gpu_checks
