// Layer norm: a warp to each row. The row stays in the L1 cache between its passes.
#pragma once

#include "norm.cuh"

namespace tiny_ortho::cuda {

inline Grid warp_per_row(Index rows) { return {dim3(ceil_div(rows, 4)), 4 * warp_size}; }
__device__ __forceinline__ Index own_row() { return first_item() / warp_size; }

template <int N, class Visit>
__device__ __forceinline__ void along_row(Index width, Visit visit) {
  for (Index c = threadIdx.x % warp_size * N; c < width; c += warp_size * N) visit(c);
}

__device__ __forceinline__ float row_mean(float sum, Index width) {
  return across_lanes<Elementwise::add>(sum) / static_cast<float>(width);
}

template <class T, int N>
__global__ void layer_norm_kernel(T* out, float* means, float* variances, const T* x,
                                  NormValues norm, Index rows, Index width) {
  const Index row = own_row();
  if (row >= rows) return;
  x += row * width;
  float sum = 0;
  along_row<N>(width, [&](Index c) {
    const auto in = Pack<T, N>::load(x + c);
#pragma unroll
    for (int i = 0; i < N; ++i) sum += in[i];
  });
  const float mean = row_mean(sum, width);
  float squares = 0;
  along_row<N>(width, [&](Index c) {
    const auto in = Pack<T, N>::load(x + c);
#pragma unroll
    for (int i = 0; i < N; ++i) squares += (in[i] - mean) * (in[i] - mean);
  });
  const float variance = row_mean(squares, width);
  const float scale = rsqrtf(variance + norm.epsilon);
  along_row<N>(width, [&](Index c) {
    auto in = Pack<T, N>::load(x + c);
    const auto weight = Pack<float, N>::load(norm.weight + c);
    const auto bias = Pack<float, N>::load(norm.bias + c);
#pragma unroll
    for (int i = 0; i < N; ++i) in[i] = fma((in[i] - mean) * scale, weight[i], bias[i]);
    in.store(out + row * width + c);
  });
  if (threadIdx.x % warp_size == 0) {
    means[row] = mean;
    variances[row] = variance;
  }
}

template <class T, int N>
__global__ void layer_norm_grad_x_kernel(T* grad_x, const T* grad, const T* x, NormValues norm,
                                         Index rows, Index width) {
  const Index row = own_row();
  if (row >= rows) return;
  const float mean = norm.mean[row];
  const float scale = norm.inverse_deviation(row);
  Pack<T, N> g;
  Pack<T, N> unit;
  const auto load = [&](Index c) {
    g = Pack<T, N>::load(grad + row * width + c);
    unit = Pack<T, N>::load(x + row * width + c);
    const auto weight = Pack<float, N>::load(norm.weight + c);
#pragma unroll
    for (int i = 0; i < N; ++i) {
      g[i] *= weight[i];
      unit[i] = (unit[i] - mean) * scale;
    }
  };
  float g_sum = 0;
  float g_unit_sum = 0;
  along_row<N>(width, [&](Index c) {
    load(c);
#pragma unroll
    for (int i = 0; i < N; ++i) {
      g_sum += g[i];
      g_unit_sum += g[i] * unit[i];
    }
  });
  const float g_mean = row_mean(g_sum, width);
  const float g_unit_mean = row_mean(g_unit_sum, width);
  along_row<N>(width, [&](Index c) {
    load(c);
#pragma unroll
    for (int i = 0; i < N; ++i) g[i] = (g[i] - g_mean - unit[i] * g_unit_mean) * scale;
    g.store(grad_x + row * width + c);
  });
}

template <class T, int N>
__global__ void layer_norm_sums_kernel(float* partials, const T* grad, const T* x, NormValues norm,
                                       Columns<N> columns) {
  Pack<float, N> weight_sums{};
  Pack<float, N> bias_sums{};
  columns.for_each_row([&](Index row, Index at) {
    const auto g = Pack<T, N>::load(grad + at);
    const auto in = Pack<T, N>::load(x + at);
    const float mean = norm.mean[row];
    const float scale = norm.inverse_deviation(row);
#pragma unroll
    for (int i = 0; i < N; ++i) {
      weight_sums[i] += g[i] * (in[i] - mean) * scale;
      bias_sums[i] += g[i];
    }
  });
  columns.write_sums(partials, 0, weight_sums);
  columns.write_sums(partials, 1, bias_sums);
}

inline void layer_norm(Tensor& out, Tensor& mean, Tensor& variance, const Tensor& x,
                       const Norm& norm) {
  const auto run = [&]<class T, int N>(T, const Columns<N>& shape) {
    launch(layer_norm_kernel<T, N>, warp_per_row(shape.rows), output<T>(out), output<float>(mean),
           output<float>(variance), input<T>(x), NormValues(norm), shape.rows, shape.channels);
  };
  with_columns("layer_norm", {x, out, norm.weight, norm.bias}, run);
}

inline void layer_norm_backward(Tensor& grad_x, Tensor& grad_weight, Tensor& grad_bias,
                                const Tensor& grad, const Tensor& x, const Norm& norm) {
  const auto run = [&]<class T, int N>(T, const Columns<N>& columns) {
    launch(layer_norm_grad_x_kernel<T, N>, warp_per_row(columns.rows), output<T>(grad_x),
           input<T>(grad), input<T>(x), NormValues(norm), columns.rows, columns.channels);
    Tensor partials = columns.new_partials(2);
    launch(layer_norm_sums_kernel<T, N>, columns.grid(true), output<float>(partials),
           input<T>(grad), input<T>(x), NormValues(norm), columns);
    sum_pair(partials, grad_weight, grad_bias);
  };
  with_columns("layer_norm", {x, grad, grad_x, norm.weight}, run);
}

}  // namespace tiny_ortho::cuda
