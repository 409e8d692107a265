// Swin: Liu et al., "Swin Transformer: Hierarchical Vision Transformer using Shifted Windows",
// 2021.
#pragma once

#include <algorithm>
#include <array>
#include <numeric>
#include <vector>

#include "tiny_ortho/models/architecture.hpp"
#include "tiny_ortho/models/head.hpp"
#include "tiny_ortho/models/transformer.hpp"
#include "tiny_ortho/nn/window_attention.hpp"
#include "tiny_ortho/ops/pool.hpp"

namespace tiny_ortho::models {

struct SwinConfig {
  Index width;                  ///< of the first stage; each later one doubles it
  std::array<Index, 4> depths;  ///< blocks in each stage
  Index head_size = 32;
  Index drop_percent = 10;  ///< how often the last block is left out; the first never is
};

inline constexpr Index swin_window = 7;

inline Extent swin_grid(Extent image, int stage) {
  return {image.height / (4 << stage), image.width / (4 << stage)};
}

class SwinBlock : public nn::Module {
 public:
  SwinBlock(Index width, Index heads, Extent grid, bool shifted, double epsilon, double drop_rate)
      : norm1_(add<nn::LayerNorm>("norm1", width, epsilon)),
        attention_(add<nn::WindowAttention>("attn", width, heads, grid, swin_window, shifted,
                                            transformer_linear)),
        norm2_(add<nn::LayerNorm>("norm2", width, epsilon)),
        mlp_(add<FeedForward>("mlp", width)),
        drop_(add<nn::DropPath>("drop_path", drop_rate)) {}

  Tensor forward(const Tensor& tokens) override {
    const Tensor x = tokens + drop_(attention_(norm1_(tokens)));
    return drop_.is_active() ? x + drop_(mlp_(norm2_(x))) : mlp_.added_to(x, norm2_(x));
  }

 private:
  nn::LayerNorm& norm1_;
  nn::WindowAttention& attention_;
  nn::LayerNorm& norm2_;
  FeedForward& mlp_;
  nn::DropPath& drop_;
};

/// Makes one token, twice as wide, of each 2×2.
class PatchMerging : public nn::Module {
 public:
  PatchMerging(Index width, double epsilon)
      : norm_(add<nn::LayerNorm>("norm", 4 * width, epsilon)),
        reduction_(add<nn::Linear>("reduction", 4 * width, 2 * width, unbiased_linear)) {}

  Tensor forward(const Tensor& x) override {
    const Tensor squares = reshape(x, {x.size(0), x.size(1) / 2, 2, x.size(2) / 2, 2, -1});
    return reduction_(norm_(flatten(permute(squares, {0, 1, 3, 4, 2, 5}), 3)));
  }

 private:
  nn::LayerNorm& norm_;
  nn::Linear& reduction_;
};

class Swin : public nn::Module {
 public:
  Swin(const SwinConfig& config, const Options& options)
      : size_(Sides{32, 32}.check("swin", options.size())) {
    const double epsilon = options.epsilon_or(1e-5);
    const Index depth = std::reduce(config.depths.begin(), config.depths.end());
    const double drop_step = static_cast<double>(config.drop_percent) / 100 /
                             static_cast<double>(std::max<Index>(depth - 1, 1));
    double blocks_so_far = 0;
    layers_ = {&add<nn::Conv2d>("patch_embed.proj", 3, config.width, patches_of(4)),
               &add<nn::LayerNorm>("patch_embed.norm", config.width, epsilon)};
    for (int stage = 0; stage < 4; ++stage) {
      const Index width = config.width << stage;
      if (stage > 0) {
        layers_.push_back(
            &add<PatchMerging>(join_text("layers.", stage, ".downsample"), width / 2, epsilon));
      }
      for (Index i = 0; i < config.depths[stage]; ++i) {
        layers_.push_back(&add<SwinBlock>(join_text("layers.", stage, ".blocks.", i), width,
                                          width / config.head_size, swin_grid(size_, stage),
                                          i % 2 == 1, epsilon, drop_step * blocks_so_far++));
      }
    }
    layers_.push_back(&add<nn::LayerNorm>("norm", 8 * config.width, epsilon));
    head_ = &add<Head>("head.fc", 8 * config.width, options, transformer_linear);
  }

  Tensor forward(const Tensor& images) override {
    check_made_for("swin", size_, images);
    Tensor x = images;
    for (nn::Module* layer : layers_) x = (*layer)(x);
    return (*head_)(global_avg_pool(x));
  }

 private:
  Extent size_;
  std::vector<nn::Module*> layers_;
  Head* head_ = nullptr;
};

/// Below 224 pixels the last windows shrink. Their biases are then the middle of the old table,
/// since each offset keeps its meaning. Offsets that the old windows lacked start at 0.
inline void fit_swin_windows(Adaptation& pretrained) {
  const auto table_for = [](Extent image, int stage) {
    const Extent grid = image == 0 ? swin_window : swin_grid(image, stage);
    return Shape{2 * std::min(grid.height, swin_window) - 1,
                 2 * std::min(grid.width, swin_window) - 1};
  };
  for (int stage = 0; stage < 4; ++stage) {
    const Shape from = table_for(pretrained.old_size, stage);
    const Shape to = table_for(pretrained.new_size, stage);
    for (auto& [name, table] : pretrained.state) {
      if (!name.starts_with(join_text("layers.", stage)) || !name.ends_with("bias_table")) continue;
      if (table.rank() != 2 || table.size(0) != from[0] * from[1]) continue;
      table = reshape(table, from.inserting(2, -1));
      for (const Index axis : {0, 1}) {
        const Index margin = (from[axis] - to[axis]) / 2;
        table = margin >= 0 ? slice(table, axis, margin, margin + to[axis])
                            : pad(table, axis, -margin, -margin);
      }
      table = reshape(table, {to.count(), -1});
    }
  }
}

/// Older files hold constants too, and put each merging layer at the end of the stage before.
inline void modernise_swin_keys(StateDict& published) {
  const bool is_old = published.contains("layers.0.downsample.norm.weight");
  StateDict renamed;
  for (const auto& [old_name, tensor] : published) {
    if (old_name.ends_with("attn_mask") || old_name.ends_with("relative_position_index")) continue;
    std::string name = old_name;
    if (is_old && name.find(".downsample.") == std::size("layers.")) ++name[std::size("layers")];
    if (is_old && name.starts_with("head.")) name.insert(std::size("head"), "fc.");
    renamed[name] = tensor;
  }
  published = renamed;
}

template <Index Width, Index ThirdDepth>
constexpr Architecture swin(const char* name, const char* weights) {
  return {.name = name,
          .build = build<Swin, SwinConfig{Width, {2, 2, ThirdDepth, 2}}>,
          .preprocessing = square_input(224, 0.9),
          .default_weights = weights,
          .head = "head.fc",
          .grad_cam = {"layers.3.blocks.1.norm1"},
          .training = gentle_training,
          .adapt = fit_swin_windows,
          .tidy = modernise_swin_keys};
}

// clang-format off
inline constexpr Architecture
    swin_tiny_patch4_window7_224  = swin<96, 6>("swin_tiny_patch4_window7_224", "timm/swin_tiny_patch4_window7_224.ms_in1k"),
    swin_small_patch4_window7_224 = swin<96, 18>("swin_small_patch4_window7_224", "timm/swin_small_patch4_window7_224.ms_in1k"),
    swin_base_patch4_window7_224  = swin<128, 18>("swin_base_patch4_window7_224", "timm/swin_base_patch4_window7_224.ms_in1k");
// clang-format on

}  // namespace tiny_ortho::models
