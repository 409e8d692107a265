#pragma once

#include "tiny_ortho/ops/create.hpp"

namespace tiny_ortho {

/// Zeroes each element with probability `rate`, and scales the rest up to keep the mean.
inline Tensor dropout(const Tensor& x, double rate) {
  require(rate >= 0 && rate < 1, "dropout: expected a rate from 0 to below 1, got ", rate);
  if (rate == 0) return x;
  const Tensor kept = greater(uniform(x.shape(), 0, 1, DType::fp32, x.device()), rate);
  return x * (to(kept, x.dtype()) / (1 - rate));
}

/// Dropout of whole samples. On a residual branch, it is stochastic depth.
inline Tensor drop_path(const Tensor& x, double rate) {
  require(x.rank() >= 1, "drop_path: expected a batch, got ", x.shape());
  Shape per_sample = x.shape();
  for (int axis = 1; axis < x.rank(); ++axis) per_sample[axis] = 1;
  return x * dropout(full(per_sample, 1, x.dtype(), x.device()), rate);
}

}  // namespace tiny_ortho
