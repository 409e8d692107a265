// Batch norm, with its residual and activation.
#pragma once

#include "gelu.cuh"
#include "norm.cuh"

namespace tiny_ortho::cuda {

// The moments take one pass, by variance = mean(d²) - mean(d)² with d = x - guess. That loses
// digits unless the guess is near the mean, so it is the mean of a few rows from all over.
template <class T, int N>
__device__ __forceinline__ Pack<float, N> guess_mean(const T* column, Index rows, Index channels) {
  constexpr int samples = 7;
  Pack<float, N> guess{};
#pragma unroll
  for (int sample = 0; sample < samples; ++sample) {
    const auto in = Pack<T, N>::load(column + rows * (2 * sample + 1) / (2 * samples) * channels);
#pragma unroll
    for (int i = 0; i < N; ++i) guess[i] = fma(in[i], 1.0F / samples, guess[i]);
  }
  return guess;
}

template <class T, int N>
__global__ void moment_sums_kernel(float* partials, const T* x, Columns<N> columns) {
  const auto guess = guess_mean<T, N>(x + columns.channel(), columns.rows, columns.channels);
  Pack<float, N> sums{};
  Pack<float, N> squares{};
  columns.for_each_row([&](Index /*row*/, Index at) {
    const auto in = Pack<T, N>::load(x + at);
#pragma unroll
    for (int i = 0; i < N; ++i) {
      sums[i] += in[i] - guess[i];
      squares[i] += (in[i] - guess[i]) * (in[i] - guess[i]);
    }
  });
  columns.write_sums(partials, 0, sums);
  columns.write_sums(partials, 1, squares);
}

struct RunningValues {
  float* mean;
  float* variance;
  Index* batches;
  float momentum;
};

// Turns the two sums into the moments, in place.
template <class T>
__global__ void moments_kernel(float* means, float* variances, RunningValues running, const T* x,
                               Index rows, Index channels) {
  const auto count = static_cast<float>(rows);
  for (Index c = first_item(); c < channels; c += item_step()) {
    const float shift = means[c] / count;
    means[c] = guess_mean<T, 1>(x + c, rows, channels)[0] + shift;
    variances[c] = relu(variances[c] / count - shift * shift);
    if (running.mean != nullptr) running.mean[c] += running.momentum * (means[c] - running.mean[c]);
    if (running.variance != nullptr) {
      running.variance[c] +=
          running.momentum * (variances[c] * count / (count - 1) - running.variance[c]);
    }
    if (running.batches != nullptr && c == 0) ++*running.batches;
  }
}

/// A thread's channels of batch norm, as x * scale + shift.
template <int N>
struct ChannelAffine {
  Pack<float, N> mean, inverse, scale, shift;

  __device__ __forceinline__ ChannelAffine(const NormValues& norm, const Columns<N>& columns)
      : mean(columns.load(norm.mean)),
        inverse(),
        scale(columns.load(norm.weight)),
        shift(columns.load(norm.bias)) {
#pragma unroll
    for (int i = 0; i < N; ++i) {
      inverse[i] = norm.inverse_deviation(columns.channel() + i);
      scale[i] *= inverse[i];
      shift[i] = fma(-mean[i], scale[i], shift[i]);
    }
  }
};

template <class T, int N>
__global__ void batch_norm_kernel(Activation act, ActivationArguments<T> a, NormValues norm,
                                  Columns<N> columns) {
  const ChannelAffine<N> affine(norm, columns);
  activate_rows(act, a, columns, affine.scale, affine.shift);
}

template <class T>
struct BatchNormGradients {
  T* grad_x;
  T* grad_residual;
  const T* grad;
  const T* x;
  const T* output;
  Activation act;

