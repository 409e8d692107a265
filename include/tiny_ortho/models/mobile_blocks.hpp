// What MobileNetV2 and the EfficientNets share. Each of them is a table of stages of these blocks.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "tiny_ortho/models/conv_part.hpp"
#include "tiny_ortho/models/head.hpp"
#include "tiny_ortho/ops/pool.hpp"

namespace tiny_ortho::models {

struct MobileStage {
  enum Kind {
    plain,      ///< one convolution
    separable,  ///< a depthwise convolution, and a 1×1 to narrow
    inverted,   ///< a 1×1 to widen, a depthwise convolution, and a 1×1 to narrow
    fused,      ///< a full convolution to widen, and a 1×1 to narrow
  } kind;
  Index blocks;
  Index window;
  Index stride;  ///< of the first block
  Index widening;
  Index channels;
  bool excites = false;  ///< whether squeeze-and-excite comes before the narrowing
};

struct MobileConfig {
  Index stem;
  std::vector<MobileStage> stages;
  Index features;
  Activation act;
  bool from_tensorflow = false;  ///< with its "same" padding, and its norms' epsilon

  /// Multiplies the channels and the blocks. The features only ever grow.
  MobileConfig scaled(double width, double depth = 1) const {
    const auto widened = [&](Index channels) {  // to a multiple of 8, losing at most a tenth
      const double exact = static_cast<double>(channels) * width;
      return 8 * std::max(std::lround(exact / 8), std::lround(std::ceil(0.9 * exact / 8)));
    };
    MobileConfig config = *this;
    config.stem = widened(stem);
    config.features = std::max<Index>(features, widened(features));
    for (MobileStage& stage : config.stages) {
      stage.channels = widened(stage.channels);
      stage.blocks = std::lround(std::ceil(static_cast<double>(stage.blocks) * depth));
    }
    return config;
  }

  nn::Conv2dOptions window(Index size, Index stride, Index groups = 1) const {
    if (!from_tensorflow) return centred(size, stride, groups);
    return {.size = size, .stride = stride, .groups = groups, .same = true};
  }
};

/// Scales each channel by a gate that looks at the whole image: Hu et al., "Squeeze-and-Excitation
/// Networks", 2017.
class SqueezeExcite : public nn::Module {
 public:
  SqueezeExcite(Index channels, Index squeezed, Activation act)
      : reduce_(add<nn::Conv2d>("conv_reduce", channels, squeezed, centred(1))),
        expand_(add<nn::Conv2d>("conv_expand", squeezed, channels, centred(1))),
        act_(act) {}

  Tensor forward(const Tensor& x) override {
    return x * sigmoid(expand_(conv_act(mean(x, {1, 2}, true), reduce_, {act_})));
  }

 private:
  nn::Conv2d& reduce_;
  nn::Conv2d& expand_;
  Activation act_;
};

/// Its input is added to its result, if their shapes agree.
class MobileBlock : public ConvPart {
 public:
  MobileBlock(const MobileConfig& config, double epsilon, const MobileStage& stage, Index inputs,
              Index stride)
      : ConvPart(epsilon),
        act_(config.act),
        has_shortcut_(stride == 1 && inputs == stage.channels) {
    const Index wide = inputs * stage.widening;
    const nn::Conv2dOptions full = config.window(stage.window, stride);
    const nn::Conv2dOptions depthwise = config.window(stage.window, stride, wide);
    const auto unit = [&](const char* name, Index from, Index to, const nn::Conv2dOptions& window) {
      return add_unit(name, join_text("bn", activated_.size() + 1), from, to, window);
    };
    using enum MobileStage::Kind;
    if (stage.kind == plain) activated_.push_back(unit("conv", inputs, stage.channels, full));
    if (stage.kind == fused) activated_.push_back(unit("conv_exp", inputs, wide, full));
    if (stage.kind == inverted) activated_.push_back(unit("conv_pw", inputs, wide, centred(1)));
    if (stage.kind == inverted || stage.kind == separable) {
      activated_.push_back(unit("conv_dw", wide, wide, depthwise));
    }
    if (stage.excites) excite_ = &add<SqueezeExcite>("se", wide, inputs / 4, act_);
    if (stage.kind != plain) {
      narrow_ =
          unit(stage.kind == separable ? "conv_pw" : "conv_pwl", wide, stage.channels, centred(1));
    }
  }

  Tensor forward(const Tensor& x) override {
    Tensor y = x;
    for (const Unit& unit : activated_) y = unit(y, {act_});
    if (excite_ != nullptr) y = (*excite_)(y);
    if (!narrow_) return has_shortcut_ ? y + x : y;
    // No activation follows, since among so few channels it would lose too much.
    return narrow_(y, {.residual = has_shortcut_ ? x : Tensor()});
  }

 private:
  Activation act_;
  bool has_shortcut_;
  std::vector<Unit> activated_;
  SqueezeExcite* excite_ = nullptr;
  Unit narrow_;
};

class MobileNet : public ConvPart {
 public:
  MobileNet(const MobileConfig& config, const Options& options)
      : ConvPart(options.epsilon_or(config.from_tensorflow ? 1e-3 : 1e-5)),
        act_(config.act),
        stem_(add_unit("conv_stem", "bn1", 3, config.stem, config.window(3, 2))),
        stages_(add<nn::Sequential>("blocks")) {
    Index channels = config.stem;
    for (const MobileStage& stage : config.stages) {
      auto& blocks = stages_.append<nn::Sequential>();
      for (Index i = 0; i < stage.blocks; ++i) {
        blocks.append<MobileBlock>(config, epsilon(), stage, channels, i == 0 ? stage.stride : 1);
        channels = stage.channels;
      }
    }
    features_ = add_unit("conv_head", "bn2", channels, config.features, centred(1));
    head_ = &add<Head>("classifier", config.features, options);
  }

  Tensor forward(const Tensor& images) override {
    return (*head_)(global_avg_pool(features_(stages_(stem_(images, {act_})), {act_})));
  }

 private:
  Activation act_;
  Unit stem_;
  nn::Sequential& stages_;
  Unit features_;
  Head* head_ = nullptr;
};

}  // namespace tiny_ortho::models
