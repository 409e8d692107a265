#pragma once

#include "../lesson.hpp"

// Give every run of `size` neighbours in a row of numbers, as [windows, size], and copy nothing.
// Hint: x.as_strided(shape, strides) makes any view. x.stride(0) need not be 1.
inline Tensor sliding_windows(const Tensor& x, Index size) {
  return x.as_strided({1, size}, {0, 1});
}
