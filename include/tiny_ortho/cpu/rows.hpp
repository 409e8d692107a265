// Walks strided tensors of one shape together, a row at a time.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>

#include "tiny_ortho/core/tensor.hpp"
#include "tiny_ortho/cpu/thread_pool.hpp"

namespace tiny_ortho::cpu {

/// Merges neighbouring axes wherever all N tensors allow it, so contiguous ones become one row.
template <std::size_t N>
class Rows {
 public:
  using Offsets = std::array<Index, N>;  // one per tensor

  Rows(const Shape& shape, const std::array<Strides, N>& strides) : count_(shape.count()) {
    for (int axis = shape.rank() - 1; axis >= 0; --axis) {
      if (shape[axis] == 1) continue;
      Level level{shape[axis], {}};
      bool continues = rank_ > 0;
      for (std::size_t t = 0; t < N; ++t) {
        level.steps[t] = strides[t][axis];
        continues = continues && level.steps[t] == outermost().steps[t] * outermost().size;
      }
      if (continues) {
        outermost().size *= level.size;
      } else {
        levels_[rank_++] = level;
      }
    }
  }

  /// How far apart a row's elements lie in tensor `t`.
  Index step(std::size_t t) const { return levels_[0].steps[t]; }

  /// Calls `visit(offsets, length)` on the rows, or parts of rows, of elements [begin, end).
  template <class Visit>
  void visit_range(Index begin, Index end, const Visit& visit) const {
    if (begin >= end) return;
    std::array<Index, Shape::max_rank> position{};
    Offsets offsets{};
    for (Index i = 0, rest = begin; i < rank_; rest /= levels_[i++].size) {
      position[i] = rest % levels_[i].size;
      move(offsets, i, position[i]);
    }
    while (begin < end) {
      const Index length = std::min(levels_[0].size - position[0], end - begin);
      visit(offsets, length);
      begin += length;
      // Like an odometer: a level that reaches its end returns to 0, and the next moves on.
      for (int i = 0; i < rank_; ++i) {
        if (i > 0 && position[i] + 1 < levels_[i].size) {
          ++position[i];
          move(offsets, i, 1);
          break;
        }
        move(offsets, i, -std::exchange(position[i], 0));
      }
    }
  }

  template <class Visit>
  void visit_in_parallel(const Visit& visit) const {
    parallel_ranges(count_, 1, [&](Index begin, Index end) { visit_range(begin, end, visit); });
  }

 private:
  struct Level {
    Index size = 1;
    Offsets steps{};
  };

  Level& outermost() { return levels_[rank_ - 1]; }

  void move(Offsets& offsets, Index level, Index distance) const {
    for (std::size_t t = 0; t < N; ++t) offsets[t] += distance * levels_[level].steps[t];
  }

  std::array<Level, Shape::max_rank> levels_{};  // innermost first
  int rank_ = 0;
  Index count_;
};

}  // namespace tiny_ortho::cpu
