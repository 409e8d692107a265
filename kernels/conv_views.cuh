// Ways to see a tensor as a matrix without copying it. In each, an element's place is the sum of a
// part that depends on its row and a part that depends on its column, so a kernel works out once
// whichever part stays fixed. Neighbouring columns are neighbours in memory, a chunk at a time.
#pragma once

#include "conv_geometry.cuh"

namespace tiny_ortho::cuda::convolution {

struct Place {
  unsigned offset;  ///< in elements; it may wrap round while the place is out of bounds
  int y, x;

  __device__ __forceinline__ Place operator+(const Place& other) const {
    return {offset + other.offset, y + other.y, x + other.x};
  }
};

/// Outside these a view reads as zero, and is not written.
struct Bounds {
  int height, width;

  __device__ __forceinline__ bool hold(const Place& place) const {
    // As unsigned, a negative coordinate is a huge one.
    return static_cast<unsigned>(place.y) < static_cast<unsigned>(height) &&
           static_cast<unsigned>(place.x) < static_cast<unsigned>(width);
  }
};

struct Matrix {
  Bounds bounds;
  unsigned origin, pitch;

  __device__ __forceinline__ Place row(int i) const { return {origin + i * pitch, i, 0}; }
  __device__ __forceinline__ Place column(int j) const { return {static_cast<unsigned>(j), 0, j}; }
};

/// Along one axis, tap t of window w lies at first + w * stride + t * tap_step.
struct Slide {
  Divisor windows, taps;
  int first, stride, tap_step;
};

/// Images as [(image, window down, window across), (tap down, tap across, channel)].
struct Windows {
  Bounds bounds;
  unsigned origin, pixel_pitch;
  int batch;
  Slide down, across;
  Divisor channels;

  __device__ __forceinline__ Place row(int i) const {
    const auto [line, window_across] = across.windows.divide(i);
    const auto [image, window_down] = down.windows.divide(line);
    const int y = down.first + window_down * down.stride;
    const int x = across.first + window_across * across.stride;
    return {origin + offset_of(image, y, x), image < batch ? y : nowhere, x};
  }

  __device__ __forceinline__ Place column(int j) const {
    const auto [tap, channel] = channels.divide(j);
    const auto [tap_down, tap_across] = across.taps.divide(tap);
    const int y = tap_down * down.tap_step;
    const int x = tap_across * across.tap_step;
    return {offset_of(0, y, x) + channel, tap_down < down.taps ? y : nowhere, x};
  }

  __device__ __forceinline__ unsigned offset_of(unsigned image, int y, int x) const {
    return ((image * bounds.height + y) * bounds.width + x) * pixel_pitch;
  }
};

/// Evenly spaced taps of a weight, as [(tap down, tap across, filter), channel].
struct SpacedTaps {
  Bounds bounds;
  unsigned origin, down_pitch, across_pitch, filter_pitch;
  Divisor taps_across, filters;

  __device__ __forceinline__ Place row(int i) const {
    const auto [tap, filter] = filters.divide(i);
    const auto [down, across] = taps_across.divide(tap);
    return {origin + down * down_pitch + across * across_pitch + filter * filter_pitch, i, 0};
  }
  __device__ __forceinline__ Place column(int j) const { return {static_cast<unsigned>(j), 0, j}; }
};

}  // namespace tiny_ortho::cuda::convolution
