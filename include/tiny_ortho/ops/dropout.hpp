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

}  // namespace tiny_ortho
