// Put a query in each lane of a vector. The loops stay as they were, and nothing is ever summed
// across lanes.
#include "vectors.hpp"

namespace ladder {
namespace {

void in_lanes(const Head& head) {
  std::vector<Vec> scores(head.tokens);
  for (Index first = 0; first < head.tokens; first += lanes) {
    const std::vector<Vec> q = queries_in_lanes<1>(head, first);
    for (Index j = 0; j < head.tokens; ++j) {
      Vec sum{};
      for (Index d = 0; d < head.dim; ++d) sum += q[d] * head.k[j * head.dim + d];
      scores[j] = sum;
    }
    Vec top = scores[0];
    for (const Vec& score : scores) top = larger(top, score);
    Vec total{};
    for (Vec& score : scores) total += score = exp_of_each_lane(score - top);
    std::vector<Vec> sums(head.dim);
    for (Index j = 0; j < head.tokens; ++j) {
      const Vec weight = scores[j];
      for (Index d = 0; d < head.dim; ++d) sums[d] += weight * head.v[j * head.dim + d];
    }
    write_out<1>(head, first, sums, &total);
  }
}

const Rung rung("3 queries in lanes", in_lanes);

}  // namespace
}  // namespace ladder
