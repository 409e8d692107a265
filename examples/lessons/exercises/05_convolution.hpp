#pragma once

#include "../lesson.hpp"

// A convolution as one matmul, which is how the library does most: each window becomes a row.
// Hint: only two strides are wrong. The windows overlap, as in the first exercise.
inline Tensor conv_by_matmul(const Tensor& x, const Tensor& filters) {
  const Index side = filters.size(1);
  const Shape shape{x.size(0), x.size(1) - side + 1, x.size(2) - side + 1, filters.size(0)};
  // [batch, y, x, row in the window, column in the window, channel]
  const Tensor windows = x.as_strided({shape[0], shape[1], shape[2], side, side, x.size(3)},
                                      {x.stride(0), x.stride(1), x.stride(2), 0, 0, x.stride(3)});
  const Tensor rows = reshape(windows, {-1, side * side * x.size(3)});
  return reshape(matmul(rows, transpose(flatten(filters, 1))), shape);
}
