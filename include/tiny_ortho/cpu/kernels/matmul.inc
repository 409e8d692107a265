// Large matrix products: the loops round the micro-kernel that keep its data in cache.

// An Epilogue's values. `residual` and `pre_activation` are laid out like the result.
struct Finish {
  const float* scale = nullptr;
  const float* bias = nullptr;
  const float* residual = nullptr;
  float* pre_activation = nullptr;
  Activation act = Activation::none;

  static Finish of(const Epilogue& epilogue, float* pre_activation = nullptr) {
    return {floats_of(epilogue.scale), floats_of(epilogue.bias), floats_of(epilogue.residual),
            pre_activation, epilogue.act};
  }

  // The same, for a result that starts `elements` further on and at channel `channel`.
  Finish shifted(Index elements, Index channel) const {
    const auto shift = [](auto* values, Index by) { return values ? values + by : nullptr; };
    return {shift(scale, channel), shift(bias, channel), shift(residual, elements),
            shift(pre_activation, elements), act};
  }

  bool does_anything() const { return scale || bias || residual || act != Activation::none; }

  void apply(float* out, const float* in, Index length) const {
    for_each_vector(length, [=, *this](Index i, int count) {
      Vec x = load(in + i, count);
      if (scale) {
        x = fma(x, load(scale + i, count), bias ? load(bias + i, count) : 0.0F);
      } else if (bias) {
        x = x + load(bias + i, count);
      }
      if (residual) x = x + load(residual + i, count);
      if (pre_activation) store(pre_activation + i, x, count);
      store(out + i, activate(act, x), count);
    });
  }
};

// One task's part of C = A B. It packs a block of B, which then stays in the second-level cache
// while every row of A goes past it.
inline void multiply_part(const OutputMatrix& c, const Matrix& a, const Matrix& b,
                          const Finish& finish, Range rows, Range columns, Range depth,
                          Index depth_blocks) {
  constexpr Index band_rows = 8 * tile_rows;
  const Index deepest = ceil_div(depth.size(), depth_blocks);
  float* const a_band = scratch(deepest * (band_rows + round_up(columns.size(), tile_columns)));
  float* const b_panels = a_band + deepest * band_rows;
  const bool a_in_place = a.columns.step() == 1;  // otherwise each step would need a new cache line
  std::vector<Run> runs;
  Lookahead lookahead;
  Index a_rows[band_rows];
  Index c_rows[band_rows];

  for (Index block = 0; block < depth_blocks; ++block) {
    const Range steps = depth.part(block, depth_blocks);
    const bool finishes = block == depth_blocks - 1 && finish.does_anything();
    pack(b_panels, tile_columns, b, steps, columns);
    runs.clear();
    if (a_in_place) {
      a.columns.for_each_run(steps, [&](Index /*first*/, Run run) { runs.push_back(run); });
    } else {
      runs.push_back({0, steps.size()});
      for (Index i = 0; i < band_rows; ++i) a_rows[i] = i;
    }
    Tile tile{.a = a_in_place ? a.data : a_band,
              .a_rows = nullptr,
              .a_step = a_in_place ? 1 : band_rows,
              .a_runs = runs,
              .b = nullptr,
              .b_stride = tile_columns,
              .c = nullptr,
              .c_rows = nullptr,
              .accumulate = block > 0,
              .lookahead = &lookahead};

    for (Index first = rows.begin; first < rows.end; first += band_rows) {
      const Range band = rows.from(first, band_rows);
      c.rows.list_offsets(band, c_rows);
      if (a_in_place) {
        a.rows.list_offsets(band, a_rows);
      } else {
        pack(a_band, band_rows, a.transposed(), steps, band);
        lookahead.clear();
        if (band.end < rows.end) {
          lookahead.add(a.transposed(), steps, rows.from(band.end, band_rows));
        } else if (block + 1 < depth_blocks) {
          lookahead.add(a.transposed(), depth.part(block + 1, depth_blocks),
                        rows.from(rows.begin, band_rows));
          lookahead.add(b, depth.part(block + 1, depth_blocks), columns);
        }
      }
      for (Index i = 0; i < band.size(); i += tile_rows) {
        const Index height = std::min(tile_rows, band.size() - i);
        if (a_in_place && runs.size() == 1) {
          lookahead.clear();
          lookahead.add(a, rows.from(band.begin + i + height, tile_rows), steps);
        }
        tile.a_rows = a_rows + i;
        tile.c_rows = c_rows + i;
        for (Index j = 0; j < columns.size(); j += tile_columns) {
          tile.b = b_panels + j * steps.size();
          tile.c = c.data + columns.begin + j;
          multiply_tile(tile, height, std::min(tile_columns, columns.size() - j));
        }
        for (Index row = i; finishes && row < i + height; ++row) {
          const Index at = c_rows[row] + columns.begin;
          finish.shifted(at, columns.begin).apply(c.data + at, c.data + at, columns.size());
        }
      }
    }
  }
}

inline void multiply(const OutputMatrix& c, const Matrix& a, const Matrix& b,
                     const Finish& finish = {}) {
  const Index m = a.rows.size();
  const Index n = b.columns.size();
  const Index k = a.columns.size();
  // A weight's gradient is a small result of a very long sum, so the threads share that sum.
  const bool split_depth = a.columns.step() != 1 && !finish.does_anything();
  const ProductPlan plan(m, n, k, tile_rows, tile_columns, split_depth);
  Tensor partials = plan.depth_parts > 1 ? new_floats({plan.depth_parts, m, n}) : Tensor();
  float* const partial = mutable_floats_of(partials);

  parallel_for(plan.tasks(), [&](Index task) {
    const Index depth_part = task / (plan.row_parts * plan.column_parts);
    multiply_part(
        partial ? OutputMatrix{partial + depth_part * m * n, {m, n}, {n, 1}} : c, a, b, finish,
        Range{0, m}.part(task / plan.column_parts % plan.row_parts, plan.row_parts, tile_rows),
        Range{0, n}.part(task % plan.column_parts, plan.column_parts, tile_columns),
        Range{0, k}.part(depth_part, plan.depth_parts), plan.depth_blocks);
  });

  if (partial == nullptr) return;
  parallel_ranges(m, n * plan.depth_parts, [&](Index begin, Index end) {
    for (Index row = begin; row < end; ++row) {
      Index offset = 0;
      c.rows.list_offsets({row, row + 1}, &offset);
      fold_columns<Elementwise::add>(c.data + offset, partial + row * n, plan.depth_parts, m * n,
                                     n);
    }
  });
}

inline void matmul(Tensor& out, Tensor& pre_activation, const Tensor& a, const Tensor& b,
                   const Epilogue& epilogue) {
  const Index m = a.size(1);
  const Index n = b.size(2);
  const Finish finish = Finish::of(epilogue, mutable_floats_of(pre_activation));
  auto* result = out.mutable_data<float>();
  const auto matrix = [](const Tensor& x, Index item) {
    return Matrix{x.data<float>() + item * x.stride(0), Axis(x, 1, 2), Axis(x, 2, 3)};
  };
  const auto multiply_items = [&](Index begin, Index end) {
    for (Index item = begin; item < end; ++item) {
      multiply({result + item * m * n, {m, n}, {n, 1}}, matrix(a, item), matrix(b, item),
               finish.shifted(item * m * n, 0));
    }
  };
  // With too few items to go round, the threads share each product instead.
  if (a.size(0) < Index{2} * thread_count()) return multiply_items(0, a.size(0));
  parallel_ranges(a.size(0), m * n * a.size(2) / lanes, multiply_items);
}
