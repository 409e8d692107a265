// Tiles of bf16 in shared memory, and the asynchronous copies that fill them.
#pragma once

#include <cstddef>

#include "attention_problem.cuh"

namespace tiny_ortho::cuda::attention_kernels {

/// The bf16 values in 16 bytes, which is how they all move.
inline constexpr int chunk = 8;

struct Tile {
  BFloat16* data;
  int pitch;

  /// Rows are an odd number of chunks apart, so the eight that ldmatrix reads share no bank.
  static constexpr int pitch_for(int columns) { return columns + chunk; }
  static constexpr Index bytes(Index rows, int columns) { return rows * pitch_for(columns) * 2; }

  __device__ BFloat16* at(int row, int column) const { return data + row * pitch + column; }
  __device__ Tile from(int row) const { return {at(row, 0), pitch}; }
};

/// Hands out the block's shared memory, piece by piece.
class SharedSpace {
 public:
  template <class T>
  __device__ T* take(int count) {
    T* const piece = reinterpret_cast<T*>(shared_memory<std::byte>() + used_);
    used_ += count * static_cast<int>(sizeof(T));
    return piece;
  }

  __device__ Tile take_tile(int rows, int columns) {
    return {take<BFloat16>(rows * Tile::pitch_for(columns)), Tile::pitch_for(columns)};
  }

 private:
  int used_ = 0;
};

/// Block: starts to fill `rows` rows of a tile, with zeros where `from` has run out.
template <int Dim>
__device__ __forceinline__ void start_copy(Tile to, Rows<const BFloat16> from, int rows) {
  constexpr unsigned chunks = Dim / chunk;
  for (unsigned i = threadIdx.x; i < rows * chunks; i += blockDim.x) {
    const int row = i / chunks;
    const int column = i % chunks * chunk;
    const bool exists = row < from.count;
    copy_async(to.at(row, column), from.row(exists ? row : 0) + column, exists);
  }
}

/// Block: waits until every thread's copies have arrived.
__device__ __forceinline__ void finish_copies() {
  commit_copies();
  wait_for_copies<0>();
  __syncthreads();
}

/// Block: walks `count` rows, `Step` at a time, fetching each step while it uses the one before.
/// Both functions get the step's first row, and its first row in buffers of 2 Step rows.
template <int Step, class Fetch, class Use>
__device__ __forceinline__ void stream_rows(int count, const Fetch& fetch, const Use& use) {
  fetch(0, 0);
  for (int first = 0; first < count; first += Step) {
    const int half = first & Step;
    finish_copies();  // and so every warp has finished with the other half
    if (first + Step < count) fetch(first + Step, half ^ Step);
    use(first, half);
  }
}

}  // namespace tiny_ortho::cuda::attention_kernels
