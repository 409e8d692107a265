// EfficientNet: Tan and Le, "EfficientNet: Rethinking Model Scaling for Convolutional Neural
// Networks", 2019, and "EfficientNetV2: Smaller Models and Faster Training", 2021.
#pragma once

#include <memory>

#include "tiny_ortho/models/architecture.hpp"
#include "tiny_ortho/models/mobile_blocks.hpp"

namespace tiny_ortho::models {

// clang-format off
/// B1 to B4 are this, made wider and deeper.
inline MobileConfig efficientnet_b0_config() {
  using enum MobileStage::Kind;
  return {.stem = 32,
          //        kind  blocks window stride widening channels excites
          .stages = {{separable, 1, 3, 1, 1, 16,  true},
                     {inverted,  2, 3, 2, 6, 24,  true},
                     {inverted,  2, 5, 2, 6, 40,  true},
                     {inverted,  3, 3, 2, 6, 80,  true},
                     {inverted,  3, 5, 1, 6, 112, true},
                     {inverted,  4, 5, 2, 6, 192, true},
                     {inverted,  1, 3, 1, 6, 320, true}},
          .features = 1280,
          .act = Activation::silu};
}

/// Depthwise layers are slow on large maps, so the first stages do without them.
inline MobileConfig efficientnetv2_s_config() {
  using enum MobileStage::Kind;
  return {.stem = 24,
          .stages = {{plain,     2, 3, 1, 1, 24},
                     {fused,     4, 3, 2, 4, 48},
                     {fused,     4, 3, 2, 4, 64},
                     {inverted,  6, 3, 2, 4, 128, true},
                     {inverted,  9, 3, 1, 6, 160, true},
                     {inverted, 15, 3, 2, 6, 256, true}},
          .features = 1280,
          .act = Activation::silu,
          .from_tensorflow = true};
}
// clang-format on

template <MobileConfig (*Base)(), int WidthPercent, int DepthPercent>
constexpr Architecture efficientnet(const char* name, const char* weights,
                                    const Preprocessing& input) {
  const auto make = [](const Options& options) -> std::shared_ptr<nn::Module> {
    return std::make_shared<MobileNet>(Base().scaled(WidthPercent / 100.0, DepthPercent / 100.0),
                                       options);
  };
  return {.name = name,
          .build = make,
          .preprocessing = input,
          .default_weights = weights,
          .head = "classifier",
          .grad_cam = {"bn2"}};
}

// clang-format off
inline constexpr Architecture
    efficientnet_b0 = efficientnet<efficientnet_b0_config, 100, 100>("efficientnet_b0", "timm/efficientnet_b0.ra_in1k", square_input(224)),
    efficientnet_b1 = efficientnet<efficientnet_b0_config, 100, 110>("efficientnet_b1", "timm/efficientnet_b1.ra4_e3600_r240_in1k", square_input(240, 0.9, true)),
    efficientnet_b2 = efficientnet<efficientnet_b0_config, 110, 120>("efficientnet_b2", "timm/efficientnet_b2.ra_in1k", square_input(256)),
    efficientnet_b3 = efficientnet<efficientnet_b0_config, 120, 140>("efficientnet_b3", "timm/efficientnet_b3.ra2_in1k", square_input(288)),
    efficientnet_b4 = efficientnet<efficientnet_b0_config, 140, 180>("efficientnet_b4", "timm/efficientnet_b4.ra2_in1k", square_input(320)),
    tf_efficientnetv2_s = efficientnet<efficientnetv2_s_config, 100, 100>("tf_efficientnetv2_s", "timm/tf_efficientnetv2_s.in1k", square_input(300, 1, true));
// clang-format on

}  // namespace tiny_ortho::models
