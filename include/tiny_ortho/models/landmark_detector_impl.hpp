// A detector's file.
#pragma once

#include "tiny_ortho/io/json.hpp"
#include "tiny_ortho/io/safetensors.hpp"
#include "tiny_ortho/models/landmark_detector.hpp"
#include "tiny_ortho/models/landmark_metadata_impl.hpp"

namespace tiny_ortho {
namespace detail {

inline std::filesystem::path model_file(const std::filesystem::path& path) {
  std::error_code missing;  // reading the file reports it
  return std::filesystem::is_directory(path, missing) ? path / "model.safetensors" : path;
}

inline LandmarkDetector detector_from(const DetectorMetadata& stored, const StateDict& state) {
  {
    // The sizes are only the file's word, so check them against its tensors before taking memory.
    const DeviceScope shapes_only(Device::meta);
    detection::KeypointRcnn(stored.config).load_state_dict(state);
  }
  LandmarkDetector detector(stored.names, stored.config, stored.short_side);
  detector.mean = stored.mean;
  detector.deviation = stored.deviation;
  detector.least_confidence = stored.least_confidence;
  detector.network().load_state_dict(state);
  return detector;
}

}  // namespace detail

TINY_ORTHO_API LandmarkDetector load_detector(const std::filesystem::path& path) {
  const TensorFile file = read_safetensors(detail::model_file(path));
  require(file.metadata.contains(detail::detector_key), path.string(),
          " is not a landmark detector; `tiny-ortho landmarks train` makes one");
  return detail::naming_file("read", path.string(), [&] {
    return detail::detector_from(
        detail::parse_detector_metadata(file.metadata.at(detail::detector_key)), file.tensors);
  });
}

TINY_ORTHO_API void save_detector(const std::filesystem::path& path,
                                  const LandmarkDetector& detector) {
  const std::string stored =
      detail::to_text({detector.names, detector.network().config(), detector.short_side,
                       detector.mean, detector.deviation, detector.least_confidence});
  write_safetensors(path, detector.network().state_dict(),
                    {{"format", "pt"}, {detail::detector_key, stored}});
}

TINY_ORTHO_API void load_pretrained(LandmarkDetector& detector, const std::filesystem::path& path) {
  const models::Weights weights = models::read_weights(path);
  const bool is_whole = weights.state.contains("backbone.body.conv1.weight");
  nn::Module& part = is_whole ? static_cast<nn::Module&>(detector.network())
                              : detector.network().backbone().body();
  const std::string& backbone = detector.network().config().backbone;
  require(weights.is_bare() || weights.architecture == backbone, weights.source, " is a ",
          weights.architecture, ", but the backbone is a ", backbone, "; --model names it");
  StateDict state = part.state_dict();
  for (auto& [name, tensor] : state) {
    const auto found = weights.state.find(name);
    const bool fits = found != weights.state.end() && found->second.shape() == tensor.shape();
    require(fits || name.ends_with("num_batches_tracked") ||
                name.starts_with("roi_heads.keypoint_predictor"),
            weights.source, " does not suit this detector, which has a ", backbone, ": it lacks '",
            name, "' as ", tensor.shape());
    if (fits) tensor = found->second;
  }
  part.load_state_dict(state);
  if (weights.is_bare()) return;
  detector.mean = weights.preprocessing.mean;
  detector.deviation = weights.preprocessing.deviation;
}

}  // namespace tiny_ortho
