// Large matrix products: the loops round the micro-kernel that keep its data in cache.

using Matrix = MatrixOf<const Value>;
using OutputMatrix = MatrixOf<Value>;  // its columns must be contiguous
inline constexpr Index word = per_word<Value>;

inline Matrix as_matrix(const Tensor& x, int row_axes) { return as_matrix_of<Value>(x, row_axes); }
inline OutputMatrix as_output(Tensor x, int row_axes) {
  return {x.mutable_data<Value>(), Axis(x, 0, row_axes), Axis(x, row_axes, x.rank())};
}

// The whole of `b`, a view of `weight`, in panels.
inline Tensor all_panels(const Tensor& weight, const Matrix& b) {
  const Range depth{0, b.rows.size()};
  const Range columns{0, b.columns.size()};
  const Shape shape{ceil_div(columns.end, tile_columns), round_up(depth.end, word) * tile_columns};
  Tensor panels = Tensor::empty(shape, dtype_of<Value>(), Device::cpu);
  auto* const to = panels.mutable_data<Value>();
  if (columns.end % tile_columns != 0)
    std::fill_n(to + (shape[0] - 1) * shape[1], shape[1], Value{});  // its spare lanes
  parallel_ranges(shape[0], shape[1], [&](Index begin, Index end) {
    for (Index i = begin; i < end; ++i) {
      const Range own = columns.from(i * tile_columns, tile_columns);
      if (word == 1 && has_file_order(weight)) {
        pack_file_order(reinterpret_cast<float*>(to + i * shape[1]), weight.size(3),
                        weight.data<float>() + own.begin * depth.end, depth.end, own.size(),
                        weight.size(3), depth.end / weight.size(3));
      } else {
        pack<tile_columns>(to + i * shape[1], b, depth, own);
      }
    }
  });
  return panels;
}

// Those panels, or nothing if each task had better pack its own block as it goes.
inline Tensor kept_panels(const Tensor& weight, const Matrix& b) {
  if (!is_worth_keeping(weight, Derivation::panels))
    return has_file_order(weight) ? all_panels(weight, b) : Tensor();
  return derived(weight, Derivation::panels, {tile_columns}, [&] { return all_panels(weight, b); });
}

// C = A B, with all that its tasks share.
struct Product {
  OutputMatrix c;
  Matrix a;
  Matrix b;
  Finish finish{};
  Tensor b_panels{};  // from kept_panels
};

// Rows of A are taken this many at a time. Those of a transposed A then fill whole cache lines.
inline constexpr Index band_rows = 8 * tile_rows;

// One task's part of a product. It packs a block of B, which then stays in the second-level cache
// while every row of A goes past it.
class ProductTask {
 public:
  // Given a `partial` result, [all rows, all columns], it leaves its sums there and C alone.
  ProductTask(const Product& product, Range rows, Range columns, float* partial)
      : product_(product), a_(product.a), rows_(rows), columns_(columns), partial_(partial) {}

  void run(Range depth, Index blocks) {
    const Index words = ceil_div(ceil_div(depth.size(), word), blocks);
    const Index width = round_up(columns_.size(), tile_columns);
    // bf16 cannot hold a sum that is still growing, so those wait in floats.
    waiting_rows_ = word == 1 || partial_ ? 0 : blocks == 1 ? tile_rows : rows_.size();
    waiting_ = scratch(waiting_rows_ * width + words * (band_rows + width));
    a_band_ = reinterpret_cast<Value*>(waiting_ + waiting_rows_ * width);
    Value* const b_room = a_band_ + words * word * band_rows;

    for (Index block = 0; block < blocks; ++block) {
      const bool is_last = block == blocks - 1;
      start_block(depth.part(block, blocks, word), b_room);
      for (Index first = rows_.begin; first < rows_.end; first += band_rows) {
        const Range band = rows_.from(first, band_rows);
        load_band(band, is_last ? Range{} : depth.part(block + 1, blocks, word));
        multiply_band(band, block > 0, is_last && !partial_);
      }
    }
  }

 private:
  // A transposed A is packed, since each step along it would otherwise need a new cache line.
  bool a_is_transposed() const { return a_.columns.step() != 1; }
  bool a_in_place() const { return a_.columns.has_groups_of(word); }

  void start_block(Range steps, Value* b_room) {
    steps_ = steps;
    const Index depth = round_up(steps.size(), word);
    if (const Tensor& kept = product_.b_panels; kept.defined()) {
      b_panels_ = {kept.data<Value>() + columns_.begin / tile_columns * kept.size(1) +
                       steps.begin * tile_columns,
                   kept.size(1)};
    } else {
      pack<tile_columns>(b_room, product_.b, steps, columns_);
      b_panels_ = {b_room, depth * tile_columns};
    }
    runs_.clear();
    if (!a_in_place()) return runs_.push_back({0, depth / word});
    a_.columns.for_each_run(steps, [&](Index /*first*/, Run run) {
      runs_.push_back({run.offset, run.length / word});
    });
  }

  void load_band(Range band, Range next_steps) {
    if (!a_is_transposed()) {
      a_.rows.list_offsets(band, a_rows_);
      if (!a_in_place()) join_runs(band.size());
      return;
    }
    pack<tile_rows>(a_band_, a_.transposed(), steps_, band);
    for (Index i = 0; i < band_rows; ++i)
      a_rows_[i] = i / tile_rows * tile_rows * round_up(steps_.size(), word) + i % tile_rows * word;
    lookahead_.clear();
    if (band.end < rows_.end) {
      lookahead_.add(a_.transposed(), steps_, rows_.from(band.end, band_rows));
    } else {
      lookahead_.add(a_.transposed(), next_steps, rows_.from(rows_.begin, band_rows));
      lookahead_.add(product_.b, next_steps, columns_);
    }
  }

