// Swin's attention: within small windows of an image, which every other block shifts.
#pragma once

#include <algorithm>
#include <vector>

#include "tiny_ortho/nn/attention.hpp"
#include "tiny_ortho/ops/index.hpp"

namespace tiny_ortho::nn {

/// Self-attention on [batch, height, width, channels], for one size of `grid`.
class WindowAttention : public MultiHeadAttention {
 public:
  /// A grid no larger than `side` is one window, and does not shift.
  WindowAttention(Index width, Index heads, Extent grid, Index side, bool shifted,
                  const LinearOptions& options = {})
      : MultiHeadAttention(width, heads, options),
        grid_(grid),
        window_(std::min(grid.height, side), std::min(grid.width, side)),
        shift_(shifted && grid.height > side ? side / 2 : 0,
               shifted && grid.width > side ? side / 2 : 0),
        padded_(round_up(grid.height, window_.height), round_up(grid.width, window_.width)) {
    const Index offsets = (2 * window_.height - 1) * (2 * window_.width - 1);
    biases_ = add_parameter("relative_position_bias_table", random_weights({offsets, heads}, 0.02));
    offset_of_pair_ = add_constant(number_offsets());
    if (shift_ != 0) mask_ = add_constant(mask_seams());
  }

  Tensor forward(const Tensor& x) override {
    require(x.rank() == 4 && grid_ == Extent(x.size(1), x.size(2)),
            "WindowAttention: expected a height and width of ", grid_, ", got ", x.shape());
    const Index tokens = window_.area();
    const Tensor bias =
        reshape(transpose(index_select(biases_, 0, offset_of_pair_)), {-1, tokens, tokens});
    const Tensor shifted = roll(roll(x, 1, -shift_.height), 2, -shift_.width);
    const Tensor mixed = attend(split(shifted), {}, {bias, mask_});
    return roll(roll(join(mixed), 1, shift_.height), 2, shift_.width);
  }

 private:
  // [batch × windows, tokens, channels]
  Tensor split(Tensor x) const {
    if (padded_ != grid_) {
      x = pad(pad(x, 1, 0, padded_.height - grid_.height), 2, 0, padded_.width - grid_.width);
    }
    const Index channels = x.size(3);
    x = reshape(x, {-1, window_.height, padded_.width / window_.width, window_.width * channels});
    return reshape(transpose(x, 1, 2), {-1, window_.area(), channels});
  }

  Tensor join(Tensor x) const {
    const Index channels = x.size(2);
    x = reshape(x, {-1, padded_.width / window_.width, window_.height, window_.width * channels});
    x = reshape(transpose(x, 1, 2), {-1, padded_.height, padded_.width, channels});
    return padded_ == grid_ ? x : slice(slice(x, 1, 0, grid_.height), 2, 0, grid_.width);
  }

  // For each query and key, the row of `biases_` for the step from one to the other.
  Tensor number_offsets() const {
    const auto [height, width] = window_;
    std::vector<Index> rows;
    for (Index query = 0; query < height * width; ++query) {
      for (Index key = 0; key < height * width; ++key) {
        const Index down = query / width - key / width + height - 1;
        rows.push_back(down * (2 * width - 1) + query % width - key % width + width - 1);
      }
    }
    return Tensor::from(rows);
  }

  // [windows, 1, queries, keys]. The shift brings opposite edges of the image into one window, and
  // this keeps them from attending to each other.
  Tensor mask_seams() const {
    const auto wrapped = [](Index size, Index shift) {
      return greater(arange(size, DType::fp32), size - shift - 1);
    };
    const Tensor regions = 2 * unsqueeze(wrapped(padded_.height, shift_.height), 1) +
                           wrapped(padded_.width, shift_.width);
    const Tensor whole =
        reshape(regions, {-1, window_.height, padded_.width / window_.width, window_.width});
    const Tensor by_window = reshape(transpose(whole, 1, 2), {-1, 1, window_.area(), 1});
    return where(equal(by_window, transpose(by_window)), 0, -100);
  }

  Extent grid_, window_, shift_, padded_;
  Tensor biases_;  // [offsets, heads]
  Tensor offset_of_pair_;
  Tensor mask_;
};

}  // namespace tiny_ortho::nn
