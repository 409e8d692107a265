// Every architecture, by name.
#pragma once

#include <algorithm>
#include <array>
#include <memory>
#include <numeric>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tiny_ortho/core/linkage.hpp"
#include "tiny_ortho/core/text.hpp"
#include "tiny_ortho/models/convit.hpp"
#include "tiny_ortho/models/densenet.hpp"
#include "tiny_ortho/models/efficientnet.hpp"
#include "tiny_ortho/models/inception.hpp"
#include "tiny_ortho/models/mlp.hpp"
#include "tiny_ortho/models/mobilenet.hpp"
#include "tiny_ortho/models/photo_cnn.hpp"
#include "tiny_ortho/models/resnet.hpp"
#include "tiny_ortho/models/swin.hpp"
#include "tiny_ortho/models/vgg.hpp"
#include "tiny_ortho/models/vit.hpp"

namespace tiny_ortho::models {

// clang-format off
inline constexpr std::array registered{
    &resnet18, &resnet34, &resnet50, &resnet101, &resnet152, &resnext50_32x4d, &resnext101_32x8d,
    &vgg11, &vgg13, &vgg16, &vgg19,
    &densenet121, &densenet169, &densenet201,
    &inception_v3,
    &mobilenetv2_050, &mobilenetv2_100, &mobilenetv2_140,
    &efficientnet_b0, &efficientnet_b1, &efficientnet_b2, &efficientnet_b3, &efficientnet_b4,
    &tf_efficientnetv2_s,
    &vit_tiny_patch16_224, &vit_small_patch16_224, &vit_base_patch16_224, &vit_base_patch32_224,
    &vit_large_patch16_224, &vit_large_patch32_224, &enhanced_vit_base_patch16_224,
    &vit_mini_patch8_48, &enhanced_vit_mini_patch8_48,
    &swin_tiny_patch4_window7_224, &swin_small_patch4_window7_224, &swin_base_patch4_window7_224,
    &convit_tiny, &convit_small, &convit_base,
    &photo_cnn_facial, &photo_cnn_intraoral, &mlp,
};
// clang-format on

/// Ours, and those that the program has added. Calling this links every architecture.
TINY_ORTHO_API const std::vector<Architecture>& all();

/// Makes an architecture of your own known by its name, to `create`, `Classifier::load` and the
/// trainer. Call it before other threads use those.
TINY_ORTHO_API void add(const Architecture& architecture);

/// How unlike `name` the `typed` text is. Leaving letters out costs little, since people shorten
/// long names; a wrong or extra letter costs more.
inline int typing_distance(std::string_view typed, std::string_view name) {
  constexpr int omitted = 1;
  constexpr int wrong = 12;
  std::vector<int> cost(name.size() + 1);  // of making each prefix of the name
  std::iota(cost.begin(), cost.end(), 0);
  for (const char lower : text::lower_case(std::string(typed))) {
    int diagonal = std::exchange(cost[0], cost[0] + wrong);
    for (std::size_t i = 1; i < cost.size(); ++i) {
      const int matched = diagonal + (lower == name[i - 1] ? 0 : wrong);
      diagonal =
          std::exchange(cost[i], std::min({matched, cost[i] + wrong, cost[i - 1] + omitted}));
    }
  }
  return cost.back();
}

/// An unknown name is an error that suggests the nearest.
inline const Architecture& find(std::string_view name) {
  const auto exact =
      std::ranges::find_if(all(), [&](const Architecture& a) { return name == a.name; });
  if (exact != all().end()) return *exact;
  const auto nearest = std::ranges::min_element(
      all(), {}, [&](const Architecture& a) { return typing_distance(name, a.name); });
  throw Error("there is no model named '", name, "'; did you mean ", nearest->name, "?");
}

/// A model with random weights.
inline std::shared_ptr<nn::Module> create(std::string_view name, const Options& options = {}) {
  return find(name).create(options);
}

}  // namespace tiny_ortho::models

#ifndef TINY_ORTHO_COMPILED
#include "tiny_ortho/models/registry_impl.hpp"
#endif
