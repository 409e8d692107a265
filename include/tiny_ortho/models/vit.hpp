// The vision transformer: Dosovitskiy et al., "An Image is Worth 16x16 Words", 2020. The enhanced
// one is from Tang et al., "Prediction of midpalatal suture maturation stage based on transfer
// learning and enhanced vision transformer", 2024.
#pragma once

#include <memory>
#include <vector>

#include "tiny_ortho/models/architecture.hpp"
#include "tiny_ortho/models/head.hpp"
#include "tiny_ortho/models/transformer.hpp"

namespace tiny_ortho::models {

struct VitConfig {
  Index patch = 16;
  Index width = 768;
  Index depth = 12;
  Index heads = 12;
  bool enhanced = false;  ///< whether the image goes through an EnhancedStem first
  double dropout = 0;     ///< in the MLPs
};

/// Three convolutions, 3×3, 5×5 and 7×7, each make one channel, which is added to the image.
class EnhancedStem : public nn::Module {
 public:
  EnhancedStem() {
    for (const Index size : {3, 5, 7}) {
      convs_.push_back(&add<nn::Conv2d>(join_text("conv", size), 3, 1,
                                        nn::Conv2dOptions{.size = size, .padding = size / 2}));
    }
  }

  // With the smaller filters padded by zeros, all three are one 7×7 convolution.
  Tensor forward(const Tensor& images) override {
    std::vector<Tensor> filters;
    std::vector<Tensor> biases;
    for (const nn::Conv2d* conv : convs_) {
      const Index margin = (7 - conv->weight.size(1)) / 2;
      filters.push_back(pad(pad(conv->weight, 1, margin, margin), 2, margin, margin));
      biases.push_back(conv->bias);
    }
    return images + conv2d(images, cat(filters), cat(biases), {.padding = 3}, {Activation::relu});
  }

 private:
  std::vector<nn::Conv2d*> convs_;
};

class Vit : public nn::Module {
 public:
  Vit(const VitConfig& config, const Options& options) : size_(options.size()) {
    require(config.patch > 0 && config.depth > 0, "vit: it needs a patch size and a block");
    Sides{config.patch, config.patch}.check("vit", size_);
    const Index width = config.width;
    const Index patches = size_.area() / (config.patch * config.patch);
    const double epsilon = options.epsilon_or(1e-6);
    class_token_ = add_parameter("cls_token", nn::random_weights({1, 1, width}, 0.02));
    positions_ = add_parameter("pos_embed", nn::random_weights({1, 1 + patches, width}, 0.02));
    if (config.enhanced) stem_ = &add<EnhancedStem>("stem");
    embedding_ = &add<nn::Conv2d>("patch_embed.proj", 3, width, patches_of(config.patch));
    auto& blocks = add<nn::Sequential>("blocks");
    for (Index i = 0; i < config.depth; ++i) {
      blocks_.push_back(&blocks.append<TransformerBlock>(width, config.heads, epsilon,
                                                         transformer_linear, config.dropout));
    }
    norm_ = &add<nn::LayerNorm>("norm", width, epsilon);
    head_ = &add<Head>("head", width, options, transformer_linear);
  }

  Tensor forward(const Tensor& images) override {
    check_made_for("vit", size_, images);
    const Tensor grid = (*embedding_)(stem_ != nullptr ? (*stem_)(images) : images);
    const Tensor patches = reshape(grid, {grid.size(0), -1, grid.size(3)});
    Tensor x = with_class_token(class_token_, patches) + positions_;
    for (std::size_t i = 0; i + 1 < blocks_.size(); ++i) x = (*blocks_[i])(x);
    return (*head_)((*norm_)(blocks_.back()->class_token(x)));
  }

 private:
  Extent size_;
  Tensor class_token_;
  Tensor positions_;
  EnhancedStem* stem_ = nullptr;
  nn::Conv2d* embedding_ = nullptr;
  std::vector<TransformerBlock*> blocks_;
  nn::LayerNorm* norm_ = nullptr;
  Head* head_ = nullptr;
};

template <Index Patch, Index Width, Index Depth, Index Heads, bool Enhanced = false>
constexpr Architecture vit(const char* name, const char* weights,
                           const char* last_norm = "blocks.11.norm1") {
  const auto make = [](const Options& options) -> std::shared_ptr<nn::Module> {
    return std::make_shared<Vit>(VitConfig{Patch, Width, Depth, Heads, Enhanced}, options);
  };
  const auto adapt = [](Adaptation& pretrained) {
    if (Enhanced && !pretrained.has_part("stem")) pretrained.keep_fresh("stem");
    pretrained.resample_positions(1);
  };
  return {.name = name,
          .build = make,
          .preprocessing = square_input(224, 0.9, true),
          .default_weights = weights,
          .grad_cam = {last_norm, Patch},
          .training = gentle_training,
          .adapt = adapt};
}

/// Small enough to learn from scratch in seconds, for demos and tests.
template <bool Enhanced>
constexpr Architecture mini_vit(const char* name) {
  Architecture mini = vit<8, 64, 3, 4, Enhanced>(name, "none", "blocks.2.norm1");
  mini.preprocessing = square_input(48);
  mini.training = {.batch = 32, .epochs = 20};
  return mini;
}

// clang-format off
inline constexpr Architecture
    vit_mini_patch8_48 = mini_vit<false>("vit_mini_patch8_48"),
    enhanced_vit_mini_patch8_48 = mini_vit<true>("enhanced_vit_mini_patch8_48"),
    vit_tiny_patch16_224  = vit<16, 192, 12, 3>("vit_tiny_patch16_224", "timm/vit_tiny_patch16_224.augreg_in21k_ft_in1k"),
    vit_small_patch16_224 = vit<16, 384, 12, 6>("vit_small_patch16_224", "timm/vit_small_patch16_224.augreg_in21k_ft_in1k"),
    vit_base_patch16_224  = vit<16, 768, 12, 12>("vit_base_patch16_224", "google/vit-base-patch16-224"),
    vit_base_patch32_224  = vit<32, 768, 12, 12>("vit_base_patch32_224", "timm/vit_base_patch32_224.augreg_in21k_ft_in1k"),
    vit_large_patch16_224 = vit<16, 1024, 24, 16>("vit_large_patch16_224", "timm/vit_large_patch16_224.augreg_in21k_ft_in1k", "blocks.23.norm1"),
    vit_large_patch32_224 = vit<32, 1024, 24, 16>("vit_large_patch32_224", "timm/vit_large_patch32_224.orig_in21k", "blocks.23.norm1"),
    enhanced_vit_base_patch16_224 = vit<16, 768, 12, 12, true>("enhanced_vit_base_patch16_224", "google/vit-base-patch16-224");
// clang-format on

}  // namespace tiny_ortho::models
