#pragma once

#include "../lesson.hpp"

// Gradient descent: `steps` times, move x by `rate` times the gradient of f, the other way.
inline Tensor descend(const std::function<Tensor(const Tensor&)>& f, const Tensor& start,
                      double rate, int steps) {
  Tensor x = clone(start).set_requires_grad();
  for (int step = 0; step < steps; ++step) {
    f(x).backward();
    const NoGrad no_grad;
    x -= rate * x.grad();
    x.clear_grad();
  }
  return x.detach();
}
