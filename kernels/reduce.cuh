// Sums and maxima of [outer, n, inner]. Each round folds groups of values into one, in a fixed
// order and with no atomics, until one is left.
#pragma once

#include <algorithm>
#include <bit>
#include <limits>

#include "launch.cuh"
#include "numbers.cuh"

namespace tiny_ortho::cuda {

struct Fold {
  Index n;
  Index inner;
  Index group;  ///< values of the n that one block folds
  Index groups;
  int across;  ///< neighbouring columns in a block: a power of two, up to a warp
};

// A block's threads form [depth, across]. Each walks down its column in steps of `depth`, so
// neighbours read neighbouring memory, and then a tree in shared memory folds the depth.
template <Elementwise F, class Out, class T>
__global__ void fold_kernel(Out* out, const T* x, Fold fold) {
  const Index column_blocks = ceil_div(fold.inner, fold.across);
  const Index line = blockIdx.x / column_blocks;
  const Index column = blockIdx.x % column_blocks * fold.across + threadIdx.x % fold.across;
  const Index first = line % fold.groups * fold.group;
  const Index end = std::min(first + fold.group, fold.n);
  const T* values = x + line / fold.groups * fold.n * fold.inner + column;

  T total = F == Elementwise::add ? 0 : -std::numeric_limits<T>::infinity();
  if (column < fold.inner) {
#pragma unroll 4
    for (Index i = first + threadIdx.x / fold.across; i < end; i += blockDim.x / fold.across) {
      total = evaluate<F>(total, values[i * fold.inner]);
    }
  }
  T* totals = shared_memory<T>();
  for (int half = blockDim.x / 2; half >= fold.across; half /= 2) {
    const int thread = threadIdx.x;
    if (thread >= half && thread < 2 * half) totals[thread] = total;
    __syncthreads();
    if (thread < half) total = evaluate<F>(total, totals[thread + half]);
  }
  if (static_cast<int>(threadIdx.x) < fold.across && column < fold.inner) {
    out[line * fold.inner + column] = narrow<Out>(total);
  }
}

template <Elementwise F, class Out, class T>
void fold(Out* out, const T* x, Index outer, Index n, Index inner) {
  const auto across = static_cast<int>(std::bit_ceil<unsigned>(std::min<Index>(inner, warp_size)));
  const auto wanted = std::clamp<Index>(std::min<Index>(n, 1024) * across / 4, warp_size, 256);
  const auto threads = static_cast<int>(std::bit_ceil<unsigned>(wanted));
  const Index group = Index{64} * threads / across;
  const Fold plan{n, inner, group, ceil_div(n, group), across};
  const Grid grid{dim3(outer * plan.groups * ceil_div(inner, across)), threads,
                  threads * static_cast<int>(sizeof(T))};
  if (plan.groups == 1) return launch(fold_kernel<F, Out, T>, grid, out, x, plan);
  Tensor partial = new_tensor({outer, plan.groups, inner}, dtype_of<T>());
  launch(fold_kernel<F, T, T>, grid, partial.mutable_data<T>(), x, plan);
  fold<F>(out, partial.data<T>(), outer, plan.groups, inner);
}

}  // namespace tiny_ortho::cuda
