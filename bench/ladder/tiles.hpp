// A matrix product in register tiles, which rung 4 brings in.
#pragma once

#include "vectors.hpp"

namespace ladder {

inline constexpr int width = lanes == 16 ? 4 : 2;  ///< vectors in a row of a tile
inline constexpr int height = 6;

/// c[i] += Σₛ a[i × stride + s × step] b[s], where each row of b and c is `width` vectors. A tile's
/// sums stay in registers, so each load feeds several multiply-adds, and none waits for another.
template <int Height = height>
void add_product(Vec* c, const float* a, Index stride, Index step, const Vec* b, Index rows,
                 Index depth) {
  for (; rows >= Height; rows -= Height, a += Height * stride, c += Index{Height} * width) {
    Vec sums[Height * width];
#pragma GCC unroll 24
    for (int i = 0; i < Height * width; ++i) sums[i] = c[i];
    for (Index s = 0; s < depth; ++s) {
#pragma GCC unroll 24
      for (int i = 0; i < Height * width; ++i)
        sums[i] += a[i / width * stride + s * step] * b[s * width + i % width];
    }
#pragma GCC unroll 24
    for (int i = 0; i < Height * width; ++i) c[i] = sums[i];
  }
  if constexpr (Height > 1) add_product<Height - 1>(c, a, stride, step, b, rows, depth);
}

/// Attention for `width` vectors of queries at a time, with both products in tiles.
template <Vec (*Exp)(Vec)>
void attend_in_tiles(const Head& head) {
  for (Index first = 0; first < head.tokens; first += Index{width} * lanes) {
    std::vector<Vec> scores(head.tokens * width);
    add_product(scores.data(), head.k, head.dim, 1, queries_in_lanes<width>(head, first).data(),
                head.tokens, head.dim);

    Vec totals[width] = {};
    for (int j = 0; j < width; ++j) {
      Vec top = scores[j];
      for (Index key = 0; key < head.tokens; ++key) top = larger(top, scores[key * width + j]);
      for (Index key = 0; key < head.tokens; ++key)
        totals[j] += scores[key * width + j] = Exp(scores[key * width + j] - top);
    }

    std::vector<Vec> sums(head.dim * width);
    add_product(sums.data(), head.v, 1, head.dim, scores.data(), head.dim, head.tokens);
    write_out<width>(head, first, sums, totals);
  }
}

}  // namespace ladder
