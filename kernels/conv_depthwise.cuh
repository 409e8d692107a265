// Depthwise convolution, where each group has one channel and one filter. That leaves a matrix unit
// nothing to do, so these kernels sum directly. They take their views from the first group's
// product, and a thread runs N neighbouring groups at once, since those are neighbours in memory.
#pragma once

#include "conv_directions.cuh"
#include "conv_epilogue.cuh"
#include "kernels.hpp"

namespace tiny_ortho::cuda::convolution {

/// How many pixels share each weight that a thread loads.
inline constexpr int pixels_each = 4;

template <int N, class T, class View>
__device__ __forceinline__ Pack<T, N> load_or_zero(const T* from, const View& view, Place place) {
  return view.bounds.hold(place) ? Pack<T, N>::load(from + place.offset) : Pack<T, N>{};
}

/// The output, or the input's gradient. `weight` is [taps, channels].
/// An item is (run of pixels, phase, pack of channels).
template <class Direction, class T, int N>
__global__ void conv_depthwise(Direction direction, T* out, const T* images, const T* weight,
                               Finish<T> finish, int items, Divisor phases, Divisor packs) {
  for (Index item = first_item(); item < items; item += item_step()) {
    const auto [spot, pack] = packs.divide(static_cast<int>(item));
    const auto [run, phase] = phases.divide(spot);
    const int channel = pack * N;
    const auto [a, b, c, taps] = direction.product(0, phase);

    Results<pixels_each, N> results{};
    Place windows[pixels_each];
#pragma unroll
    for (int i = 0; i < pixels_each; ++i) {
      windows[i] = a.row(run * pixels_each + i);
      results.locate(i, c,
                     c.row(run * pixels_each + i) + Place{static_cast<unsigned>(channel), 0, 0});
    }
    for (int k = 0; k < taps; ++k) {
      const unsigned tap = (Direction::b_depth == Depth::across ? b.column(k) : b.row(k)).offset;
      const auto weights = Pack<T, N>::load(weight + tap * direction.g.groups + channel);
      Pack<T, N> values[pixels_each];
#pragma unroll
      for (int i = 0; i < pixels_each; ++i) {
        values[i] = load_or_zero<N>(images + channel, a, windows[i] + a.column(k));
      }
      results.update([&](float sum, int i, int j) { return sum + values[i][j] * weights[j]; });
    }
    if constexpr (Direction::has_epilogue) finish.apply(results, channel);
    results.store(out);
  }
}

/// `partials` is [parts, channels, taps], and part p sums pixels p, p + parts, ...
/// An item is (part, tap, pack of channels).
template <class T, int N>
__global__ void conv_depthwise_grad_weight(WeightGradient direction, float* partials, const T* grad,
                                           const T* images, int parts, Divisor taps,
                                           Divisor packs) {
  const auto [a, b, c, pixels] = direction.product(0, 0);
  for (Index item = first_item(); item < parts * taps * packs; item += item_step()) {
    const auto [spot, pack] = packs.divide(static_cast<int>(item));
    const auto [part, tap] = taps.divide(spot);
    const int channel = pack * N;
    const Place in_window = b.column(tap);
    float sums[N] = {};
#pragma unroll 4
    for (int pixel = part; pixel < pixels; pixel += parts) {
      const auto grads = Pack<T, N>::load(grad + channel + a.row(pixel).offset);
      const auto values = load_or_zero<N>(images + channel, b, b.row(pixel) + in_window);
#pragma unroll
      for (int j = 0; j < N; ++j) sums[j] += grads[j] * values[j];
    }
#pragma unroll
    for (int j = 0; j < N; ++j) partials[((part * packs + pack) * N + j) * taps + tap] = sums[j];
  }
}

inline bool is_depthwise(const Geometry& g) { return g.channels == 1 && g.filters == 1; }

/// Tells `function` T and N, which is a whole chunk if the channels and `tensors` allow, or else 1.
template <class Function>
void with_pack_type(DType dtype, int channels, std::initializer_list<Tensor> tensors,
                    const Function& function) {
  with_float_type("conv2d", dtype, [&]<class T>(T zero) {
    if (channels % chunk<T> == 0 && all_aligned(tensors)) {
      function(zero, std::integral_constant<int, chunk<T>>{});
    } else {
      function(zero, std::integral_constant<int, 1>{});
    }
  });
}

template <class Direction>
void depthwise(const Direction& direction, Tensor& out, const Tensor& images, const Tensor& weight,
               const Epilogue& epilogue = {}) {
  const Sizes sizes = direction.sizes();
  const Index taps = direction.g.filter_length();
  const Tensor by_tap = converted(weight.as_strided({taps, sizes.groups}, {1, taps}), out.dtype());
  with_pack_type(out.dtype(), sizes.groups,
                 {out, images, by_tap, epilogue.scale, epilogue.bias, epilogue.residual},
                 [&]<class T, int N>(T, std::integral_constant<int, N>) {
                   const Divisor packs(sizes.groups / N);
                   const Index items = ceil_div(sizes.rows, pixels_each) * sizes.phases * packs;
                   launch(conv_depthwise<Direction, T, N>, grid_for(items), direction,
                          output<T>(out), input<T>(images), input<T>(by_tap),
                          Finish<T>::of(epilogue), checked_count(items), Divisor(sizes.phases),
                          packs);
                 });
}

inline void depthwise_grad_weight(const Geometry& g, Tensor& out, const Tensor& grad,
                                  const Tensor& x) {
  with_pack_type(out.dtype(), g.groups, {grad, x},
                 [&]<class T, int N>(T, std::integral_constant<int, N>) {
                   // Enough parts to fill the GPU, while each stays much longer than its write.
                   const Index items_each = out.count() / N;
                   const Index threads = Index{1024} * device_facts().multiprocessors;
                   const auto parts = static_cast<int>(
                       std::min(ceil_div(threads, items_each), ceil_div(g.output_pixels(), 32)));
                   Tensor partials = new_tensor({parts, out.count()});
                   launch(conv_depthwise_grad_weight<T, N>, grid_for(parts * items_each),
                          WeightGradient{g}, output<float>(partials), input<T>(grad), input<T>(x),
                          parts, Divisor(g.filter_length()), Divisor(g.groups / N));
                   sum_partials(out, partials);
                 });
}

}  // namespace tiny_ortho::cuda::convolution
