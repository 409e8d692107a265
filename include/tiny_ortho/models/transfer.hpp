// Transfer learning: starting a model from weights that were trained for other classes, or at
// another image size.
#pragma once

#include <algorithm>
#include <cmath>
#include <iterator>
#include <string>
#include <string_view>
#include <vector>

#include "tiny_ortho/io/resize.hpp"
#include "tiny_ortho/models/architecture.hpp"
#include "tiny_ortho/models/weights.hpp"

namespace tiny_ortho::models {

/// How many patches an image is cut into.
struct Grid {
  Index rows = 0;
  Index columns = 0;

  Index count() const { return rows * columns; }
  bool operator==(const Grid&) const = default;
};

/// Resizes a ViT's position embedding, [1, 1 + patches, width], as if it were a picture with one
/// pixel per patch. The class token's entry, which comes first, stays as it is.
inline Tensor resample_positions(const Tensor& embedding, Grid from, Grid to) {
  require(embedding.rank() == 3 && embedding.size(0) == 1 && embedding.size(1) == 1 + from.count(),
          "pos_embed: ", embedding.shape(), " is not a class token and ", from.columns, "x",
          from.rows, " patches");
  if (from == to) return embedding;
  const Index width = embedding.size(2);
  const std::vector<float> source = embedding.to_vector<float>();
  std::vector<float> result((1 + to.count()) * width);
  std::copy_n(source.begin(), width, result.begin());
  for (Index patch = 0; patch < to.count(); ++patch) {
    const Taps down =
        resampling_taps(from.rows, to.rows, patch / to.columns, Interpolation::bicubic);
    const Taps across =
        resampling_taps(from.columns, to.columns, patch % to.columns, Interpolation::bicubic);
    for (Index y = 0; y < std::ssize(down.weights); ++y) {
      for (Index x = 0; x < std::ssize(across.weights); ++x) {
        const auto weight = static_cast<float>(down.weights[y] * across.weights[x]);
        const Index neighbour = (down.first + y) * from.columns + across.first + x;
        for (Index i = 0; i < width; ++i) {
          result[(1 + patch) * width + i] += weight * source[(1 + neighbour) * width + i];
        }
      }
    }
  }
  return Tensor::from(result, {1, 1 + to.count(), width});
}

/// Copies `state` into a model that has exactly those tensors. An error names `source`.
inline void load_state(nn::Module& model, const StateDict& state, const std::string& source,
                       const Architecture& architecture) {
  try {
    model.load_state_dict(state);
  } catch (const Error& error) {
    throw Error(source, " does not fit ", architecture.name, ": ", error.what());
  }
}

/// What `load_pretrained` does with the last layer.
enum class Head { fresh, pretrained };

/// Copies `pretrained` into `model`, which `architecture` made from `options`. Position embeddings
/// are resampled, and an enhanced ViT keeps its fresh stem under a plain ViT's weights. Any other
/// difference is an error.
inline void load_pretrained(nn::Module& model, const Architecture& architecture,
                            const Options& options, const Weights& pretrained,
                            Head head = Head::fresh) {
  const StateDict fresh = model.state_dict();
  StateDict state = pretrained.state;
  const auto under = [](const std::string& prefix) {
    return [prefix](const auto& entry) { return entry.first.starts_with(prefix); };
  };
  const auto keep_fresh = [&](const std::string& prefix) {
    std::erase_if(state, under(prefix));
    std::ranges::copy_if(fresh, std::inserter(state, state.end()), under(prefix));
  };
  if (head == Head::fresh) keep_fresh(architecture.head);
  const bool is_enhanced = std::string_view(architecture.name).starts_with("enhanced_");
  if (is_enhanced && std::ranges::none_of(state, under("stem."))) keep_fresh("stem.");

  const std::string patches = "patch_embed.proj.weight";
  const bool same_patches = fresh.contains(patches) && state.contains(patches) &&
                            fresh.at(patches).shape() == state.at(patches).shape();
  if (same_patches && state.contains("pos_embed") && state.at("pos_embed").rank() == 3) {
    Tensor& embedding = state.at("pos_embed");
    const Index patch = fresh.at(patches).size(-1);
    // A bare file does not give its image size, but published ViTs are square.
    const auto side = static_cast<Index>(std::sqrt(embedding.size(1)));
    const Grid from = pretrained.is_bare() ? Grid{side, side}
                                           : Grid{pretrained.options.height / patch,
                                                  pretrained.options.width / patch};
    if (embedding.size(0) == 1 && from.count() > 0 && embedding.size(1) == 1 + from.count()) {
      embedding =
          resample_positions(embedding, from, {options.height / patch, options.width / patch});
    }
  }
  load_state(model, state, pretrained.source, architecture);
}

}  // namespace tiny_ortho::models
