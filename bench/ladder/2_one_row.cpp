// Finish one query before starting the next. Only a row of scores ever exists, and v is read along
// its rows, as it lies in memory.
#include <algorithm>
#include <cmath>
#include <vector>

#include "rung.hpp"

namespace ladder {
namespace {

void one_row(const Head& head) {
  const auto [q, k, v, out, tokens, dim] = head;
  std::vector<float> scores(tokens);
  for (Index i = 0; i < tokens; ++i) {
    for (Index j = 0; j < tokens; ++j) {
      float sum = 0;
      for (Index d = 0; d < dim; ++d) sum += q[i * dim + d] * k[j * dim + d];
      scores[j] = sum / std::sqrt(static_cast<float>(dim));
    }
    const float top = std::ranges::max(scores);
    float total = 0;
    for (float& score : scores) total += score = std::exp(score - top);
    std::fill_n(out + i * dim, dim, 0.0F);
    for (Index j = 0; j < tokens; ++j) {
      const float weight = scores[j] / total;
      for (Index d = 0; d < dim; ++d) out[i * dim + d] += weight * v[j * dim + d];
    }
  }
}

const Rung rung("2 one row at a time", one_row);

}  // namespace
}  // namespace ladder
