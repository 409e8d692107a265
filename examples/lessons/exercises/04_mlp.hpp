#pragma once

#include "../lesson.hpp"

// The mean over the rows of -log(the softmax of a row, at its label).
// Hint: this is right on paper, but e¹⁰⁰⁰ is infinite. Taking one number from a whole row leaves
// its softmax the same, and max(logits, 1, true) gives each row's greatest.
inline Tensor my_cross_entropy(const Tensor& logits, const Tensor& labels) {
  const Tensor at_label = gather(logits, 1, unsqueeze(labels, 1));
  return mean(log(sum(exp(logits), 1, true)) - at_label);
}
