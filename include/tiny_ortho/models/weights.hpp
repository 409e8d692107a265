// A model as it is stored: its tensors under timm's names, and all that is needed to use them.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "tiny_ortho/core/linkage.hpp"
#include "tiny_ortho/core/tensor.hpp"
#include "tiny_ortho/models/architecture.hpp"
#include "tiny_ortho/models/confidence.hpp"
#include "tiny_ortho/models/preprocessing.hpp"
#include "tiny_ortho/models/scaler.hpp"

namespace tiny_ortho::models {

/// The version of the metadata that `write_weights` writes, and the newest that can be read.
inline constexpr int format_version = 1;

struct Weights {
  std::string source;        ///< where they came from, for error messages
  std::string architecture;  ///< empty for a bare file of tensors, of which only `state` is known
  Options options;
  std::vector<std::string> classes;  ///< in the order of the logits; none if there is no head
  Preprocessing preprocessing;
  StateDict state;
  bool has_ordered_classes = false;
  std::optional<Confidence> confidence{};  ///< only of a model that a run has calibrated
  Scaler scaler{};                         ///< only of a model that reads tables

  bool is_bare() const { return architecture.empty(); }
};

/// Reads a model file of ours or the run folder round it, a timm folder, a Transformers ViT folder,
/// or a bare safetensors file.
TINY_ORTHO_API Weights read_weights(const std::filesystem::path& path);

/// Writes one safetensors file, with everything but the tensors in its metadata.
TINY_ORTHO_API void write_weights(const std::filesystem::path& path, const Weights& weights);

}  // namespace tiny_ortho::models

#ifndef TINY_ORTHO_COMPILED
#include "tiny_ortho/models/weights_impl.hpp"
#endif
