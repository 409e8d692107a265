// Any strided tensor seen as a matrix, and the plan that cuts a product of two into tasks.
#pragma once

#include <algorithm>
#include <array>

#include "tiny_ortho/core/system.hpp"
#include "tiny_ortho/core/tensor.hpp"
#include "tiny_ortho/cpu/plain.hpp"
#include "tiny_ortho/cpu/thread_pool.hpp"

namespace tiny_ortho::cpu {

struct Range {
  Index begin = 0;
  Index end = 0;

  Index size() const { return end - begin; }

  /// Part `i` of `parts` nearly equal ones, cut at multiples of `unit`.
  Range part(Index i, Index parts, Index unit = 1) const {
    const Index units = ceil_div(size(), unit);
    return {begin + units * i / parts * unit,
            std::min(end, begin + units * (i + 1) / parts * unit)};
  }

  /// The piece that starts at `first`, of at most `length`.
  Range from(Index first, Index length) const { return {first, std::min(end, first + length)}; }
};

/// Evenly spaced elements of an axis: where they start in memory, and how many there are.
struct Run {
  Index offset;
  Index length;
};

/// The rows or the columns of a matrix. It may span up to three of a tensor's axes: the rows of a
/// convolution are (image, y, x), and its columns (filter row, filter column, channel).
class Axis {
 public:
  Axis(Index size, Index stride) : levels_{{{size, stride}}} {}

  /// Axes [first, last) of `x`.
  Axis(const Tensor& x, int first, int last) {
    int used = 0;
    for (int axis = last - 1; axis >= first; --axis) {
      if (x.size(axis) == 1) continue;
      if (used > 0 && x.stride(axis) == levels_[used - 1].size * levels_[used - 1].stride) {
        levels_[used - 1].size *= x.size(axis);
      } else {
        levels_.at(used++) = {x.size(axis), x.stride(axis)};
      }
    }
  }

  Index size() const { return levels_[0].size * levels_[1].size * levels_[2].size; }
  /// The spacing within a run.
  Index step() const { return levels_[0].stride; }

  /// Calls `visit(position in range, run)` for the runs that make up `range`.
  template <class Visit>
  void for_each_run(Range range, const Visit& visit) const {
    if (range.size() <= 0) return;
    const auto& [inner, middle, outer] = levels_;
    Index i = range.begin % inner.size;
    Index j = range.begin / inner.size % middle.size;
    Index k = range.begin / inner.size / middle.size;
    for (Index done = 0; done < range.size(); i = 0) {
      const Index length = std::min(inner.size - i, range.size() - done);
      visit(done, Run{i * inner.stride + j * middle.stride + k * outer.stride, length});
      done += length;
      if (++j == middle.size) j = 0, ++k;
    }
  }

  /// Writes the offset in memory of each element of `range`.
  void list_offsets(Range range, Index* offsets) const {
    for_each_run(range, [&](Index first, Run run) {
      for (Index i = 0; i < run.length; ++i) offsets[first + i] = run.offset + i * step();
    });
  }

 private:
  struct Level {
    Index size = 1;
    Index stride = 1;
  };
  std::array<Level, 3> levels_{};  // innermost first
};

template <class Number>
struct MatrixOf {
  Number* data;
  Axis rows;
  Axis columns;

  MatrixOf transposed() const { return {data, columns, rows}; }
};
using Matrix = MatrixOf<const float>;
using OutputMatrix = MatrixOf<float>;  // its columns must be contiguous

/// The first `row_axes` axes of `x` are the rows, and the rest are the columns.
inline Matrix as_matrix(const Tensor& x, int row_axes) {
  return {x.data<float>(), Axis(x, 0, row_axes), Axis(x, row_axes, x.rank())};
}
inline OutputMatrix as_output(Tensor x, int row_axes) {
  return {x.mutable_data<float>(), Axis(x, 0, row_axes), Axis(x, row_axes, x.rank())};
}

/// How a product of [m, k] and [k, n] is shared among threads and fitted to the cache.
struct ProductPlan {
  Index depth_blocks;  ///< steps that each task takes through its depth
  Index row_parts = 1;
  Index column_parts;
  Index depth_parts = 1;  ///< each of these makes a partial result, and they are summed at the end

