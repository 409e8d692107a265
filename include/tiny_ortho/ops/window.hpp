// The checks and sizes that convolution, pooling and resampling share.
#pragma once

#include <algorithm>

#include "tiny_ortho/core/backend.hpp"

namespace tiny_ortho::detail {

inline void check_images(const char* op, const Shape& shape, Index channels) {
  const bool channels_first = shape.rank() == 4 && shape[3] != channels && shape[1] == channels;
  require(shape.rank() == 4 && shape[3] == channels, op, ": expected [batch, height, width, ",
          channels, "], got ", shape,
          channels_first ? ", which looks like NCHW; images here are channels-last (NHWC), so use "
                           "permute(x, {0, 2, 3, 1})"
                         : "");
}

inline void check_resampling(const char* op, const Tensor& x, Extent size) {
  require(x.rank() == 4 && x.count() > 0 && std::min(size.height, size.width) >= 1, op,
          ": cannot make ", x.shape(), ", as [batch, height, width, channels], into images of ",
          size);
}

// The shape that sliding `window` over images of `shape` gives.
inline Shape windowed_shape(const char* op, const Shape& shape, const Window& window,
                            Index channels) {
  const auto& [size, stride, padding, groups] = window;
  require(shape.rank() == 4 && shape.count() > 0, op,
          ": expected images as [batch, height, width, channels], got ", shape);
  require(std::min({size.height, size.width, stride.height, stride.width}) >= 1 &&
              std::min(padding.height, padding.width) >= 0,
          op, ": cannot use a window of ", size, " with stride ", stride, " and padding ", padding);
  const Index spare_height = shape[1] + 2 * padding.height - size.height;
  const Index spare_width = shape[2] + 2 * padding.width - size.width;
  require(spare_height >= 0 && spare_width >= 0, op, ": the images, ", shape,
          ", are smaller than the window, ", size);
  return {shape[0], spare_height / stride.height + 1, spare_width / stride.width + 1, channels};
}

}  // namespace tiny_ortho::detail
