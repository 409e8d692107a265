// The activations, and the gradient step that the fused ops share with them.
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

inline Tensor silu_derivative(const Tensor& x) { return sigmoid(x) * (1 + x * sigmoid(-x)); }

}  // namespace composite

namespace detail {

// The gradient at an activation's input `x`. Unless it `needs_input`, its output will do for `x`.
inline Tensor activation_backward(Activation act, const Tensor& grad, const Tensor& x) {
  if (act == Activation::none) return grad;
  if (grad_enabled()) {
    if (act == Activation::relu) return keep_if(grad, greater(x, 0));
    if (act == Activation::relu6) return keep_if(grad, greater(x, 0) * less(x, 6));
    if (act == Activation::silu) return grad * composite::silu_derivative(x);
    return grad * composite::gelu_derivative(x);
  }
  constexpr Elementwise kernels[] = {{},
                                     Elementwise::relu_backward,
                                     Elementwise::relu6_backward,
                                     Elementwise::gelu_backward,
                                     Elementwise::silu_backward};
  return raw::elementwise("activation", kernels[static_cast<int>(act)], grad, x);
}

template <Activation Act>
Tensor activation(const char* name, Elementwise function, const Tensor& x) {
  return unary(
      name, function, x, needs_input(Act) ? From::input : From::output,
      [](const Tensor& grad, const Tensor& kept) { return activation_backward(Act, grad, kept); });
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
  Tensor sum = act == Activation::none ? Tensor() : raw::in_place_of(grad);
  const Tensor rows = raw::dense(grad, grad.dtype());
  Tensor bias = raw::room_per_channel(grad);
  launch(grad.device(), &TrainingBackend::bias_activation_backward, sum, bias, rows, x, act);
  return {sum.defined() ? sum : rows, bias};
}

}  // namespace detail

inline Tensor relu(const Tensor& x) {
  return detail::activation<Activation::relu>("relu", Elementwise::relu, x);
}

/// ReLU that stops at 6.
inline Tensor relu6(const Tensor& x) {
  return detail::activation<Activation::relu6>("relu6", Elementwise::relu6, x);
}

/// The exact form, with erf.
inline Tensor gelu(const Tensor& x) {
  return detail::activation<Activation::gelu>("gelu", Elementwise::gelu, detail::as_floating(x));
}

/// x sigmoid(x), also called swish.
inline Tensor silu(const Tensor& x) {
  return detail::activation<Activation::silu>("silu", Elementwise::silu, detail::as_floating(x));
}

inline Tensor activate(Activation act, const Tensor& x) {
  if (act == Activation::relu) return relu(x);
  if (act == Activation::relu6) return relu6(x);
  if (act == Activation::gelu) return gelu(x);
  if (act == Activation::silu) return silu(x);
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
