// A group of 4 channels would fill a sixteenth of a tile. So neighbouring groups are merged into
// one as wide as a tile, whose weight is zero except for blocks on its diagonal.
#pragma once

#include <algorithm>

#include "kernels.hpp"

namespace tiny_ortho::cuda::convolution {

class MergedGroups {
 public:
  MergedGroups(const Shape& weight, const Window& original) : window(original), weight_(weight) {
    constexpr Index tile_width = 64;
    const Index width = std::max(weight[0] / window.groups, weight[3]);
    while (window.groups % 2 == 0 && 2 * count_ * width <= tile_width) {
      count_ *= 2;
      window.groups /= 2;
    }
  }

  bool merges() const { return count_ > 1; }

  Tensor new_weight(DType dtype) const {
    return new_tensor(weight_.with(3, weight_[3] * count_), dtype);
  }

  Tensor spread(const Tensor& weight) const {
    Tensor merged = new_weight(weight.dtype());
    clear(merged);
    Tensor blocks = diagonal(merged);
    copy(blocks, like(blocks, weight));
    return merged;
  }

  void collect(const Tensor& weight, const Tensor& merged) const {
    const Tensor blocks = diagonal(merged);
    Tensor target = like(blocks, weight);
    copy(target, blocks);
  }

  Window window;

 private:
  // [merged groups, groups in each, filters, taps, channels]
  Tensor diagonal(const Tensor& merged) const {
    const Index filters = weight_[0] / window.groups / count_;
    const Index channels = weight_[3];
    const Index filter = merged.stride(0);
    return merged.as_strided(
        {window.groups, count_, filters, weight_[1] * weight_[2], channels},
        {count_ * filters * filter, filters * filter + channels, filter, count_ * channels, 1});
  }

  static Tensor like(const Tensor& blocks, const Tensor& weight) {
    return weight.as_strided(blocks.shape(), contiguous_strides(blocks.shape()));
  }

  Shape weight_;
  Index count_ = 1;
};

}  // namespace tiny_ortho::cuda::convolution
