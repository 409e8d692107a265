#pragma once

#include <array>
#include <cstddef>

#include "tiny_ortho/cpu/matrix.hpp"

namespace tiny_ortho::cpu {

/// Memory that a task will read soon. The micro-kernel asks the cache for it a little at a time,
/// so that the wait for it passes behind the arithmetic.
class Lookahead {
 public:
  void add(const float* first, Index floats) {
    for (Index i = 0; i < floats; i += piece_floats) pieces_[added_++ % capacity] = first + i;
  }

  void add(const Matrix& matrix, Range rows, Range columns) {
    if (matrix.columns.step() != 1) return;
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
    __builtin_prefetch(piece, 0, 2);  // into the second-level cache
    __builtin_prefetch(piece + piece_floats / 2, 0, 2);
  }

 private:
  static constexpr Index piece_floats = 32;
  static constexpr std::size_t capacity = 4096;  // half a megabyte; more would not stay in cache
  std::array<const float*, capacity> pieces_;
  std::size_t added_ = 0;
  std::size_t fetched_ = 0;
};

}  // namespace tiny_ortho::cpu
