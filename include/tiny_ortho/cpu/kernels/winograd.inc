// 3×3 convolution by Winograd's method: 36 multiplications for 4×4 outputs, in place of 144.
//
// The output is cut into 4×4 patches. Each patch's 6×6 input and each filter is transformed to 36
// points. Summing over the channels at one point is a plain matrix product, so the work is 36 of
// those, between the transforms. They stay in fp32 even for bf16, whose errors they would magnify.

inline constexpr Index points = 36;

// The 4×4 patches of [batch, height, width, channels], numbered row by row.
class Patches {
 public:
  explicit Patches(const Shape& images)
      : down_(ceil_div(images[1], 4)),
        across_(ceil_div(images[2], 4)),
        count_(images[0] * down_ * across_) {}

  Range all() const { return {0, count_}; }

  // Where in `x` the Side×Side pixels of a patch lie, `margin` up and to the left; -1 if outside.
  template <int Side>
  void locate(Index patch, const Shape& x, Extent margin, Index (&offsets)[Side][Side]) const {
    const Index height = x[1];
    const Index width = x[2];
    const Index channels = x[3];
    const Index first_line = patch / (down_ * across_) * height;
    const Index top = patch / across_ % down_ * 4 - margin.height;
    const Index left = patch % across_ * 4 - margin.width;
    for (Index y = top; y < top + Side; ++y) {
      for (Index column = left; column < left + Side; ++column) {
        const bool inside = y >= 0 && y < height && column >= 0 && column < width;
        offsets[y - top][column - left] =
            inside ? ((first_line + y) * width + column) * channels : -1;
      }
    }
  }

 private:
  Index down_, across_, count_;
};

// Transforming the filters costs about as much as 24 patches, and reading kept ones as much as 10.
// The other transforms add 40%.
inline bool winograd_pays(const Window& window, const Shape& output, Index inputs,
                          bool kept = false) {
  const Index direct = output.without(3).count() * 9 / word;
  return window.size == 3 && window.stride == 1 && window.groups == 1 &&
         std::min(inputs, output[3]) >= 32 &&
         (Patches(output).all().size() + (kept ? 10 : 24)) * points * 14 / 10 < direct;
}

// A [rows, channels] matrix for each point, in working memory.
struct PointMatrices {
  Index row_stride;
  Index point_stride;
  float* data = nullptr;

  // An odd number of cache lines apart, the points do not compete for cache sets.
  PointMatrices(Index rows, Index channels)
      : row_stride(round_up(channels, lanes)), point_stride(round_up(rows * row_stride, 32) + 16) {}

  Index floats() const { return points * point_stride; }
  Block operator[](Index point) const { return {data + point * point_stride, row_stride}; }
  float* at(int i, int j, Index row) const { return (*this)[i * 6 + j].row(row); }
};

// Some `channels` of some patches of `x`, transformed. A Side of 6 takes in the patch's input.
template <int Side, auto Transform>
void transform_patches(PointMatrices to, const Tensor& x, const Patches& patches, Range numbers,
                       Range channels, Extent margin) {
  const Value* const from = x.data<Value>() + channels.begin;
  Index offsets[Side][Side];
  for (Index row = 0; row < numbers.size(); ++row) {
    patches.locate(numbers.begin + row, x.shape(), margin, offsets);
    for_each_vector(channels.size(), [=, &offsets](Index c, int count) {
      transform_square<Side, 6, Transform>(
          [&](int i, int j) {
            return offsets[i][j] < 0 ? 0.0F : load(from + offsets[i][j] + c, count);
          },
          [&](int i, int j, Vec value) { store(to.at(i, j, row) + c, value); });
    });
  }
}

