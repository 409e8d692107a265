// The transforms of Winograd's F(4×4, 3×3), for a vector of channels at once.
//
// Convolving is multiplying polynomials, and a product of degree 5 is fixed by its values at six
// points. So evaluate both factors there, multiply six pairs of numbers, and interpolate. The
// points are 0, ±inner, ±outer and infinity. These two lose fewer digits than the usual 1 and 2.

inline constexpr float inner = 0.625F;
inline constexpr float outer = 1.5F;
inline constexpr float inner2 = inner * inner;
inline constexpr float outer2 = outer * outer;

template <int N>
struct Line {
  Vec values[N];

  Vec operator[](int i) const { return values[i]; }
};

// The N coefficients of a polynomial, to its six values.
template <int N>
[[gnu::always_inline]] inline Line<6> to_points(const Line<N>& c) {
  const Vec even_inner = fma(c[2], inner2, c[0]);
  const Vec even_outer = fma(c[2], outer2, c[0]);
  const Vec odd_inner = N == 4 ? fma(c[N - 1], inner2, c[1]) : c[1];
  const Vec odd_outer = N == 4 ? fma(c[N - 1], outer2, c[1]) : c[1];
  return {{c[0], fma(odd_inner, inner, even_inner), fma(odd_inner, -inner, even_inner),
           fma(odd_outer, outer, even_outer), fma(odd_outer, -outer, even_outer), c[N - 1]}};
}

// The transpose of to_points.
template <int N>
[[gnu::always_inline]] inline Line<N> from_points(const Line<6>& v) {
  const Vec even_inner = v[1] + v[2];
  const Vec even_outer = v[3] + v[4];
  const Vec odd_inner = (v[1] - v[2]) * inner;
  const Vec odd_outer = (v[3] - v[4]) * outer;
  const Vec constant = v[0] + even_inner + even_outer;
  const Vec square = fma(even_inner, inner2, even_outer * outer2);
  if constexpr (N == 3) {
    return {{constant, odd_inner + odd_outer, square + v[5]}};
  } else {
    return {{constant, odd_inner + odd_outer, square,
             fma(odd_inner, inner2, fma(odd_outer, outer2, v[5]))}};
  }
}

// Weighs six pixels by each point's Lagrange polynomial, which is zero at every other point.
[[gnu::always_inline]] inline Line<6> lagrange(const Line<6>& d) {
  const Vec even_inner = fma(d[2], -outer2, d[4]);
  const Vec even_outer = fma(d[2], -inner2, d[4]);
  const Vec odd_inner = fma(d[1], -outer2, d[3]);
  const Vec odd_outer = fma(d[1], -inner2, d[3]);
  return {{fma(fma(d[0], -outer2, d[2]), -inner2, even_inner), fma(odd_inner, inner, even_inner),
           fma(odd_inner, -inner, even_inner), fma(odd_outer, outer, even_outer),
           fma(odd_outer, -outer, even_outer), fma(odd_inner, -inner2, fma(d[3], -outer2, d[5]))}};
}

// The divisors that `lagrange` leaves out. The filters, which are fewer, take them instead.
inline float point_scale(int i, int j) {
  constexpr double at_inner = 2.0 * inner2 * (inner2 - outer2);
  constexpr double at_outer = 2.0 * outer2 * (outer2 - inner2);
  constexpr double divisors[] = {inner2 * outer2, at_inner, at_inner, at_outer, at_outer, 1};
  return static_cast<float>(1 / (divisors[i] * divisors[j]));
}

// Transforms an In×In square to an Out×Out one: down the columns, and then along the rows.
template <int In, int Out, auto Transform, class Read, class Write>
[[gnu::always_inline]] inline void transform_square(Read read, Write write) {
  Floats half_way[Out][In];
  Line<In> line;
#pragma GCC unroll 6
  for (int j = 0; j < In; ++j) {
#pragma GCC unroll 6
    for (int i = 0; i < In; ++i) line.values[i] = read(i, j);
    const Line<Out> column = Transform(line);
#pragma GCC unroll 6
    for (int i = 0; i < Out; ++i) half_way[i][j] = column[i].raw;
  }
#pragma GCC unroll 6
  for (int i = 0; i < Out; ++i) {
#pragma GCC unroll 6
    for (int j = 0; j < In; ++j) line.values[j] = half_way[i][j];
    const Line<Out> row = Transform(line);
#pragma GCC unroll 6
    for (int j = 0; j < Out; ++j) write(i, j, row[j]);
  }
}
