// Convolution and its two gradients, each as matrix products c = a b between views: one product for
// each group and phase. The index that a product sums over is its depth.
#pragma once

#include "conv_views.cuh"

namespace tiny_ortho::cuda::convolution {

/// Whether an operand's view has the depth across its columns or down its rows.
enum class Depth { across, down };

template <class A, class B, class C>
struct Product {
  A a;
  B b;
  C c;
  int depth;
};

/// Those of a direction's products, and how many it has. Where depths differ, this is their mean.
struct Sizes {
  int rows, columns, depth, groups, phases;
};

/// [output pixels, filter length]
__device__ __forceinline__ Windows input_windows(const Geometry& g, unsigned group) {
  const auto slide = [](const Axis& axis) {
    return Slide{axis.output, axis.taps, -axis.padding, axis.stride, 1};
  };
  return {.bounds = {g.down.input, g.across.input},
          .origin = group * g.channels,
          .pixel_pitch = static_cast<unsigned>(g.groups * g.channels),
          .batch = g.batch,
          .down = slide(g.down),
          .across = slide(g.across),
          .channels = g.channels};
}

/// [filters, filter length]
__device__ __forceinline__ Matrix weight_matrix(const Geometry& g, unsigned group) {
  const unsigned length = g.filter_length();
  return {{g.filters, g.filter_length()}, group * g.filters * length, length};
}

/// [output pixels, filters]
__device__ __forceinline__ Matrix output_matrix(const Geometry& g, unsigned group) {
  const unsigned filters = g.filters;
  return {{g.output_pixels(), g.filters}, group * filters, g.groups * filters};
}

/// output = windows × weightᵀ
struct Forward {
  static constexpr Depth a_depth = Depth::across, b_depth = Depth::across;
  static constexpr bool has_epilogue = true;
  Geometry g;

  Sizes sizes() const { return {g.output_pixels(), g.filters, g.filter_length(), g.groups, 1}; }

  __device__ __forceinline__ Product<Windows, Matrix, Matrix> product(int group, int) const {
    return {input_windows(g, group), weight_matrix(g, group), output_matrix(g, group),
            g.filter_length()};
  }
};

/// weight's gradient = output's gradientᵀ × windows
struct WeightGradient {
  static constexpr Depth a_depth = Depth::down, b_depth = Depth::down;
  static constexpr bool has_epilogue = false;
  Geometry g;

  Sizes sizes() const { return {g.filters, g.filter_length(), g.output_pixels(), g.groups, 1}; }

  __device__ __forceinline__ Product<Matrix, Windows, Matrix> product(int group, int) const {
    return {output_matrix(g, group), input_windows(g, group), weight_matrix(g, group),
            g.output_pixels()};
  }
};

/// Along one axis, the input positions p, p + stride, ... are phase p. They meet only every
/// stride-th tap, so their gradient is a convolution of stride 1, which multiplies no zeros.
struct Phases {
  Divisor count, positions;
  Divisor most_taps, fewer_taps;  ///< a phase has one or the other, which may be none
  Divisor one_tap{1};

  explicit Phases(const Axis& axis)
      : count(std::min<int>(axis.stride, axis.input)),
        positions(ceil_div(axis.input, axis.stride)),
        most_taps(ceil_div(axis.taps, axis.stride)),
        fewer_taps(most_taps - 1) {}

  struct Phase {
    int first_tap;
    Slide reads;   ///< over the output's gradient, where each later tap lies one step back
    Slide writes;  ///< over the input's
  };

  __device__ __forceinline__ Phase phase(const Axis& axis, int p) const {
    const auto [first_output, first_tap] = axis.stride.divide(p + axis.padding);
    const bool has_most = first_tap + fewer_taps * axis.stride < axis.taps;
    return {first_tap,
            {positions, has_most ? most_taps : fewer_taps, first_output, 1, -1},
            {positions, one_tap, p, axis.stride, 0}};
  }
};

/// one phase of the input's gradient = windows of the output's gradient × that phase's taps
struct InputGradient {
  static constexpr Depth a_depth = Depth::across, b_depth = Depth::down;
  static constexpr bool has_epilogue = false;
  Geometry g;
  Phases down{g.down}, across{g.across};

  Sizes sizes() const {
    const int phases = down.count * across.count;
    const auto depth = static_cast<int>(ceil_div(g.down.taps * g.across.taps * g.filters, phases));
    return {g.batch * down.positions * across.positions, g.channels, depth, g.groups, phases};
  }

  __device__ __forceinline__ Product<Windows, SpacedTaps, Windows> product(int group,
                                                                           int phase) const {
    const auto [phase_down, phase_across] = across.count.divide(phase);
    const Phases::Phase y = down.phase(g.down, phase_down);
    const Phases::Phase x = across.phase(g.across, phase_across);
    const int depth = y.reads.taps * x.reads.taps * g.filters;
    const unsigned filters = g.filters;
    const unsigned channels = g.channels;
    const unsigned tap_row = g.across.taps * channels;
    const Matrix weight = weight_matrix(g, group);
    return {.a = {.bounds = {g.down.output, g.across.output},
                  .origin = group * filters,
                  .pixel_pitch = g.groups * filters,
                  .batch = g.batch,
                  .down = y.reads,
                  .across = x.reads,
                  .channels = g.filters},
            .b = {.bounds = {depth, g.channels},
                  .origin = weight.origin + y.first_tap * tap_row + x.first_tap * channels,
                  .down_pitch = g.down.stride * tap_row,
                  .across_pitch = g.across.stride * channels,
                  .filter_pitch = weight.pitch,
                  .taps_across = x.reads.taps,
                  .filters = g.filters},
            .c = {.bounds = {g.down.input, g.across.input},
                  .origin = group * channels,
                  .pixel_pitch = g.groups * channels,
                  .batch = g.batch,
                  .down = y.writes,
                  .across = x.writes,
                  .channels = g.channels},
            .depth = depth};
  }
};

}  // namespace tiny_ortho::cuda::convolution
