#pragma once

#include <algorithm>

#include "ptx.cuh"
#include "runtime.hpp"

namespace tiny_ortho::cuda {

struct Grid {
  dim3 blocks;
  int threads = 256;
  int shared_bytes = 0;
};

/// Queues `kernel` on the stream. Its arguments are copied now.
template <class... Parameters, class... Arguments>
void launch(void (*kernel)(Parameters...), const Grid& grid, const Arguments&... arguments) {
  constexpr int granted_without_asking = 48 * 1024;
  if (grid.shared_bytes > granted_without_asking) {
    // The limit is the kernel's and not this launch's, and a recorded launch may need more.
    check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                               std::max(grid.shared_bytes, device_facts().shared_bytes)),
          "asking for shared memory");
  }
  start_kernel(kernel, grid.blocks, dim3(grid.threads), grid.shared_bytes, stream(), arguments...);
  check(cudaGetLastError(), "launching a kernel");
}

/// Enough blocks for one thread an item, but no more than fill the GPU a few times over.
inline Grid grid_for(Index items) {
  const Index most = Index{32} * device_facts().multiprocessors;
  return {dim3(static_cast<unsigned>(std::clamp<Index>(ceil_div(items, 256), 1, most)))};
}

/// With `grid_for`: for (Index i = first_item(); i < items; i += item_step()).
__device__ __forceinline__ Index first_item() {
  return Index{blockIdx.x} * blockDim.x + threadIdx.x;
}
__device__ __forceinline__ Index item_step() { return Index{gridDim.x} * blockDim.x; }

}  // namespace tiny_ortho::cuda
