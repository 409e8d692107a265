// The bf16 engine: four warps, two by two, each with a quarter of the block's sums in registers.
#pragma once

#include "conv_tiles.cuh"

namespace tiny_ortho::cuda::convolution {

template <int Rows, int Columns, int Stages>
class TensorCores {
  static constexpr int squares_down = Rows / 2 / 16, squares_across = Columns / 2 / 16;

 public:
  using Value = BFloat16;
  static constexpr int rows = Rows, columns = Columns, stages = Stages;
  static constexpr int slice_depth = 16;
  static constexpr int multiply_adds_per_cycle = 2048;
  static constexpr int resident_blocks =
      Rows * Columns < 128 * 128 ? 3 : 2;  ///< caps the registers

  /// This warp's part of a and b for one slice of depth, in squares of 16×16.
  struct Fragments {
    std::uint32_t a[squares_down][4];
    std::uint32_t b[squares_across][4];
  };

  template <class TileA, class TileB>
  static __device__ __forceinline__ void load(Fragments& to, TileA a, TileB b, int depth) {
    // A lane points into one quarter of a square. mma wants a's quarters with the outer index
    // moving first, and b's with the depth moving first.
    const unsigned fast = threadIdx.x / 8 % 2 * 8;
    const unsigned slow = threadIdx.x / 16 % 2 * 8;
#pragma unroll
    for (int i = 0; i < squares_down; ++i) {
      load_square(to.a[i], a, TileA::spot(first_row() + fast, slow), TileA::spot(16 * i, depth));
    }
#pragma unroll
    for (int j = 0; j < squares_across; ++j) {
      load_square(to.b[j], b, TileB::spot(first_column() + slow, fast), TileB::spot(16 * j, depth));
    }
  }

  __device__ __forceinline__ void multiply(const Fragments& from) {
#pragma unroll
    for (int i = 0; i < squares_down; ++i) {
#pragma unroll
      for (int j = 0; j < squares_across; ++j) {
        mma(sums_[i][2 * j], from.a[i], from.b[j][0], from.b[j][1]);
        mma(sums_[i][2 * j + 1], from.a[i], from.b[j][2], from.b[j][3]);
      }
    }
  }

  template <class TileA, class TileB>
  __device__ __forceinline__ void store_sums(float* to, int pitch) const {
    const unsigned lane = threadIdx.x % warp_size;
    float* own = to + (first_row() + lane / 4) * pitch + first_column() + lane % 4 * 2;
#pragma unroll
    for (int i = 0; i < squares_down; ++i) {
#pragma unroll
      for (int j = 0; j < 2 * squares_across; ++j) {
        const float(&c)[4] = sums_[i][j];
        Pack<float, 2>{c[0], c[1]}.store(own + 16 * i * pitch + 8 * j);
        Pack<float, 2>{c[2], c[3]}.store(own + (16 * i + 8) * pitch + 8 * j);
      }
    }
  }

 private:
  static __device__ __forceinline__ unsigned first_row() {
    return threadIdx.x / warp_size / 2 * (Rows / 2);
  }
  static __device__ __forceinline__ unsigned first_column() {
    return threadIdx.x / warp_size % 2 * (Columns / 2);
  }

  template <class Tile>
  static __device__ __forceinline__ void load_square(std::uint32_t (&to)[4], Tile tile,
                                                     Spot quarter, Spot square) {
    const BFloat16* row = tile.at({quarter.row + threadIdx.x % 8, quarter.column}, square);
    if constexpr (Tile::depth_is_across) {
      load_matrices(to, row);
    } else {
      load_matrices_transposed(to, row);
    }
  }

  float sums_[squares_down][2 * squares_across][4] = {};
};

}  // namespace tiny_ortho::cuda::convolution
