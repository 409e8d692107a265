// Every elementwise formula, written once for any number type V: a SIMD vector, a double, or a CUDA
// thread's float.
//
// A back end includes this file inside its own namespace. It first defines for its V the arithmetic
// operators, `if_less`, `if_equal`, `fast_exp`, `fast_reciprocal` and the <cmath> functions used
// below. CUDA also defines TINY_ORTHO_FORMULA, to mark these as device code.

#ifndef TINY_ORTHO_FORMULA
#define TINY_ORTHO_FORMULA
#endif

// (1 + erf(x / √2)) / 2, to float's precision; a back end overloads it for double. The tail beyond
// |x| is e^(-x²/2) times a polynomial in 1 / (1 + c|x|), which is a minimax fit.
template <class V>
TINY_ORTHO_FORMULA V normal_cdf(V x) {
  const V t = fast_reciprocal(fma(abs(x), V(0.275), V(1)));
  V series = fma(V(-0.11485834), t, V(0.45199877));
  series = fma(series, t, V(-0.3309935));
  series = fma(series, t, V(0.33393237));
  series = fma(series, t, V(0.042111434));
  series = fma(series, t, V(0.11780926));
  const V tail = series * t * fast_exp(V(-0.5) * x * x);
  return if_less(x, V(0), tail, V(1) - tail);
}

template <class V>
TINY_ORTHO_FORMULA V relu(V x) {
  return if_less(x, V(0), V(0), x);  // this way round, a NaN stays a NaN
}

template <class V>
TINY_ORTHO_FORMULA V relu6(V x) {
  return if_less(V(6), x, V(6), relu(x));
}

template <class V>
TINY_ORTHO_FORMULA V fast_sigmoid(V x) {
  return fast_reciprocal(V(1) + fast_exp(-x));
}

template <class V>
TINY_ORTHO_FORMULA V silu(V x) {
  return x * fast_sigmoid(x);
}

template <class V>
TINY_ORTHO_FORMULA V gelu(V x) {
  return x * normal_cdf(x);
}

template <class V>
TINY_ORTHO_FORMULA V activate(Activation act, V x) {
  if (act == Activation::relu) return relu(x);
  if (act == Activation::none) return x;
  if (act == Activation::relu6) return relu6(x);
  return act == Activation::silu ? silu(x) : gelu(x);
}

// The gradient at an activation's input x, given that at its output.
template <class V>
TINY_ORTHO_FORMULA V activate_backward(Activation act, V grad, V x) {
  if (act == Activation::relu) return if_less(V(0), x, grad, V(0));
  if (act == Activation::relu6) return if_less(x, V(6), if_less(V(0), x, grad, V(0)), V(0));
  if (act == Activation::silu) {
    const V gate = fast_sigmoid(x);
    return grad * gate * fma(x, V(1) - gate, V(1));
  }
  if (act == Activation::gelu) {
    const V density = fast_exp(V(-0.5) * x * x) * V(std::numbers::inv_sqrtpi / std::numbers::sqrt2);
    return grad * (normal_cdf(x) + x * density);
  }
  return grad;
}

// A function of one value ignores b.
template <Elementwise F, class V>
TINY_ORTHO_FORMULA V evaluate(V a, [[maybe_unused]] V b) {
  using E = Elementwise;
  if constexpr (F == E::add) return a + b;
  if constexpr (F == E::sub) return a - b;
  if constexpr (F == E::mul) return a * b;
  if constexpr (F == E::div) return a / b;
  if constexpr (F == E::pow) return pow(a, b);
  if constexpr (F == E::maximum) return if_less(a, b, b, if_equal(b, b, a, b));  // keeps a NaN
  if constexpr (F == E::minimum) return if_less(b, a, b, if_equal(b, b, a, b));
  if constexpr (F == E::less) return if_less(a, b, V(1), V(0));
  if constexpr (F == E::equal) return if_equal(a, b, V(1), V(0));
  if constexpr (F == E::keep_if) return if_equal(b, V(0), V(0), a);
  if constexpr (F == E::relu_backward) return activate_backward(Activation::relu, a, b);
  if constexpr (F == E::gelu_backward) return activate_backward(Activation::gelu, a, b);
  if constexpr (F == E::relu6_backward) return activate_backward(Activation::relu6, a, b);
  if constexpr (F == E::silu_backward) return activate_backward(Activation::silu, a, b);
  if constexpr (F == E::neg) return -a;
  if constexpr (F == E::abs) return abs(a);
  if constexpr (F == E::sign) return if_less(a, V(0), V(-1), if_less(V(0), a, V(1), a));
  if constexpr (F == E::sqrt) return sqrt(a);
  if constexpr (F == E::exp) return exp(a);
  if constexpr (F == E::log) return log(a);
  if constexpr (F == E::sin) return sin(a);
  if constexpr (F == E::cos) return cos(a);
  if constexpr (F == E::tanh) return tanh(a);
  if constexpr (F == E::erf) return erf(a);
  if constexpr (F == E::sigmoid) return V(1) / (V(1) + exp(-a));
  if constexpr (F == E::relu) return relu(a);
  if constexpr (F == E::relu6) return relu6(a);
  if constexpr (F == E::gelu) return gelu(a);
  if constexpr (F == E::silu) return silu(a);
}

// One optimiser step on one value. The constructor works out all that the elements share.
template <class V>
struct Updater {
  TINY_ORTHO_FORMULA Updater(const UpdateRule& rule, double lr, double weight_decay, double step)
      : is_sgd(rule.kind == UpdateRule::Kind::sgd),
        nesterov(rule.nesterov),
        penalty(rule.kind == UpdateRule::Kind::adamw ? 0 : weight_decay),
        shrink(rule.kind == UpdateRule::Kind::adamw ? 1 - lr * weight_decay : 1),
        beta1(rule.beta1),
        beta2(rule.beta2),
        rest1(1 - rule.beta1),
        rest2(1 - rule.beta2),
        epsilon(rule.epsilon),
        // Adam's means start at zero, so early ones are too small by a factor of 1 - beta^step.
        rate(is_sgd ? lr : lr / (1 - std::pow(rule.beta1, step))),
        unbias(1 / std::sqrt(1 - std::pow(rule.beta2, step))) {}

  TINY_ORTHO_FORMULA V updated(V parameter, V grad, V& momentum, V& square) const {
    grad = grad + penalty * parameter;
    if (is_sgd) {
      momentum = beta1 * momentum + grad;
      return parameter - rate * (nesterov ? grad + beta1 * momentum : momentum);
    }
    momentum = beta1 * momentum + rest1 * grad;
    square = beta2 * square + rest2 * grad * grad;
    return parameter * shrink - rate * momentum / (sqrt(square) * unbias + epsilon);
  }

  bool is_sgd, nesterov;
  V penalty, shrink, beta1, beta2, rest1, rest2, epsilon, rate, unbias;
};

#undef TINY_ORTHO_FORMULA
