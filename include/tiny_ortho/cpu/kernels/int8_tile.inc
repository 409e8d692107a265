// The int8 micro-kernel. cpu/int8_tiles.hpp includes it for each kind of dot product, having
// defined `rows`, `vectors`, the vector type `Words`, and `add_products`.

inline constexpr Index lanes = sizeof(Words) / 4;
inline constexpr Index columns = lanes * vectors;

[[gnu::always_inline]] inline Words load(const void* from) {
  Words words;
  std::memcpy(&words, from, sizeof words);
  return words;
}

[[gnu::always_inline]] inline Words repeat_word(const std::uint8_t* from) {
  std::int32_t word = 0;
  std::memcpy(&word, from, sizeof word);
  return Words{} + word;
}

[[gnu::flatten]] inline void multiply(const Int8Strip& shared) {
  const Int8Strip strip = shared;  // a copy can stay in registers
  using Floats [[gnu::vector_size(sizeof(Words))]] = float;
  const std::uint8_t* b = strip.panels;
  for (Index first = 0; first < strip.columns; first += columns) {
    Words sums[rows][vectors];
    const std::uint8_t* a[rows];
#pragma GCC unroll 6
    for (Index i = 0; i < rows; ++i) {
      a[i] = strip.a + strip.a_rows[i];
#pragma GCC unroll 4
      for (Index j = 0; j < vectors; ++j) sums[i][j] = load(strip.starts + first + j * lanes);
    }

    for (const Run& run : strip.a_runs) {
      for (Index at = run.offset, end = at + run.length; at < end; at += 8, b += 8 * columns) {
#pragma GCC unroll 6
        for (Index i = 0; i < rows; ++i) {
          const Words low = repeat_word(a[i] + at);
          const Words high = repeat_word(a[i] + at + 4);
#pragma GCC unroll 4
          for (Index j = 0; j < vectors; ++j) {
            sums[i][j] = add_products(sums[i][j], low, load(b + 4 * j * lanes), high,
                                      load(b + 4 * (columns + j * lanes)));
          }
        }
      }
    }

#pragma GCC unroll 6
    for (Index i = 0; i < rows; ++i) {
#pragma GCC unroll 4
      for (Index j = 0; j < vectors; ++j) {
        const Floats values = __builtin_convertvector(sums[i][j], Floats);
        std::memcpy(strip.sums + i * strip.columns + first + j * lanes, &values, sizeof values);
      }
    }
  }
}
