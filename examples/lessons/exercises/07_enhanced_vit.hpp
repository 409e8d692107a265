#pragma once

#include "../lesson.hpp"

// Filters of [1, side, side, 3], for odd sides up to 7, as one bank of [filters, 7, 7, 3]. The
// three convolutions are then one, which is how the library's enhanced ViT runs them. Hint: it is
// pad(x, axis, before, after). These filters look at the wrong pixels.
inline Tensor as_one_filter_bank(const std::vector<Tensor>& filters) {
  std::vector<Tensor> widened;
  for (const Tensor& filter : filters) {
    const Index missing = 7 - filter.size(1);
    widened.push_back(pad(pad(filter, 1, 0, missing), 2, 0, missing));
  }
  return cat(widened);
}
