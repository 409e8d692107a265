// A reduced model of each family, with every kind of layer that the full ones have.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "tiny_ortho/tiny_ortho.hpp"

namespace small_models {

using namespace tiny_ortho;
using namespace tiny_ortho::models;

struct Family {
  std::string name;
  Shape input;                                          // of one sample
  std::function<std::shared_ptr<nn::Module>()> create;  // for four classes
};

template <class Model, class Config>
Family family(const char* name, const Config& config, Extent size) {
  const Options options{.classes = 4, .width = size.width, .height = size.height};
  const Shape input = size.height == 1 ? Shape{size.width} : Shape{size.height, size.width, 3};
  return {name, input, [=] { return std::make_shared<Model>(config, options); }};
}

// The first three stages, with two blocks at most.
inline MobileConfig shortened(MobileConfig config) {
  config.stages.erase(config.stages.begin() + 2);
  config.stages.resize(3);
  config = config.scaled(0.25);
  for (MobileStage& stage : config.stages) stage.blocks = std::min<Index>(stage.blocks, 2);
  config.features = 16;
  return config;
}

inline std::vector<Family> all() {
  return {
      family<Vit>("ViT", VitConfig{8, 32, 2, 2}, {16, 24}),
      family<Vit>("enhanced ViT", VitConfig{8, 32, 2, 2, true}, {16, 24}),
      family<Swin>("Swin", SwinConfig{8, {2, 1, 1, 1}, 8}, {32, 64}),
      family<Convit>("ConViT", ConvitConfig{4, 8, 2, 8}, {16, 24}),
      family<ResNet>("ResNet", ResNetConfig{{2, 1, 1, 1}, false, 1, 1, 8}, {32, 48}),
      family<ResNet>("ResNeXt", ResNetConfig{{2, 1, 1, 0}, true, 4, 2, 8}, {32, 24}),
      family<Vgg>("VGG", VggConfig{{1, 1, 2, 1, 1}, 4, 32}, {32, 40}),
      family<DenseNet>("DenseNet", DenseNetConfig{{2, 1, 1, 2}, 4}, {32, 64}),
      family<Inception>("Inception", InceptionConfig{32}, {75, 107}),
      family<MobileNet>("MobileNetV2", shortened(mobilenetv2_config()), {16, 20}),
      family<MobileNet>("EfficientNet", shortened(efficientnet_b0_config()), {16, 20}),
      family<MobileNet>("EfficientNetV2", shortened(efficientnetv2_s_config()), {16, 21}),
      family<PhotoCnn>("photo CNN", PhotoCnnConfig{2, {8, 8}, 32}, {16, 21}),
      family<Mlp>("MLP", MlpConfig{}, {1, 7}),
  };
}

}  // namespace small_models
