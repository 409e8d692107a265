#pragma once

#include "../lesson.hpp"

// Gradient descent: `steps` times, move x by `rate` times the gradient of f, the other way.
// Hint: this has the gradient already. Change x under NoGrad, and mind that gradients add up.
inline Tensor descend(const std::function<Tensor(const Tensor&)>& f, const Tensor& start,
                      [[maybe_unused]] double rate, int steps) {
  Tensor x = clone(start).set_requires_grad();
  for (int step = 0; step < steps; ++step) {
    f(x).backward();
  }
  return x.detach();
}
