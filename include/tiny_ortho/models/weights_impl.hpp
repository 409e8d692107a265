// Our own model files, and the choice among the layouts that can be read.
#pragma once

#include <filesystem>
#include <string>
#include <utility>

#include "tiny_ortho/io/json.hpp"
#include "tiny_ortho/io/safetensors.hpp"
#include "tiny_ortho/models/hub_layouts_impl.hpp"
#include "tiny_ortho/models/weights.hpp"
#include "tiny_ortho/ops/int8.hpp"

namespace tiny_ortho {
namespace detail {

inline constexpr const char* format_version_key = "tiny_ortho_format_version";

inline Json as_json(const std::optional<Confidence>& confidence) {
  if (!confidence) return nullptr;
  Json stored = {{"temperature", confidence->temperature}};
  for (const auto& [centres, spread, limit] : confidence->territories) {
    stored["territories"].push_back({{"centres", centres}, {"spread", spread}, {"limit", limit}});
  }
  return stored;
}

inline std::optional<Confidence> confidence_from(const Json& stored) {
  if (stored.is_null()) return std::nullopt;
  Confidence confidence{stored.at("temperature")};
  require(confidence.temperature > 0, "its temperature, ", confidence.temperature,
          ", is not positive");
  for (const int kind : {0, 1}) {
    const Json& part = stored.at("territories").at(kind);
    auto& [centres, spread, limit] = confidence.territories[kind];
    part.at("centres").get_to(centres);
    part.at("spread").get_to(spread);
    part.at("limit").get_to(limit);
    for (const auto& centre : centres)
      require(centre.size() == spread.size(), "its territories are damaged");
    for (std::size_t i = 0; i < spread.size(); ++i)
      require(spread[i].size() == i + 1, "its territories are damaged");
  }
  return confidence;
}

inline Json as_json(const Scaler& scaler) {
  Json stored = Json::array();
  for (const auto& [name, low, high, words] : scaler.columns) {
    stored.push_back({{"name", name}, {"low", low}, {"high", high}, {"words", words}});
  }
  return stored;
}

inline Scaler scaler_from(const Json& stored) {
  limits::table_columns.check(std::ssize(stored));
  Scaler scaler;
  for (const Json& column : stored) {
    scaler.columns.push_back(
        {column.at("name"), column.at("low"), column.at("high"), column.at("words")});
  }
  return scaler;
}

inline Metadata to_metadata(const models::Weights& weights) {
  const Preprocessing& steps = weights.preprocessing;
  Json preprocessing;
  preprocessing["width"] = steps.width;
  preprocessing["height"] = steps.height;
  preprocessing["fit"] = to_string(steps.fit_mode);
  preprocessing["crop_fraction"] = steps.crop_fraction;
  preprocessing["interpolation"] = to_string(steps.interpolation);
  preprocessing["mean"] = steps.mean;
  preprocessing["deviation"] = steps.deviation;
  preprocessing["inner_width"] = steps.inner_width;
  preprocessing["inner_height"] = steps.inner_height;
  Json options;
  options["norm_epsilon"] = weights.options.norm_epsilon;
  options["head_hidden"] = weights.options.head_hidden;
  return {{"format", "pt"},  // tells Python's libraries that the layouts are PyTorch's
          {format_version_key, models::has_int8(weights.state) ? "2" : "1"},
          {"architecture", weights.architecture},
          {"options", options.dump()},
          {"classes", Json(weights.classes).dump()},
          {"ordered_classes", Json(weights.has_ordered_classes).dump()},
          {"preprocessing", preprocessing.dump()},
          {"confidence", as_json(weights.confidence).dump()},
          {"columns", as_json(weights.scaler).dump()}};
}

inline void read_metadata(const Metadata& metadata, models::Weights& weights) {
  const auto entry = [&](const std::string& key) -> const std::string& {
    require(metadata.contains(key) && !metadata.at(key).empty(), "its metadata has no ", key);
    return metadata.at(key);
  };
  const Index version = whole_number(parse_json(entry(format_version_key)));
  require(version <= models::format_version, "it has format version ", version,
          ", and this tiny_ortho reads up to version ", models::format_version,
          "; use a newer tiny_ortho");

  weights.architecture = entry("architecture");
  parse_json(entry("classes")).get_to(weights.classes);
  limits::classes.check(std::ssize(weights.classes));
  const Json options = parse_json(entry("options"));
  options.at("norm_epsilon").get_to(weights.options.norm_epsilon);
  weights.options.head_hidden = whole_number(options.value("head_hidden", Json(0U)));
  const Json preprocessing = parse_json(entry("preprocessing"));
  weights.preprocessing = {
      .width = whole_number(preprocessing.at("width")),
      .height = whole_number(preprocessing.at("height")),
      .fit_mode = parse_fit(preprocessing.at("fit")),
      .crop_fraction = preprocessing.at("crop_fraction"),
      .interpolation = parse_interpolation(preprocessing.at("interpolation")),
      .mean = per_channel(preprocessing.at("mean")),
      .deviation = per_channel(preprocessing.at("deviation")),
      .inner_width = whole_number(preprocessing.value("inner_width", Json(0U))),
      .inner_height = whole_number(preprocessing.value("inner_height", Json(0U)))};

  const auto optional = [&](const std::string& key) {
    return metadata.contains(key) ? parse_json(entry(key)) : Json();
  };
  weights.has_ordered_classes = optional("ordered_classes") == true;
  weights.confidence = confidence_from(optional("confidence"));
  weights.scaler = scaler_from(optional("columns"));
}

// The sizes in the options are stored once, as the classes and the preprocessing.
inline void complete_options(models::Weights& weights) {
  weights.preprocessing.check();
  require(weights.options.norm_epsilon >= 0, "its norm epsilon, ", weights.options.norm_epsilon,
          ", is negative");
  weights.options.classes = std::ssize(weights.classes);
  weights.options.width = weights.preprocessing.width;
  weights.options.height = weights.preprocessing.height;
}

// Levels that break the rule would give other answers on other processors.
inline void check_int8_levels(const StateDict& state) {
  for (const auto& [name, tensor] : state) {
    require(!name.ends_with(".int8.levels") || keeps_int8_rule(tensor), "its int8 weights '", name,
            "' are damaged; export the model again");
  }
}

inline models::Weights weights_from(TensorFile contents, const std::string& name) {
  models::Weights weights;
  weights.source = name;
  weights.state = std::move(contents.tensors);
  naming_file("read", name, [&] {
    if (contents.metadata.contains(format_version_key)) {
      read_metadata(contents.metadata, weights);
      complete_options(weights);
    }
    check_int8_levels(weights.state);
  });
  return weights;
}

}  // namespace detail

namespace models {

TINY_ORTHO_API Weights read_weights(const std::filesystem::path& path) {
  std::error_code missing;  // reading the file reports it
  const bool is_folder = std::filesystem::is_directory(path, missing);
  const std::filesystem::path file = is_folder ? path / "model.safetensors" : path;
  const std::filesystem::path config = file.parent_path() / "config.json";

  Weights weights = tiny_ortho::detail::weights_from(read_safetensors(file), file.string());
  weights.source = path.string();
  if (weights.is_bare() && file.filename() == "model.safetensors" &&
      std::filesystem::exists(config, missing)) {
    tiny_ortho::detail::naming_file("use", config.string(), [&] {
      tiny_ortho::detail::read_hub_folder(file.parent_path(), weights);
      tiny_ortho::detail::complete_options(weights);
    });
  }
  return weights;
}

TINY_ORTHO_API Weights decode_weights(std::string_view bytes,
                                      const std::shared_ptr<const void>& owner) {
  const std::string name = "the model in memory";
  return tiny_ortho::detail::weights_from(decode_safetensors(bytes, owner, name), name);
}

TINY_ORTHO_API void write_weights(const std::filesystem::path& path, const Weights& weights) {
  const Metadata metadata = tiny_ortho::detail::naming_file("write", path.string(), [&] {
    weights.preprocessing.check();
    return weights.is_bare() ? Metadata{} : tiny_ortho::detail::to_metadata(weights);
  });
  write_safetensors(path, weights.state, metadata);
}

}  // namespace models
}  // namespace tiny_ortho
