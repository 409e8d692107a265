// The basic layers, and the fused units that models are written in. A tape cannot fuse ops after
// the fact, so a model names the whole unit, and the unit picks the quickest way to compute it.
#pragma once

#include <algorithm>
#include <array>
#include <functional>
#include <utility>

#include "tiny_ortho/nn/module.hpp"
#include "tiny_ortho/nn/starting_weights.hpp"
#include "tiny_ortho/ops/conv.hpp"
#include "tiny_ortho/ops/create.hpp"
#include "tiny_ortho/ops/dropout.hpp"
#include "tiny_ortho/ops/int8.hpp"
#include "tiny_ortho/ops/norm.hpp"

namespace tiny_ortho::nn {

struct LinearOptions {
  bool bias = true;
  double deviation = 0;  ///< of the starting weights; 0 for the default
};

inline LinearOptions glorot(Index inputs, Index outputs) {
  return {.deviation = glorot_deviation(inputs, outputs)};
}

/// What linear layers and convolutions share: a weight, which an int8 form can replace.
class WeightedLayer : public Module {
 public:
  /// That of the weight as a convolution's, which a linear layer's is with a window of 1×1.
  Shape filter_shape() const {
    return weight.rank() == 4 ? weight.shape() : Shape{weight.size(0), 1, 1, weight.size(1)};
  }

  /// With few filters, rounding the input would cost more than it saves.
  virtual bool suits_int8() const {
    return Int8Weights::suits(filter_shape()) && weight.size(0) >= 16;
  }
  bool is_int8() const { return int8.levels.defined(); }

  /// From now on, `weight` is only a shape, and the state dict has "int8.levels" and the rest.
  void use_int8(const Int8Weights& weights) {
    require(!is_int8() && suits_int8() && weights.levels.shape() == filter_shape(), "int8: '",
            path(), "' cannot take levels of ", weights.levels.shape());
    int8 = {add_buffer("int8.levels", weights.levels), add_buffer("int8.scale", weights.scale),
            add_buffer("int8.correction", weights.correction),
            add_buffer("int8.input_gain", weights.input_gain),
            add_buffer("int8.input_zero", weights.input_zero)};
    int8.levels.storage().set_constant(!is_training());
    remove_parameter("weight");
    weight.rebind(Tensor::empty(weight.shape(), weight.dtype(), Device::meta));
  }

  Tensor weight;
  Tensor bias;
  Int8Weights int8;
};

/// Its weight is [outputs, inputs].
class Linear : public WeightedLayer {
 public:
  Linear(Index inputs, Index outputs, const LinearOptions& options = {}) {
    require(inputs > 0 && outputs > 0, "Linear: cannot map ", inputs, " values to ", outputs);
    const double deviation = options.deviation > 0 ? options.deviation : default_deviation(inputs);
    weight = add_parameter("weight", random_weights({outputs, inputs}, deviation));
    if (options.bias) bias = add_parameter("bias", zeros({outputs}));
  }

  Tensor forward(const Tensor& x) override { return forward_fused(x, {}); }

  Tensor forward_fused(const Tensor& x, const Fused& fused) const {
    return is_int8() ? linear_int8(x, int8, bias, fused)
                     : tiny_ortho::linear(x, weight, bias, fused);
  }
};

struct Conv2dOptions {
  Extent size = 3;
  Extent stride = 1;
  Extent padding = 0;
  Index groups = 1;
  bool same = false;  ///< see ConvOptions
  bool bias = true;
  double deviation = 0;  ///< of the starting weights; 0 for the default

  ConvOptions geometry() const { return {stride, padding, groups, same}; }

  /// Throws, naming the `layer`, unless it can have these options and channels.
  void check(const char* layer, Index inputs, Index outputs) const {
    require(std::min({inputs, outputs, size.height, size.width, groups}) > 0 &&
                inputs % groups == 0 && outputs % groups == 0,
            layer, ": cannot map ", inputs, " channels to ", outputs, " in ", groups,
            " groups with a window of ", size);
  }
};

/// Its weight is [outputs, height, width, inputs / groups], though files have PyTorch's order.
class Conv2d : public WeightedLayer {
 public:
  Conv2d(Index inputs, Index outputs, const Conv2dOptions& options = {})
      : geometry(options.geometry()) {
    options.check("Conv2d", inputs, outputs);
    const auto [height, width] = options.size;
    const Shape shape{outputs, height, width, inputs / options.groups};
    const double deviation =
        options.deviation > 0 ? options.deviation : default_deviation(shape.without(0).count());
    weight = add_parameter("weight", random_weights(shape, deviation), {0, 3, 1, 2});
    if (options.bias) bias = add_parameter("bias", zeros({outputs}));
  }

  Tensor forward(const Tensor& x) override { return forward_fused(x, {}); }

  Tensor forward_fused(const Tensor& x, const Fused& fused) const {
    return is_int8() ? conv2d_int8(x, int8, geometry, {{}, bias, fused.residual, fused.act})
                     : conv2d(x, weight, bias, geometry, fused);
  }

  bool suits_int8() const override { return geometry.groups == 1 && WeightedLayer::suits_int8(); }

  ConvOptions geometry;
};

class ConvTranspose2d : public Module {
 public:
  ConvTranspose2d(Index inputs, Index outputs, const Conv2dOptions& options = {})
      : geometry(options.geometry()) {
    options.check("ConvTranspose2d", inputs, outputs);
    const auto [height, width] = options.size;
    const double deviation =
        options.deviation > 0 ? options.deviation : default_deviation(inputs * height * width);
    weight = add_parameter(
        "weight", random_weights({inputs, height, width, outputs / options.groups}, deviation),
        {0, 3, 1, 2});
    if (options.bias) bias = add_parameter("bias", zeros({outputs}));
  }

