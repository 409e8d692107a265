// Take the keys a block at a time, so that the scores stay in the nearest cache at any length. When
// a block brings a larger score, everything summed so far shrinks to match.
#include "tiles.hpp"

namespace ladder {
namespace {

constexpr Index key_block = Index{12} * height;

void online_softmax(const Head& head) {
  for (Index first = 0; first < head.tokens; first += Index{width} * lanes) {
    const std::vector<Vec> q = queries_in_lanes<width>(head, first);
    std::vector<Vec> sums(head.dim * width);
    Vec totals[width] = {};
    Vec tops[width];
    std::fill_n(tops, width, Vec{} - HUGE_VALF);

    for (Index start = 0; start < head.tokens; start += key_block) {
      const Index keys = std::min(key_block, head.tokens - start);
      Vec scores[key_block * width] = {};
      add_product(scores, head.k + start * head.dim, head.dim, 1, q.data(), keys, head.dim);
      for (int j = 0; j < width; ++j) {
        Vec top = tops[j];
        for (Index key = 0; key < keys; ++key) top = larger(top, scores[key * width + j]);
        const Vec shrink = exp_by_series(tops[j] - top);
        tops[j] = top;
        totals[j] *= shrink;
        for (Index d = 0; d < head.dim; ++d) sums[d * width + j] *= shrink;
        for (Index key = 0; key < keys; ++key)
          totals[j] += scores[key * width + j] = exp_by_series(scores[key * width + j] - top);
      }
      add_product(sums.data(), head.v + start * head.dim, 1, head.dim, scores, head.dim, keys);
    }
    write_out<width>(head, first, sums, totals);
  }
}

const Rung rung("6 online softmax", online_softmax);

}  // namespace
}  // namespace ladder
