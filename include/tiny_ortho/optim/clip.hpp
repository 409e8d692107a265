#pragma once

#include <vector>

#include "tiny_ortho/ops/reduce.hpp"

namespace tiny_ortho::optim {

/// Scales the gradients down together, if need be, so that their joint length is at most `limit`.
/// It gives that length as it was, in a tensor, and reads nothing back from the device.
inline Tensor clip_grad_norm(const std::vector<Tensor>& parameters, double limit) {
  require(limit > 0, "clip_grad_norm: expected a positive limit, got ", limit);
  const NoGrad no_grad;
  std::vector<Tensor> grads;
  std::vector<Tensor> squares;
  for (const Tensor& parameter : parameters) {
    if (!parameter.grad().defined()) continue;
    grads.push_back(parameter.grad());
    squares.push_back(sum(square(grads.back())));
  }
  require(!grads.empty(), "clip_grad_norm: there are no gradients; call backward() first");
  Tensor length = sqrt(sum(stack(squares)));
  const Tensor factor = minimum(limit / (length + 1e-6), 1);
  for (Tensor& grad : grads) {
    launch(&Backend::elementwise, grad, Elementwise::mul, grad,
           raw::broadcast(raw::converted(factor, grad.dtype()), grad.shape()));
  }
  return length;
}

}  // namespace tiny_ortho::optim
