// The vision transformer: Dosovitskiy et al., "An Image is Worth 16x16 Words", 2020. The enhanced
// one is from Tang et al., "Prediction of midpalatal suture maturation stage based on transfer
// learning and enhanced vision transformer", 2024.
#pragma once

#include <algorithm>
#include <memory>
#include <vector>

#include "tiny_ortho/models/architecture.hpp"
#include "tiny_ortho/nn/attention.hpp"
#include "tiny_ortho/nn/layers.hpp"

namespace tiny_ortho::models {

struct VitConfig {
  Index patch = 16;
  Index width = 768;
  Index depth = 12;
  Index heads = 12;
  bool enhanced = false;  ///< whether the image goes through an EnhancedStem first
  double dropout = 0;     ///< in the MLPs
  double norm_epsilon = 1e-6;
};

inline constexpr nn::LinearOptions vit_linear{.deviation = 0.02};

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

/// x + attention(norm(x)), and then x + mlp(norm(x)).
class TransformerBlock : public nn::Module {
 public:
  explicit TransformerBlock(const VitConfig& config)
      : norm1_(add<nn::LayerNorm>("norm1", config.width, config.norm_epsilon)),
        attention_(add<nn::MultiHeadAttention>("attn", config.width, config.heads, vit_linear)),
        norm2_(add<nn::LayerNorm>("norm2", config.width, config.norm_epsilon)),
        widen_(add<nn::Linear>("mlp.fc1", config.width, 4 * config.width, vit_linear)),
        narrow_(add<nn::Linear>("mlp.fc2", 4 * config.width, config.width, vit_linear)),
        dropout_(add<nn::Dropout>("mlp.drop", config.dropout)) {}

  Tensor forward(const Tensor& tokens) override { return first_tokens(tokens, tokens.size(1)); }

  /// Only the first `count` tokens of the result. They still attend to all.
  Tensor first_tokens(const Tensor& tokens, Index count) {
    const ModuleScope scope(path());
    const Tensor kept = count == tokens.size(1) ? tokens : slice(tokens, 1, 0, count);
    const Tensor x = attention_.attend(norm1_(tokens), {.residual = kept}, {}, count);
    const Tensor hidden = dropout_(linear(norm2_(x), widen_, {Activation::gelu}));
    return dropout_.is_active() ? x + dropout_(narrow_(hidden))
                                : linear(hidden, narrow_, {.residual = x});
  }

 private:
  nn::LayerNorm& norm1_;
  nn::MultiHeadAttention& attention_;
  nn::LayerNorm& norm2_;
  nn::Linear& widen_;
  nn::Linear& narrow_;
  nn::Dropout& dropout_;
};

class Vit : public nn::Module {
 public:
  Vit(const VitConfig& config, const Options& options) : image_(options.height, options.width) {
    check(config);
    const Index patches = image_.area() / (config.patch * config.patch);
    class_token_ = add_parameter("cls_token", nn::random_weights({1, 1, config.width}, 0.02));
    positions_ =
        add_parameter("pos_embed", nn::random_weights({1, 1 + patches, config.width}, 0.02));
    if (config.enhanced) stem_ = &add<EnhancedStem>("stem");
    embedding_ = &add<nn::Conv2d>("patch_embed.proj", 3, config.width,
                                  nn::Conv2dOptions{.size = config.patch, .stride = config.patch});
    auto& blocks = add<nn::Sequential>("blocks");
    for (Index i = 0; i < config.depth; ++i)
      blocks_.push_back(&blocks.append<TransformerBlock>(config));
    norm_ = &add<nn::LayerNorm>("norm", config.width, config.norm_epsilon);
    head_ = &add<nn::Linear>("head", config.width, options.classes, vit_linear);
  }

  Tensor forward(const Tensor& images) override {
    tiny_ortho::detail::check_images("vit", images.shape(), 3);
    require(image_ == Extent(images.size(1), images.size(2)), "vit: it was made for a height and ",
            "width of ", image_, ", but the images are ", images.shape());
    const Index batch = images.size(0);
    const Index width = positions_.size(2);

    const Tensor patches = (*embedding_)(stem_ != nullptr ? (*stem_)(images) : images);
    Tensor x =
        cat({expand(class_token_, {batch, 1, width}), reshape(patches, {batch, -1, width})}, 1) +
        positions_;
    for (std::size_t i = 0; i + 1 < blocks_.size(); ++i) x = (*blocks_[i])(x);
    // The head reads only the class token, so the last block need not update the others.
    x = blocks_.back()->first_tokens(x, 1);
    return linear((*norm_)(squeeze(x, 1)), *head_);
  }

 private:
  void check(const VitConfig& config) const {
    require(config.patch > 0 && config.depth > 0, "vit: it needs a patch size and a block");
    for (const Index side : {image_.width, image_.height}) {
      const Index below = std::max<Index>(side / config.patch, 1) * config.patch;
      require(side == below, "vit: a side of ", side, " is not a whole number of ", config.patch,
              "-pixel patches; the nearest sizes are ", below, " and ", below + config.patch);
    }
  }

  Extent image_;
  Tensor class_token_;
  Tensor positions_;
  EnhancedStem* stem_ = nullptr;
  nn::Conv2d* embedding_ = nullptr;
  std::vector<TransformerBlock*> blocks_;
  nn::LayerNorm* norm_ = nullptr;
  nn::Linear* head_ = nullptr;
};

template <Index Patch, Index Width, Index Depth, Index Heads, bool Enhanced = false>
constexpr Architecture vit(const char* name, const char* default_weights) {
  const auto create = [](const Options& options) -> std::shared_ptr<nn::Module> {
    VitConfig config{Patch, Width, Depth, Heads, Enhanced};
    if (options.norm_epsilon > 0) config.norm_epsilon = options.norm_epsilon;
    return std::make_shared<Vit>(config, options);
  };
  constexpr Preprocessing input{
      .crop_fraction = 0.9, .mean = {0.5, 0.5, 0.5}, .deviation = {0.5, 0.5, 0.5}};
  constexpr TrainingDefaults training{.optimizer = "adamw",
                                      .lr = 5e-5,
                                      .weight_decay = 0.05,
                                      .warmup = 0.1,
                                      .batch = 16,
                                      .epochs = 10};
  return {name, create, input, default_weights, "head.", training};
}

inline constexpr Architecture vit_tiny_patch16_224 =
    vit<16, 192, 12, 3>("vit_tiny_patch16_224", "timm/vit_tiny_patch16_224.augreg_in21k_ft_in1k");
inline constexpr Architecture vit_base_patch16_224 =
    vit<16, 768, 12, 12>("vit_base_patch16_224", "google/vit-base-patch16-224");
inline constexpr Architecture vit_base_patch32_224 =
    vit<32, 768, 12, 12>("vit_base_patch32_224", "timm/vit_base_patch32_224.augreg_in21k_ft_in1k");
inline constexpr Architecture vit_large_patch16_224 = vit<16, 1024, 24, 16>(
    "vit_large_patch16_224", "timm/vit_large_patch16_224.augreg_in21k_ft_in1k");
inline constexpr Architecture vit_large_patch32_224 =
    vit<32, 1024, 24, 16>("vit_large_patch32_224", "timm/vit_large_patch32_224.orig_in21k");
inline constexpr Architecture enhanced_vit_base_patch16_224 =
    vit<16, 768, 12, 12, true>("enhanced_vit_base_patch16_224", "google/vit-base-patch16-224");

}  // namespace tiny_ortho::models
