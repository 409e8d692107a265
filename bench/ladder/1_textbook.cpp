// The formula as it is written: all the scores, then their softmax, then the weighted sums.
#include <algorithm>
#include <cmath>
#include <vector>

#include "rung.hpp"

namespace ladder {
namespace {

void textbook(const Head& head) {
  const auto [q, k, v, out, tokens, dim] = head;
  std::vector<float> scores(tokens * tokens);
  for (Index i = 0; i < tokens; ++i) {
    for (Index j = 0; j < tokens; ++j) {
      float sum = 0;
      for (Index d = 0; d < dim; ++d) sum += q[i * dim + d] * k[j * dim + d];
      scores[i * tokens + j] = sum / std::sqrt(static_cast<float>(dim));
    }
  }
  for (Index i = 0; i < tokens; ++i) {
    float* row = &scores[i * tokens];
    const float top = *std::max_element(row, row + tokens);
    float total = 0;
    for (Index j = 0; j < tokens; ++j) total += row[j] = std::exp(row[j] - top);
    for (Index j = 0; j < tokens; ++j) row[j] /= total;
  }
  for (Index i = 0; i < tokens; ++i) {
    for (Index d = 0; d < dim; ++d) {
      float sum = 0;
      for (Index j = 0; j < tokens; ++j) sum += scores[i * tokens + j] * v[j * dim + d];
      out[i * dim + d] = sum;
    }
  }
}

const Rung rung("1 textbook", textbook);

}  // namespace
}  // namespace ladder
