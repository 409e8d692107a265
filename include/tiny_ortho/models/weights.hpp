// A model as it is stored: its tensors under timm's names, and all that is needed to use them.
#pragma once

#include <algorithm>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tiny_ortho/core/linkage.hpp"
#include "tiny_ortho/core/tensor.hpp"
#include "tiny_ortho/models/architecture.hpp"
#include "tiny_ortho/models/confidence.hpp"
#include "tiny_ortho/models/preprocessing.hpp"
#include "tiny_ortho/models/scaler.hpp"

namespace tiny_ortho::models {

/// The newest version of the file that can be read. Only int8 needs 2, so others are written as 1.
inline constexpr int format_version = 2;

inline bool has_int8(const StateDict& state) {
  return std::ranges::any_of(
      state, [](const auto& entry) { return entry.first.ends_with(".int8.levels"); });
}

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

/// The same, for a file's contents in memory. The tensors borrow `bytes`, which must outlive them
/// unless `owner` keeps them alive.
TINY_ORTHO_API Weights decode_weights(std::string_view bytes,
                                      const std::shared_ptr<const void>& owner = nullptr);

/// Writes one safetensors file, with everything but the tensors in its metadata.
TINY_ORTHO_API void write_weights(const std::filesystem::path& path, const Weights& weights);

}  // namespace tiny_ortho::models

#ifndef TINY_ORTHO_COMPILED
#include "tiny_ortho/models/weights_impl.hpp"
#endif
