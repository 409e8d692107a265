// The parts that ViT, Swin and ConViT share.
#pragma once

#include "tiny_ortho/nn/attention.hpp"
#include "tiny_ortho/nn/layers.hpp"

namespace tiny_ortho::models {

inline constexpr nn::LinearOptions transformer_linear{.deviation = 0.02};
inline constexpr nn::LinearOptions unbiased_linear{.bias = false, .deviation = 0.02};

/// Makes one token of each square of pixels.
constexpr nn::Conv2dOptions patches_of(Index side) { return {.size = side, .stride = side}; }

/// Widens each token four times, applies GELU, and narrows it again.
class FeedForward : public nn::Module {
 public:
  explicit FeedForward(Index width, double dropout = 0)
      : widen_(add<nn::Linear>("fc1", width, 4 * width, transformer_linear)),
        narrow_(add<nn::Linear>("fc2", 4 * width, width, transformer_linear)),
        dropout_(add<nn::Dropout>("drop", dropout)) {}

  Tensor forward(const Tensor& x) override { return dropout_(narrow_(hidden(x))); }

  /// residual + forward(x), in one pass fewer.
  Tensor added_to(const Tensor& residual, const Tensor& x) {
    if (dropout_.is_active()) return residual + (*this)(x);
    return linear(hidden(x), narrow_, {.residual = residual});
  }

 private:
  Tensor hidden(const Tensor& x) { return dropout_(linear(x, widen_, {Activation::gelu})); }

  nn::Linear& widen_;
  nn::Linear& narrow_;
  nn::Dropout& dropout_;
};

/// x + attention(norm(x)), and then x + mlp(norm(x)).
class TransformerBlock : public nn::Module {
 public:
  TransformerBlock(Index width, Index heads, double epsilon, const nn::LinearOptions& qkv,
                   double dropout = 0)
      : norm1_(add<nn::LayerNorm>("norm1", width, epsilon)),
        attention_(add<nn::MultiHeadAttention>("attn", width, heads, qkv)),
        norm2_(add<nn::LayerNorm>("norm2", width, epsilon)),
        mlp_(add<FeedForward>("mlp", width, dropout)) {}

  Tensor forward(const Tensor& tokens) override { return first_tokens(tokens, tokens.size(1)); }

  /// [batch, width]. A head reads only this token, so the last block need not update the others.
  Tensor class_token(const Tensor& tokens) { return squeeze(first_tokens(tokens, 1), 1); }

 private:
  // Only the first `count` tokens of the result. They still attend to all.
  Tensor first_tokens(const Tensor& tokens, Index count) {
    const ModuleScope scope(path());
    const Tensor kept = count == tokens.size(1) ? tokens : slice(tokens, 1, 0, count);
    const Tensor x = attention_.attend(norm1_(tokens), {.residual = kept}, {}, count);
    return mlp_.added_to(x, norm2_(x));
  }

  nn::LayerNorm& norm1_;
  nn::MultiHeadAttention& attention_;
  nn::LayerNorm& norm2_;
  FeedForward& mlp_;
};

/// Puts one learned token, [1, 1, width], in front of each image's.
inline Tensor with_class_token(const Tensor& token, const Tensor& patches) {
  return cat({expand(token, patches.shape().with(1, 1)), patches}, 1);
}

}  // namespace tiny_ortho::models
