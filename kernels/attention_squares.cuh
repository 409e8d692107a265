// Matrices in a warp's registers, as 16×16 squares, and their products on the tensor cores.
// The whole warp must call each function here.
#pragma once

#include <cstdint>
#include <numeric>

#include "attention_shared.cuh"

namespace tiny_ortho::cuda::attention_kernels {

inline constexpr int side = 16;

constexpr int padded(int count) { return (count + side - 1) / side * side; }

__device__ __forceinline__ int lane() { return static_cast<int>(threadIdx.x % warp_size); }

/// Warps take strips of 16 rows in turn: for (int row = first_strip(); ...; row += strip_step()).
__device__ __forceinline__ int first_strip() {
  return static_cast<int>(threadIdx.x / warp_size) * side;
}
__device__ __forceinline__ int strip_step() {
  return static_cast<int>(blockDim.x / warp_size) * side;
}

/// A square in bf16, ready to multiply.
struct Operand {
  std::uint32_t pairs[4];
};

/// A square in fp32. A lane has 8 values, in two rows that it shares with three other lanes. Its
/// value i lies at (row(i), column(i)).
struct Square {
  static constexpr int per_lane = 8;
  float halves[2][4] = {};  // columns 0 to 7, and 8 to 15

  static constexpr int which_row(int i) { return i / 2 % 2; }
  static __device__ int row(int i) { return lane() / 4 + which_row(i) * 8; }
  static __device__ int column(int i) { return lane() % 4 * 2 + i % 2 + i / 4 * 8; }

  __device__ float& operator[](int i) { return halves[i / 4][i % 4]; }
  __device__ float operator[](int i) const { return halves[i / 4][i % 4]; }

  /// mma leaves its sums just where it takes its left operand, so no value changes lanes.
  __device__ __forceinline__ Operand rounded() const {
    Operand operand;
#pragma unroll
    for (int i = 0; i < 4; ++i) operand.pairs[i] = pack_bf16((*this)[2 * i], (*this)[2 * i + 1]);
    return operand;
  }
};

// ldmatrix reads a square as four 8×8 quarters. These give the lane's address for the two orders
//   down: 0 2    across: 0 1
//         1 3            2 3
__device__ __forceinline__ const BFloat16* quarters_down(Tile tile, int column) {
  return tile.at(lane() % 16, lane() / 16 * 8) + column;
}
__device__ __forceinline__ const BFloat16* quarters_across(Tile tile, int column) {
  return tile.at(lane() % 8 + lane() / 16 * 8, lane() / 8 % 2 * 8) + column;
}

__device__ __forceinline__ Operand load_transposed(Tile tile, int column) {
  Operand operand;
  load_matrices_transposed(operand.pairs, quarters_across(tile, column));
  return operand;
}

__device__ __forceinline__ void store(Tile tile, int column, const Operand& operand) {
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    BFloat16* const pair = tile.at(Square::row(2 * i), column + Square::column(2 * i));
    *reinterpret_cast<std::uint32_t*>(pair) = operand.pairs[i];
  }
}

__device__ __forceinline__ void multiply_add(Square& sum, const Operand& a, const Operand& b) {
  mma(sum.halves[0], a.pairs, b.pairs[0], b.pairs[1]);
  mma(sum.halves[1], a.pairs, b.pairs[2], b.pairs[3]);
}

/// 16 rows of a tile, [16, Dim], kept in registers to be multiplied many times.
template <int Dim>
class HeldRows {
 public:
  __device__ __forceinline__ explicit HeldRows(Tile tile) {
#pragma unroll
    for (int i = 0; i < Dim / side; ++i) {
      load_matrices(squares_[i].pairs, quarters_down(tile, i * side));
    }
  }

  /// These rows times the transpose of the first 16 of `other`.
  __device__ __forceinline__ Square dot(Tile other) const {
    Square product;
#pragma unroll
    for (int i = 0; i < Dim / side; ++i) {
      Operand b;
      load_matrices(b.pairs, quarters_across(other, i * side));
      multiply_add(product, squares_[i], b);
    }
    return product;
  }

 private:
  Operand squares_[Dim / side];
};

/// 16 rows of a result, [16, Dim], summed in registers.
template <int Dim>
class SummedRows {
 public:
  /// Adds `weights` times the first 16 of `rows`.
  __device__ __forceinline__ void add(const Operand& weights, Tile rows) {
#pragma unroll
    for (int i = 0; i < Dim / side; ++i) {
      Operand b;
      load_matrices_transposed(b.pairs, quarters_down(rows, i * side));
      multiply_add(squares_[i], weights, b);
    }
  }

  /// One factor for each of the lane's two rows.
  __device__ __forceinline__ void scale(const float (&factors)[2]) {
#pragma unroll
    for (Square& square : squares_) {
#pragma unroll
      for (int i = 0; i < Square::per_lane; ++i) square[i] *= factors[Square::which_row(i)];
    }
  }

  /// A lane has only pairs of neighbours. So they pass through `spare`, 16 rows that no other warp
  /// is using, and leave in whole chunks.
  __device__ __forceinline__ void write(Rows<BFloat16> to, Tile spare) const {
    constexpr int lanes_across = std::gcd(Dim / chunk, 8);
    __syncwarp();
#pragma unroll
    for (int i = 0; i < Dim / side; ++i) store(spare, i * side, squares_[i].rounded());
    __syncwarp();
#pragma unroll 1
    for (int row = lane() / lanes_across; row < side; row += warp_size / lanes_across) {
      const int column = lane() % lanes_across * chunk;
      const auto* const source = reinterpret_cast<const uint4*>(spare.at(row, column));
      auto* const target = reinterpret_cast<uint4*>(to.row(row) + column);
#pragma unroll
      for (int i = 0; i < Dim / chunk; i += lanes_across) {
        if (row < to.count) target[i] = source[i];
      }
    }
  }

 private:
  Square squares_[Dim / side];
};

}  // namespace tiny_ortho::cuda::attention_kernels
