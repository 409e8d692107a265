// The compiler's own vectors, as wide as this machine's, and the steps that later rungs share.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "rung.hpp"

namespace ladder {

#if defined(__AVX512F__)
inline constexpr int lanes = 16;
#elif defined(__AVX__)
inline constexpr int lanes = 8;
#else
inline constexpr int lanes = 4;
#endif

using Vec [[gnu::vector_size(lanes * sizeof(float))]] = float;
using Ints [[gnu::vector_size(lanes * sizeof(int))]] = int;

inline Vec larger(Vec a, Vec b) { return a > b ? a : b; }

inline Vec exp_of_each_lane(Vec x) {
  for (int lane = 0; lane < lanes; ++lane) x[lane] = std::exp(x[lane]);
  return x;
}

/// For x ≤ 0. eˣ = 2ⁿ eʳ with r near 0, where a short series will do, and 2ⁿ is written as bits.
inline Vec exp_by_series(Vec x) {
  x = larger(x, Vec{} - 40);
  const Ints n = __builtin_convertvector(x * 1.442695F - 0.5F, Ints);
  const Vec r = x - __builtin_convertvector(n, Vec) * 0.6931472F;
  const Vec series =
      1 +
      r * (1 + r * (0.5F + r * (1.0F / 6 + r * (1.0F / 24 + r * (1.0F / 120 + r * (1.0F / 720))))));
  return series * reinterpret_cast<Vec>((n + 127) << 23);
}

/// [dim, Width] vectors with a query in each lane, scaled. Lanes past the last query repeat it.
template <int Width>
std::vector<Vec> queries_in_lanes(const Head& head, Index first) {
  std::vector<Vec> q(head.dim * Width);
  const float scale = 1 / std::sqrt(static_cast<float>(head.dim));
  for (int i = 0; i < Width * lanes; ++i) {
    const float* row = head.q + std::min(first + i, head.tokens - 1) * head.dim;
    for (Index d = 0; d < head.dim; ++d) q[d * Width + i / lanes][i % lanes] = row[d] * scale;
  }
  return q;
}

/// The way back, dividing each query's sums by its total.
template <int Width>
void write_out(const Head& head, Index first, const std::vector<Vec>& sums, const Vec* totals) {
  for (Index i = 0; i < std::min<Index>(Width * lanes, head.tokens - first); ++i) {
    const float share = 1 / totals[i / lanes][i % lanes];
    for (Index d = 0; d < head.dim; ++d)
      head.out[(first + i) * head.dim + d] = sums[d * Width + i / lanes][i % lanes] * share;
  }
}

}  // namespace ladder
