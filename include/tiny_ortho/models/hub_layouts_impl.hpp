// The folders that timm and Transformers save. A setting that would change the logits, and that we
// cannot follow, is an error.
#pragma once

#include <array>
#include <filesystem>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tiny_ortho/io/json.hpp"
#include "tiny_ortho/models/weights.hpp"
#include "tiny_ortho/ops/views.hpp"

namespace tiny_ortho::detail {

inline void require_setting(const Json& config, const char* key, const Json& supported) {
  const Json value = config.value(key, supported);
  require(value == supported || value.is_null(), key, " is ", value.dump(), ", but only ",
          supported.dump(), " is supported");
}

inline std::array<float, 3> per_channel(const Json& values) {
  require(values.is_array() && values.size() == 3, "expected 3 numbers, got ", values.dump());
  return values.get<std::array<float, 3>>();
}

// `size` is one number, [height, width] or {"height", "width"}.
inline void set_input_size(const Json& size, Preprocessing& steps) {
  const auto side = [&](const char* name, int position) {
    if (size.is_object()) return whole_number(size.at(name));
    return whole_number(size.is_array() ? size.at(position) : size);
  };
  steps.height = side("height", 0);
  steps.width = side("width", 1);
}

// `names` is a list, a table by index, or null. A class with no name goes by its index, and so does
// the second of two with one name: ImageNet has a "crane" that flies and one that lifts.
inline std::vector<std::string> class_names(const Json& names, Index count) {
  limits::classes.check(count);
  std::vector<std::string> classes;
  std::set<std::string> taken;
  for (Index i = 0; i < count; ++i) {
    std::string name = join_text(i);
    if (names.is_array() && i < static_cast<Index>(names.size())) names.at(i).get_to(name);
    if (names.is_object()) name = names.value(name, name);
    while (!taken.insert(name).second) name += join_text(" (", i, ")");
    classes.push_back(name);
  }
  return classes;
}

inline void read_timm_config(const Json& config, models::Weights& weights) {
  const Json& pretrained = config.contains("pretrained_cfg") ? config.at("pretrained_cfg") : config;
  config.at("architecture").get_to(weights.architecture);
  weights.classes =
      class_names(config.value("label_names", Json()), whole_number(config.at("num_classes")));

  Preprocessing& steps = weights.preprocessing;
  const Json& input = pretrained.at("input_size");
  require(input.at(0) == 3, "input_size is ", input.dump(), ", but only 3 channels are supported");
  set_input_size(Json::array({input.at(1), input.at(2)}), steps);
  steps.interpolation = parse_interpolation(pretrained.at("interpolation"));
  steps.crop_fraction = pretrained.value("crop_pct", steps.crop_fraction);
  steps.mean = per_channel(pretrained.at("mean"));
  steps.deviation = per_channel(pretrained.at("std"));
  const bool squashed = pretrained.value("crop_mode", "") == "squash" && steps.crop_fraction == 1;
  if (!squashed) require_setting(pretrained, "crop_mode", "center");
  steps.fit_mode = squashed ? Fit::stretch : Fit::crop;

  const Json arguments = config.value("model_args", Json::object());
  for (const Json* place : {&config, &arguments}) {
    // Comparing with a bare literal would allocate inside a noexcept operator.
    if (place->value("global_pool", Json()) != Json("token"))
      require_setting(*place, "global_pool", "avg");
  }
  if (arguments.contains("img_size")) set_input_size(arguments.at("img_size"), steps);
  const std::set<std::string> understood = {"aux_logits", "global_pool", "img_size", "in_chans",
                                            "num_classes"};
  for (const auto& [name, value] : arguments.items()) {
    const bool only_trains = name.starts_with("drop_") || name.ends_with("_drop_rate");
    require(understood.contains(name) || only_trains, "the model argument ", name,
            " is not supported");
  }
}

inline std::string transformers_vit_name(const Json& config) {
  require_setting(config, "hidden_act", "gelu");
  const Index width = whole_number(config.at("hidden_size"));
  const Index depth = whole_number(config.at("num_hidden_layers"));
  const Index heads = whole_number(config.at("num_attention_heads"));
  const std::pair<const char*, Shape> sizes[] = {{"tiny", {192, 12, 3}},
                                                 {"small", {384, 12, 6}},
                                                 {"base", {768, 12, 12}},
                                                 {"large", {1024, 24, 16}}};
  for (const auto& [name, size] : sizes) {
    if (size != Shape{width, depth, heads}) continue;
    return join_text("vit_", name, "_patch", whole_number(config.at("patch_size")), "_224");
  }
  throw Error("there is no ViT of width ", width, " with ", depth, " blocks and ", heads, " heads");
}

inline Preprocessing read_transformers_processor(const Json& processor) {
  require_setting(processor, "do_resize", true);
  require_setting(processor, "do_center_crop", false);
  require_setting(processor, "do_rescale", true);
  require_setting(processor, "rescale_factor", 1.0 / 255);
  Preprocessing steps{.fit_mode = Fit::stretch, .mean = {0, 0, 0}, .deviation = {1, 1, 1}};
  set_input_size(processor.at("size"), steps);
  constexpr int pillow_bilinear = 2;
  constexpr int pillow_bicubic = 3;
  if (processor.value("resample", Json()) != pillow_bicubic) {
    require_setting(processor, "resample", pillow_bilinear);
    steps.interpolation = Interpolation::bilinear;
  }
  if (processor.value("do_normalize", true)) {
    steps.mean = per_channel(processor.at("image_mean"));
    steps.deviation = per_channel(processor.at("image_std"));
  }
  return steps;
}

inline std::string timm_name(std::string name) {
  constexpr std::pair<std::string_view, std::string_view> renames[] = {
      {"vit.", ""},
      {"embeddings.cls_token", "cls_token"},
      {"embeddings.position_embeddings", "pos_embed"},
      {"embeddings.patch_embeddings.projection", "patch_embed.proj"},
      {"encoder.layer.", "blocks."},
      {"layernorm_before", "norm1"},
      {"attention.attention.", "attn."},
      {"attention.output.dense", "attn.proj"},
      {"layernorm_after", "norm2"},
      {"intermediate.dense", "mlp.fc1"},
      {"output.dense", "mlp.fc2"},
      {"layernorm.", "norm."},
      {"classifier.", "head."}};
  for (const auto& [theirs, ours] : renames) {
    if (const auto at = name.find(theirs); at != std::string::npos) {
      name.replace(at, theirs.size(), ours);
    }
  }
  return name;
}

// Transformers keeps query, key and value as three layers, where timm stacks them into one.
inline StateDict with_timm_names(const StateDict& stored, Index depth) {
  StateDict state;
  for (const auto& [name, tensor] : stored) {
    // The pooler serves only the models that have no head.
    if (!timm_name(name).starts_with("pooler.")) state[timm_name(name)] = tensor;
  }
  for (Index block = 0; block < depth; ++block) {
    for (const char* kind : {".weight", ".bias"}) {
      std::vector<Tensor> parts;
      for (const char* role : {"query", "key", "value"}) {
        const std::string name = join_text("blocks.", block, ".attn.", role, kind);
        const auto part = state.extract(name);
        require(!part.empty(), "the weights have no ", role, kind, " in block ", block);
        parts.push_back(part.mapped());
      }
      state[join_text("blocks.", block, ".attn.qkv", kind)] = cat(parts, 0);
    }
  }
  return state;
}

inline void read_transformers_folder(const std::filesystem::path& folder, const Json& config,
                                     models::Weights& weights) {
  require_setting(config, "model_type", "vit");
  weights.architecture = transformers_vit_name(config);
  weights.options.norm_epsilon = config.value("layer_norm_eps", 1e-12);
  weights.state = with_timm_names(weights.state, whole_number(config.at("num_hidden_layers")));
  if (weights.state.contains("head.weight")) {
    weights.classes =
        class_names(config.value("id2label", Json()), weights.state.at("head.weight").size(0));
  }
  weights.preprocessing = naming_file("use", "preprocessor_config.json", [&] {
    return read_transformers_processor(read_json(folder / "preprocessor_config.json"));
  });
}

inline void read_hub_folder(const std::filesystem::path& folder, models::Weights& weights) {
  const Json config = read_json(folder / "config.json");
  if (config.contains("architecture")) return read_timm_config(config, weights);
  require(config.contains("model_type"), "it is neither timm's nor Transformers' config");
  read_transformers_folder(folder, config, weights);
}

}  // namespace tiny_ortho::detail
