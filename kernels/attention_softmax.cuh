// The softmax and its gradient, one score at a time. Scores are kept in base 2,
//   S = (scale q·k + bias + mask) log₂e,
// so that scaling them is one multiply-add and each exponential is one instruction.
#pragma once

#include <limits>
#include <numbers>

#include "attention_problem.cuh"

namespace tiny_ortho::cuda::attention_kernels {

inline constexpr float log2_e = std::numbers::log2e_v<float>;
inline constexpr float hidden = -std::numeric_limits<float>::infinity();

/// One head's (bias + mask) log₂e, read from global memory.
class Offsets {
 public:
  template <class T>
  __device__ Offsets(const Problem<T>& problem, Head head)
      : bias_(problem.bias.of(head, problem.queries)),
        mask_(problem.mask.of(head, problem.queries)),
        keys_(problem.keys) {}

  __device__ __forceinline__ float at(Place place) const {
    const bool inside = place.query < bias_.count && place.key < keys_;
    const float bias = inside && bias_.data ? bias_.at(place.query, place.key) : 0;
    const float mask = inside && mask_.data ? mask_.at(place.query, place.key) : 0;
    return (bias + mask) * log2_e;
  }

 private:
  Rows<const float> bias_, mask_;
  int keys_;
};

/// Tiles are padded with keys of zeros. Those would score 0, which is not the same as absent.
__device__ __forceinline__ float hide_padding(float score, int key, int keys) {
  return key < keys ? score : hidden;
}

/// The online softmax of one query, whose scores are spread over `Lanes` neighbouring lanes.
template <int Lanes>
class RunningSoftmax {
 public:
  /// Warp: takes the largest of this lane's next scores. Gives the factor by which all that was
  /// weighted so far must shrink.
  __device__ __forceinline__ float raise_to(float top) {
    top = fmaxf(largest_, across_lanes<Elementwise::maximum, Lanes>(top));
    const float shrink = fast_exp2(largest_ - top);
    largest_ = top;
    total_ *= shrink;
    return shrink;
  }

  __device__ __forceinline__ float weigh(float score) {
    const float weight = fast_exp2(score - largest_);
    total_ += weight;
    return weight;
  }

  /// Warp: saves the log of the denominator, and gives its reciprocal.
  template <class T>
  __device__ __forceinline__ float finish(const Problem<T>& problem, float* log_sum, Head head,
                                          int query) const {
    const float total = across_lanes<Elementwise::add, Lanes>(total_);
    const bool all_masked = total == 0;
    if (log_sum && threadIdx.x % Lanes == 0 && query < problem.queries) {
      log_sum[problem.index_of(head, query)] =
          all_masked ? 0 : (largest_ + std::log2(total)) * std::numbers::ln2_v<float>;
    }
    return all_masked ? 0 : fast_reciprocal(total);
  }

 private:
  float largest_ = std::numeric_limits<float>::lowest();  // finite, since -∞ - -∞ is NaN
  float total_ = 0;                                       // of this lane's weights alone
};

/// All that the backward pass needs of a query's whole row of scores. With dO the gradient at the
/// output O:   P = 2^(S - log₂ sum)   dS = P ∘ (dO Vᵀ - dO·O)
///             dV = Pᵀ dO             dQ = scale dS K           dK = scale dSᵀ Q
struct alignas(8) RowTotals {
  float log2_sum;
  float grad_dot_out;

  /// Turns S into P, and dO Vᵀ into dS.
  __device__ __forceinline__ void differentiate(float& score, float& gradient) const {
    score = fast_exp2(score - log2_sum);
    gradient = score * (gradient - grad_dot_out);
  }
};

/// Warp: `Lanes` neighbouring lanes share a query, and read `Width` values at a time. A query of
/// padding gets zeros, which make its dS zero.
template <int Lanes, int Width, class T>
__device__ __forceinline__ RowTotals row_totals(const Problem<T>& problem,
                                                const Gradients<T>& grads, Head head, int query,
                                                int dim) {
  float log_sum = 0;
  float dot = 0;
  if (query < problem.queries) {
    log_sum = grads.log_sum[problem.index_of(head, query)];
    const int own = static_cast<int>(threadIdx.x % Lanes) * Width;
#pragma unroll 4
    for (int first = 0; first < dim; first += Lanes * Width) {
      if (first + own >= dim) break;
      const auto grad = Pack<T, Width>::load(grads.grad_out[head].row(query) + first + own);
      const auto out = Pack<T, Width>::load(grads.out[head].row(query) + first + own);
#pragma unroll
      for (int i = 0; i < Width; ++i) dot += grad[i] * out[i];
    }
  }
  return {log_sum * log2_e, across_lanes<Elementwise::add, Lanes>(dot)};
}

/// Reads back, from [batch, heads, queries], what an earlier kernel got from `row_totals`.
template <class T>
__device__ __forceinline__ RowTotals saved_totals(const Problem<T>& problem, const RowTotals* all,
                                                  Head head, int query) {
  return query < problem.queries ? all[problem.index_of(head, query)] : RowTotals{};
}

}  // namespace tiny_ortho::cuda::attention_kernels