  /// Without `split_depth`, a row's result does not depend on the other rows or on the threads.
  ProductPlan(Index m, Index n, Index k, Index tile_rows, Index tile_columns, bool split_depth) {
    // A task's block of the right matrix stays in the second-level cache while rows stream past.
    static const Index block_floats = std::clamp<Index>(os::l2_cache_bytes() / 8, 16384, 262144);
    const Index longest_block = split_depth ? 384 : 768;
    const Index block_depth = ceil_div(k, ceil_div(k, longest_block));
    const Index panels = ceil_div(n, tile_columns);
    column_parts = ceil_div(panels, std::max<Index>(1, block_floats / block_depth / tile_columns));

    // Cut the longest side again and again, which least increases the data that tasks must load.
    const Index threads = thread_count();
    const Index affordable = m * round_up(n, tile_columns) * k / (Index{1} << 19);
    const auto wants_more = [&] {
      const bool uneven = tasks() % threads != 0 && tasks() < 16 * threads;
      return threads > 1 && tasks() < affordable && (tasks() < 4 * threads || uneven);
    };
    while (wants_more()) {
      const Index rows = row_parts < m / tile_rows ? m / row_parts : 0;
      const Index columns = column_parts < panels ? n / column_parts : 0;
      const Index depth = split_depth && depth_parts < k / longest_block ? k / depth_parts / 2 : 0;
      const Index longest = std::max({rows, columns, depth});
      if (longest == 0) break;
      ++(longest == columns ? column_parts : longest == rows ? row_parts : depth_parts);
    }
    depth_blocks = ceil_div(ceil_div(k, depth_parts), longest_block);
  }

  Index tasks() const { return row_parts * column_parts * depth_parts; }
};

/// Memory that a task will read soon. The micro-kernel asks the cache for it a little at a time,
/// so that the wait for it passes behind the arithmetic.
class Lookahead {
 public:
  static constexpr Index piece_floats = 32;

  void add(const float* first, Index floats) {
    for (Index i = 0; i < floats; i += piece_floats) pieces_[added_++ % capacity] = first + i;
  }

  void add(const Matrix& matrix, Range rows, Range columns) {
    matrix.columns.for_each_run(columns, [&](Index /*first*/, Run across) {
      matrix.rows.for_each_run(rows, [&](Index /*first*/, Run down) {
        for (Index i = 0; i < down.length; ++i) {
          add(matrix.data + down.offset + i * matrix.rows.step() + across.offset, across.length);
        }
      });
    });
  }

  /// Forgets whatever has not been asked for yet.
  void clear() { added_ = fetched_ = 0; }

  [[gnu::always_inline]] void fetch_some() {
    if (fetched_ == added_) return;
    const float* piece = pieces_[fetched_++ % capacity];
#pragma GCC unroll 4
    for (Index line = 0; line < piece_floats; line += 16) __builtin_prefetch(piece + line, 0, 2);
  }

 private:
  static constexpr std::size_t capacity = 4096;  // half a megabyte; more would not stay in cache
  std::array<const float*, capacity> pieces_;
  std::size_t added_ = 0;
  std::size_t fetched_ = 0;
};

/// This thread's working memory, valid until it asks again. Reuse keeps it in this core's cache.
inline float* scratch(Index floats) {
  thread_local Tensor buffer;
  if (!buffer.defined() || buffer.count() < floats) {
    buffer = Tensor::empty({floats}, DType::fp32, Device::cpu);
    // Spare lanes are computed and then ignored. Stray denormals in them would be slow.
    std::fill_n(buffer.mutable_data<float>(), floats, 0.0F);
  }
  return buffer.mutable_data<float>();
}

inline Tensor new_floats(const Shape& shape) {
  return Tensor::empty(shape, DType::fp32, Device::cpu);
}

/// The values of an optional tensor, or null.
inline const float* floats_of(const Tensor& x) { return x.defined() ? x.data<float>() : nullptr; }
inline float* mutable_floats_of(Tensor& x) {
  return x.defined() ? x.mutable_data<float>() : nullptr;
}

}  // namespace tiny_ortho::cpu
