// Pretrained weights on their way into a model that is not quite theirs.
#pragma once

#include <algorithm>
#include <cmath>
#include <set>
#include <string>
#include <vector>

#include "tiny_ortho/io/resize.hpp"
#include "tiny_ortho/models/options.hpp"
#include "tiny_ortho/ops/views.hpp"

namespace tiny_ortho::models {

/// Resizes a position embedding, [1, tokens, width], as if it were a picture with one pixel per
/// patch. The entries of the `class_tokens`, which come first, stay as they are.
inline Tensor resample_positions(const Tensor& embedding, Extent from, Extent to,
                                 Index class_tokens = 1) {
  require(embedding.rank() == 3 && embedding.size(0) == 1 &&
              embedding.size(1) == class_tokens + from.area(),
          "pos_embed: ", embedding.shape(), " does not hold ", from.width, "x", from.height,
          " patches");
  if (from == to) return embedding;
  const Index width = embedding.size(2);
  const std::vector<float> source = embedding.to_vector<float>();
  std::vector<float> result((class_tokens + to.area()) * width);
  std::copy_n(source.begin(), class_tokens * width, result.begin());
  for (Index patch = 0; patch < to.area(); ++patch) {
    const Taps down =
        resampling_taps(from.height, to.height, patch / to.width, Interpolation::bicubic);
    const Taps across =
        resampling_taps(from.width, to.width, patch % to.width, Interpolation::bicubic);
    for (Index y = 0; y < std::ssize(down.weights); ++y) {
      for (Index x = 0; x < std::ssize(across.weights); ++x) {
        const auto weight = static_cast<float>(down.weights[y] * across.weights[x]);
        const Index neighbour = (down.first + y) * from.width + across.first + x;
        for (Index i = 0; i < width; ++i) {
          result[(class_tokens + patch) * width + i] +=
              weight * source[(class_tokens + neighbour) * width + i];
        }
      }
    }
  }
  return Tensor::from(result, {1, class_tokens + to.area(), width});
}

/// What it cannot make fit, it leaves as it is, for loading to report.
struct Adaptation {
  StateDict state;  ///< the pretrained tensors, to be changed
  Extent old_size;  ///< of their input; 0 if their file does not say
  StateDict fresh;  ///< the new model's
  Extent new_size;
  std::set<std::string> kept_fresh{};

  bool has_part(const std::string& part) const {
    const auto first = state.lower_bound(part + ".");
    return first != state.end() && first->first.starts_with(part + ".");
  }

  void keep_fresh(const std::string& part) {
    std::erase_if(state, [&](const auto& entry) { return entry.first.starts_with(part + "."); });
    for (const auto& [name, tensor] : fresh) {
      if (!name.starts_with(part + ".")) continue;
      state[name] = tensor;
      kept_fresh.insert(name);
    }
  }

  void resample_positions(Index class_tokens) {
    const std::string patches = "patch_embed.proj.weight";
    if (!state.contains(patches) || state.at(patches).shape() != fresh.at(patches).shape()) return;
    if (!state.contains("pos_embed") || state.at("pos_embed").rank() != 3) return;
    Tensor& embedding = state.at("pos_embed");
    const Index patch = fresh.at(patches).size(-1);
    const auto grid = [&](Extent size) { return Extent(size.height / patch, size.width / patch); };
    // Published models are square.
    const Extent from =
        old_size == 0 ? static_cast<Index>(std::sqrt(embedding.size(1))) : grid(old_size);
    if (embedding.size(0) == 1 && from.area() > 0 &&
        embedding.size(1) == class_tokens + from.area()) {
      embedding = models::resample_positions(embedding, from, grid(new_size), class_tokens);
    }
  }
};

}  // namespace tiny_ortho::models
