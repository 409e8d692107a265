// ConViT: d'Ascoli et al., "ConViT: Improving Vision Transformers with Soft Convolutional Inductive
// Biases", 2021.
#pragma once

#include <cmath>
#include <utility>
#include <vector>

#include "tiny_ortho/models/architecture.hpp"
#include "tiny_ortho/models/head.hpp"
#include "tiny_ortho/models/transformer.hpp"

namespace tiny_ortho::models {

struct ConvitConfig {
  Index heads = 16;
  Index head_size = 48;
  Index gated_blocks = 10;  ///< two plain ones follow
  Index patch = 16;

  Index width() const { return heads * head_size; }
};

/// [3, queries × keys]: dx, dy and dx² + dy² from each patch of a grid to each other.
inline Tensor patch_offsets(Extent grid) {
  const auto distances = [](Index count) {
    return arange(count, DType::fp32) - unsqueeze(arange(count, DType::fp32), 1);
  };
  const Shape pairs{grid.height, grid.width, grid.height, grid.width};
  const Tensor dx = expand(reshape(distances(grid.width), {1, grid.width, 1, grid.width}), pairs);
  const Tensor dy =
      expand(reshape(distances(grid.height), {grid.height, 1, grid.height, 1}), pairs);
  return flatten(stack({dx, dy, dx * dx + dy * dy}), 1);
}

/// Each head attends twice, by content and by position alone, and a learned gate mixes the two.
class GatedPositionalAttention : public nn::Module {
 public:
  GatedPositionalAttention(const ConvitConfig& config, Tensor offsets)
      : offsets_(std::move(offsets)),
        gate_(add_parameter("gating_param", ones({config.heads}))),
        qk_(add<nn::Linear>("qk", config.width(), 2 * config.width(), unbiased_linear)),
        v_(add<nn::Linear>("v", config.width(), config.width(), unbiased_linear)),
        projection_(add<nn::Linear>("proj", config.width(), config.width(), transformer_linear)),
        position_(add<nn::Linear>("pos_proj", 3, config.heads, transformer_linear)) {
    start_as_convolution(config);
  }

  Tensor forward(const Tensor& x) override { return attend(x, {}); }

  Tensor attend(const Tensor& x, const Fused& fused) {
    const ModuleScope scope(path());
    const Shape by_head{x.size(0), x.size(1), gate_.count(), -1};
    const Tensor qk = reshape(qk_(x), by_head.inserting(2, 2));
    const Tensor q = select(qk, 2, 0);
    const Tensor k = select(qk, 2, 1);
    const Tensor v = reshape(v_(x), by_head);

    const Tensor by_content = attention(q, k, v);
    const Tensor by_position =
        attention(q.detach(), k.detach(), v, {.bias = position_scores(x.size(1)), .scale = 0});
    const Tensor gate = tiny_ortho::to(unsqueeze(sigmoid(gate_), 1), v.dtype());
    return linear(flatten(by_content + gate * (by_position - by_content), 2), projection_, fused);
  }

 private:
  // [heads, queries, keys]
  Tensor position_scores(Index tokens) const {
    const ModuleScope scope(position_.path());
    const PrecisionScope squares_stay_exact(DType::fp32);
    return reshape(matmul(position_.weight, offsets_) + unsqueeze(position_.bias, 1),
                   {-1, tokens, tokens});
  }

  // Each head starts on one tap of a square filter: -|offset - tap|², less a constant.
  void start_as_convolution(const ConvitConfig& config) {
    const NoGrad no_grad;
    const auto side = static_cast<Index>(std::sqrt(config.heads));
    const auto twice_tap = [&](Index place) { return static_cast<float>(2 * place - (side - 1)); };
    for (Index head = 0; head < side * side; ++head) {
      const Tensor start =
          Tensor::from<float>({twice_tap(head / side), twice_tap(head % side), -1});
      assign(select(position_.weight, 0, head), start);
    }
    assign(v_.weight, equal(arange(config.width()), unsqueeze(arange(config.width()), 1)));
  }

