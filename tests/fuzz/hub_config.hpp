// timm's and Transformers' config.json, and after a null byte, preprocessor_config.json.
#pragma once

#include "target.hpp"
#include "tiny_ortho/models/weights_impl.hpp"

namespace fuzz::hub_config {

inline Seeds seeds() {
  const std::string vit = R"({"model_type": "vit", "hidden_size": 192, "num_hidden_layers": 12,
    "num_attention_heads": 3, "patch_size": 16, "hidden_act": "gelu", "layer_norm_eps": 1e-12,
    "id2label": {"1": "late", "0": "early"}})";
  return {R"({"architecture": "resnet18", "num_classes": 3, "global_pool": "avg",
    "label_names": ["a", "b", "a"], "model_args": {"img_size": [32, 48], "drop_rate": 0.1},
    "pretrained_cfg": {"input_size": [3, 160, 192], "interpolation": "bilinear", "crop_pct": 1,
      "crop_mode": "squash", "mean": [0.25, 0.5, 0.75], "std": [1, 2, 4]}})",
          vit + '\0' + R"({"size": {"height": 96, "width": 64}, "resample": 3, "do_normalize": true,
    "image_mean": [0.5, 0.5, 0.5], "image_std": [1, 2, 4]})"};
}

inline void parse(std::string_view input) {
  static const StateDict state = [] {
    StateDict vit{{"classifier.weight", Tensor::from<float>({1, 2}, {2, 1})}};
    for (int block = 0; block < 12; ++block) {
      for (const char* role : {"query", "key", "value"}) {
        const auto layer = join_text("vit.encoder.layer.", block, ".attention.attention.", role);
        vit[layer + ".weight"] = vit[layer + ".bias"] = Tensor::from<float>({1});
      }
    }
    return vit;
  }();
  const std::size_t end = input.find('\0');
  scratch_file("config.json", input.substr(0, end));
  scratch_file("preprocessor_config.json", input.substr(end + 1));
  models::Weights weights;
  weights.state = state;
  detail::naming_file("use", "it", [&] {
    detail::read_hub_folder("data", weights);
    detail::complete_options(weights);
  });
  expect(std::set(weights.classes.begin(), weights.classes.end()).size() == weights.classes.size(),
         "the classes have different names");
}

}  // namespace fuzz::hub_config
