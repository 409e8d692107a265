// cuDNN as another provider of convolutions. It is off unless asked for, because a choice made by
// timing can differ between two runs, and their bits with it. This header needs no CUDA toolkit.
#pragma once

#include "tiny_ortho/core/backend.hpp"

namespace tiny_ortho::cuda {

enum class CudnnUse {
  never,
  faster,  ///< for each shape where it measures faster than our kernel
  always,  ///< for each shape that it takes
};

/// It starts as the environment variable TINY_ORTHO_CUDNN names it, or else as `never`.
CudnnUse& cudnn_use();

/// Throws, saying what is missing, unless cuDNN can be used.
void require_cudnn();

void fastest_conv2d(Tensor& out, const Tensor& x, const Tensor& weight, const Window& window,
                    const Epilogue& epilogue);
void fastest_conv2d_grad_input(Tensor& out, const Tensor& grad, const Tensor& weight,
                               const Window& window);
void fastest_conv2d_grad_weight(Tensor& out, const Tensor& grad, const Tensor& x,
                                const Window& window);

}  // namespace tiny_ortho::cuda
