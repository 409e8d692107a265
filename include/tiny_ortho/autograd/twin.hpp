// A fused kernel's backward cannot be differentiated again. So each fused op has a twin, the same
// function in a few plain ops, and takes its gradient from that when the pass is being recorded.
#pragma once

#include <functional>
#include <vector>

#include "tiny_ortho/autograd/backward.hpp"

namespace tiny_ortho {

using TensorFunction = std::function<Tensor(const std::vector<Tensor>& inputs)>;

namespace detail {

// The gradients of `twin` at those of `inputs` that are needed, themselves on the tape.
inline Gradients differentiate(const TensorFunction& twin, std::vector<Tensor> inputs,
                               const Tensor& output_grad, const Needs& needs) {
  std::vector<Tensor> wanted;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (!needs[i]) continue;
    // A node of its own for each: if one input was made from another, that path is not this op's.
    inputs[i] = expand(inputs[i], inputs[i].shape());
    wanted.push_back(inputs[i]);
  }
  Gradients grads(inputs.size());
  if (wanted.empty()) return grads;
  const Gradients found =
      run_grad(twin(inputs), wanted, {.seed = output_grad, .create_graph = true});
  for (std::size_t i = 0, next = 0; i < inputs.size(); ++i) {
    if (needs[i]) grads[i] = found[next++];
  }
  return grads;
}

}  // namespace detail
}  // namespace tiny_ortho
