// Large matrix products: the loops round the micro-kernel that keep its data in cache.

// Rows of A are taken this many at a time. Those of a transposed A then fill whole cache lines.
inline constexpr Index band_rows = 8 * tile_rows;

// One task's part of C = A B. It packs a block of B, which then stays in the second-level cache
// while every row of A goes past it.
class ProductTask {
 public:
  ProductTask(const OutputMatrix& c, const Matrix& a, const Matrix& b, Range rows, Range columns)
      : c_(c), a_(a), b_(b), rows_(rows), columns_(columns) {}

  void run(Range depth, Index blocks, const Finish& finish) {
    const Index deepest = ceil_div(depth.size(), blocks);
    a_band_ = scratch(deepest * (band_rows + round_up(columns_.size(), tile_columns)));
    b_panels_ = a_band_ + deepest * band_rows;
    for (Index block = 0; block < blocks; ++block) {
      const bool is_last = block == blocks - 1;
      start_block(depth.part(block, blocks));
      for (Index first = rows_.begin; first < rows_.end; first += band_rows) {
        const Range band = rows_.from(first, band_rows);
        load_band(band, is_last ? Range{} : depth.part(block + 1, blocks));
        multiply_band(band, block > 0, is_last ? finish : Finish{});
      }
    }
  }

 private:
  // A transposed A is packed, since each step along it would otherwise need a new cache line.
  bool a_in_place() const { return a_.columns.step() == 1; }

  void start_block(Range steps) {
    steps_ = steps;
    pack<tile_columns>(b_panels_, b_, steps, columns_);
    runs_.clear();
    if (!a_in_place()) return runs_.push_back({0, steps.size()});
    a_.columns.for_each_run(steps, [&](Index /*first*/, Run run) { runs_.push_back(run); });
  }

  void load_band(Range band, Range next_steps) {
    c_.rows.list_offsets(band, c_rows_);
    if (a_in_place()) return a_.rows.list_offsets(band, a_rows_);
    pack<tile_rows>(a_band_, a_.transposed(), steps_, band);
    for (Index i = 0; i < band_rows; ++i)
      a_rows_[i] = i / tile_rows * tile_rows * steps_.size() + i % tile_rows;
    lookahead_.clear();
    if (band.end < rows_.end) {
      lookahead_.add(a_.transposed(), steps_, rows_.from(band.end, band_rows));
    } else {
      lookahead_.add(a_.transposed(), next_steps, rows_.from(rows_.begin, band_rows));
      lookahead_.add(b_, next_steps, columns_);
    }
  }

  void multiply_band(Range band, bool accumulate, const Finish& finish) {
    for (Index i = 0; i < band.size(); i += tile_rows) {
      const Index height = std::min(tile_rows, band.size() - i);
      if (a_in_place() && runs_.size() == 1) {  // overlapping windows are in cache already
        lookahead_.clear();
        lookahead_.add(a_, rows_.from(band.begin + i + height, tile_rows), steps_);
      }
      for (Index j = 0; j < columns_.size(); j += tile_columns) {
        const Tile tile{.a = a_in_place() ? a_.data : a_band_,
                        .a_rows = a_rows_ + i,
                        .a_step = a_in_place() ? 1 : tile_rows,
                        .a_runs = runs_,
                        .b = b_panels_ + j * steps_.size(),
                        .b_stride = tile_columns,
                        .c = c_.data + columns_.begin + j,
                        .c_rows = c_rows_ + i,
                        .accumulate = accumulate,
                        .lookahead = &lookahead_};
        multiply_tile(tile, height, std::min(tile_columns, columns_.size() - j));
      }
      finish.apply(c_.data, c_.data, std::span(c_rows_ + i, height), columns_);
    }
  }

  OutputMatrix c_;
  Matrix a_, b_;
  Range rows_, columns_, steps_;
  float* a_band_ = nullptr;
  float* b_panels_ = nullptr;
  std::vector<Run> runs_;
  Index a_rows_[band_rows] = {};
  Index c_rows_[band_rows] = {};
  Lookahead lookahead_;
};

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
    const Index row_part = task / plan.column_parts % plan.row_parts;
    const Range rows = Range{0, m}.part(row_part, plan.row_parts, tile_rows);
    const Range columns =
        Range{0, n}.part(task % plan.column_parts, plan.column_parts, tile_columns);
    const OutputMatrix to =
        partial ? OutputMatrix{partial + depth_part * m * n, {m, n}, {n, 1}} : c;
    ProductTask(to, a, b, rows, columns)
        .run(Range{0, k}.part(depth_part, plan.depth_parts), plan.depth_blocks, finish);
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

// x times the transpose of `count` rows of weights, which it transposes in registers.
inline Vec dot_rows(const float* x, const float* weights, Index stride, int count, Range steps) {
  Vec sum;
  for_each_vector(steps.size(), [&](Index offset, int valid) {
    const Index k = steps.begin + offset;
    Vec square[lanes];
#pragma GCC unroll 16
    for (int i = 0; i < lanes; ++i)
      square[i] = load(weights + std::min(i, count - 1) * stride + k, valid);
    transpose(square);
#pragma GCC unroll 16
    for (int i = 0; i < lanes; ++i) {
      if (i < valid) sum = fma(x[k + i], square[i], sum);
    }
  });
  return sum;
}

// One row reads each weight once, so packing them would be most of the work. The sums are made in
// the order that `multiply` has, so a row's result does not depend on its batch.
inline void multiply_row(float* out, const float* x, const Tensor& b, const Finish& finish) {
  const Range depth{0, b.size(1)};
  const Range columns{0, b.size(2)};
  const Index blocks =
      ProductPlan(1, columns.end, depth.end, tile_rows, tile_columns, false).depth_blocks;
  const Index stride = b.stride(2);
  const auto* weights = b.data<float>();
  parallel_ranges(ceil_div(columns.end, lanes), depth.end * lanes, [=](Index begin, Index end) {
    for (Index j = begin * lanes; j < end * lanes; j += lanes) {
      const int count = lanes_left(columns.end, j);
      Vec total;
      for (Index block = 0; block < blocks; ++block) {
        total = total + dot_rows(x, weights + j * stride, stride, count, depth.part(block, blocks));
      }
      store(out + j, total, count);
    }
  });
  const Index only_row = 0;
  finish.apply(out, out, {&only_row, 1}, columns);
}

inline void matmul(Tensor& out, Tensor& pre_activation, const Tensor& a, const Tensor& b,
                   const Epilogue& epilogue) {
  const Index m = a.size(1);
  const Index n = b.size(2);
  const Finish finish = Finish::of(epilogue, mutable_floats_of(pre_activation));
  auto* result = out.mutable_data<float>();
  if (a.size(0) == 1 && m == 1 && a.stride(2) == 1 && b.stride(1) == 1) {
    return multiply_row(result, a.data<float>(), b, finish);
  }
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