  Tensor offsets_;
  Tensor gate_;
  nn::Linear& qk_;
  nn::Linear& v_;
  nn::Linear& projection_;
  nn::Linear& position_;
};

class GatedBlock : public nn::Module {
 public:
  GatedBlock(const ConvitConfig& config, double epsilon, const Tensor& offsets)
      : norm1_(add<nn::LayerNorm>("norm1", config.width(), epsilon)),
        attention_(add<GatedPositionalAttention>("attn", config, offsets)),
        norm2_(add<nn::LayerNorm>("norm2", config.width(), epsilon)),
        mlp_(add<FeedForward>("mlp", config.width())) {}

  Tensor forward(const Tensor& tokens) override {
    const Tensor x = attention_.attend(norm1_(tokens), {.residual = tokens});
    return mlp_.added_to(x, norm2_(x));
  }

 private:
  nn::LayerNorm& norm1_;
  GatedPositionalAttention& attention_;
  nn::LayerNorm& norm2_;
  FeedForward& mlp_;
};

class Convit : public nn::Module {
 public:
  Convit(const ConvitConfig& config, const Options& options)
      : size_(Sides{config.patch, config.patch}.check("convit", options.size())) {
    const Index width = config.width();
    const Extent grid(size_.height / config.patch, size_.width / config.patch);
    const double epsilon = options.epsilon_or(1e-6);
    class_token_ = add_parameter("cls_token", nn::random_weights({1, 1, width}, 0.02));
    positions_ = add_parameter("pos_embed", nn::random_weights({1, grid.area(), width}, 0.02));
    embedding_ = &add<nn::Conv2d>("patch_embed.proj", 3, width, patches_of(config.patch));
    const Tensor offsets = add_constant(patch_offsets(grid));
    auto& blocks = add<nn::Sequential>("blocks");
    for (Index i = 0; i < config.gated_blocks; ++i) {
      gated_.push_back(&blocks.append<GatedBlock>(config, epsilon, offsets));
    }
    plain_ = &blocks.append<TransformerBlock>(width, config.heads, epsilon, unbiased_linear);
    last_ = &blocks.append<TransformerBlock>(width, config.heads, epsilon, unbiased_linear);
    norm_ = &add<nn::LayerNorm>("norm", width, epsilon);
    head_ = &add<Head>("head", width, options, transformer_linear);
  }

  Tensor forward(const Tensor& images) override {
    check_made_for("convit", size_, images);
    Tensor x = reshape((*embedding_)(images), positions_.shape().with(0, -1)) + positions_;
    for (GatedBlock* block : gated_) x = (*block)(x);
    // The class token has no position, so it joins only now.
    x = (*plain_)(with_class_token(class_token_, x));
    return (*head_)((*norm_)(last_->class_token(x)));
  }

 private:
  Extent size_;
  Tensor class_token_;
  Tensor positions_;
  nn::Conv2d* embedding_ = nullptr;
  std::vector<GatedBlock*> gated_;
  TransformerBlock* plain_ = nullptr;
  TransformerBlock* last_ = nullptr;
  nn::LayerNorm* norm_ = nullptr;
  Head* head_ = nullptr;
};

template <Index Heads>
constexpr Architecture convit(const char* name, const char* weights) {
  const auto adapt = [](Adaptation& pretrained) { pretrained.resample_positions(0); };
  return {.name = name,
          .build = build<Convit, ConvitConfig{Heads}>,
          .default_weights = weights,
          .grad_cam = {"blocks.11.norm1", 16},
          .training = gentle_training,
          .adapt = adapt};
}

inline constexpr Architecture convit_tiny = convit<4>("convit_tiny", "timm/convit_tiny.fb_in1k");
inline constexpr Architecture convit_small = convit<9>("convit_small", "timm/convit_small.fb_in1k");
inline constexpr Architecture convit_base = convit<16>("convit_base", "timm/convit_base.fb_in1k");

}  // namespace tiny_ortho::models
