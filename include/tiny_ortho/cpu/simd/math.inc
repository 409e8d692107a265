// The functions of a Vec that the formulas use. The polynomial is a minimax fit.

// e^x = 2^n e^r, where n = round(x / ln 2) leaves |r| <= ln 2 / 2. It is good to 3e-7 (relative),
// and gives 0 for x below `least`: by default, in place of a denormal.
[[gnu::always_inline]] inline Vec exp(Vec x, float least = -87.3F) {
  x = min(89.0F, x);
  const Vec n = round(x * std::numbers::log2e_v<float>);
  const Vec r = fma(n, -std::numbers::ln2_v<float>, x);
  Vec series = fma(0.008290315F, r, 0.04189793F);
  series = fma(series, r, 0.16667636F);
  series = fma(series, r, 0.4999915F);
  series = fma(series, r, 0.9999997F);
  series = fma(series, r, 1.0F);
  return if_less(x, least, 0.0F, times_power_of_two(series, n));
}

inline Vec fast_exp(Vec x) { return exp(x); }
inline Vec fast_reciprocal(Vec x) { return 1.0F / x; }

// No model spends time in the rest, so they take the C library's exact answer, a lane at a time.
[[gnu::noinline]] inline Vec each_lane(float (*function)(float), Vec x) {
  for (int i = 0; i < lanes; ++i) x.raw[i] = function(x.raw[i]);
  return x;
}

inline Vec log(Vec x) { return each_lane(::logf, x); }
inline Vec sin(Vec x) { return each_lane(::sinf, x); }
inline Vec cos(Vec x) { return each_lane(::cosf, x); }
inline Vec tanh(Vec x) { return each_lane(::tanhf, x); }
inline Vec erf(Vec x) { return each_lane(::erff, x); }

[[gnu::noinline]] inline Vec pow(Vec x, Vec exponent) {
  for (int i = 0; i < lanes; ++i) x.raw[i] = std::pow(x.raw[i], exponent.raw[i]);
  return x;
}
