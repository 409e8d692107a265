// The matmul micro-kernel, where linear layers, convolution and attention all spend their time.
//
// It keeps a tile of the result in registers. One step along the depth loads a row of B as a few
// vectors and one number from each row of A, and does a multiply-add for every pair: with
// AVX-512, 24 multiply-adds for 10 loads. That is enough to keep the arithmetic units full.

inline constexpr Index tile_rows = 6;
inline constexpr Index tile_columns = Index{lanes} * tile_vectors;

// C = A B, or C += A B. A is read one number at a time, so it can have nearly any layout: along
// each run, row i holds a[a_rows[i] + run.offset + k * a_step]. B's rows are whole vectors.
struct Tile {
  const float* a;
  const Index* a_rows;
  Index a_step;
  std::span<const Run> a_runs;
  const float* b;
  Index b_stride;
  float* c;
  const Index* c_rows;
  bool accumulate;
  Lookahead* lookahead;
};

template <int Rows, int Vectors>
void multiply_tile(const Tile& tile, int last_lanes) {
  Floats sums[Rows][Vectors];  // not Vecs, which g++ would first clear in memory
  Lookahead& lookahead = *tile.lookahead;
  const float* b = tile.b;
  const Index a_step = tile.a_step;
  const Index b_stride = tile.b_stride;

#pragma GCC unroll 6
  for (int i = 0; i < Rows; ++i) {
#pragma GCC unroll 4
    for (Index j = 0; j < Vectors; ++j) {
      sums[i][j] = Floats{};
      __builtin_prefetch(tile.c + tile.c_rows[i] + j * lanes, 1);
    }
  }
  const float* a[Rows];
#pragma GCC unroll 6
  for (int i = 0; i < Rows; ++i) a[i] = tile.a + tile.a_rows[i];

  for (const Run& run : tile.a_runs) {
    Index at = run.offset;
    for (Index left = run.length; left > 0; --left, at += a_step, b += b_stride) {
      if ((left & 3) == 0) lookahead.fetch_some();
      Floats b_row[Vectors];
#pragma GCC unroll 4
      for (Index j = 0; j < Vectors; ++j) b_row[j] = load(b + j * lanes).raw;
#pragma GCC unroll 6
      for (int i = 0; i < Rows; ++i) {
        const Vec a_value = a[i][at];
#pragma GCC unroll 4
        for (int j = 0; j < Vectors; ++j) sums[i][j] = fma(a_value, b_row[j], sums[i][j]).raw;
      }
    }
  }

  const bool accumulate = tile.accumulate;
#pragma GCC unroll 6
  for (int i = 0; i < Rows; ++i) {
    float* c = tile.c + tile.c_rows[i];
#pragma GCC unroll 4
    for (Index j = 0; j < Vectors; ++j) {
      const int count = j == Vectors - 1 ? last_lanes : lanes;
      const Vec sum = accumulate ? Vec(sums[i][j]) + load(c + j * lanes, count) : Vec(sums[i][j]);
      store(c + j * lanes, sum, count);
    }
  }
}

template <int... Size>
auto tile_kernel(Index rows, Index vectors, std::integer_sequence<int, Size...> /*sizes*/) {
  static constexpr std::array by_size{
      &multiply_tile<Size / tile_vectors + 1, Size % tile_vectors + 1>...};
  return by_size[(rows - 1) * tile_vectors + vectors - 1];
}

// A tile at the edge of the result may be smaller, and each size has its own compiled kernel.
inline void multiply_tile(const Tile& tile, Index rows, Index columns) {
  const Index vectors = ceil_div(columns, lanes);
  tile_kernel(rows, vectors, std::make_integer_sequence<int, tile_rows * tile_vectors>())(
      tile, static_cast<int>(columns - (vectors - 1) * lanes));
}

// A small matrix with plain strides: element (i, j) is data[i * stride + j * step].
struct Block {
  float* data;
  Index stride;
  Index step = 1;

  float* row(Index i) const { return data + i * stride; }
  Block from_row(Index i) const { return {row(i), stride, step}; }
  Block transposed() const { return {data, step, stride}; }
};

// [m, n] = [m, depth] x [depth, n], for blocks that are in cache already.
inline void multiply_blocks(Block c, Block a, Block b, Index m, Index n, Index depth,
                            bool accumulate, Lookahead& lookahead) {
  Index a_rows[tile_rows];
  Index c_rows[tile_rows];
  for (Index i = 0; i < tile_rows; ++i) {
    a_rows[i] = i * a.stride;
    c_rows[i] = i * c.stride;
  }
  const Run whole{0, depth};
  Tile tile{nullptr,  a_rows,  a.step, {&whole, 1}, nullptr,
            b.stride, nullptr, c_rows, accumulate,  &lookahead};
  for (Index j = 0; j < n; j += tile_columns) {
    for (Index i = 0; i < m; i += tile_rows) {
      tile.a = a.row(i);
      tile.b = b.data + j;
      tile.c = c.row(i) + j;
      multiply_tile(tile, std::min(tile_rows, m - i), std::min(tile_columns, n - j));
    }
  }
}
