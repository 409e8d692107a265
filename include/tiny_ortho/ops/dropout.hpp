#pragma once

#include "tiny_ortho/ops/create.hpp"
#include "tiny_ortho/ops/in_place.hpp"
#include "tiny_ortho/ops/views.hpp"

namespace tiny_ortho {

/// One process's samples, out of a batch that several share.
struct BatchPart {
  Index first = 0;
  Index count = 1;
  Index total = 1;
};

namespace detail {

inline thread_local BatchPart current_batch_part;

// Random numbers are counted, so those of other processes' samples can be passed over.
inline Tensor uniform_for_own_samples(const Tensor& x) {
  const auto [first, count, total] = current_batch_part;
  const auto skip = [&, each = x.count() / count](Index samples) {
    if (samples == 0) return;
    Tensor counter = select(generator().state_on(x.device()), 0, 1);
    counter += samples * each;
  };
  skip(first);
  Tensor numbers = uniform(x.shape(), 0, 1, DType::fp32, x.device());
  skip(total - first - count);
  return numbers;
}

}  // namespace detail

/// Within it, dropout treats each sample as it would in the whole batch.
struct BatchPartScope : detail::Scoped<BatchPart> {
  explicit BatchPartScope(BatchPart part) : Scoped(detail::current_batch_part, part) {}
};

/// Zeroes each element with probability `rate`, and scales the rest up to keep the mean.
inline Tensor dropout(const Tensor& x, double rate) {
  require(rate >= 0 && rate < 1, "dropout: expected a rate from 0 to below 1, got ", rate);
  if (rate == 0) return x;
  const Tensor kept = greater(detail::uniform_for_own_samples(x), rate);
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
