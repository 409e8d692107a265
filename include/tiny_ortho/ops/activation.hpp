// ReLU and GELU, and the gradient step that the fused ops share with them.
#pragma once

#include <numbers>

#include "tiny_ortho/ops/elementwise.hpp"

namespace tiny_ortho {
namespace composite {

/// x Φ(x), where Φ is the normal distribution function.
inline Tensor gelu(const Tensor& x) { return x * (1 + erf(x / std::numbers::sqrt2)) / 2; }

inline Tensor gelu_derivative(const Tensor& x) {
  constexpr double peak = std::numbers::inv_sqrtpi / std::numbers::sqrt2;
  return (1 + erf(x / std::numbers::sqrt2)) / 2 + x * exp(x * x / -2) * peak;
}

}  // namespace composite

namespace detail {

// The gradient at an activation's input `x`. ReLU needs only the signs, so its output will do.
inline Tensor activation_backward(Activation act, const Tensor& grad, const Tensor& x) {
  if (act == Activation::none) return grad;
  const bool is_relu = act == Activation::relu;
  if (grad_enabled()) {
    return is_relu ? keep_if(grad, greater(x, 0)) : grad * composite::gelu_derivative(x);
  }
  return raw::elementwise(
      "activation", is_relu ? Elementwise::relu_backward : Elementwise::gelu_backward, grad, x);
}

struct InnerGradients {
  Tensor sum;   // at the activation's input, and so at a residual too
  Tensor bias;  // the same, already summed over rows where a kernel could do both at once
};

// The backward of act(y + bias + residual), where `x` is as above.
inline InnerGradients epilogue_backward(Activation act, const Tensor& grad, const Tensor& x,
                                        bool needs_bias) {
  if (!needs_bias || grad_enabled() || grad.dtype() == DType::fp64 || grad.count() == 0) {
    const Tensor sum = activation_backward(act, grad, x);
    return {sum, sum};
  }
  const Tensor rows = raw::dense(grad, grad.dtype());
  Tensor sum =
      act == Activation::none ? Tensor() : Tensor::empty(grad.shape(), grad.dtype(), grad.device());
  Tensor bias = Tensor::empty({grad.size(-1)}, DType::fp32, grad.device());
  launch(grad.device(), &TrainingBackend::bias_activation_backward, sum, bias, rows, x, act);
  return {sum.defined() ? sum : rows, bias};
}

}  // namespace detail

inline Tensor relu(const Tensor& x) {
  return detail::unary("relu", Elementwise::relu, x, detail::From::output,
                       [](const Tensor& grad, const Tensor& y) {
                         return detail::activation_backward(Activation::relu, grad, y);
                       });
}

/// The exact form, with erf.
inline Tensor gelu(const Tensor& x) {
  return detail::unary("gelu", Elementwise::gelu, detail::as_floating(x), detail::From::input,
                       [](const Tensor& grad, const Tensor& in) {
                         return detail::activation_backward(Activation::gelu, grad, in);
                       });
}

inline Tensor activate(Activation act, const Tensor& x) {
  if (act == Activation::relu) return relu(x);
  if (act == Activation::gelu) return gelu(x);
  return x;
}

/// What a fused op does to its result y before it leaves the cache: act(y + residual).
struct Fused {
  Activation act = Activation::none;
  Tensor residual{};

  /// The same in separate ops.
  Tensor apply(const Tensor& y) const {
    return activate(act, residual.defined() ? y + residual : y);
  }

  void check(const char* op, const Shape& result) const {
    if (!residual.defined()) return;
    require(residual.shape() == result, op, ": the residual is ", residual.shape(),
            ", but the result is ", result);
  }
};

}  // namespace tiny_ortho
