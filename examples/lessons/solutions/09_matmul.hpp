#pragma once

#include <algorithm>

#include "../lesson.hpp"

// Copy the 8 columns that start at `b`, in a matrix of n by n, into `panel`: first row 0's 8, then
// row 1's, and so on.
inline void pack_columns(float* panel, const float* b, Index n) {
  for (Index k = 0; k < n; ++k) std::copy_n(b + k * n, 8, panel + k * 8);
}
