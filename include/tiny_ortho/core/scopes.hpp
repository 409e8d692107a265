// Settings that hold for one thread until the end of a block.
#pragma once

#include <string>
#include <utility>

#include "tiny_ortho/core/dtype.hpp"
#include "tiny_ortho/core/error.hpp"

namespace tiny_ortho {

/// Where a tensor lives. `meta` tensors have shapes but no memory, so a model can be traced free.
enum class Device { cpu, cuda, meta };

inline std::string to_string(Device device) {
  constexpr const char* names[] = {"cpu", "cuda", "meta"};
  return names[static_cast<int>(device)];
}

namespace detail {

inline thread_local bool current_grad_mode = true;
inline thread_local DType current_precision = DType::fp32;
inline thread_local Device current_device = Device::cpu;

// Sets a variable, and puts its old value back at the end of the block.
template <class T>
class [[nodiscard]] Scoped {
 public:
  Scoped(T& variable, T value) : variable_(variable), previous_(std::exchange(variable, value)) {}
  ~Scoped() { variable_ = previous_; }
  Scoped(const Scoped&) = delete;
  Scoped& operator=(const Scoped&) = delete;

 private:
  T& variable_;
  T previous_;
};

}  // namespace detail

inline bool grad_enabled() { return detail::current_grad_mode; }
inline DType precision() { return detail::current_precision; }
inline Device default_device() { return detail::current_device; }

/// Turns the tape on or off.
struct GradMode : detail::Scoped<bool> {
  explicit GradMode(bool enabled) : Scoped(detail::current_grad_mode, enabled) {}
};

/// Records nothing on the tape: for inference, and for changing parameters in place.
struct NoGrad : GradMode {
  NoGrad() : GradMode(false) {}
};

/// With bf16, linear layers, convolutions and attention round their fp32 inputs and outputs to
/// bf16. Parameters and all sums stay fp32; a weight's gradient is rounded once, then widened.
struct PrecisionScope : detail::Scoped<DType> {
  explicit PrecisionScope(DType dtype) : Scoped(detail::current_precision, dtype) {
    require(dtype == DType::fp32 || dtype == DType::bf16, "precision: expected fp32 or bf16, got ",
            dtype);
  }
};

/// Sets where new tensors, and so new models, are made.
struct DeviceScope : detail::Scoped<Device> {
  explicit DeviceScope(Device device) : Scoped(detail::current_device, device) {}
};

}  // namespace tiny_ortho
