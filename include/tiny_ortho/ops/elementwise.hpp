// Ops that work on each element alone. Those of two tensors broadcast, and promote their dtypes.
#pragma once

#include <cmath>
#include <concepts>
#include <numbers>
#include <type_traits>

#include "tiny_ortho/autograd/primitives.hpp"

namespace tiny_ortho {

/// A tensor or a plain number. A number takes the dtype and device of the tensor beside it.
class Operand {
 public:
  Operand(Tensor tensor) : tensor_(std::move(tensor)), is_number_(false) {}
  template <class Number>
    requires std::is_arithmetic_v<Number>
  Operand(Number number) : number_(static_cast<double>(number)) {}

  bool is_number() const { return is_number_; }

  Tensor beside(const Operand& other) const {
    if (!is_number_) return tensor_;
    require(!other.is_number_, "an elementwise op needs at least one tensor");
    DType dtype = promote(other.tensor_.dtype(), DType::int64);
    if (!is_floating(dtype) && number_ != std::floor(number_)) dtype = DType::fp32;
    return raw::full({}, number_, dtype, other.tensor_.device());
  }

 private:
  Tensor tensor_;
  double number_ = 0;
  bool is_number_ = true;
};

inline Tensor operator+(const Operand& a, const Operand& b) {
  return add(a.beside(b), b.beside(a));
}
inline Tensor operator-(const Operand& a, const Operand& b);
inline Tensor operator*(const Operand& a, const Operand& b);
inline Tensor operator/(const Operand& a, const Operand& b);
inline Tensor operator-(const Tensor& x);

namespace detail {

inline Tensor as_floating(const Tensor& x) {
  return is_floating(x.dtype()) ? x : to(x, DType::fp32);
}

inline Tensor without_gradient(const char* name, Elementwise function, const Operand& left,
                               const Operand& right) {
  const Tensor a = left.beside(right);
  const Tensor b = right.beside(left);
  const Op op(name, {a, b});
  return op.finish_without_gradient(raw::elementwise(name, function, a, b));
}

// Which of the two a derivative is written in. Only that one is kept in memory.
enum class From { input, output };
using Chain = Tensor (*)(const Tensor& grad, const Tensor& kept);

inline Tensor unary(const char* name, Elementwise function, const Tensor& x, From from,
                    Chain chain) {
  const Op op(name, {x});
  const Tensor y = raw::elementwise(name, function, x, x);
  return op.finish(
      y,
      [chain, kept = from == From::input ? op.save(x) : op.save_output(y)](
          const Tensor& grad, const Needs&) -> Gradients { return {chain(grad, *kept)}; });
}

}  // namespace detail

// Comparisons give 1 or 0.

inline Tensor less(const Operand& a, const Operand& b) {
  return detail::without_gradient("less", Elementwise::less, a, b);
}
inline Tensor greater(const Operand& a, const Operand& b) { return less(b, a); }
inline Tensor equal(const Operand& a, const Operand& b) {
  return detail::without_gradient("equal", Elementwise::equal, a, b);
}
inline Tensor sign(const Tensor& x) {
  return detail::without_gradient("sign", Elementwise::sign, x, x);
}

// Arithmetic.

inline Tensor operator-(const Tensor& x) {
  const Op op("neg", {x});
  return op.finish(raw::elementwise("neg", Elementwise::neg, x, x),
                   [](const Tensor& grad, const Needs&) -> Gradients { return {-grad}; });
}

inline Tensor sub(const Tensor& a, const Tensor& b) {
  const Op op("sub", {a, b});
  return op.finish(raw::elementwise("sub", Elementwise::sub, a, b),
                   [](const Tensor& grad, const Needs& needs) -> Gradients {
                     return {grad, needs[1] ? -grad : Tensor()};
                   });
}

inline Tensor mul(const Tensor& a, const Tensor& b) {
  const Op op("mul", {a, b});
  return op.finish(
      raw::elementwise("mul", Elementwise::mul, a, b),
      [left = op.save(a, b.requires_grad()), right = op.save(b, a.requires_grad())](
          const Tensor& grad, const Needs& needs) -> Gradients {
        return {needs[0] ? grad * *right : Tensor(), needs[1] ? grad * *left : Tensor()};
      });
}

/// True division: integers give fp32.
inline Tensor div(const Tensor& a, const Tensor& b) {
  if (!is_floating(promote(a.dtype(), b.dtype()))) return div(to(a, DType::fp32), b);
  const Op op("div", {a, b});
  const Tensor y = raw::elementwise("div", Elementwise::div, a, b);
  return op.finish(y,
                   [divisor = op.save(b), quotient = op.save_output(y, b.requires_grad())](
                       const Tensor& grad, const Needs& needs) -> Gradients {
                     const Tensor share = grad / *divisor;
                     return {share, needs[1] ? -share * *quotient : Tensor()};
                   });
}

inline Tensor operator-(const Operand& a, const Operand& b) {
  return sub(a.beside(b), b.beside(a));
}
inline Tensor operator*(const Operand& a, const Operand& b) {
  return mul(a.beside(b), b.beside(a));
}
inline Tensor operator/(const Operand& a, const Operand& b) {
  return div(a.beside(b), b.beside(a));
}
inline Tensor square(const Tensor& x) { return x * x; }

// Choosing.

/// `x` where `condition` is not 0, and 0 elsewhere, even in place of an infinity or a NaN.
inline Tensor keep_if(const Tensor& x, const Tensor& condition) {
  const Op op("keep_if", {x, condition.detach()});
  const Tensor y = raw::elementwise("keep_if", Elementwise::keep_if, x, condition);
  return op.finish(
      raw::converted(y, x.dtype()),
      [kept = op.save(condition.detach())](const Tensor& grad, const Needs&) -> Gradients {
        return {keep_if(grad, *kept)};
      });
}

/// `yes` where `condition` is not 0, and `no` elsewhere. Two numbers give fp32.
inline Tensor where(const Tensor& condition, const Operand& yes, const Operand& no) {
  if (yes.is_number() && no.is_number()) {
    return where(condition, yes.beside(Tensor::empty({}, DType::fp32, condition.device())), no);
  }
  return keep_if(yes.beside(no), condition) + keep_if(no.beside(yes), equal(condition, 0));
}

namespace detail {

// The gradient goes to the input that was chosen, and is halved in a tie.
inline Tensor extreme(const char* name, Elementwise function, const Tensor& a, const Tensor& b) {
  const Op op(name, {a, b});
  const Tensor y = raw::elementwise(name, function, a, b);
  return op.finish(y,
                   [left = op.save(a), right = op.save(b), chosen = op.save_output(y)](
                       const Tensor& grad, const Needs&) -> Gradients {
                     const Tensor share = equal(*left, *chosen) - equal(*left, *right) / 2;
                     return {grad * share, grad * (1 - share)};
                   });
}

}  // namespace detail

inline Tensor maximum(const Operand& a, const Operand& b) {
  return detail::extreme("maximum", Elementwise::maximum, a.beside(b), b.beside(a));
}
inline Tensor minimum(const Operand& a, const Operand& b) {
  return detail::extreme("minimum", Elementwise::minimum, a.beside(b), b.beside(a));
}
/// A value exactly on a limit keeps its whole gradient.
inline Tensor clamp(const Tensor& x, double low, double high) {
  require(low <= high, "clamp: the lower limit, ", low, ", is above the upper one, ", high);
  const Op op("clamp", {x});
  const Tensor raised = raw::elementwise("clamp", Elementwise::maximum, x, Operand(low).beside(x));
  const Tensor y = raw::elementwise("clamp", Elementwise::minimum, raised, Operand(high).beside(x));
  return op.finish(
      y, [in = op.save(x), out = op.save_output(y)](const Tensor& grad, const Needs&) -> Gradients {
        return {keep_if(grad, equal(*in, *out))};
      });
}

// Functions of one value, each with the chain rule for its derivative.

inline Tensor abs(const Tensor& x) {
  return detail::unary("abs", Elementwise::abs, x, detail::From::input,
                       [](const Tensor& grad, const Tensor& in) { return grad * sign(in); });
}

inline Tensor sqrt(const Tensor& x) {
  return detail::unary("sqrt", Elementwise::sqrt, detail::as_floating(x), detail::From::output,
                       [](const Tensor& grad, const Tensor& y) { return grad / (2 * y); });
}

inline Tensor exp(const Tensor& x) {
  return detail::unary("exp", Elementwise::exp, detail::as_floating(x), detail::From::output,
                       [](const Tensor& grad, const Tensor& y) { return grad * y; });
}

inline Tensor log(const Tensor& x) {
  return detail::unary("log", Elementwise::log, detail::as_floating(x), detail::From::input,
                       [](const Tensor& grad, const Tensor& in) { return grad / in; });
}

inline Tensor cos(const Tensor& x);
inline Tensor sin(const Tensor& x) {
  return detail::unary("sin", Elementwise::sin, detail::as_floating(x), detail::From::input,
                       [](const Tensor& grad, const Tensor& in) { return grad * cos(in); });
}

inline Tensor cos(const Tensor& x) {
  return detail::unary("cos", Elementwise::cos, detail::as_floating(x), detail::From::input,
                       [](const Tensor& grad, const Tensor& in) { return -grad * sin(in); });
}

inline Tensor tanh(const Tensor& x) {
  return detail::unary("tanh", Elementwise::tanh, detail::as_floating(x), detail::From::output,
                       [](const Tensor& grad, const Tensor& y) { return grad * (1 - y * y); });
}

inline Tensor sigmoid(const Tensor& x) {
  return detail::unary("sigmoid", Elementwise::sigmoid, detail::as_floating(x),
                       detail::From::output,
                       [](const Tensor& grad, const Tensor& y) { return grad * y * (1 - y); });
}

inline Tensor erf(const Tensor& x) {
  return detail::unary("erf", Elementwise::erf, detail::as_floating(x), detail::From::input,
                       [](const Tensor& grad, const Tensor& in) {
                         return grad * exp(-in * in) * (2 * std::numbers::inv_sqrtpi);
                       });
}

inline Tensor pow(const Tensor& x, double exponent) {
  const Tensor base = detail::as_floating(x);
  const Op op("pow", {base});
  const Tensor power = raw::full({}, exponent, accumulator_of(base.dtype()), x.device());
  const Tensor y = raw::elementwise("pow", Elementwise::pow, base, power);
  return op.finish(raw::converted(y, base.dtype()),
                   [exponent, in = op.save(base)](const Tensor& grad, const Needs&) -> Gradients {
                     return {exponent == 0 ? grad * 0 : grad * exponent * pow(*in, exponent - 1)};
                   });
}

}  // namespace tiny_ortho
