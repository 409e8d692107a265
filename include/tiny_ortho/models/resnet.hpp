// ResNet: He et al., "Deep Residual Learning for Image Recognition", 2015. As in timm, a
// bottleneck takes its stride in the 3×3 convolution. ResNeXt splits that convolution into groups:
// Xie et al., "Aggregated Residual Transformations for Deep Neural Networks", 2016.
#pragma once

#include <array>
#include <vector>

#include "tiny_ortho/models/architecture.hpp"
#include "tiny_ortho/models/conv_part.hpp"
#include "tiny_ortho/models/head.hpp"
#include "tiny_ortho/ops/pool.hpp"

namespace tiny_ortho::models {

struct ResNetConfig {
  std::array<Index, 4> depths;  ///< blocks in each stage
  bool bottleneck = false;
  Index groups = 1;    ///< in a bottleneck's 3×3 convolution
  Index widening = 1;  ///< of that convolution
  Index width = 64;    ///< of the first stage; each later one doubles it
};

/// relu(branch(x) + x). The branch is two 3×3 convolutions, or a 3×3 between two 1×1s.
class ResidualBlock : public ConvPart {
 public:
  ResidualBlock(const ResNetConfig& config, double epsilon, Index inputs, Index outputs,
                Index stride)
      : ConvPart(epsilon) {
    if (config.bottleneck) {
      const Index width = outputs / 4 * config.widening;
      branch_ = {add_unit("conv1", "bn1", inputs, width, centred(1)),
                 add_unit("conv2", "bn2", width, width, centred(3, stride, config.groups)),
                 add_unit("conv3", "bn3", width, outputs, centred(1))};
    } else {
      branch_ = {add_unit("conv1", "bn1", inputs, outputs, centred(3, stride)),
                 add_unit("conv2", "bn2", outputs, outputs, centred(3))};
    }
    if (stride != 1 || inputs != outputs) {
      projection_ = add_unit("downsample.0", "downsample.1", inputs, outputs, centred(1, stride));
    }
  }

  Tensor forward(const Tensor& x) override {
    const Tensor shortcut = projection_ ? projection_(x) : x;
    Tensor y = x;
    for (std::size_t i = 0; i + 1 < branch_.size(); ++i) y = branch_[i](y, {Activation::relu});
    return branch_.back()(y, {Activation::relu, shortcut});
  }

 private:
  std::vector<Unit> branch_;
  Unit projection_;  // where the shortcut must change shape
};

/// All but the head.
class ResNetBody : public ConvPart {
 public:
  ResNetBody(const ResNetConfig& config, double norm_epsilon)
      : ConvPart(norm_epsilon),
        channels_(config.width),
        stem_(add_unit("conv1", "bn1", 3, config.width, centred(7, 2))) {
    for (int stage = 0; stage < 4; ++stage) {
      stages_[stage] = &add<nn::Sequential>(join_text("layer", stage + 1));
      const Index outputs = (config.bottleneck ? 4 * config.width : config.width) << stage;
      for (Index block = 0; block < config.depths[stage]; ++block) {
        const Index stride = stage > 0 && block == 0 ? 2 : 1;
        stages_[stage]->append<ResidualBlock>(config, epsilon(), channels_, outputs, stride);
        channels_ = outputs;
      }
    }
  }

  /// Of the last stage. Each earlier one has half as many.
  Index channels() const { return channels_; }

  Tensor forward(const Tensor& images) override {
    Tensor x = start(images);
    for (nn::Sequential* stage : stages_) x = (*stage)(x);
    return x;
  }

  /// At a quarter of the images' size, an eighth, and so on.
  std::vector<Tensor> stage_outputs(const Tensor& images) {
    std::vector<Tensor> outputs;
    for (nn::Sequential* stage : stages_)
      outputs.push_back((*stage)(outputs.empty() ? start(images) : outputs.back()));
    return outputs;
  }

 private:
  Tensor start(const Tensor& images) {
    return max_pool2d(stem_(images, {Activation::relu}), {.size = 3, .stride = 2, .padding = 1});
  }

  Index channels_;
  Unit stem_;
  std::array<nn::Sequential*, 4> stages_{};
};

class ResNet : public ResNetBody {
 public:
  ResNet(const ResNetConfig& config, const Options& options)
      : ResNetBody(config, options.epsilon_or(1e-5)), head_(add<Head>("fc", channels(), options)) {}

  Tensor forward(const Tensor& images) override {
    return head_(global_avg_pool(ResNetBody::forward(images)));
  }

 private:
  Head& head_;
};

struct NamedResNet {
  const char* name;
  ResNetConfig config;
};

// clang-format off
inline constexpr NamedResNet resnet_configs[] = {
    {"resnet18",         {{2, 2, 2, 2}}},
    {"resnet34",         {{3, 4, 6, 3}}},
    {"resnet50",         {{3, 4, 6, 3}, true}},
    {"resnet101",        {{3, 4, 23, 3}, true}},
    {"resnet152",        {{3, 8, 36, 3}, true}},
    {"resnext50_32x4d",  {{3, 4, 6, 3}, true, 32, 2}},
    {"resnext101_32x8d", {{3, 4, 23, 3}, true, 32, 4}}};
// clang-format on

inline ResNetConfig resnet_config(const std::string& name) {
  std::string known;
  for (const NamedResNet& entry : resnet_configs) {
    if (entry.name == name) return entry.config;
    known += join_text(known.empty() ? "" : ", ", entry.name);
  }
  throw Error("model: expected one of ", known, ", got '", name, "'");
}

template <int Row>
constexpr Architecture resnet(const char* weights, const Preprocessing& input = bilinear_input) {
  return {.name = resnet_configs[Row].name,
          .build = build<ResNet, resnet_configs[Row].config>,
          .preprocessing = input,
          .default_weights = weights,
          .head = "fc",
          .grad_cam = {"layer4"}};
}

// clang-format off
inline constexpr Architecture
    resnet18         = resnet<0>("timm/resnet18.a1_in1k", square_input(224, 0.95)),
    resnet34         = resnet<1>("timm/resnet34.tv_in1k"),
    resnet50         = resnet<2>("timm/resnet50.a1_in1k", square_input(224, 0.95)),
    resnet101        = resnet<3>("timm/resnet101.tv_in1k"),
    resnet152        = resnet<4>("timm/resnet152.tv_in1k"),
    resnext50_32x4d  = resnet<5>("timm/resnext50_32x4d.tv_in1k"),
    resnext101_32x8d = resnet<6>("timm/resnext101_32x8d.tv_in1k");
// clang-format on

}  // namespace tiny_ortho::models
