// Copies that lay a matrix out the way the micro-kernel reads it.

inline void copy_row(float* to, const float* from, Index length) {
  for_each_vector(length, [=](Index i, int count) { store(to + i, load(from + i, count), count); });
}

// to[j][i] = from[i][j], for a square of at most `lanes` on each side.
[[gnu::always_inline]] inline void transpose_square(float* to, Index to_stride, const float* from,
                                                    Index from_stride, int rows, int columns) {
  Vec square[lanes];
#pragma GCC unroll 16
  for (int i = 0; i < lanes; ++i) {
    if (i < rows) square[i] = load(from + i * from_stride, columns);
  }
  transpose(square);
#pragma GCC unroll 16
  for (int j = 0; j < lanes; ++j) {
    if (j < columns) store(to + j * to_stride, square[j], rows);
  }
}

// to[j][i] = from[i][j], where `from` is [rows, columns].
inline void copy_transposed(Block to, const float* from, Index from_stride, Index rows,
                            Index columns) {
  for (Index i = 0; i < rows; i += lanes) {
    for (Index j = 0; j < columns; j += lanes) {
      const float* source = from + i * from_stride + j;
      if (i + lanes <= rows && j + lanes <= columns) {
        transpose_square(to.row(j) + i, to.stride, source, from_stride, lanes, lanes);
      } else {
        transpose_square(to.row(j) + i, to.stride, source, from_stride, lanes_left(rows, i),
                         lanes_left(columns, j));
      }
    }
  }
}

// Copies a part of `matrix` into panels of `Width` columns. Each panel holds its rows one after
// another, so the micro-kernel reads it from start to end.
template <Index Width>
void pack(float* panels, const Matrix& matrix, Range rows, Range columns) {
  // A piece is a run of columns that lies within one panel.
  struct Piece {
    float* to;
    const float* from;
    Index length;
  };
  thread_local std::vector<Piece> pieces;
  pieces.clear();
  matrix.columns.for_each_run(columns, [&](Index first, Run run) {
    for (Index j = first; j < first + run.length; j += Width - j % Width) {
      pieces.push_back({panels + j / Width * Width * rows.size() + j % Width,
                        matrix.data + run.offset + (j - first) * matrix.columns.step(),
                        std::min(Width - j % Width, first + run.length - j)});
    }
  });

  matrix.rows.for_each_run(rows, [&, all = std::span(pieces)](Index first, Run run) {
    const Index column_step = matrix.columns.step();
    const Index row_step = matrix.rows.step();
    if (column_step != 1 && row_step == 1) {
      for (const auto& [to, from, length] : all) {
        copy_transposed({to + first * Width, Width}, from + run.offset, column_step, length,
                        run.length);
      }
      return;
    }
    for (Index i = 0; i < run.length; ++i) {
      const Index row = run.offset + i * row_step;
      for (const auto& [to, from, length] : all) {
        float* target = to + (first + i) * Width;
        if (column_step != 1) {
          plain::copy_row<float, float>(target, 1, from + row, column_step, length);
        } else if (length != Width) {
          copy_row(target, from + row, length);
        } else if constexpr (Width % lanes == 0) {
          copy_row(target, from + row, Width);  // with the length known, this is no loop
        } else {
          std::memcpy(target, from + row, Width * sizeof(float));
        }
      }
    }
  });
}