// `filters` is [9 × inputs, outputs]. Each point's matrix gets them in panels, one below another.
inline Tensor transform_filters(const MatrixOf<const float>& filters, bool file_order = false) {
  constexpr Index step = 16;
  const Range inputs{0, filters.rows.size() / 9};
  const Range outputs{0, filters.columns.size()};
  PointMatrices to(ceil_div(outputs.size(), tile_columns) * inputs.size(), tile_columns);
  Tensor transformed = new_floats({to.floats()});
  to.data = transformed.mutable_data<float>();
  const Index steps = ceil_div(inputs.size(), step);
  const Index pieces = ceil_div(outputs.size(), tile_columns) * steps;
  parallel_ranges(pieces, points * step * tile_columns, [&](Index begin, Index end) {
    float* const taps = scratch(9 * step * tile_columns);
    for (Index piece = begin; piece < end; ++piece) {
      const Index panel = piece / steps;
      const Range rows = inputs.from(piece % steps * step, step);
      const Range own = outputs.from(panel * tile_columns, tile_columns);
      if (file_order) {
        pack_file_order(taps, step, filters.data + 9 * (own.begin * inputs.end + rows.begin),
                        9 * inputs.end, own.size(), rows.size(), 9);
      } else {
        for (Index tap = 0; tap < 9; ++tap) {
          pack<tile_columns>(taps + tap * step * tile_columns, filters,
                             {tap * inputs.end + rows.begin, tap * inputs.end + rows.end}, own);
        }
      }
      const Index first_row = panel * inputs.end + rows.begin;
      for_each_vector(rows.size() * tile_columns, [=](Index at, int /*count*/) {
        transform_square<3, 6, to_points<3>>(
            [&](int i, int j) { return load(taps + (i * 3 + j) * step * tile_columns + at); },
            [&](int i, int j, Vec value) {
              store(to.at(i, j, first_row) + at, value * point_scale(i, j));
            });
      });
    }
  });
  return transformed;
}

// Transforms the products back, into some `channels` of some patches of `out`.
inline void finish_patches(Value* out, const Shape& shape, PointMatrices from,
                           const Patches& patches, Range numbers, Range channels,
                           const Finish& finish) {
  Index offsets[4][4];
  for (Index row = 0; row < numbers.size(); ++row) {
    patches.locate(numbers.begin + row, shape, 0, offsets);
    for_each_vector(channels.size(), [=, &offsets](Index c, int count) {
      transform_square<6, 4, from_points<4>>(
          [&](int i, int j) { return load(from.at(i, j, row) + c); },
          [&](int i, int j, Vec value) {
            if (offsets[i][j] >= 0) store(out + offsets[i][j] + channels.begin + c, value, count);
          });
    });
    for (const auto& line : offsets) {
      finish.apply(out, {std::begin(line), std::ranges::find(line, -1)}, channels);
    }
  }
}

inline void winograd_conv(Tensor& out, const Tensor& x, const Tensor& filters, Extent padding,
                          const Finish& finish) {
  const Index inputs = x.size(3);
  const Range outputs{0, out.size(3)};
  const Index panels = ceil_div(outputs.size(), tile_columns);
  PointMatrices weights(panels * inputs, tile_columns);
  weights.data = const_cast<float*>(filters.data<float>());

  // A task takes enough patches to repay its reading of the weights, unless threads would be idle.
  const Patches patches(out.shape());
  const Index chunks =
      std::clamp(ceil_div(thread_count(), panels), ceil_div(patches.all().size(), 60),
                 ceil_div(patches.all().size(), tile_rows));
  const bool shares_evenly = chunks % thread_count() == 0;
  const Index parts =
      shares_evenly ? 1 : std::min(panels, ceil_div(Index{2} * thread_count(), chunks));
  auto* result = out.mutable_data<Value>();
  parallel_for(chunks * parts, [&](Index task) {
    const Range numbers = patches.all().part(task / parts, chunks, tile_rows);
    const Range own = outputs.part(task % parts, parts, tile_columns);
    PointMatrices images(numbers.size(), inputs);
    PointMatrices products(numbers.size(), tile_columns);
    images.data = scratch(images.floats() + products.floats());
    products.data = images.data + images.floats();
    transform_patches<6, lagrange>(images, x, patches, numbers, {0, inputs}, padding);

    Lookahead lookahead;
    for (Index first = own.begin; first < own.end; first += tile_columns) {
      const Range columns = own.from(first, tile_columns);
      const Index first_row = first / tile_columns * inputs;
      for (Index point = 0; point < points; ++point) {
        lookahead.clear();
        if (point + 1 < points)
          lookahead.add(weights[point + 1].row(first_row), inputs * tile_columns);
        multiply_blocks(products[point], images[point], weights[point].from_row(first_row),
                        numbers.size(), columns.size(), inputs, false, lookahead);
      }
      finish_patches(result, out.shape(), products, patches, numbers, columns, finish);
    }
  });
}

