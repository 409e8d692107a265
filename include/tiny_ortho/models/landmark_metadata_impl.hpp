// What a detector's file says besides its tensors. All of it is checked before a network is built.
#pragma once

#include <array>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "tiny_ortho/io/json.hpp"
#include "tiny_ortho/models/detection/config.hpp"
#include "tiny_ortho/models/preprocessing.hpp"

namespace tiny_ortho::detail {

inline constexpr const char* detector_key = "landmark_detector";
inline constexpr Index detector_version = 1;

struct DetectorMetadata {
  std::vector<std::string> names;
  detection::Config config{};
  Index short_side = 0;
  std::array<float, 3> mean{};
  std::array<float, 3> deviation{};
  double least_confidence = 0;
};

inline std::string to_text(DetectorMetadata metadata) {
  Json stored = {
      {"version", detector_version},       {"names", metadata.names},
      {"short_side", metadata.short_side}, {"mean", metadata.mean},
      {"deviation", metadata.deviation},   {"least_confidence", metadata.least_confidence}};
  for_each_field(metadata.config,
                 [&](const char* name, const auto& field) { stored["config"][name] = field; });
  return stored.dump();
}

inline DetectorMetadata parse_detector_metadata(std::string_view text) {
  const Json stored = parse_json(text);
  const Index version = whole_number(stored.at("version"));
  require(version <= detector_version, "it has format version ", version,
          ", and this tiny_ortho reads up to version ", detector_version,
          "; use a newer tiny_ortho");
  DetectorMetadata metadata{.names = stored.at("names"),
                            .short_side = whole_number(stored.at("short_side")),
                            .mean = stored.at("mean"),
                            .deviation = stored.at("deviation"),
                            .least_confidence = stored.at("least_confidence")};
  for_each_field(metadata.config, [&]<class Field>(const char* name, Field& field) {
    if constexpr (std::is_same_v<Field, Index>) {
      field = whole_number(stored.at("config").at(name));
    } else {
      stored.at("config").at(name).get_to(field);
    }
  });
  metadata.config.check();
  Preprocessing{.mean = metadata.mean, .deviation = metadata.deviation}.check();
  return metadata;
}

}  // namespace tiny_ortho::detail
