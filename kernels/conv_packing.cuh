// The matrix product moves whole chunks, so other channel counts are first padded with zeros.
//
// Padding 3 channels to 8 would mostly multiply zeros. So with few channels, each row of a window
// becomes the channels of one pixel: a 7×7 window over 3 channels turns into a 7×1 window over 21,
// padded to 24. Packing is linear, so a gradient comes back through its transpose.
#pragma once

#include "conv_geometry.cuh"
#include "kernels.hpp"
#include "launch.cuh"

namespace tiny_ortho::cuda::convolution {

/// From [lines, axis.input, groups, channels] to [lines, axis.output, groups, length], where the
/// last axis is (tap, channel), and then zeros.
struct Packing {
  Axis axis;
  Divisor groups, channels, length;

  static Packing only_padding(Index channels, Index length) {
    return {Axis::pointwise(1), Divisor(1), Divisor(channels), Divisor(checked_count(length))};
  }

  /// True of whole chunks of channels, and also of a ViT's patches.
  bool moves_nothing() const {
    const bool tiles =
        axis.taps == axis.stride && axis.padding == 0 && axis.input == axis.output * axis.taps;
    return tiles && length == axis.taps * channels && (groups == 1 || axis.taps == 1);
  }

  int packed_count(Index count) const {
    return checked_count(count / (axis.input * groups * channels) * axis.output * groups * length);
  }
};

template <class T>
__global__ void conv_pack(T* packed, const T* plain, int packed_count, Packing packing) {
  const auto& [axis, groups, channels, length] = packing;
  for (Index item = first_item(); item < packed_count / chunk<T>; item += item_step()) {
    const auto offset = static_cast<int>(item * chunk<T>);
    const auto [run, first] = length.divide(offset);
    const auto [pixel, group] = groups.divide(run);
    const auto [row, window] = axis.output.divide(pixel);
    Pack<T, chunk<T>> values;
#pragma unroll
    for (int i = 0; i < chunk<T>; ++i) {
      const auto [tap, channel] = channels.divide(first + i);
      const int x = window * axis.stride - axis.padding + tap;
      const bool inside = tap < axis.taps && x >= 0 && x < axis.input;
      values[i] =
          inside ? widen(plain[((row * axis.input + x) * groups + group) * channels + channel]) : 0;
    }
    values.store(packed + offset);
  }
}

/// The transpose: each plain element is the sum of the packed ones that would be its copies.
template <class T>
__global__ void conv_unpack(T* plain, const T* packed, int plain_count, Packing packing) {
  const auto& [axis, groups, channels, length] = packing;
  for (Index item = first_item(); item < plain_count; item += item_step()) {
    const auto [run, channel] = channels.divide(static_cast<int>(item));
    const auto [pixel, group] = groups.divide(run);
    const auto [row, x] = axis.input.divide(pixel);
    float sum = 0;
    auto [window, tap] = axis.stride.divide(x + axis.padding);
    for (; window >= 0 && tap < axis.taps; --window, tap += axis.stride) {
      if (window >= axis.output) continue;
      const int packed_run = (row * axis.output + window) * groups + group;
      sum += widen(packed[packed_run * length + tap * channels + channel]);
    }
    plain[item] = narrow<T>(sum);
  }
}

/// `x` as the matrix product needs it: packed, aligned and in `dtype`. Often that is `x` itself.
inline Tensor packed(const Tensor& x, const Packing& packing, DType dtype) {
  if (!x.defined()) return x;
  Tensor plain = x.dtype() == dtype && all_aligned({x}) ? x : converted(x, dtype);
  if (packing.moves_nothing()) return plain;
  const int count = packing.packed_count(x.count());
  Tensor out = new_tensor({count}, dtype);
  with_float_type("conv2d", dtype, [&]<class T>(T) {
    launch(conv_pack<T>, grid_for(count / chunk<T>), output<T>(out), input<T>(plain), count,
           packing);
  });
  return out;
}

/// Has `compute` fill the packed form of `out`, which often is `out` itself, and unpacks that.
template <class Compute>
void compute_packed(Tensor& out, const Packing& packing, DType dtype, const Compute& compute) {
  const bool usable = out.dtype() == dtype && all_aligned({out});
  Tensor plain = usable ? out : new_tensor(out.shape(), dtype);
  if (packing.moves_nothing()) {
    compute(plain);
  } else {
    Tensor result = new_tensor({packing.packed_count(out.count())}, dtype);
    compute(result);
    with_float_type("conv2d", dtype, [&]<class T>(T) {
      launch(conv_unpack<T>, grid_for(out.count()), output<T>(plain), input<T>(result),
             checked_count(out.count()), packing);
    });
  }
  if (!usable) copy(out, plain);
}

/// The convolution that the matrix product runs in place of a given one, and each tensor's packing.
struct PackedConvolution {
  DType dtype;
  Geometry geometry;
  Packing images;       ///< the input
  Packing filter_rows;  ///< the weight, likewise
  Packing filter_sets;  ///< and then the weight again, to add filters of zeros to each group
  Packing outputs;      ///< anything with one value for each filter

  static PackedConvolution of(const Geometry& g, DType stored) {
    const bool widens = stored == DType::bf16 && !device_facts().has_tensor_cores();
    const DType dtype = widens ? DType::fp32 : stored;
    const Index whole = 16 / size_of(dtype);
    const bool joins_taps =
        g.channels % whole != 0 && g.channels < 2 * whole &&
        ceil_div(g.across.taps, g.across.stride) <= 8;  // how often it repeats a pixel
    const Axis joined = joins_taps ? g.across : Axis::pointwise(g.across.input);

    Geometry padded = g;
    if (joins_taps) padded.across = Axis::pointwise(g.across.output);
    padded.channels = Divisor(round_up(joined.taps * g.channels, whole));
    padded.filters = Divisor(round_up(g.filters, whole));
    const Index length = Index{padded.down.taps} * padded.across.taps * padded.channels;
    return {.dtype = dtype,
            .geometry = padded,
            .images = {joined, Divisor(g.groups), g.channels, padded.channels},
            .filter_rows = Packing::only_padding(joined.taps * g.channels, padded.channels),
            .filter_sets = Packing::only_padding(g.filters * length, padded.filters * length),
            .outputs = Packing::only_padding(g.filters, padded.filters)};
  }

  Tensor packed_weight(const Tensor& weight) const {
    return packed(packed(weight, filter_rows, dtype), filter_sets, dtype);
  }
};

}  // namespace tiny_ortho::cuda::convolution
