#pragma once

#include <optional>

#include "tiny_ortho/nn/layers.hpp"
#include "tiny_ortho/ops/attention.hpp"

namespace tiny_ortho::nn {

/// Self-attention on [batch, tokens, width]. One layer makes every head's queries, keys and
/// values, the heads attend separately, and a second layer mixes their results.
class MultiHeadAttention : public Module {
 public:
  MultiHeadAttention(Index width, Index heads, const LinearOptions& options = {})
      : qkv_(add<Linear>("qkv", width, 3 * width, options)),
        projection_(
            add<Linear>("proj", width, width, LinearOptions{.deviation = options.deviation})),
        heads_(heads) {
    require(heads > 0 && width % heads == 0, "MultiHeadAttention: cannot divide a width of ", width,
            " among ", heads, " heads");
  }

  Tensor forward(const Tensor& x) override { return attend(x); }

  /// If `queries` is given, the result holds only that many first tokens.
  Tensor attend(const Tensor& x, const Fused& fused = {}, const AttentionOptions& options = {},
                std::optional<Index> queries = {}) {
    const ModuleScope scope(path());
    require(x.rank() == 3, "MultiHeadAttention: expected [batch, tokens, width], got ", x.shape());
    const Tensor packed = reshape(qkv_(x), {x.size(0), x.size(1), 3, heads_, -1});
    return linear(flatten(packed_attention(packed, options, queries), 2), projection_, fused);
  }

 private:
  Linear& qkv_;
  Linear& projection_;
  Index heads_;
};

}  // namespace tiny_ortho::nn