  // Runs of an odd length, as in a window of RGB pixels, make whole pairs only when end to end.
  void join_runs(Index rows) {
    const Index depth = round_up(steps_.size(), word);
    for (Index i = 0; i < rows; ++i) a_band_[(i + 1) * depth - 1] = {};
    a_.columns.for_each_run(steps_, [&](Index first, Run run) {
      for (Index i = 0; i < rows; ++i)
        copy_row(a_band_ + i * depth + first, a_.data + a_rows_[i] + run.offset, run.length);
    });
    for (Index i = 0; i < rows; ++i) a_rows_[i] = i * depth;
  }

  // Where the micro-kernel puts the sums of this band and these columns.
  RowsAt<float> sums_for(Range band) {
    const OutputMatrix& c = product_.c;
    c.rows.list_offsets(band, c_rows_);
    if (!partial_ && word == 1) return {reinterpret_cast<float*>(c.data) + columns_.begin, c_rows_};
    for (Index i = 0; i < band.size(); ++i) {
      const Index row = band.begin + i - rows_.begin;
      sum_rows_[i] = partial_ ? (band.begin + i) * c.columns.size()
                              : (waiting_rows_ == tile_rows ? i % tile_rows : row) *
                                    round_up(columns_.size(), tile_columns);
    }
    return {partial_ ? partial_ + columns_.begin : waiting_, sum_rows_};
  }

  void multiply_band(Range band, bool accumulate, bool finishes) {
    const RowsAt<float> sums = sums_for(band);
    for (Index i = 0; i < band.size(); i += tile_rows) {
      const Index height = std::min(tile_rows, band.size() - i);
      const std::span<const Index> c_rows(c_rows_ + i, height);
      if (!a_is_transposed())
        look_ahead(rows_.from(band.begin + i + height, tile_rows),
                   finishes ? c_rows : c_rows.first(0));
      const Strip<Value> strip{.a = a_in_place() ? a_.data : a_band_,
                               .a_rows = a_rows_ + i,
                               .a_step = a_is_transposed() ? tile_rows * word : word,
                               .a_runs = runs_,
                               .b = b_panels_.data,
                               .b_stride = tile_columns * word,
                               .b_tile_stride = b_panels_.stride,
                               .c = sums.data,
                               .c_rows = sums.offsets + i,
                               .accumulate = accumulate,
                               .lookahead = &lookahead_};
      multiply_strip(strip, height, columns_.size());
      if (finishes)
        product_.finish.apply<float>(product_.c.data, c_rows, columns_,
                                     {sums.data, sums.offsets + i});
    }
  }

  // What the end of this strip of rows will touch, and the next strip of A.
  void look_ahead(Range next_rows, std::span<const Index> c_rows) {
    lookahead_.clear();
    const Finish& finish = product_.finish;
    const Value* const others[] = {finish.residual, finish.pre_activation,
                                   word > 1 ? product_.c.data : nullptr};
    for (const Value* other : others) {
      if (other == nullptr) continue;
      for (const Index row : c_rows) lookahead_.add(other + row + columns_.begin, columns_.size());
    }
    if (runs_.size() == 1)
      lookahead_.add(a_, next_rows, steps_);  // windows that overlap are in cache
  }

  const Product& product_;
  const Matrix a_;
  Range rows_, columns_, steps_;
  float* partial_;
  float* waiting_ = nullptr;
  Index waiting_rows_ = 0;
  Value* a_band_ = nullptr;
  BlockOf<const Value> b_panels_{};  // a panel in each row
  std::vector<Run> runs_;
  Index a_rows_[band_rows] = {};
  Index c_rows_[band_rows] = {};
  Index sum_rows_[band_rows] = {};
  Lookahead lookahead_;
};

inline ProductPlan plan_product(Index m, Index n, Index k, bool split_depth) {
  return {m, n, ceil_div(k, word), tile_rows, tile_columns, split_depth};
}

inline void multiply(const Product& product) {
  const Index m = product.a.rows.size();
  const Index n = product.b.columns.size();
  const Index k = product.a.columns.size();
  // A weight's gradient is a small result of a very long sum, so the threads share that sum.
  const ProductPlan plan =
      plan_product(m, n, k, product.a.columns.step() != 1 && !product.finish.does_anything());
  Tensor partials = plan.depth_parts > 1 ? new_floats({plan.depth_parts, m, n}) : Tensor();
  float* const partial = mutable_data_or_null(partials);

  parallel_for(plan.tasks(), [&](Index task) {
    const Index depth_part = task / (plan.row_parts * plan.column_parts);
    const Index row_part = task / plan.column_parts % plan.row_parts;
    const Range rows = Range{0, m}.part(row_part, plan.row_parts, tile_rows);
    const Range columns =
        Range{0, n}.part(task % plan.column_parts, plan.column_parts, tile_columns);
    ProductTask(product, rows, columns, partial ? partial + depth_part * m * n : nullptr)
        .run(Range{0, k}.part(depth_part, plan.depth_parts, word), plan.depth_blocks);
  });

  if (partial == nullptr) return;
  parallel_ranges(m, n * plan.depth_parts, [&](Index begin, Index end) {
    for (Index row = begin; row < end; ++row) {
      Index offset = 0;
      product.c.rows.list_offsets({row, row + 1}, &offset);
      float* const sums = partial + row * n;
      fold_columns<Elementwise::add>(sums, sums, plan.depth_parts, m * n, n);
      copy_row(product.c.data + offset, sums, n);
    }
  });
}
