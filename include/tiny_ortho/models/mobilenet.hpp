// MobileNetV2: Sandler et al., "MobileNetV2: Inverted Residuals and Linear Bottlenecks", 2018.
#pragma once

#include <memory>

#include "tiny_ortho/models/architecture.hpp"
#include "tiny_ortho/models/mobile_blocks.hpp"

namespace tiny_ortho::models {

// clang-format off
inline MobileConfig mobilenetv2_config() {
  using enum MobileStage::Kind;
  return {.stem = 32,
          //        kind  blocks window stride widening channels
          .stages = {{separable, 1, 3, 1, 1, 16},
                     {inverted,  2, 3, 2, 6, 24},
                     {inverted,  3, 3, 2, 6, 32},
                     {inverted,  4, 3, 2, 6, 64},
                     {inverted,  3, 3, 1, 6, 96},
                     {inverted,  3, 3, 2, 6, 160},
                     {inverted,  1, 3, 1, 6, 320}},
          .features = 1280,
          .act = Activation::relu6};
}
// clang-format on

template <int WidthPercent>
constexpr Architecture mobilenetv2(const char* name, const char* weights) {
  const auto make = [](const Options& options) -> std::shared_ptr<nn::Module> {
    return std::make_shared<MobileNet>(mobilenetv2_config().scaled(WidthPercent / 100.0), options);
  };
  return {.name = name,
          .build = make,
          .default_weights = weights,
          .head = "classifier",
          .grad_cam = {"bn2"}};
}

// clang-format off
inline constexpr Architecture
    mobilenetv2_050 = mobilenetv2<50>("mobilenetv2_050", "timm/mobilenetv2_050.lamb_in1k"),
    mobilenetv2_100 = mobilenetv2<100>("mobilenetv2_100", "timm/mobilenetv2_100.ra_in1k"),
    mobilenetv2_140 = mobilenetv2<140>("mobilenetv2_140", "timm/mobilenetv2_140.ra_in1k");
// clang-format on

}  // namespace tiny_ortho::models
