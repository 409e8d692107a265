#pragma once

#include "../lesson.hpp"

// The Hessian of f, times v. A model's Hessian is far too large to hold, but this costs two passes.
// Hint: it is the gradient of sum(gradient * v).
inline Tensor hessian_times(const std::function<Tensor(const Tensor&)>& f, const Tensor& at,
                            const Tensor& v) {
  const Tensor x = clone(at).set_requires_grad();
  const Tensor gradient = grad(f(x), {x})[0];
  return gradient * v;
}