  // The gradient behind the activation, whose input is worked out again if the output is not given.
  template <int N>
  __device__ __forceinline__ Pack<T, N> inner(Index at, const Pack<T, N>& in,
                                              const ChannelAffine<N>& affine) const {
    auto g = Pack<T, N>::load(grad + at);
    const auto kept = output != nullptr ? Pack<T, N>::load(output + at) : in;
#pragma unroll
    for (int i = 0; i < N; ++i) {
      const float activated =
          output != nullptr ? kept[i] : fma(in[i], affine.scale[i], affine.shift[i]);
      g[i] = activate_backward(act, g[i], activated);
    }
    return g;
  }
};

template <class T, int N>
__global__ void batch_norm_sums_kernel(float* partials, BatchNormGradients<T> a, NormValues norm,
                                       Columns<N> columns) {
  const ChannelAffine<N> affine(norm, columns);
  Pack<float, N> weight_sums{};
  Pack<float, N> bias_sums{};
  columns.for_each_row([&](Index /*row*/, Index at) {
    const auto in = Pack<T, N>::load(a.x + at);
    const auto g = a.inner(at, in, affine);
    if (a.grad_residual != nullptr) g.store(a.grad_residual + at);
#pragma unroll
    for (int i = 0; i < N; ++i) {
      weight_sums[i] += g[i] * (in[i] - affine.mean[i]) * affine.inverse[i];
      bias_sums[i] += g[i];
    }
  });
  columns.write_sums(partials, 0, weight_sums);
  columns.write_sums(partials, 1, bias_sums);
}

template <class T, int N>
__global__ void batch_norm_grad_x_kernel(BatchNormGradients<T> a, NormValues norm,
                                         Columns<N> columns, const float* grad_weight,
                                         const float* grad_bias, float per_row) {
  const ChannelAffine<N> affine(norm, columns);
  const auto g_unit_sum = columns.load(grad_weight);
  const auto g_sum = columns.load(grad_bias);
  columns.for_each_row([&](Index /*row*/, Index at) {
    const auto in = Pack<T, N>::load(a.x + at);
    auto g = a.inner(at, in, affine);
#pragma unroll
    for (int i = 0; i < N; ++i) {
      const float unit = (in[i] - affine.mean[i]) * affine.inverse[i];
      g[i] = (g[i] - fma(unit, g_unit_sum[i], g_sum[i]) * per_row) * affine.scale[i];
    }
    g.store(a.grad_x + at);
  });
}

inline void channel_moments(Tensor& mean, Tensor& variance, const Tensor& x,
                            RunningMoments running) {
  with_columns("batch_norm", {x}, [&]<class T, int N>(T, const Columns<N>& columns) {
    Tensor partials = columns.new_partials(2);
    launch(moment_sums_kernel<T, N>, columns.grid(true), output<float>(partials), input<T>(x),
           columns);
    sum_pair(partials, mean, variance);
    const RunningValues values{output<float>(running.mean), output<float>(running.variance),
                               output<Index>(running.batches),
                               static_cast<float>(running.momentum)};
    launch(moments_kernel<T>, grid_for(columns.channels), output<float>(mean),
           output<float>(variance), values, input<T>(x), columns.rows, columns.channels);
  });
}

inline void batch_norm(Tensor& out, const Tensor& x, const Norm& norm, const Tensor& residual,
                       Activation act) {
  with_columns("batch_norm", {x, out, residual}, [&]<class T, int N>(T, const Columns<N>& columns) {
    const ActivationArguments<T> a{output<T>(out), nullptr, input<T>(x), input<T>(residual)};
    launch(batch_norm_kernel<T, N>, columns.grid(), act, a, NormValues(norm), columns);
  });
}

inline void batch_norm_backward(Tensor& grad_x, Tensor& grad_weight, Tensor& grad_bias,
                                Tensor& grad_residual, const Tensor& grad, const Tensor& x,
                                const Tensor& activated, const Norm& norm, Activation act,
                                bool moments_from_batch) {
  const auto run = [&]<class T, int N>(T, const Columns<N>& columns) {
    const BatchNormGradients<T> a{output<T>(grad_x), output<T>(grad_residual), input<T>(grad),
                                  input<T>(x),       input<T>(activated),      act};
    Tensor partials = columns.new_partials(2);
    launch(batch_norm_sums_kernel<T, N>, columns.grid(true), output<float>(partials), a,
           NormValues(norm), columns);
    sum_pair(partials, grad_weight, grad_bias);
    if (!grad_x.defined()) return;
    // Fixed moments do not depend on x, so then the two means drop out.
    const float per_row = moments_from_batch ? 1 / static_cast<float>(columns.rows) : 0;
    launch(batch_norm_grad_x_kernel<T, N>, columns.grid(), a, NormValues(norm), columns,
           input<float>(grad_weight), input<float>(grad_bias), per_row);
  };
  with_columns("batch_norm", {x, grad, grad_x, grad_residual, activated}, run);
}

}  // namespace tiny_ortho::cuda
