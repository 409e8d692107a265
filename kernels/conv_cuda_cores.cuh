// The fp32 engine: 16 by 8 threads, each with up to 8×8 of the block's sums in registers.
#pragma once

#include "conv_tiles.cuh"

namespace tiny_ortho::cuda::convolution {

template <int Rows, int Columns, int Stages>
class CudaCores {
  static constexpr int threads_across = 8, threads_down = block_threads / threads_across;
  static constexpr int own_rows = Rows / threads_down, own_columns = Columns / threads_across;

 public:
  using Value = float;
  static constexpr int rows = Rows, columns = Columns, stages = Stages;
  static constexpr int slice_depth = 4;
  static constexpr int multiply_adds_per_cycle = 128;
  static constexpr int resident_blocks = 2;  ///< caps the registers

  /// This thread's part of a and b for one slice of depth.
  struct Fragments {
    float a[own_rows][slice_depth];
    float b[own_columns][slice_depth];
  };

  template <class TileA, class TileB>
  static __device__ __forceinline__ void load(Fragments& to, TileA a, TileB b, int depth) {
    load_operand<threads_down>(to.a, a, threadIdx.x / threads_across, depth);
    load_operand<threads_across>(to.b, b, threadIdx.x % threads_across, depth);
  }

  __device__ __forceinline__ void multiply(const Fragments& from) {
#pragma unroll
    for (int k = 0; k < slice_depth; ++k) {
#pragma unroll
      for (int i = 0; i < own_rows; ++i) {
#pragma unroll
        for (int j = 0; j < own_columns; ++j) sums_[i][j] += from.a[i][k] * from.b[j][k];
      }
    }
  }

  template <class TileA, class TileB>
  __device__ __forceinline__ void store_sums(float* to, int pitch) const {
#pragma unroll
    for (int i = 0; i < own_rows; ++i) {
      float* row = to + outer<threads_down, TileA>(threadIdx.x / threads_across, i) * pitch;
#pragma unroll
      for (int j = 0; j < own_columns; ++j) {
        row[outer<threads_across, TileB>(threadIdx.x % threads_across, j)] = sums_[i][j];
      }
    }
  }

 private:
  // A thread's i-th row or column of c. Threads take turns, by single rows of the tile or by whole
  // chunks of its columns, so that every load is a chunk and neighbours use different banks.
  template <int Threads, class Tile>
  static __device__ __forceinline__ unsigned outer(unsigned thread, int i) {
    constexpr int turn = Tile::depth_is_across ? 1 : 4;
    return (i / turn * Threads + thread) * turn + i % turn;
  }

  template <int Threads, int Count, class Tile>
  static __device__ __forceinline__ void load_operand(float (&to)[Count][slice_depth], Tile tile,
                                                      unsigned thread, int depth) {
    const Spot own = Tile::spot(outer<Threads, Tile>(thread, 0), 0);
#pragma unroll
    for (int i = 0; i < Count; i += 4) {  // a square of 4×4, as four chunks
#pragma unroll
      for (int r = 0; r < 4; ++r) {
        const Spot shift = Tile::depth_is_across
                               ? Tile::spot(outer<Threads, Tile>(0, i + r), depth)
                               : Tile::spot(outer<Threads, Tile>(0, i), depth + r);
        const auto values = Pack<float, 4>::load(tile.at(own, shift));
#pragma unroll
        for (int c = 0; c < 4; ++c) {
          (Tile::depth_is_across ? to[i + r][c] : to[i + c][r]) = values[c];
        }
      }
    }
  }

  float sums_[own_rows][own_columns] = {};
};

}  // namespace tiny_ortho::cuda::convolution
