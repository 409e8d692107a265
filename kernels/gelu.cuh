// GELU in its exact form, x Φ(x), fused with the bias before it.
//
// It does about 15 instructions for each value that it reads and writes, so memory sets its pace.
// Hence each thread moves 16 bytes at a time, and nothing is read twice: the bias is added on the
// way in, and its gradient is summed on the way out. core/formulas.inc has Φ. ReLU and the other
// epilogues are the same two loops.
#pragma once

#include "columns.cuh"
#include "kernels.hpp"

namespace tiny_ortho::cuda {

template <class T>
struct ActivationArguments {
  T* out;
  T* pre_activation;  ///< optional, like the residual
  const T* x;
  const T* residual;
};

/// out = act(x * scale + bias + residual)
template <class T, int N>
__device__ __forceinline__ void activate_rows(Activation act, const ActivationArguments<T>& a,
                                              const Columns<N>& columns,
                                              const Pack<float, N>& scale,
                                              const Pack<float, N>& bias) {
  columns.for_each_row([&](Index /*row*/, Index at) {
    auto x = Pack<T, N>::load(a.x + at);
    const auto residual = a.residual != nullptr ? Pack<T, N>::load(a.residual + at) : Pack<T, N>{};
#pragma unroll
    for (int i = 0; i < N; ++i) x[i] = fma(x[i], scale[i], bias[i]) + residual[i];
    if (a.pre_activation != nullptr) x.store(a.pre_activation + at);
#pragma unroll
    for (int i = 0; i < N; ++i) x[i] = activate(act, x[i]);
    x.store(a.out + at);
  });
}

template <class T, int N>
__global__ void gelu_kernel(ActivationArguments<T> a, Columns<N> columns, const float* bias) {
  activate_rows(Activation::gelu, a, columns, columns.load(nullptr, 1), columns.load(bias));
}

template <class T, int N>
__global__ void epilogue_kernel(Activation act, ActivationArguments<T> a, Columns<N> columns,
                                const float* scale, const float* bias) {
  activate_rows(act, a, columns, columns.load(scale, 1), columns.load(bias));
}

template <class T>
struct ActivationGradients {
  T* grad_x;
  float* bias_partials;  ///< optional
  const T* grad;
  const T* x;
};

/// grad_x = grad * act'(x), and its sums down the rows.
template <class T, int N>
__device__ __forceinline__ void differentiate_rows(Activation act, const ActivationGradients<T>& a,
                                                   const Columns<N>& columns) {
  Pack<float, N> sums{};
  columns.for_each_row([&](Index /*row*/, Index at) {
    auto grad = Pack<T, N>::load(a.grad + at);
    if (act != Activation::none) {
      const auto x = Pack<T, N>::load(a.x + at);
#pragma unroll
      for (int i = 0; i < N; ++i) grad[i] = activate_backward(act, grad[i], x[i]);
      grad.store(a.grad_x + at);
    }
#pragma unroll
    for (int i = 0; i < N; ++i) sums[i] += grad[i];
  });
  if (a.bias_partials != nullptr) columns.write_sums(a.bias_partials, 0, sums);
}

template <class T, int N>
__global__ void gelu_backward_kernel(ActivationGradients<T> a, Columns<N> columns) {
  differentiate_rows(Activation::gelu, a, columns);
}

template <class T, int N>
__global__ void epilogue_backward_kernel(Activation act, ActivationGradients<T> a,
                                         Columns<N> columns) {
  differentiate_rows(act, a, columns);
}

inline void activate_tensor(Tensor& out, Tensor& pre_activation, const Tensor& x,
                            const Epilogue& epilogue) {
  const auto run = [&]<class T, int N>(T, const Columns<N>& columns) {
    const ActivationArguments<T> a{output<T>(out), output<T>(pre_activation), input<T>(x),
                                   input<T>(epilogue.residual)};
    const auto* scale = input<float>(epilogue.scale);
    const auto* bias = input<float>(epilogue.bias);
    if (epilogue.act == Activation::gelu && scale == nullptr) {
      launch(gelu_kernel<T, N>, columns.grid(), a, columns, bias);
    } else {
      launch(epilogue_kernel<T, N>, columns.grid(), epilogue.act, a, columns, scale, bias);
    }
  };
  with_columns("activation", {out, pre_activation, x, epilogue.residual}, run);
}

/// `grad_bias` may be undefined too.
inline void bias_activation_backward(Tensor& grad_x, Tensor& grad_bias, const Tensor& grad,
                                     const Tensor& x, Activation act) {
  with_columns("activation", {grad, grad_x, x}, [&]<class T, int N>(T, const Columns<N>& columns) {
    Tensor partials = grad_bias.defined() ? columns.new_partials(1) : Tensor();
    const ActivationGradients<T> a{output<T>(grad_x), output<float>(partials), input<T>(grad),
                                   input<T>(x)};
    const Grid grid = columns.grid(partials.defined());
    if (act == Activation::gelu) {
      launch(gelu_backward_kernel<T, N>, grid, a, columns);
    } else {
      launch(epilogue_backward_kernel<T, N>, grid, act, a, columns);
    }
    if (partials.defined()) sum_partials(grad_bias, partials);
  });
}

}  // namespace tiny_ortho::cuda
