#pragma once

#include "../lesson.hpp"

// sqrt(a² + b²), with its backward.
inline Tensor hypotenuse(const Tensor& a, const Tensor& b) {
  const Op op("hypotenuse", {a, b});
  const Tensor y = sqrt(square(a.detach()) + square(b.detach()));
  return op.finish(y,
                   [first = op.save(a), second = op.save(b), out = op.save_output(y)](
                       const Tensor& grad, const Needs&) -> Gradients {
                     return {grad * *first / *out, grad * *second / *out};
                   });
}