  Tensor forward(const Tensor& x) override { return conv_transpose2d(x, weight, bias, geometry); }

  Tensor weight;
  Tensor bias;
  ConvOptions geometry;
};

class BatchNorm : public Module {
 public:
  explicit BatchNorm(Index channels, double epsilon = 1e-5, double momentum = 0.1)
      : weight(add_parameter("weight", ones({channels}))),
        bias(add_parameter("bias", zeros({channels}))),
        running_mean(add_buffer("running_mean", zeros({channels}))),
        running_variance(add_buffer("running_var", ones({channels}))),
        batches_(add_buffer("num_batches_tracked", zeros({}, DType::int64))),
        epsilon_(epsilon),
        momentum_(momentum) {}

  Tensor forward(const Tensor& x) override { return forward_fused(x, {}); }

  Tensor forward_fused(const Tensor& x, const Fused& fused) {
    const RunningMoments running{running_mean, running_variance, batches_, momentum_};
    return batch_norm(x, weight, bias, {uses_batch(), running, epsilon_}, fused);
  }

  /// Freezing fixes the running moments too, so that a frozen backbone stays the same function.
  bool uses_batch() const {
    return is_training() && (weight.requires_grad() || bias.requires_grad());
  }

  /// Otherwise, the norm is (x - running_mean) * scale() + bias.
  Tensor scale() const { return weight / sqrt(running_variance + epsilon_); }

  /// That norm of x + `offset`, which is optional, as a scale and a shift of x. Off the tape.
  std::pair<Tensor, Tensor> folded(const Tensor& offset) const {
    const NoGrad no_grad;
    const auto state = [](const Tensor& x) { return x.defined() ? x.storage().stamp() : 0; };
    const auto stamps = {state(weight), state(bias), state(running_mean), state(offset)};
    const Tensor factor =
        derived(running_variance, Derivation::norm_scale, stamps, [&] { return scale(); });
    return {factor, derived(running_variance, Derivation::norm_shift, stamps, [&] {
              return bias - (offset.defined() ? running_mean - offset : running_mean) * factor;
            })};
  }

  Tensor weight;
  Tensor bias;
  Tensor running_mean;
  Tensor running_variance;

 private:
  Tensor batches_;
  double epsilon_;
  double momentum_;
};

class LayerNorm : public Module {
 public:
  explicit LayerNorm(Index channels, double epsilon = 1e-5)
      : weight(add_parameter("weight", ones({channels}))),
        bias(add_parameter("bias", zeros({channels}))),
        epsilon_(epsilon) {}

  Tensor forward(const Tensor& x) override { return layer_norm(x, weight, bias, epsilon_); }

  Tensor weight;
  Tensor bias;

 private:
  double epsilon_;
};

class Dropout : public Module {
 public:
  explicit Dropout(double rate) : rate_(rate) {
    require(rate >= 0 && rate < 1, "Dropout: expected a rate from 0 to below 1, got ", rate);
  }

  double rate() const { return rate_; }
  bool is_active() const { return is_training() && rate_ > 0; }
  Tensor forward(const Tensor& x) override { return is_active() ? dropout(x, rate_) : x; }

 private:
  double rate_;
};

/// In training, it leaves a residual branch out for a share of the samples.
class DropPath : public Dropout {
 public:
  using Dropout::Dropout;

  Tensor forward(const Tensor& x) override { return is_active() ? drop_path(x, rate()) : x; }
};

/// Any function of a tensor as a module, for a Sequential: `net.append<nn::Function>(relu)`.
class Function : public Module {
 public:
  explicit Function(std::function<Tensor(const Tensor&)> function)
      : function_(std::move(function)) {}

  Tensor forward(const Tensor& x) override { return function_(x); }

 private:
  std::function<Tensor(const Tensor&)> function_;
};

/// act(layer(x) + residual)
inline Tensor linear(const Tensor& x, const Linear& layer, const Fused& fused = {}) {
  const ModuleScope scope(layer.path());
  return layer.forward_fused(x, fused);
}

/// act(conv(x) + residual)
inline Tensor conv_act(const Tensor& x, const Conv2d& conv, const Fused& fused) {
  const ModuleScope scope(conv.path());
  return conv.forward_fused(x, fused);
}

/// act(norm(x) + residual)
inline Tensor norm_act(const Tensor& x, BatchNorm& norm, const Fused& fused) {
  const ModuleScope scope(norm.path());
  return norm.forward_fused(x, fused);
}

/// act(norm(conv(x)) + residual)
inline Tensor conv_norm_act(const Tensor& x, Conv2d& conv, BatchNorm& norm,
                            const Fused& fused = {}) {
  const ModuleScope scope(norm.path());
  const bool needs_tape =
      grad_enabled() && std::ranges::any_of(std::array{x, conv.weight, conv.bias, norm.weight,
                                                       norm.bias, fused.residual},
                                            &Tensor::requires_grad);
  if (norm.uses_batch() || needs_tape) return norm.forward_fused(conv(x), fused);

  // A fixed norm is a scale and a shift, which the convolution can apply as it goes.
  const auto [scale, shift] = norm.folded(conv.bias);
  if (conv.is_int8())
    return conv2d_int8(x, conv.int8, conv.geometry, {scale, shift, fused.residual, fused.act});
  return conv2d_scaled(x, conv.weight, scale, shift, conv.geometry, fused);
}

}  // namespace tiny_ortho::nn
