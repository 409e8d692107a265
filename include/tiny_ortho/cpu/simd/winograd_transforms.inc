// The transforms of Winograd's F(4×4, 3×3), for a vector of channels at once.
//
// Convolving is multiplying polynomials, and a product of degree 5 is fixed by its values at six
// points. So evaluate both factors there, multiply six pairs of numbers, and interpolate. The
// points are 0, ±inner_point, ±outer_point and infinity. These two lose fewer digits than the usual
// 1 and 2.

inline constexpr float inner_point = 0.625F;
inline constexpr float outer_point = 1.5F;
inline constexpr float inner_square = inner_point * inner_point;
inline constexpr float outer_square = outer_point * outer_point;

template <int N>
struct Line {
  Vec values[N];

  Vec operator[](int i) const { return values[i]; }
};

// The N coefficients of a polynomial, to its six values.
template <int N>
[[gnu::always_inline]] inline Line<6> to_points(const Line<N>& c) {
  const Vec even_inner = fma(c[2], inner_square, c[0]);
  const Vec even_outer = fma(c[2], outer_square, c[0]);
  const Vec odd_inner = N == 4 ? fma(c[N - 1], inner_square, c[1]) : c[1];
  const Vec odd_outer = N == 4 ? fma(c[N - 1], outer_square, c[1]) : c[1];
  return {{c[0], fma(odd_inner, inner_point, even_inner), fma(odd_inner, -inner_point, even_inner),
           fma(odd_outer, outer_point, even_outer), fma(odd_outer, -outer_point, even_outer),
           c[N - 1]}};
}

// The transpose of to_points.
template <int N>
[[gnu::always_inline]] inline Line<N> from_points(const Line<6>& v) {
  const Vec even_inner = v[1] + v[2];
  const Vec even_outer = v[3] + v[4];
  const Vec odd_inner = (v[1] - v[2]) * inner_point;
  const Vec odd_outer = (v[3] - v[4]) * outer_point;
  const Vec constant = v[0] + even_inner + even_outer;
  const Vec square = fma(even_inner, inner_square, even_outer * outer_square);
  if constexpr (N == 3) {
    return {{constant, odd_inner + odd_outer, square + v[5]}};
  } else {
    return {{constant, odd_inner + odd_outer, square,
             fma(odd_inner, inner_square, fma(odd_outer, outer_square, v[5]))}};
  }
}

// Weighs six pixels by each point's Lagrange polynomial, which is zero at every other point.
[[gnu::always_inline]] inline Line<6> lagrange(const Line<6>& d) {
  const Vec even_inner = fma(d[2], -outer_square, d[4]);
  const Vec even_outer = fma(d[2], -inner_square, d[4]);
  const Vec odd_inner = fma(d[1], -outer_square, d[3]);
  const Vec odd_outer = fma(d[1], -inner_square, d[3]);
  return {{fma(fma(d[0], -outer_square, d[2]), -inner_square, even_inner),
           fma(odd_inner, inner_point, even_inner), fma(odd_inner, -inner_point, even_inner),
           fma(odd_outer, outer_point, even_outer), fma(odd_outer, -outer_point, even_outer),
           fma(odd_inner, -inner_square, fma(d[3], -outer_square, d[5]))}};
}

// The divisors that `lagrange` leaves out. The filters, which are fewer, take them instead.
inline float point_scale(int i, int j) {
  constexpr double at_inner = 2.0 * inner_square * (inner_square - outer_square);
  constexpr double at_outer = 2.0 * outer_square * (outer_square - inner_square);
  constexpr double divisors[] = {
      inner_square * outer_square, at_inner, at_inner, at_outer, at_outer, 1};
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
