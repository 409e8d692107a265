// Where each token looks. The fused kernel never stores its weights, so this computes them again.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tiny_ortho/ops/attention.hpp"

namespace tiny_ortho::nn {

struct AttentionMap {
  std::string module;
  Tensor weights;  ///< [batch, heads, queries, keys]; each query's add up to 1
};

/// Keeps the weights of every attention that runs on this thread while it exists.
class AttentionMaps : public OpHook {
 public:
  void attending(std::string_view module, const AttentionInputs& inputs) override {
    const NoGrad no_grad;
    all.push_back({std::string(module), composite::attention_weights(inputs)});
  }

  /// The latest of a module, such as "blocks.11.attn".
  const Tensor& of(const std::string& module) const {
    for (auto map = all.rbegin(); map != all.rend(); ++map) {
      if (map->module == module) return map->weights;
    }
    throw Error("attention maps: no attention has run in '", module, "'");
  }

  std::vector<AttentionMap> all;  ///< in the order that they ran
};

}  // namespace tiny_ortho::nn
