// The values that a layer's weights have before training or loading.
#pragma once

#include <cmath>
#include <numbers>

#include "tiny_ortho/core/system.hpp"
#include "tiny_ortho/ops/create.hpp"

namespace tiny_ortho::nn {

/// For making a model whose weights are all about to be loaded: `random_weights` draws nothing.
class WeightsWillBeLoaded : tiny_ortho::detail::Scoped<bool> {
 public:
  WeightsWillBeLoaded() : Scoped(is_on, true) {}

  static inline thread_local bool is_on = false;
};

/// Random values round 0 with this standard deviation.
inline Tensor random_weights(const Shape& shape, double deviation) {
  if (WeightsWillBeLoaded::is_on && default_device() == Device::cpu && shape.count() > 0) {
    const Index bytes = Tensor::byte_count(shape, DType::fp32);
    const auto zeros = os::map_read_only(nullptr, bytes);
    require(zeros != nullptr, "out of memory: there is no room for a weight of ", shape);
    return Tensor::copy_on_write(Tensor::borrow(zeros.get(), shape, DType::fp32, zeros));
  }
  const double limit = deviation * std::numbers::sqrt3;
  return uniform(shape, -limit, limit);
}

/// The deviation that PyTorch's layers start with, for a unit with `fan_in` inputs.
inline double default_deviation(Index fan_in) {
  return 1 / std::sqrt(3 * static_cast<double>(fan_in));
}

/// Glorot's start, which Keras's layers have.
inline double glorot_deviation(Index fan_in, Index fan_out) {
  return std::sqrt(2 / static_cast<double>(fan_in + fan_out));
}

}  // namespace tiny_ortho::nn
