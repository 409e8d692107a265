#pragma once

#include "../lesson.hpp"

// The Hessian of f, times v. A model's Hessian is far too large to hold, but this costs two passes.
inline Tensor hessian_times(const std::function<Tensor(const Tensor&)>& f, const Tensor& at,
                            const Tensor& v) {
  const Tensor x = clone(at).set_requires_grad();
  const Tensor gradient = grad(f(x), {x}, {.create_graph = true})[0];
  return grad(sum(gradient * v), {x})[0];
}
