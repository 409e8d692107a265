// The unit that most CNNs are made of: a convolution with a batch norm.
#pragma once

#include <cmath>
#include <string>

#include "tiny_ortho/nn/layers.hpp"

namespace tiny_ortho::models {

/// With padding that keeps the size, at a stride of 1.
constexpr nn::Conv2dOptions centred(Extent size, Index stride = 1, Index groups = 1) {
  return {.size = size,
          .stride = stride,
          .padding = {size.height / 2, size.width / 2},
          .groups = groups};
}

/// He et al.'s start, which keeps the gradient's variance through a ReLU.
inline nn::Conv2dOptions he_start(Index outputs, nn::Conv2dOptions options) {
  const Index fan_out = outputs / options.groups * options.size.area();
  options.deviation = std::sqrt(2 / static_cast<double>(fan_out));
  return options;
}

/// A module that has such units.
class ConvPart : public nn::Module {
 protected:
  struct Unit {
    nn::Conv2d* conv = nullptr;
    nn::BatchNorm* norm = nullptr;

    explicit operator bool() const { return conv != nullptr; }
    Tensor operator()(const Tensor& x, const Fused& fused = {}) const {
      return conv_norm_act(x, *conv, *norm, fused);
    }
  };

  explicit ConvPart(double norm_epsilon) : epsilon_(norm_epsilon) {}

  double epsilon() const { return epsilon_; }

  /// It has no bias, which a norm would cancel.
  nn::Conv2d& add_conv(const std::string& name, Index inputs, Index outputs,
                       nn::Conv2dOptions options) {
    options.bias = false;
    return add<nn::Conv2d>(name, inputs, outputs, he_start(outputs, options));
  }

  nn::BatchNorm& add_norm(const std::string& name, Index channels) {
    return add<nn::BatchNorm>(name, channels, epsilon_);
  }

  Unit add_unit(const std::string& conv_name, const std::string& norm_name, Index inputs,
                Index outputs, const nn::Conv2dOptions& options) {
    return {&add_conv(conv_name, inputs, outputs, options), &add_norm(norm_name, outputs)};
  }

 private:
  double epsilon_;
};

}  // namespace tiny_ortho::models
