#pragma once

#include "../lesson.hpp"

// The mean over the rows of -log(the softmax of a row, at its label).
inline Tensor my_cross_entropy(const Tensor& logits, const Tensor& labels) {
  const Tensor shifted = logits - max(logits, 1, true);
  const Tensor at_label = gather(shifted, 1, unsqueeze(labels, 1));
  return mean(log(sum(exp(shifted), 1, true)) - at_label);
}
