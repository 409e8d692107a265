// Walks strided tensors of one shape together, a row at a time.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <utility>

#include "tiny_ortho/core/layout.hpp"
#include "tiny_ortho/cpu/thread_pool.hpp"

namespace tiny_ortho::cpu {

template <std::size_t N>
class Rows {
 public:
  using Offsets = std::array<Index, N>;  // one per tensor

  Rows(const Shape& shape, const std::array<Strides, N>& strides)
      : layout_(shape, strides), count_(shape.count()) {}

  /// How far apart a row's elements lie in tensor `t`.
  Index step(std::size_t t) const { return layout_.levels[0].steps[t]; }

  /// Calls `visit(offsets, length)` on the rows, or parts of rows, of elements [begin, end).
  template <class Visit>
  void visit_range(Index begin, Index end, const Visit& visit) const {
    if (begin >= end) return;
    std::array<Index, Shape::max_rank> position{};
    Offsets offsets{};
    for (Index i = 0, rest = begin; i < layout_.rank; rest /= layout_.levels[i++].size) {
      position[i] = rest % layout_.levels[i].size;
      move(offsets, i, position[i]);
    }
    while (begin < end) {
      const Index length = std::min(layout_.levels[0].size - position[0], end - begin);
      visit(offsets, length);
      begin += length;
      // Like an odometer: a level that reaches its end returns to 0, and the next moves on.
      for (int i = 0; i < layout_.rank; ++i) {
        if (i > 0 && position[i] + 1 < layout_.levels[i].size) {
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
  void move(Offsets& offsets, Index level, Index distance) const {
    for (std::size_t t = 0; t < N; ++t) offsets[t] += distance * layout_.levels[level].steps[t];
  }

  Layout<N> layout_;
  Index count_;
};

}  // namespace tiny_ortho::cpu
