// The CUDA back end's entry points. core/backend.hpp says what each does.
#pragma once

#include <span>

#include "runtime.hpp"

namespace tiny_ortho::cuda {

// attention.cu
void attention(Tensor& out, Tensor& log_sum, const AttentionInputs& inputs);
void attention_backward(Tensor& grad_q, Tensor& grad_k, Tensor& grad_v, Tensor& grad_bias,
                        const Tensor& grad, const Tensor& output, const Tensor& log_sum,
                        const AttentionInputs& inputs);

// conv.cu
void conv2d(Tensor& out, const Tensor& x, const Tensor& weight, const Window& window,
            const Epilogue& epilogue);
void conv2d_grad_input(Tensor& out, const Tensor& grad, const Tensor& weight, const Window& window);
void conv2d_grad_weight(Tensor& out, const Tensor& grad, const Tensor& x, const Window& window);

// matmul.cpp
void matmul(Tensor& out, Tensor& pre_activation, const Tensor& a, const Tensor& b,
            const Epilogue& epilogue);

// backend.cu, for the others to build on

void copy(Tensor& out, const Tensor& x);
/// A contiguous, aligned copy in `dtype`.
Tensor converted(const Tensor& x, DType dtype);
/// Sets every element, with any strides, to zero.
void clear(Tensor& out);
/// Adds up fp32 `partials`, [n, out.count()], in a fixed order. `out` is fp32 or bf16.
void sum_partials(Tensor& out, const Tensor& partials);
/// out = act(x * scale + bias + residual), where `out` may be `x`.
void apply_epilogue(Tensor& out, Tensor& pre_activation, const Tensor& x, const Epilogue& epilogue);

}  // namespace tiny_ortho::cuda
