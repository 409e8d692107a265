// What one warp does with its 16 queries or keys. The short and the tiled kernels differ only in
// how they bring it the other rows.
#pragma once

#include "attention_scores.cuh"

namespace tiny_ortho::cuda::attention_kernels {

/// The rows that a warp meets in one step. More share the cost of rescaling, but need registers.
template <int Dim>
inline constexpr int step_rows = Dim <= 64 ? 64 : 32;

/// The forward pass of 16 queries. Their scores never leave the registers.
template <int Dim>
class ForwardWarp {
 public:
  __device__ __forceinline__ explicit ForwardWarp(Tile q) : q_(q) {}

  /// Takes in the first `count` rows of `k` and `v`, whose scores start at `corner`.
  template <class OffsetsAt>
  __device__ __forceinline__ void attend(const Problem<BFloat16>& problem, Place corner, Tile k,
                                         Tile v, int count, const OffsetsAt& offsets_at) {
    int key = 0;
    for (; key + step_rows<Dim> <= padded(count); key += step_rows<Dim>) {
      step<step_rows<Dim> / side>(problem, {corner.query, corner.key + key}, k.from(key),
                                  v.from(key), offsets_at);
    }
#pragma unroll 1
    for (; key < count; key += side) {
      step<1>(problem, {corner.query, corner.key + key}, k.from(key), v.from(key), offsets_at);
    }
  }

  __device__ __forceinline__ void finish(const Problem<BFloat16>& problem,
                                         const Results<BFloat16>& results, Head head,
                                         int first_query, Tile spare) {
    const int query = first_query + Square::row(0);
    out_.scale({softmax_[0].finish(problem, results.log_sum, head, query),
                softmax_[1].finish(problem, results.log_sum, head, query + 8)});
    out_.write(results.out[head].from(first_query), spare);
  }

 private:
  template <int Squares, class OffsetsAt>
  __device__ __forceinline__ void step(const Problem<BFloat16>& problem, Place corner, Tile k,
                                       Tile v, const OffsetsAt& offsets_at) {
    Square scores[Squares];
#pragma unroll
    for (int s = 0; s < Squares; ++s) scores[s] = q_.dot(k.from(s * side));

    float top[2] = {hidden, hidden};
#pragma unroll
    for (int s = 0; s < Squares; ++s) {
      const Place own{corner.query, corner.key + s * side};
      complete_scores<RowsAre::queries>(scores[s], problem, own, offsets_at);
#pragma unroll
      for (int i = 0; i < Square::per_lane; ++i) {
        top[Square::which_row(i)] = fmaxf(top[Square::which_row(i)], scores[s][i]);
      }
    }
    out_.scale({softmax_[0].raise_to(top[0]), softmax_[1].raise_to(top[1])});

#pragma unroll
    for (int s = 0; s < Squares; ++s) {
#pragma unroll
      for (int i = 0; i < Square::per_lane; ++i) {
        scores[s][i] = softmax_[Square::which_row(i)].weigh(scores[s][i]);
      }
      out_.add(scores[s].rounded(), v.from(s * side));
    }
  }

  HeldRows<Dim> q_;
  SummedRows<Dim> out_;
  RunningSoftmax<4> softmax_[2];
};

/// Warp: fills `totals` for 16 queries.
template <int Dim>
__device__ __forceinline__ void find_totals(RowTotals* totals, const Problem<BFloat16>& problem,
                                            const Gradients<BFloat16>& grads, Head head,
                                            int first_query) {
  const int row = lane() / 2;
  const RowTotals own = row_totals<2, chunk>(problem, grads, head, first_query + row, Dim);
  if (lane() % 2 == 0) totals[row] = own;
}

/// Turns a square of q·k into P, and one of dO·v into dS. `totals` starts at the corner's query.
template <RowsAre R, class OffsetsAt>
__device__ __forceinline__ void differentiate(Square& scores, Square& gradients,
                                              const Problem<BFloat16>& problem, Place corner,
                                              const RowTotals* totals,
                                              const OffsetsAt& offsets_at) {
  complete_scores<R>(scores, problem, corner, offsets_at);
#pragma unroll
  for (int i = 0; i < Square::per_lane; ++i) {
    const RowTotals own = totals[place_of<R>(i).query];
    own.differentiate(scores[i], gradients[i]);
  }
}

/// The gradients of 16 keys and values. It makes Pᵀ and dSᵀ, which are what their sums need.
template <int Dim>
class KeyWarp {
 public:
  __device__ __forceinline__ KeyWarp(Tile k, Tile v) : k_(k), v_(v) {}

  /// Adds the share of 16 queries, and gives their dSᵀ.
  template <class OffsetsAt>
  __device__ __forceinline__ Square step(const Problem<BFloat16>& problem, Place corner, Tile q,
                                         Tile grad_out, const RowTotals* totals,
                                         const OffsetsAt& offsets_at) {
    Square scores = k_.dot(q);
    Square gradients = v_.dot(grad_out);
    differentiate<RowsAre::keys>(scores, gradients, problem, corner, totals, offsets_at);
    grad_v_.add(scores.rounded(), grad_out);
    grad_k_.add(gradients.rounded(), q);
    return gradients;
  }

  __device__ __forceinline__ void finish(const Problem<BFloat16>& problem,
                                         const Gradients<BFloat16>& grads, Head head, int first_key,
                                         Tile spare) {
    grad_k_.scale({problem.scale, problem.scale});
    grad_k_.write(grads.k[head].from(first_key), spare);
    grad_v_.write(grads.v[head].from(first_key), spare);
  }

 private:
  HeldRows<Dim> k_, v_;
  SummedRows<Dim> grad_k_, grad_v_;
};

}  // namespace tiny_ortho::cuda::attention_kernels
