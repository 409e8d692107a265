// What happens to finished sums on their way out: act(sums * scale + bias + residual).
#pragma once

#include "conv_views.cuh"
#include "launch.cuh"

namespace tiny_ortho::cuda::convolution {

/// One thread's sums for the same N channels of `Count` pixels.
template <int Count, int N>
struct Results {
  Pack<float, N> sums[Count];
  int offsets[Count];  ///< in the output; negative for a pixel that is out of bounds

  template <class View>
  __device__ __forceinline__ void locate(int i, const View& view, const Place& place) {
    offsets[i] = view.bounds.hold(place) ? static_cast<int>(place.offset) : -1;
  }

  /// Replaces each sum by function(sum, pixel, channel).
  template <class Function>
  __device__ __forceinline__ void update(const Function& function) {
#pragma unroll
    for (int i = 0; i < Count; ++i) {
#pragma unroll
      for (int c = 0; c < N; ++c) sums[i][c] = function(sums[i][c], i, c);
    }
  }

  template <class T>
  __device__ __forceinline__ void store(T* out) const {
#pragma unroll
    for (int i = 0; i < Count; ++i) {
      Pack<T, N> values;
#pragma unroll
      for (int c = 0; c < N; ++c) values[c] = sums[i][c];
      if (offsets[i] >= 0) values.store(out + offsets[i]);
    }
  }
};

/// An Epilogue as a kernel takes it.
template <class T>
struct Finish {
  const float* scale;
  const float* bias;
  const T* residual;
  Activation act;

  static Finish of(const Epilogue& epilogue) {
    return {input<float>(epilogue.scale), input<float>(epilogue.bias), input<T>(epilogue.residual),
            epilogue.act};
  }

  template <int Count, int N>
  __device__ __forceinline__ void apply(Results<Count, N>& results, int first_channel) const {
    if (scale != nullptr) {
      const auto scales = Pack<float, N>::load(scale + first_channel);
      results.update([&](float sum, int, int c) { return sum * scales[c]; });
    }
    if (bias != nullptr) {
      const auto biases = Pack<float, N>::load(bias + first_channel);
      results.update([&](float sum, int, int c) { return sum + biases[c]; });
    }
    if (residual != nullptr) {
      Pack<T, N> added[Count];  // loaded with no branch, so that all are in flight together
#pragma unroll
      for (int i = 0; i < Count; ++i) {
        added[i] = Pack<T, N>::load(residual + (results.offsets[i] < 0 ? 0 : results.offsets[i]));
      }
      results.update([&](float sum, int i, int c) { return sum + added[i][c]; });
    }
    if (act == Activation::relu) results.update([](float sum, int, int) { return relu(sum); });
    if (act == Activation::relu6) results.update([](float sum, int, int) { return relu6(sum); });
    if (act == Activation::silu) results.update([](float sum, int, int) { return silu(sum); });
    if (act == Activation::gelu) results.update([](float sum, int, int) { return gelu(sum); });
  }
};

/// The end of a forward pass whose depth was split: adds up `partials`, [parts, count], in order.
template <class T>
__global__ void conv_finish(T* out, const float* partials, int parts, int count, Divisor channels,
                            Finish<T> finish) {
  constexpr int n = chunk<T>;
  for (Index item = first_item(); item < count / n; item += item_step()) {
    const auto offset = static_cast<int>(item * n);
    Results<1, n> results{{}, {offset}};
#pragma unroll 4
    for (Index part = 0; part < parts; ++part) {
      const auto partial = Pack<float, n>::load(partials + part * count + offset);
      results.update([&](float sum, int, int c) { return sum + partial[c]; });
    }
    finish.apply(results, channels.divide(offset).remainder);
    results.store(out);
  }
}

}  // namespace tiny_ortho::cuda::convolution
