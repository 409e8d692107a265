// VGG: Simonyan and Zisserman, "Very Deep Convolutional Networks for Large-Scale Image
// Recognition", 2014. As in timm, the first two dense layers are stored as convolutions, and on a
// larger image they slide.
#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include "tiny_ortho/models/architecture.hpp"
#include "tiny_ortho/models/conv_part.hpp"
#include "tiny_ortho/models/head.hpp"
#include "tiny_ortho/ops/pool.hpp"

namespace tiny_ortho::models {

struct VggConfig {
  std::array<Index, 5> depths;  ///< convolutions in each stage
  Index width = 64;             ///< of the first stage; the next three double it
  Index dense = 4096;
};

/// Five stages of 3×3 convolutions with ReLU, each ending in a max-pool.
class VggFeatures : public nn::Module {
 public:
  explicit VggFeatures(const VggConfig& config) {
    Index channels = 3;
    Index number = 0;  // the published names count the ReLUs and pools too
    for (int stage = 0; stage < 5; ++stage, ++number) {
      const Index outputs = config.width << std::min(stage, 3);
      for (Index i = 0; i < config.depths[stage]; ++i, number += 2) {
        stages_[stage].push_back(
            &add<nn::Conv2d>(join_text(number), channels, outputs, he_start(outputs, centred(3))));
        channels = outputs;
      }
    }
  }

  Tensor forward(const Tensor& images) override {
    Tensor x = images;
    for (const auto& stage : stages_) {
      for (const nn::Conv2d* conv : stage) x = conv_act(x, *conv, {Activation::relu});
      x = max_pool2d(x);
    }
    return x;
  }

 private:
  std::array<std::vector<nn::Conv2d*>, 5> stages_;
};

class Vgg : public nn::Module {
 public:
  Vgg(const VggConfig& config, const Options& options)
      : features_(add<VggFeatures>("features", config)),
        first_(add<nn::Conv2d>("pre_logits.fc1", 8 * config.width, config.dense,
                               nn::Conv2dOptions{.size = view})),
        second_(add<nn::Conv2d>("pre_logits.fc2", config.dense, config.dense, centred(1))),
        head_(add<Head>("head.fc", config.dense, options)) {
    sides.check("vgg", options.size());
  }

  Tensor forward(const Tensor& images) override {
    sides.check("vgg", images);
    Tensor x = features_(images);
    x = adaptive_avg_pool2d(x, {std::max(x.size(1), view), std::max(x.size(2), view)});
    const Fused then_relu{Activation::relu};
    if (!is_training() || first_.is_int8() || second_.is_int8())
      return head_(global_avg_pool(conv_act(conv_act(x, first_, then_relu), second_, then_relu)));
    return head_(mean(dense(dense(views_of(x), first_), second_), 1));
  }

 private:
  static constexpr Sides sides{.smallest = 32};
  static constexpr Index view = 7;  // the side of the features that the first dense layer sees

  // [batch, views, values]. At 224×224 there is one view. As a convolution with so few outputs,
  // the dense layer's gradient would mostly multiply padding.
  static Tensor views_of(const Tensor& x) {
    std::vector<Tensor> views;
    for (Index top = 0; top + view <= x.size(1); ++top) {
      for (Index left = 0; left + view <= x.size(2); ++left) {
        views.push_back(flatten(slice(slice(x, 1, top, top + view), 2, left, left + view), 1));
      }
    }
    return stack(views, 1);
  }

  static Tensor dense(const Tensor& x, const nn::Conv2d& layer) {
    const ModuleScope scope(layer.path());
    return linear(x, flatten(layer.weight, 1), layer.bias, {Activation::relu});
  }

  VggFeatures& features_;
  nn::Conv2d& first_;
  nn::Conv2d& second_;
  Head& head_;
};

template <Index... Depths>
constexpr Architecture vgg(const char* name, const char* weights) {
  return {.name = name,
          .build = build<Vgg, VggConfig{{Depths...}}>,
          .preprocessing = bilinear_input,
          .default_weights = weights,
          .head = "head.fc",
          .grad_cam = {"features"},
          .training = gentle_training};
}

inline constexpr Architecture vgg11 = vgg<1, 1, 2, 2, 2>("vgg11", "timm/vgg11.tv_in1k");
inline constexpr Architecture vgg13 = vgg<2, 2, 2, 2, 2>("vgg13", "timm/vgg13.tv_in1k");
inline constexpr Architecture vgg16 = vgg<2, 2, 3, 3, 3>("vgg16", "timm/vgg16.tv_in1k");
inline constexpr Architecture vgg19 = vgg<2, 2, 4, 4, 4>("vgg19", "timm/vgg19.tv_in1k");

}  // namespace tiny_ortho::models
