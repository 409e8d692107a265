// A classifier's or a detector's metadata, as lines of KEY=VALUE, and the use of what it says.
#pragma once

#include "stored_network.hpp"
#include "tiny_ortho/io/safetensors_impl.hpp"
#include "tiny_ortho/models/landmark_metadata_impl.hpp"
#include "tiny_ortho/models/weights_impl.hpp"

namespace fuzz::metadata {

inline Seeds seeds() {
  const auto lines = [](const Metadata& metadata) {
    std::string text;
    for (const auto& [key, value] : metadata) text += join_text(key, "=", value, "\n");
    return text;
  };
  const std::string file = stored_file("model-1.safetensors");
  const models::Weights plain = models::decode_weights(file);
  models::Weights calibrated = plain;
  const Territory territory{{{0, 1}, {1, 0}}, {{1}, {0.5, 2}}, 3};
  calibrated.confidence = {1.5, {territory, territory}};
  calibrated.preprocessing = {8, 6, Fit::crop, 0.9};
  models::Weights of_rows = plain;
  of_rows.architecture = "mlp";
  of_rows.scaler = {{{"age", 5, 20}, {"sex", 0, 1, {"f", "m"}}}};
  const std::string detector =
      detail::to_text({{"A", "B"}, detection::light_config(2), 64, {0, 0, 0}, {1, 1, 1}, 0.5});
  return {lines(detail::to_metadata(plain)), lines(detail::to_metadata(calibrated)),
          lines(detail::to_metadata(of_rows)), lines({{detail::detector_key, detector}})};
}

inline void use(const models::Weights& weights) {
  const Preprocessing& steps = weights.preprocessing;
  expect(steps.width * steps.height <= limits::input_pixels.most, "the input is within its limit");
  if (weights.confidence) attempt([&] { weights.confidence->status({{{1, 2}, {3, 4}}}, 0.9); });
  std::vector<float> input(weights.scaler.inputs());
  attempt([&] { weights.scaler.write({{"age", "12"}, {"sex", "F"}}, input); });
  if (steps.width * steps.height > 4096) return;  // only slower
  input.resize(steps.width * steps.height * 3);
  steps.normalise(steps.fit(Image(7, 5, 1)), input);
}

inline void parse(std::string_view input) {
  Metadata metadata;
  for (const std::string& line : text::split(input, '\n'))
    metadata[line.substr(0, line.find('='))] = line.substr(line.find('=') + 1);
  // As the loaders do, this turns the JSON library's errors into ours.
  const std::string file = detail::naming_file("read", "it", [&] {
    if (metadata.contains(detail::detector_key))
      detail::parse_detector_metadata(metadata.at(detail::detector_key));
    return detail::safetensors_header({}, {}, metadata);
  });
  use(models::decode_weights(file));
  load_classifier(file);
  expect(false, "a model with no tensors is refused");
}

}  // namespace fuzz::metadata
