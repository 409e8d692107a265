// Loops, loads and lane shuffles on top of a target's Vec.

// The first `count` lanes. The rest load as zero, and memory past them is never touched.
inline Vec load(const float* from, int count = lanes) {
  if (count == lanes) return Floats(*reinterpret_cast<const UnalignedFloats*>(from));
  return load_partial(from, count);
}

inline void store(float* to, Vec value, int count = lanes) {
  if (count == lanes) {
    *reinterpret_cast<UnalignedFloats*>(to) = value.raw;
  } else {
    store_partial(to, value, count);
  }
}

inline int lanes_left(Index size, Index i) {
  return static_cast<int>(std::min<Index>(lanes, size - i));
}

// Calls `body(i, count)` for each vector of [0, size). The body is compiled twice, so that the
// main loop knows that `count` is `lanes`. A call would cost more than a short row does.
template <class Body>
[[gnu::flatten, gnu::always_inline]] inline void for_each_vector(Index size, Body body) {
  Index i = 0;
  for (; i + lanes <= size; i += lanes) body(i, lanes);
  if (i < size) body(i, static_cast<int>(size - i));
}

// `value` in the first `count` lanes, and `rest` in the others.
inline Vec first_lanes(Vec value, int count, Vec rest) {
  static constexpr float numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  return count == lanes ? value : if_less(load(numbers), static_cast<float>(count), value, rest);
}

template <int First>
Vec interleave(Vec a, Vec b) {
  return interleave<First>(a, b, std::make_integer_sequence<int, lanes>());
}

// Combines all the lanes into one number, halving their count at each step.
template <Elementwise F>
float across_lanes(Vec x) {
#pragma GCC unroll 4
  for (int left = lanes; left > 1; left /= 2) {
    x = evaluate<F>(interleave<0>(x, x), interleave<lanes / 2>(x, x));
  }
  return x.raw[0];
}

inline float sum_lanes(Vec x) { return across_lanes<Elementwise::add>(x); }

// Transposes a square: log2(lanes) perfect shuffles of its rows.
[[gnu::always_inline]] inline void transpose(Vec (&rows)[lanes]) {
#pragma GCC unroll 4
  for (int left = lanes; left > 1; left /= 2) {
    Vec shuffled[lanes];
#pragma GCC unroll 8
    for (Index i = 0; i < lanes / 2; ++i) {
      shuffled[2 * i] = interleave<0>(rows[i], rows[i + lanes / 2]);
      shuffled[2 * i + 1] = interleave<lanes / 2>(rows[i], rows[i + lanes / 2]);
    }
#pragma GCC unroll 16
    for (int i = 0; i < lanes; ++i) rows[i] = shuffled[i];
  }
}
