#pragma once

#include <limits>

#include "../lesson.hpp"

// [queries, keys], to add to the scores so that no token reads a later one, as in a language model.
// Hint: 0 allows, and minus infinity forbids. Compare arange(tokens) with itself as a column, and
// see `where`.
inline Tensor causal_mask(Index tokens) { return zeros({tokens, tokens}); }
