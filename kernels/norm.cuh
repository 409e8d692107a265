// What layer norm and batch norm share. With x̂ = (x - mean) / deviation and g the gradient at x̂,
// both have
//   dx = (g - mean(g) - x̂ mean(g x̂)) / deviation,
// where layer norm takes the means along a row, and batch norm down a column.
#pragma once

#include "columns.cuh"
#include "kernels.hpp"

namespace tiny_ortho::cuda {

struct NormValues {
  const float* weight;
  const float* bias;
  const float* mean;
  const float* variance;
  float epsilon;

  explicit NormValues(const Norm& norm)
      : weight(input<float>(norm.weight)),
        bias(input<float>(norm.bias)),
        mean(input<float>(norm.mean)),
        variance(input<float>(norm.variance)),
        epsilon(static_cast<float>(norm.epsilon)) {}

  __device__ __forceinline__ float inverse_deviation(Index i) const {
    return rsqrtf(variance[i] + epsilon);
  }
};

/// Finishes the two sums of each channel in `partials`.
inline void sum_pair(const Tensor& partials, Tensor& first, Tensor& second) {
  const Index channels = first.count();
  const Index slices = partials.size(0);
  sum_partials(first, partials.as_strided({slices, channels}, {channels, 1}));
  sum_partials(second, partials.as_strided({slices, channels}, {channels, 1}, slices * channels));
}

}  // namespace tiny_ortho::cuda
