#pragma once

#include "../lesson.hpp"

// sqrt(a² + b²), with its backward.
// Hint: the slope along a is a / y. op.save_output(y) keeps y. If b was broadcast, the engine sums
// its gradient for you.
inline Tensor hypotenuse(const Tensor& a, const Tensor& b) {
  const Op op("hypotenuse", {a, b});
  const Tensor y = sqrt(square(a.detach()) + square(b.detach()));
  return op.finish(
      y, [first = op.save(a), second = op.save(b)](const Tensor& grad, const Needs&) -> Gradients {
        return {grad * *first, grad * *second};
      });
}
