// A square of scores: where its values lie, and how it gets its scale, bias and mask.
#pragma once

#include "attention_softmax.cuh"
#include "attention_squares.cuh"

namespace tiny_ortho::cuda::attention_kernels {

/// What a square's rows are. A warp that sums over queries holds its scores transposed.
enum class RowsAre { queries, keys };

/// The place of a lane's value `i`, in the square that starts at `corner`.
template <RowsAre R>
__device__ __forceinline__ Place place_of(int i, Place corner = {}) {
  const int row = Square::row(i);
  const int column = Square::column(i);
  if constexpr (R == RowsAre::queries) return {corner.query + row, corner.key + column};
  if constexpr (R == RowsAre::keys) return {corner.query + column, corner.key + row};
}

/// One fp32 value for each score, in shared memory. Each square lies as the warp holds it, so a
/// lane reads only what it wrote itself, 16 bytes at a time, with no barrier or bank conflict.
class ScoreTable {
 public:
  static constexpr Index bytes(Index queries, Index keys) { return queries * keys * 4; }

  __device__ ScoreTable(SharedSpace& space, int queries, int keys)
      : values_(space.take<float>(queries * keys)), keys_(keys) {}

  __device__ __forceinline__ Square load(Place corner) const {
    const float4 left = *address(corner, 0);
    const float4 right = *address(corner, 1);
    return {{{left.x, left.y, left.z, left.w}, {right.x, right.y, right.z, right.w}}};
  }

  __device__ __forceinline__ void store(Place corner, const Square& square) const {
    *address(corner, 0) = {square[0], square[1], square[2], square[3]};
    *address(corner, 1) = {square[4], square[5], square[6], square[7]};
  }

  __device__ __forceinline__ void add(Place corner, const Square& square) const {
    Square sum = load(corner);
#pragma unroll
    for (int i = 0; i < Square::per_lane; ++i) sum[i] += square[i];
    store(corner, sum);
  }

 private:
  __device__ float4* address(Place corner, int half) const {
    float* const square = values_ + corner.query * keys_ + corner.key * side;
    return reinterpret_cast<float4*>(square) + half * warp_size + lane();
  }

  float* values_;
  int keys_;
};

template <RowsAre R>
__device__ __forceinline__ Square read_offsets(const Offsets& offsets, Place corner) {
  Square square;
#pragma unroll
  for (int i = 0; i < Square::per_lane; ++i) square[i] = offsets.at(place_of<R>(i, corner));
  return square;
}

/// Turns q·k into S. `offsets_at` gives the square of offsets at a corner.
template <RowsAre R, class OffsetsAt>
__device__ __forceinline__ void complete_scores(Square& scores, const Problem<BFloat16>& problem,
                                                Place corner, const OffsetsAt& offsets_at) {
  const bool is_plain = !problem.has_offsets() && corner.key + side <= problem.keys;
  if (is_plain) {
#pragma unroll
    for (int i = 0; i < Square::per_lane; ++i) scores[i] *= problem.scale_log2;
    return;
  }
  const Square offsets = problem.has_offsets() ? offsets_at(corner) : Square{};
#pragma unroll
  for (int i = 0; i < Square::per_lane; ++i) {
    const float score = scores[i] * problem.scale_log2 + offsets[i];
    scores[i] = hide_padding(score, place_of<R>(i, corner).key, problem.keys);
  }
}

template <RowsAre R>
__device__ __forceinline__ void add_bias_gradients(const Problem<BFloat16>& problem,
                                                   float* partial_sums, const Task& task,
                                                   Place corner, const Square& gradients,
                                                   bool is_first) {
#pragma unroll
  for (int i = 0; i < Square::per_lane; ++i) {
    add_bias_gradient(problem, partial_sums, task, place_of<R>(i, corner), gradients[i], is_first);
  }
}

}  // namespace tiny_ortho::cuda::attention_kernels
