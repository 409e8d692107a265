// Products of 64×64 fp32 tiles on the CUDA cores, by a block of 16×16 threads. Each thread sums a
// 4×4 patch in registers, so that 16 bytes read from shared memory feed 16 multiply-adds.
// The whole block must call each function here.
#pragma once

#include <algorithm>

#include "attention_problem.cuh"

namespace tiny_ortho::cuda::attention_kernels {

inline constexpr int tile_size = 64;
inline constexpr int patch_size = 4;
inline constexpr int patches_across = tile_size / patch_size;
inline constexpr int patch_threads = patches_across * patches_across;

/// An odd number of 16-byte words, so that neighbouring rows start in different banks.
inline constexpr int float_pitch = tile_size + 4;
using FloatRow = float[float_pitch];
inline constexpr int patch_shared_bytes = 2 * tile_size * sizeof(FloatRow);

using Four = Pack<float, 4>;

struct Patch {
  float values[patch_size][patch_size] = {};

  static __device__ int row(int i) { return threadIdx.x / patches_across * patch_size + i; }
  /// In a patch of scores. Neighbouring threads read neighbouring rows to make them.
  static __device__ int score_column(int j) {
    return threadIdx.x % patches_across + j * patches_across;
  }
  /// In a patch of weighted sums. Neighbouring threads read along one row to make them.
  static __device__ int sum_column(int j) { return threadIdx.x % patches_across * patch_size + j; }

  __device__ float* operator[](int i) { return values[i]; }
  __device__ const float* operator[](int i) const { return values[i]; }
};

/// Calls visit(i, j) for each place in a patch.
template <class Visit>
__device__ __forceinline__ void for_patch(const Visit& visit) {
#pragma unroll
  for (int i = 0; i < patch_size; ++i) {
#pragma unroll
    for (int j = 0; j < patch_size; ++j) visit(i, j);
  }
}

/// Which of a head's columns a tile holds.
struct Slice {
  int first, dim;

  __device__ int width() const { return std::min(dim - first, int{tile_size}); }
};

/// Zeros fill the tile where the rows or the columns run out.
template <class T>
__device__ __forceinline__ void load_tile(FloatRow* tile, Rows<const T> from, Slice slice) {
  constexpr int rows_each = tile_size * tile_size / patch_threads;
  const int column = threadIdx.x % tile_size;
  const int first_row = threadIdx.x / tile_size * rows_each;
  const int present = column < slice.width() ? from.count - first_row : 0;
  const T* value = from.row(first_row) + slice.first + column;
#pragma unroll 8
  for (int i = 0; i < rows_each; ++i, value += from.stride) {
    tile[first_row + i][column] = i < present ? widen(*value) : 0;
  }
}

/// a bᵀ, for the first 64 rows of each.
template <class T>
__device__ __forceinline__ Patch dot_rows(Rows<const T> a, Rows<const T> b, int dim) {
  auto* const left = shared_memory<FloatRow>();
  FloatRow* const right = left + tile_size;
  Patch product;
  for (Slice slice{0, dim}; slice.first < dim; slice.first += tile_size) {
    __syncthreads();
    load_tile(left, a, slice);
    load_tile(right, b, slice);
    __syncthreads();
    if (Patch::row(0) >= a.count) continue;
#pragma unroll 1
    for (int column = 0; column < slice.width(); column += 4) {
      for_patch([&](int i, int j) {
        const Four x = Four::load(&left[Patch::row(i)][column]);
        const Four y = Four::load(&right[Patch::score_column(j)][column]);
#pragma unroll
        for (int c = 0; c < 4; ++c) product[i][j] += x[c] * y[c];
      });
    }
  }
  return product;
}

/// sums += weights rows, for a slice of the first 64 rows. `weights` is laid out as scores are.
template <class T>
__device__ __forceinline__ void add_weighted_rows(Patch& sums, const Patch& weights,
                                                  Rows<const T> rows, Slice slice) {
  auto* const left = shared_memory<FloatRow>();
  FloatRow* const right = left + tile_size;
  __syncthreads();
  for_patch([&](int i, int j) { left[Patch::row(i)][Patch::score_column(j)] = weights[i][j]; });
  load_tile(right, rows, slice);
  __syncthreads();
#pragma unroll 1
  for (int row = 0; row < std::min(rows.count, int{tile_size}); row += 4) {
    for_patch([&](int i, int r) {
      const Four x = Four::load(&left[Patch::row(i)][row]);
      const Four y = Four::load(&right[row + r][Patch::sum_column(0)]);
#pragma unroll
      for (int j = 0; j < patch_size; ++j) sums[i][j] += x[r] * y[j];
    });
  }
}

template <class T>
__device__ __forceinline__ void write_sums(Rows<T> to, Slice slice, const Patch& sums,
                                           float factor = 1) {
  for_patch([&](int i, int j) {
    if (Patch::row(i) >= to.count || Patch::sum_column(j) >= slice.width()) return;
    to.row(Patch::row(i))[slice.first + Patch::sum_column(j)] = narrow<T>(sums[i][j] * factor);
  });
}

}  // namespace tiny_ortho::cuda::attention_kernels
