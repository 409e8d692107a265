// DenseNet: Huang et al., "Densely Connected Convolutional Networks", 2016.
#pragma once

#include <array>
#include <vector>

#include "tiny_ortho/models/architecture.hpp"
#include "tiny_ortho/models/conv_part.hpp"
#include "tiny_ortho/models/head.hpp"
#include "tiny_ortho/ops/pool.hpp"

namespace tiny_ortho::models {

struct DenseNetConfig {
  std::array<Index, 4> depths;  ///< layers in each block
  Index growth = 32;            ///< the channels that each layer adds
};

/// Reads every channel so far, and appends a few of its own.
class DenseLayer : public ConvPart {
 public:
  DenseLayer(double epsilon, Index inputs, Index growth)
      : ConvPart(epsilon),
        norm_(add_norm("norm1", inputs)),
        bottleneck_(add_unit("conv1", "norm2", inputs, 4 * growth, centred(1))),
        grow_(add_conv("conv2", 4 * growth, growth, centred(3))) {}

  Tensor forward(const Tensor& x) override {
    const Tensor narrow = bottleneck_(norm_act(x, norm_, {Activation::relu}), {Activation::relu});
    return cat({x, grow_(narrow)}, -1);
  }

 private:
  nn::BatchNorm& norm_;
  Unit bottleneck_;
  nn::Conv2d& grow_;
};

/// Halves the channels, the height and the width between two blocks.
class DenseTransition : public ConvPart {
 public:
  DenseTransition(double epsilon, Index inputs)
      : ConvPart(epsilon),
        norm_(add_norm("norm", inputs)),
        conv_(add_conv("conv", inputs, inputs / 2, centred(1))) {}

  Tensor forward(const Tensor& x) override {
    return avg_pool2d(conv_(norm_act(x, norm_, {Activation::relu})));
  }

 private:
  nn::BatchNorm& norm_;
  nn::Conv2d& conv_;
};

class DenseNet : public ConvPart {
 public:
  DenseNet(const DenseNetConfig& config, const Options& options)
      : ConvPart(options.epsilon_or(1e-5)),
        stem_(add_unit("features.conv0", "features.norm0", 3, 2 * config.growth, centred(7, 2))) {
    sides.check("densenet", options.size());
    Index channels = 2 * config.growth;
    for (int block = 1; block <= 4; ++block) {
      for (Index layer = 1; layer <= config.depths[block - 1]; ++layer) {
        layers_.push_back(
            &add<DenseLayer>(join_text("features.denseblock", block, ".denselayer", layer),
                             epsilon(), channels, config.growth));
        channels += config.growth;
      }
      if (block == 4) break;
      layers_.push_back(
          &add<DenseTransition>(join_text("features.transition", block), epsilon(), channels));
      channels /= 2;
    }
    norm_ = &add_norm("features.norm5", channels);
    head_ = &add<Head>("classifier", channels, options);
  }

  Tensor forward(const Tensor& images) override {
    sides.check("densenet", images);
    Tensor x =
        max_pool2d(stem_(images, {Activation::relu}), {.size = 3, .stride = 2, .padding = 1});
    for (nn::Module* layer : layers_) x = (*layer)(x);
    return (*head_)(global_avg_pool(norm_act(x, *norm_, {Activation::relu})));
  }

 private:
  static constexpr Sides sides{.smallest = 29};

  Unit stem_;
  std::vector<nn::Module*> layers_;
  nn::BatchNorm* norm_ = nullptr;
  Head* head_ = nullptr;
};

template <Index... Depths>
constexpr Architecture densenet(const char* name, const char* weights) {
  return {.name = name,
          .build = build<DenseNet, DenseNetConfig{{Depths...}}>,
          .default_weights = weights,
          .head = "classifier",
          .grad_cam = {"features.norm5"}};
}

// clang-format off
inline constexpr Architecture
    densenet121 = densenet<6, 12, 24, 16>("densenet121", "timm/densenet121.tv_in1k"),
    densenet169 = densenet<6, 12, 32, 32>("densenet169", "timm/densenet169.tv_in1k"),
    densenet201 = densenet<6, 12, 48, 32>("densenet201", "timm/densenet201.tv_in1k");
// clang-format on

}  // namespace tiny_ortho::models
