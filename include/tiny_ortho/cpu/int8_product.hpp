// The loops round the int8 micro-kernel. They hold no vectors, so every target shares them.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <functional>
#include <span>
#include <utility>
#include <vector>

#include "tiny_ortho/core/backend.hpp"
#include "tiny_ortho/core/derived.hpp"
#include "tiny_ortho/cpu/buffers.hpp"
#include "tiny_ortho/cpu/matrix.hpp"
#include "tiny_ortho/cpu/product_plan.hpp"

namespace tiny_ortho::cpu {

/// A tile's rows of A, times some panels of weights.
struct Int8Strip {
  const std::uint8_t* a;
  const Index* a_rows;          ///< where each row starts in `a`
  std::span<const Run> a_runs;  ///< within a row; each is a multiple of 8 long
  const std::uint8_t* panels;   ///< [panel, word along the depth, column, 4]
  const std::int32_t* starts;   ///< what each column's sum starts from
  Index columns;                ///< of all those panels
  float* sums;                  ///< [rows, columns]
};

/// One of the micro-kernels in cpu/int8_tiles.hpp.
struct Int8Tile {
  static constexpr Index most_rows = 6;

  const char* name;
  Index rows;
  Index columns;
  void (*multiply)(const Int8Strip& strip);
};

/// [pixels, filters] = [pixels, window] x [window, filters]
class Int8Product {
 public:
  /// Takes some sums while they are in cache. `rows` are offsets in the whole result.
  using TakeSums = std::function<void(std::span<const Index> rows, Range columns, const float* sums,
                                      const Index* sum_rows)>;

  /// `windows` holds the input's levels, as `windows_of` gives them.
  Int8Product(Tensor windows, const Int8Weights& weights, const Epilogue& epilogue,
              const Int8Tile& tile)
      : tile_(tile),
        windows_(std::move(windows)),
        filters_(weights.levels.size(0)),
        depth_(weights.levels.count() / filters_),
        panels_(derived(weights.levels, Derivation::panels, {tile.columns},
                        [&] { return pack(weights.levels); })),
        starts_(derived(weights.levels, Derivation::int8_starts,
                        {tile.columns, weights.input_zero.storage().stamp()},
                        [&] { return starts_for(weights.input_zero); })),
        affine_(2 * filters_) {
    const float* scale = data_or_null(epilogue.scale);
    const float* bias = data_or_null(epilogue.bias);
    const auto* step = weights.scale.data<float>();
    const auto* correction = weights.correction.data<float>();
    for (Index i = 0; i < filters_; ++i) {
      const float factor = scale ? scale[i] : 1;
      affine_[i] = step[i] * factor;
      affine_[filters_ + i] = correction[i] * factor + (bias ? bias[i] : 0);
    }
  }

  /// What turns each filter's sum into its value, the epilogue's scale and bias included.
  const float* scale() const { return affine_.data(); }
  const float* shift() const { return affine_.data() + filters_; }

  void run(const TakeSums& take) const {
    const MatrixOf<const std::uint8_t> a = as_matrix_of<std::uint8_t>(windows_, 3);
    std::vector<Run> runs;
    a.columns.for_each_run({0, depth_}, [&](Index /*first*/, Run run) { runs.push_back(run); });
    const ProductPlan plan(a.rows.size(), filters_, depth_ / 4, tile_.rows, tile_.columns, false);
    parallel_for(plan.tasks(), [&](Index task) {
      const Range rows{0, a.rows.size()};
      run_part(a, runs, rows.part(task / plan.column_parts, plan.row_parts, tile_.rows),
               Range{0, filters_}.part(task % plan.column_parts, plan.column_parts, tile_.columns),
               take);
    });
  }

 private:
  void run_part(const MatrixOf<const std::uint8_t>& a, std::span<const Run> runs, Range rows,
                Range columns, const TakeSums& take) const {
    const Index width = round_up(columns.size(), tile_.columns);
    Index a_rows[Int8Tile::most_rows];
    Index out_rows[Int8Tile::most_rows];
    Index sum_rows[Int8Tile::most_rows];
    const Int8Strip strip{a.data,
                          a_rows,
                          runs,
                          panels_.data<std::uint8_t>() + columns.begin * depth_,
                          static_cast<const std::int32_t*>(starts_.bytes()) + columns.begin,
                          width,
                          scratch(tile_.rows * width)};
    for (Index first = rows.begin; first < rows.end; first += tile_.rows) {
      const Index height = rows.from(first, tile_.rows).size();
      a.rows.list_offsets({first, first + height}, a_rows);
      for (Index i = 0; i < tile_.rows; ++i) {
        if (i >= height) a_rows[i] = a_rows[0];  // a spare row is computed, and then ignored
        out_rows[i] = (first + i) * filters_;
        sum_rows[i] = i * width;
      }
      tile_.multiply(strip);
      take({out_rows, out_rows + height}, columns, strip.sums, sum_rows);
    }
  }

  Tensor pack(const Tensor& levels) const {
    const Index width = tile_.columns;
    Tensor panels =
        Tensor::empty({ceil_div(filters_, width), depth_ * width}, DType::uint8, Device::cpu);
    auto* const to = panels.mutable_data<std::uint8_t>();
    const auto* from = levels.data<std::uint8_t>();
    parallel_ranges(panels.size(0), depth_ * width / 4, [&](Index begin, Index end) {
      for (Index filter = begin * width; filter < end * width; ++filter) {
        const std::uint8_t* row = from + std::min(filter, filters_ - 1) * depth_;
        std::uint8_t* column = to + filter / width * width * depth_ + filter % width * 4;
        for (Index k = 0, depth = depth_; k < depth; k += 4) {
          std::uint32_t word = 0;
          std::memcpy(&word, row + k, 4);
          word ^= 0x80808080U;  // takes 128 from each byte
          std::memcpy(column + k * width, &word, 4);
        }
      }
    });
    return panels;
  }

  // An input of zeros must give sums of 0, so each sum starts at minus what their levels give.
  Tensor starts_for(const Tensor& input_zero) const {
    const auto* zero = input_zero.data<float>();
    std::vector<std::uint8_t> window(depth_);
    for (Index k = 0, channels = input_zero.count(); k < depth_; ++k)
      window[k] = convert<std::uint8_t>(zero[k % channels]);
    const Index width = round_up(filters_, tile_.columns);
    std::vector<std::int32_t> starts(width);
    std::vector<float> sums(tile_.rows * width);
    const Index same_row[Int8Tile::most_rows] = {};
    const Run whole{0, depth_};
    // A float holds only 24 bits of a sum, so a second pass finds what the first has left.
    for (int pass = 0; pass < 2; ++pass) {
      tile_.multiply({window.data(),
                      same_row,
                      {&whole, 1},
                      panels_.data<std::uint8_t>(),
                      starts.data(),
                      width,
                      sums.data()});
      for (Index i = 0; i < width; ++i) starts[i] -= convert<std::int32_t>(sums[i]);
    }
    Tensor kept = Tensor::empty({width, 4}, DType::uint8, Device::cpu);
    std::memcpy(kept.mutable_bytes(), starts.data(), 4 * width);
    return kept;
  }

  Int8Tile tile_;
  Tensor windows_;
  Index filters_;
  Index depth_;
  Tensor panels_;
  Tensor starts_;  // int32
  std::vector<float> affine_;
};

}  // namespace tiny_ortho::cpu
