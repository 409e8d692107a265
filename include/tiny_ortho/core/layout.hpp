#pragma once

#include <array>
#include <cstddef>

#include "tiny_ortho/core/shape.hpp"

namespace tiny_ortho {

/// Where the elements of N strided tensors of one shape lie. Neighbouring axes are merged wherever
/// all N allow it, so contiguous tensors have one level.
template <std::size_t N>
struct Layout {
  struct Level {
    Index size = 1;
    Index steps[N] = {};  ///< one per tensor
  };

  Level levels[Shape::max_rank];  ///< innermost first
  int rank = 0;

  Layout(const Shape& shape, const std::array<Strides, N>& strides) {
    for (int axis = shape.rank() - 1; axis >= 0; --axis) {
      if (shape[axis] == 1) continue;
      Level level{shape[axis]};
      bool continues = rank > 0;
      for (std::size_t t = 0; t < N; ++t) {
        level.steps[t] = strides[t][axis];
        continues =
            continues && level.steps[t] == levels[rank - 1].steps[t] * levels[rank - 1].size;
      }
      if (continues) {
        levels[rank - 1].size *= level.size;
      } else {
        levels[rank++] = level;
      }
    }
  }
};

}  // namespace tiny_ortho
