#pragma once

#include <algorithm>

#include "../lesson.hpp"

// Copy the 8 columns that start at `b`, in a matrix of n by n, into `panel`: first row 0's 8, then
// row 1's, and so on.
// Hint: this copies only the first row.
inline void pack_columns(float* panel, const float* b, [[maybe_unused]] Index n) {
  std::copy_n(b, 8, panel);
}