// The same chain of linear steps, transposed: at each point, sum the transformed gradient times
// the transformed input over all patches, and transform the sums back to 3×3.
inline void winograd_grad_weight(Tensor& out, const Tensor& grad, const Tensor& x, Extent padding) {
  constexpr Index block = 128;  // a task's channels, on each side
  constexpr Index chunk = 64;   // the patches that it transforms at a time
  const Patches patches(grad.shape());
  const Range outputs{0, out.size(0)};
  const Range inputs{0, out.size(3)};
  const Index row_parts = ceil_div(outputs.size(), block);
  const Index column_parts = ceil_div(inputs.size(), block);
  const Index slices = std::min(ceil_div(patches.all().size(), chunk),
                                ceil_div(Index{2} * thread_count(), row_parts * column_parts));
  const bool has_partials = slices > 1 || out.dtype() != DType::fp32;
  Tensor partials = has_partials ? new_floats({1, slices, out.count()}) : out;
  auto* partial = partials.mutable_data<float>();
  const Index filter_stride = out.stride(0);

  parallel_for(slices * row_parts * column_parts, [&](Index task) {
    const Index slice = task % slices;
    const Range rows = outputs.part(task / slices / column_parts, row_parts, lanes);
    const Range columns = inputs.part(task / slices % column_parts, column_parts, lanes);
    const Range own = patches.all().part(slice, slices);
    PointMatrices grads(chunk, rows.size());
    PointMatrices images(chunk, columns.size());
    PointMatrices sums(rows.size(), columns.size());
    grads.data = scratch(grads.floats() + images.floats() + sums.floats());
    images.data = grads.data + grads.floats();
    sums.data = images.data + images.floats();

    Lookahead lookahead;
    for (Index i = 0, chunks = ceil_div(own.size(), chunk); i < chunks; ++i) {
      const Range numbers = own.part(i, chunks);
      transform_patches<4, to_points<4>>(grads, grad, patches, numbers, rows, 0);
      transform_patches<6, lagrange>(images, x, patches, numbers, columns, padding);
      for (Index point = 0; point < points; ++point) {
        lookahead.clear();
        if (point + 1 < points) {
          lookahead.add(grads[point + 1].data, numbers.size() * grads.row_stride);
          lookahead.add(images[point + 1].data, numbers.size() * images.row_stride);
        }
        multiply_blocks(sums[point], grads[point].transposed(), images[point], rows.size(),
                        columns.size(), numbers.size(), i > 0, lookahead);
      }
    }
    for (Index row = 0; row < rows.size(); ++row) {
      float* const filter =
          partial + (slice * outputs.end + rows.begin + row) * filter_stride + columns.begin;
      for_each_vector(columns.size(), [=](Index c, int count) {
        transform_square<6, 3, from_points<3>>(
            [&](int i, int j) { return load(sums.at(i, j, row) + c) * point_scale(i, j); },
            [&](int i, int j, Vec value) {
              store(filter + (i * 3 + j) * inputs.end + c, value, count);
            });
      });
    }
  });
  if (has_partials) add_up(out, partials);
}
