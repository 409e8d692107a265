#pragma once

#include "../lesson.hpp"

// Give every run of `size` neighbours in a row of numbers, as [windows, size], and copy nothing.
inline Tensor sliding_windows(const Tensor& x, Index size) {
  return x.as_strided({x.count() - size + 1, size}, {x.stride(0), x.stride(0)});
}
