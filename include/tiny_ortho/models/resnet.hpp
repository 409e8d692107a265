// ResNet: He et al., "Deep Residual Learning for Image Recognition", 2015. As in timm, a
// bottleneck takes its stride in the 3×3 convolution.
#pragma once

#include <array>
#include <cmath>
#include <memory>
#include <string>
#include <vector>

#include "tiny_ortho/models/architecture.hpp"
#include "tiny_ortho/nn/layers.hpp"
#include "tiny_ortho/ops/pool.hpp"

namespace tiny_ortho::models {

struct ResNetConfig {
  std::array<Index, 4> depths;  ///< blocks in each stage
  bool bottleneck = false;
  Index width = 64;  ///< of the first stage; each later one doubles it
  double norm_epsilon = 1e-5;
};

/// A module made of convolutions that each have a batch norm.
class ResNetPart : public nn::Module {
 protected:
  struct Unit {
    nn::Conv2d* conv = nullptr;
    nn::BatchNorm* norm = nullptr;

    Tensor operator()(const Tensor& x, const Fused& fused = {}) const {
      return conv_norm_act(x, *conv, *norm, fused);
    }
  };

  explicit ResNetPart(const ResNetConfig& config) : epsilon_(config.norm_epsilon) {}

  Unit add_unit(const std::string& conv_name, const std::string& norm_name, Index inputs,
                Index outputs, Index size, Index stride) {
    const double deviation = std::sqrt(2 / static_cast<double>(outputs * size * size));
    const nn::Conv2dOptions options{
        .size = size, .stride = stride, .padding = size / 2, .bias = false, .deviation = deviation};
    return {&add<nn::Conv2d>(conv_name, inputs, outputs, options),
            &add<nn::BatchNorm>(norm_name, outputs, epsilon_)};
  }

 private:
  double epsilon_;
};

/// relu(branch(x) + x). The branch is two 3×3 convolutions, or a 3×3 between two 1×1s.
class ResidualBlock : public ResNetPart {
 public:
  ResidualBlock(const ResNetConfig& config, Index inputs, Index width, Index outputs, Index stride)
      : ResNetPart(config) {
    if (config.bottleneck) {
      branch_ = {add_unit("conv1", "bn1", inputs, width, 1, 1),
                 add_unit("conv2", "bn2", width, width, 3, stride),
                 add_unit("conv3", "bn3", width, outputs, 1, 1)};
    } else {
      branch_ = {add_unit("conv1", "bn1", inputs, width, 3, stride),
                 add_unit("conv2", "bn2", width, outputs, 3, 1)};
    }
    if (stride != 1 || inputs != outputs) {
      projection_ = add_unit("downsample.0", "downsample.1", inputs, outputs, 1, stride);
    }
  }

  Tensor forward(const Tensor& x) override {
    const Tensor shortcut = projection_.conv != nullptr ? projection_(x) : x;
    Tensor y = x;
    for (std::size_t i = 0; i + 1 < branch_.size(); ++i) y = branch_[i](y, {Activation::relu});
    return branch_.back()(y, {Activation::relu, shortcut});
  }

 private:
  std::vector<Unit> branch_;
  Unit projection_;  // where the shortcut must change shape
};

class ResNet : public ResNetPart {
 public:
  ResNet(const ResNetConfig& config, Index classes)
      : ResNetPart(config), stem_(add_unit("conv1", "bn1", 3, config.width, 7, 2)) {
    Index channels = config.width;
    for (int stage = 0; stage < 4; ++stage) {
      stages_[stage] = &add<nn::Sequential>(join_text("layer", stage + 1));
      const Index width = config.width << stage;
      const Index outputs = config.bottleneck ? 4 * width : width;
      for (Index block = 0; block < config.depths[stage]; ++block) {
        const Index stride = stage > 0 && block == 0 ? 2 : 1;
        stages_[stage]->append<ResidualBlock>(config, channels, width, outputs, stride);
        channels = outputs;
      }
    }
    head_ = &add<nn::Linear>("fc", channels, classes);
  }

  Tensor forward(const Tensor& images) override {
    Tensor x =
        max_pool2d(stem_(images, {Activation::relu}), {.size = 3, .stride = 2, .padding = 1});
    for (nn::Sequential* stage : stages_) x = (*stage)(x);
    return linear(global_avg_pool(x), *head_);
  }

 private:
  Unit stem_;
  std::array<nn::Sequential*, 4> stages_{};
  nn::Linear* head_ = nullptr;
};

template <bool Bottleneck, Index... Depths>
constexpr Architecture resnet(const char* name, const char* default_weights) {
  const auto create = [](const Options& options) -> std::shared_ptr<nn::Module> {
    ResNetConfig config{.depths = {Depths...}, .bottleneck = Bottleneck};
    if (options.norm_epsilon > 0) config.norm_epsilon = options.norm_epsilon;
    return std::make_shared<ResNet>(config, options.classes);
  };
  constexpr TrainingDefaults training{.optimizer = "adamw",
                                      .lr = 1e-3,
                                      .weight_decay = 0.05,
                                      .warmup = 0.1,
                                      .batch = 16,
                                      .epochs = 12};
  return {name, create, {}, default_weights, "fc.", training};
}

// clang-format off
inline constexpr Architecture resnet18  = resnet<false, 2, 2, 2, 2>("resnet18", "timm/resnet18.a1_in1k");
inline constexpr Architecture resnet50  = resnet<true, 3, 4, 6, 3>("resnet50", "timm/resnet50.a1_in1k");
inline constexpr Architecture resnet101 = resnet<true, 3, 4, 23, 3>("resnet101", "timm/resnet101.tv_in1k");
inline constexpr Architecture resnet152 = resnet<true, 3, 8, 36, 3>("resnet152", "timm/resnet152.tv_in1k");
// clang-format on

}  // namespace tiny_ortho::models
