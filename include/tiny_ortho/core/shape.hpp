// Shapes and strides, and the arithmetic on them.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <initializer_list>
#include <string>

#include "tiny_ortho/core/error.hpp"

namespace tiny_ortho {

/// The type of every size, stride and position.
using Index = std::int64_t;

constexpr Index ceil_div(Index value, Index divisor) { return (value + divisor - 1) / divisor; }
constexpr Index round_up(Index value, Index multiple) {
  return ceil_div(value, multiple) * multiple;
}

/// One number per axis, stored inline. Negative axes count from the end, as in Python.
class Shape {
 public:
  static constexpr int max_rank = 8;

  Shape() = default;
  Shape(std::initializer_list<Index> sizes) : Shape(sizes.begin(), sizes.end()) {}
  template <std::input_iterator Iterator>
  Shape(Iterator first, Iterator last) {
    for (; first != last; ++first) push_back(*first);
  }

  int rank() const { return rank_; }
  const Index* begin() const { return sizes_.data(); }
  const Index* end() const { return sizes_.data() + rank_; }
  Index operator[](Index axis) const { return sizes_[resolve(axis)]; }
  Index& operator[](Index axis) { return sizes_[resolve(axis)]; }
  bool operator==(const Shape& other) const { return std::ranges::equal(*this, other); }

  /// The position in [0, rank) that `axis` means.
  int resolve(Index axis, const char* op = "shape") const {
    require(axis >= -rank_ && axis < rank_, op, ": there is no axis ", axis, " in ", *this);
    return static_cast<int>(axis < 0 ? axis + rank_ : axis);
  }

  /// The number of elements.
  Index count() const {
    Index product = 1;
    for (const Index size : *this) {
      const bool overflow = __builtin_mul_overflow(product, size, &product);
      require(size >= 0 && !overflow, "shape: ", *this, " is negative or too large");
    }
    return product;
  }

  void push_back(Index size) {
    require(rank_ < max_rank, "shape: a tensor has at most ", max_rank, " axes");
    sizes_[rank_++] = size;
  }

  Shape with(Index axis, Index size) const {
    Shape changed = *this;
    changed[axis] = size;
    return changed;
  }

  Shape inserting(Index position, Index size) const {
    Shape longer = *this;
    longer.push_back(size);
    std::rotate(&longer[position], &longer[-1], &longer[-1] + 1);
    return longer;
  }

  Shape without(Index axis) const {
    const int removed = resolve(axis);
    Shape rest(begin(), begin() + removed);
    for (int i = removed + 1; i < rank_; ++i) rest.push_back(sizes_[i]);
    return rest;
  }

  friend std::string to_string(const Shape& shape) {
    std::string listed;
    for (const Index size : shape) listed += (listed.empty() ? "" : ", ") + std::to_string(size);
    return "[" + listed + "]";
  }

 private:
  std::array<Index, max_rank> sizes_{};
  int rank_ = 0;
};

/// How many elements apart the neighbours along each axis lie.
using Strides = Shape;
/// A list of axis numbers.
using Axes = Shape;

/// Row-major strides: the last axis moves fastest.
inline Strides contiguous_strides(const Shape& shape) {
  Strides strides = shape;
  Index step = 1;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    strides[axis] = step;
    step *= shape[axis];
  }
  return strides;
}

/// NumPy's rule: align the last axes, and stretch those of size 1.
inline Shape broadcast_shapes(const Shape& a, const Shape& b, const char* op) {
  Shape result = a.rank() >= b.rank() ? a : b;
  for (int axis = -1; axis >= -std::min(a.rank(), b.rank()); --axis) {
    require(a[axis] == b[axis] || a[axis] == 1 || b[axis] == 1, op, ": cannot broadcast ", a,
            " with ", b);
    result[axis] = a[axis] == 1 ? b[axis] : a[axis];
  }
  return result;
}

}  // namespace tiny_ortho
