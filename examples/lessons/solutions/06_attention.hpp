#pragma once

#include <limits>

#include "../lesson.hpp"

// [queries, keys], to add to the scores so that no token reads a later one, as in a language model.
inline Tensor causal_mask(Index tokens) {
  const Tensor is_later = greater(arange(tokens), unsqueeze(arange(tokens), 1));
  return where(is_later, full({}, -std::numeric_limits<double>::infinity()), zeros({}));
}
