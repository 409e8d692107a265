// What may differ between two models of one architecture, and the checks on their input's size.
#pragma once

#include <algorithm>

#include "tiny_ortho/ops/window.hpp"

namespace tiny_ortho::models {

/// `Architecture::create` replaces each 0 by the architecture's own value.
struct Options {
  Index classes = 0;
  Index width = 0;  ///< of the input, which some models must know in advance
  Index height = 0;
  double norm_epsilon = 0;
  Index head_hidden = 0;  ///< the width of a second dense layer in the head; 0 for none

  Extent size() const { return {height, width}; }
  double epsilon_or(double own) const { return norm_epsilon > 0 ? norm_epsilon : own; }
};

/// The sides that an input may have: `smallest`, and every `step` pixels from there.
struct Sides {
  Index smallest = 1;
  Index step = 1;

  /// Gives `size` back, or throws an error that names the nearest sizes.
  Extent check(const char* model, Extent size) const {
    for (const Index side : {size.width, size.height}) {
      require(side >= smallest, model, ": a side of ", side,
              " pixels is too small; the nearest size is ", smallest);
      const Index below = side - (side - smallest) % step;
      require(side == below, model, ": a side of ", side, " pixels is not a multiple of ", step,
              "; the nearest sizes are ", below, " and ", below + step);
    }
    return size;
  }

  void check(const char* model, const Tensor& images) const {
    tiny_ortho::detail::check_images(model, images.shape(), 3);
    check(model, {images.size(1), images.size(2)});
  }
};

/// For a model that takes only the size that it was made for.
inline void check_made_for(const char* model, Extent size, const Tensor& images) {
  tiny_ortho::detail::check_images(model, images.shape(), 3);
  require(size == Extent(images.size(1), images.size(2)), model,
          ": it was made for a height and width of ", size, ", but the images are ",
          images.shape());
}

}  // namespace tiny_ortho::models
