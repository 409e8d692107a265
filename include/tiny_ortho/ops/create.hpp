// New tensors: constant, counting and random.
#pragma once

#include <cstdint>
#include <map>
#include <numbers>
#include <numeric>
#include <vector>

#include "tiny_ortho/core/random.hpp"
#include "tiny_ortho/ops/elementwise.hpp"

namespace tiny_ortho {

inline Tensor full(const Shape& shape, double value, DType dtype = DType::fp32,
                   Device device = default_device()) {
  return raw::full(shape, value, dtype, device);
}
inline Tensor zeros(const Shape& shape, DType dtype = DType::fp32) { return full(shape, 0, dtype); }
inline Tensor ones(const Shape& shape, DType dtype = DType::fp32) { return full(shape, 1, dtype); }
inline Tensor zeros_like(const Tensor& x) { return full(x.shape(), 0, x.dtype(), x.device()); }
inline Tensor ones_like(const Tensor& x) { return full(x.shape(), 1, x.dtype(), x.device()); }

/// 0, 1, ..., count - 1.
inline Tensor arange(Index count, DType dtype = DType::int64, Device device = default_device()) {
  Tensor numbers = Tensor::empty({count}, DType::int64, Device::cpu);
  std::iota(numbers.mutable_data<Index>(), numbers.mutable_data<Index>() + count, 0);
  return raw::copy(numbers, dtype, device);
}

namespace detail {

// This thread's generator. Its {key, counter} lives on each device, so that a kernel advances it
// with no word from the host.
class Generator {
 public:
  void reseed(std::uint64_t seed) {
    key_ = static_cast<Index>(Random(seed).bits());
    for (auto& [device, state] : states_) copy_values(state, start());
  }

  Tensor& state_on(Device device) {
    if (!states_.contains(device))
      states_.emplace(device, raw::copy(start(), DType::int64, device));
    return states_.at(device);
  }

 private:
  Tensor start() const { return Tensor::from<Index>({key_, 0}); }

  Index key_ = static_cast<Index>(Random(0).bits());
  std::map<Device, Tensor> states_;
};

inline Generator& generator() {
  thread_local Generator instance;
  return instance;
}

}  // namespace detail

/// Restarts this thread's random tensors: initial weights, dropout and the rest. It starts at 0.
inline void manual_seed(std::uint64_t seed) { detail::generator().reseed(seed); }

/// Spread evenly between `low` and `high`. Every dtype gets the same numbers, rounded.
inline Tensor uniform(const Shape& shape, double low = 0, double high = 1,
                      DType dtype = DType::fp32, Device device = default_device()) {
  Tensor out = Tensor::empty(shape, DType::fp32, device);
  launch(&Backend::random_uniform, out, detail::generator().state_on(device), low, high);
  return raw::converted(out, dtype);
}

/// Normal, with mean 0 and deviation 1, by the Box-Muller transform.
inline Tensor randn(const Shape& shape, DType dtype = DType::fp32) {
  const Tensor radius = sqrt(-2 * log(1 - uniform(shape)));
  return to(radius * cos(uniform(shape, 0, 2 * std::numbers::pi)), dtype);
}

}  // namespace tiny_ortho
