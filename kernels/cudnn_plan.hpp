// One pass of one convolution, described to cuDNN.
#pragma once

#include <functional>

#include "tiny_ortho/core/backend.hpp"

namespace tiny_ortho::cuda {

/// y = x ⋆ weight, or the gradient of x or of the weight.
struct ConvProblem {
  enum class Pass { forward, grad_input, grad_weight } pass;
  DType dtype;
  Shape x;
  Shape weight;
  Shape y;
  Window window;
};

/// Makes one of x, the weight and y from the other two, which it takes in that order.
using CudnnPlan = std::function<void(void* out, const void* first, const void* second)>;

/// Empty if cuDNN does not take the problem. Throws if there is no cuDNN.
CudnnPlan plan_with_cudnn(const ConvProblem& problem);

}  // namespace tiny_ortho::cuda
