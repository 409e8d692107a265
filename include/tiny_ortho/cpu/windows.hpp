// Views that turn a convolution into a matrix product without copying each window out.
#pragma once

#include <algorithm>

#include "tiny_ortho/core/backend.hpp"
#include "tiny_ortho/cpu/buffers.hpp"
#include "tiny_ortho/cpu/matrix.hpp"
#include "tiny_ortho/cpu/thread_pool.hpp"

namespace tiny_ortho::cpu {

/// Images of `size` that hold those of `x` at `corner`, and zeros elsewhere. It is a view of `x`
/// if no zeros are needed. A negative corner crops.
inline Tensor padded(const Tensor& x, Extent corner, Extent size) {
  const Index height = x.size(1);
  const Index channels = x.size(3);
  const Shape shape{x.size(0), size.height, size.width, channels};
  const Range rows{std::max<Index>(corner.height, 0),
                   std::min(size.height, corner.height + height)};
  const Index left = std::clamp<Index>(corner.width, 0, size.width);
  const Index right = std::clamp(corner.width + x.size(2), left, size.width);
  if (rows.size() == size.height && right - left == size.width) {
    return x.as_strided(shape, x.strides(), -corner.height * x.stride(1) - corner.width * channels);
  }

  Tensor out = Tensor::empty(shape, x.dtype(), Device::cpu);
  auto* to = static_cast<char*>(out.mutable_bytes());
  const auto* from = static_cast<const char*>(x.bytes());
  const Index pixel = channels * size_of(x.dtype());  // in bytes
  const Index length = size.width * pixel;
  parallel_ranges(shape[0] * size.height, size.width * channels, [&](Index begin, Index end) {
    for (Index line = begin; line < end; ++line) {
      char* target = to + line * length;
      const Index y = line % size.height;
      if (y < rows.begin || y >= rows.end || left == right) {
        std::fill_n(target, length, 0);
        continue;
      }
      const Index source_line = line / size.height * height + y - corner.height;
      std::fill_n(target, left * pixel, 0);
      std::copy_n(from + (source_line * x.size(2) + left - corner.width) * pixel,
                  (right - left) * pixel, target + left * pixel);
      std::fill(target + right * pixel, target + length, 0);
    }
  });
  return out;
}

/// The pixels, padding included, that `count` windows reach.
inline Extent covered(const Window& window, Extent count) {
  return {(count.height - 1) * window.stride.height + window.size.height,
          (count.width - 1) * window.stride.width + window.size.width};
}

/// [image, y, x, window row, window column, channel]: every window, as an overlapping view.
inline Tensor windows_of(const Tensor& x, const Window& window, Extent count) {
  const auto& [size, stride, padding, groups] = window;
  const Tensor source = padded(x, padding, covered(window, count));
  const Index down = source.stride(1);
  const Index across = source.stride(2);
  return source.as_strided(
      {x.size(0), count.height, count.width, size.height, size.width, x.size(3)},
      {source.stride(0), down * stride.height, across * stride.width, down, across, 1});
}

/// Part `i` of `parts` equal parts of `x` along `axis`.
inline Tensor part_of(const Tensor& x, Index axis, Index i, Index parts) {
  const Index size = x.size(axis) / parts;
  return x.as_strided(x.shape().with(axis, size), x.strides(), i * size * x.stride(axis));
}

/// Along one axis of a strided convolution, the input positions first, first + stride, ... meet
/// only the filter taps tap, tap + stride, ... So their gradient is a convolution of stride 1.
struct Phase {
  Index positions;  ///< how many input positions
  Index taps;       ///< how many taps
  Index last_tap;
  Index padding;  ///< zeros before the output's gradient

  Phase(Index first, Index input_size, Index filter_size, Index stride, Index input_padding) {
    const Index tap = (first + input_padding) % stride;
    positions = ceil_div(input_size - first, stride);
    taps = ceil_div(filter_size - tap, stride);
    last_tap = tap + (taps - 1) * stride;
    padding = taps - 1 - (first + input_padding) / stride;
  }
};

}  // namespace tiny_ortho::cpu
