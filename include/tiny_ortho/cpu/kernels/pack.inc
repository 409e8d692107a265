// Copies that lay a matrix out the way the micro-kernel reads it.

// Word j of row i, to word i of row j, for a square of at most `lanes` on each side.
template <class T>
[[gnu::always_inline]] inline void transpose_square(T* to, Index to_stride, const T* from,
                                                    Index from_stride, int rows, int columns) {
  Vec square[lanes];
#pragma GCC unroll 16
  for (int i = 0; i < lanes; ++i) {
    if (i < rows) square[i] = load_words(from + i * from_stride, columns);
  }
  transpose(square);
#pragma GCC unroll 16
  for (int j = 0; j < lanes; ++j) {
    if (j < columns) store_words(to + j * to_stride, square[j], rows);
  }
}

// The same, where `from` is [rows, columns] words.
template <class T>
void copy_transposed(BlockOf<T> to, const T* from, Index from_stride, Index rows, Index columns) {
  for (Index i = 0; i < rows; i += lanes) {
    for (Index j = 0; j < columns; j += lanes) {
      const T* source = from + i * from_stride + j * per_word<T>;
      T* target = to.row(j) + i * per_word<T>;
      if (i + lanes <= rows && j + lanes <= columns) {
        transpose_square(target, to.stride, source, from_stride, lanes, lanes);
      } else {
        transpose_square(target, to.stride, source, from_stride, lanes_left(rows, i),
                         lanes_left(columns, j));
      }
    }
  }
}

// Makes a row of words from two rows. With no second, the words end in zeros.
template <class From>
void pair_two_rows(BFloat16* to, const From* low, const From* high, Index length) {
  for_each_vector(length, [=](Index i, int count) {
    store_words(to + 2 * i, pair(load(low + i, count), high ? load(high + i, count) : 0.0F), count);
  });
}

// A run of columns that lies within one panel.
template <class T>
struct Piece {
  T* to;
  const T* from;
  Index length;
};

// Packs the word that starts at the row `rows[0]`, of which the matrix has `rows_left` more.
template <Index Width, class T>
[[gnu::always_inline]] inline void pack_piece(T* to, const Piece<T>& piece, Index column_step,
                                              const Index* rows, Index rows_left) {
  const T* from = piece.from + rows[0];
  if (column_step != 1) {
    for (Index k = 0; k < per_word<T>; ++k) {
      for (Index j = 0; j < piece.length; ++j)
        to[j * per_word<T> + k] = k < rows_left ? piece.from[rows[k] + j * column_step] : T{};
    }
  } else if constexpr (per_word<T> == 2) {
    pair_two_rows(to, from, rows_left > 1 ? piece.from + rows[1] : nullptr, piece.length);
  } else {
    if (piece.length != Width) return copy_row(to, from, piece.length);
    // With the length known, neither of these is a loop.
    if (Width % lanes == 0) return copy_row(to, from, Width);
    std::memcpy(to, from, Width * sizeof(T));
  }
}

// Copies a part of `matrix` into panels of `Width` columns. Each panel holds its rows of words one
// after another, so the micro-kernel reads it from start to end.
template <Index Width, class T>
[[gnu::flatten]] void pack(T* panels, const MatrixOf<const T>& matrix, Range rows, Range columns) {
  const Index column_step = matrix.columns.step();
  const Index depth = round_up(rows.size(), per_word<T>);
  thread_local std::vector<Piece<T>> piece_list;
  piece_list.clear();
  matrix.columns.for_each_run(columns, [&](Index first, Run run) {
    for (Index j = first; j < first + run.length; j += Width - j % Width) {
      piece_list.push_back({panels + j / Width * Width * depth + j % Width * per_word<T>,
                            matrix.data + run.offset + (j - first) * column_step,
                            std::min(Width - j % Width, first + run.length - j)});
    }
  });
  const std::span<const Piece<T>> pieces = piece_list;

  if (column_step != 1 && matrix.rows.has_groups_of(per_word<T>)) {
    return matrix.rows.for_each_run(rows, [&](Index first, Run run) {
      for (const auto& [to, from, length] : pieces) {
        copy_transposed<T>({to + first * Width, Width * per_word<T>}, from + run.offset,
                           column_step, length, run.length / per_word<T>);
      }
    });
  }
  thread_local std::vector<Index> row_list;
  row_list.resize(rows.size());
  Index* const offsets = row_list.data();
  matrix.rows.list_offsets(rows, offsets);
  for (Index i = 0; i < rows.size(); i += per_word<T>) {
    for (const Piece<T>& piece : pieces)
      pack_piece<Width>(piece.to + i * Width, piece, column_step, offsets + i, rows.size() - i);
  }
}

// Packs one panel from `filters` filters that have the file order, [channel, tap]. A channel's row
// at a tap goes to row `tap * tap_rows + channel`.
[[gnu::flatten]] inline void pack_file_order(float* panel, Index tap_rows, const float* from,
                                             Index filter_stride, Index filters, Index channels,
                                             Index taps) {
  for (Index first = 0; first < filters; first += lanes) {
    Index tap = 0;
    float* row = panel + first;
    for_each_vector(channels * taps, [&](Index k, int count) {
      Vec square[lanes];
#pragma GCC unroll 16
      for (int i = 0; i < lanes; ++i)
        square[i] = load(from + std::min(first + i, filters - 1) * filter_stride + k, count);
      transpose(square);
#pragma GCC unroll 16
      for (int j = 0; j < lanes; ++j) {
        if (j >= count) break;
        store(row + tap * tap_rows * tile_columns, square[j]);
        if (++tap == taps) tap = 0, row += tile_columns;
      }
    });
  }
}

// Floats as the right operand of a product, whose depth runs down the rows. In bf16 that takes a
// copy, in `room`, which may be `from` itself.
template <class T = Value>
BlockOf<T> as_right(Block from, Index rows, Index columns, float* room) {
  if constexpr (per_word<T> == 1) {
    return from;
  } else {
    const BlockOf<T> to{reinterpret_cast<T*>(room), 2 * from.stride};
    for (Index i = 0; i < rows; i += 2) {
      pair_two_rows<float>(to.row(i / 2), from.row(i), i + 1 < rows ? from.row(i + 1) : nullptr,
                           round_up(columns, lanes));
    }
    return to;
  }
}

// The same for the left operand, whose depth runs along the rows.
template <class T = Value>
BlockOf<T> as_left(Block from, Index rows, Index columns, float* room) {
  if constexpr (per_word<T> == 1) {
    return from;
  } else {
    const BlockOf<T> to{reinterpret_cast<T*>(room), from.stride};
    for (Index i = 0; i < rows; ++i) {
      for_each_vector(
          columns, [=](Index j, int count) { store(to.row(i) + j, load(from.row(i) + j, count)); });
    }
    return to;
  }
}
