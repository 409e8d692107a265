// The last part of every classifier, which fine-tuning replaces.
#pragma once

#include "tiny_ortho/models/options.hpp"
#include "tiny_ortho/nn/layers.hpp"

namespace tiny_ortho::models {

/// From features to logits. It is one dense layer, as in the published weights, with another and a
/// ReLU before it if the options ask for that.
class Head : public nn::Linear {
 public:
  Head(Index features, const Options& options, const nn::LinearOptions& start = {})
      : Linear(check_hidden(options.head_hidden) > 0 ? options.head_hidden : features,
               options.classes, start) {
    if (options.head_hidden > 0)
      hidden_ = &add<nn::Linear>("hidden", features, options.head_hidden);
  }

  Tensor forward(const Tensor& x) override {
    return Linear::forward(hidden_ != nullptr ? linear(x, *hidden_, {Activation::relu}) : x);
  }

  static Index check_hidden(Index units) {
    constexpr Index most = 65536;
    require(units >= 0 && units <= most, "head-hidden: expected 0 to ", most, ", got ", units);
    return units;
  }

 private:
  nn::Linear* hidden_ = nullptr;
};

}  // namespace tiny_ortho::models
