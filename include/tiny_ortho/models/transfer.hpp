// Loading weights into a model: its own, or those trained for other classes or another image size.
#pragma once

#include <set>
#include <string>

#include "tiny_ortho/models/architecture.hpp"
#include "tiny_ortho/models/trainable.hpp"
#include "tiny_ortho/models/weights.hpp"
#include "tiny_ortho/nn/layers.hpp"

namespace tiny_ortho::models {

inline void make_room_for_int8(nn::Module& model, const StateDict& state) {
  for (nn::Module* module : model.modules()) {
    auto* const layer = dynamic_cast<nn::WeightedLayer*>(module);
    if (layer == nullptr || layer->is_int8() || !state.contains(layer->path() + ".int8.levels"))
      continue;
    const Shape shape = layer->filter_shape();
    layer->use_int8({Tensor::empty(shape, DType::uint8), Tensor::empty({shape[0]}),
                     Tensor::empty({shape[0]}), Tensor::empty({shape[3]}),
                     Tensor::empty({shape[3]})});
  }
  model.freeze();
}

/// Copies `state` into a model that has exactly those tensors, or with `shares`, leaves them where
/// they are. Layers that it has in int8 become so. An error names `source`.
inline void load_state(nn::Module& model, StateDict state, const std::string& source,
                       const Architecture& architecture, bool shares = false) {
  if (architecture.tidy != nullptr) architecture.tidy(state);
  try {
    if (has_int8(state)) make_room_for_int8(model, state);
    shares ? model.share_state_dict(state) : model.load_state_dict(state);
  } catch (const Error& error) {
    throw Error(source, " does not fit ", architecture.name, ": ", error.what());
  }
}

/// Copies `pretrained` into `model`, which `architecture` made from `options`. Any difference that
/// the architecture does not adapt to is an error. It gives the names of the tensors left fresh.
inline std::set<std::string> load_pretrained(nn::Module& model, const Architecture& architecture,
                                             const Options& options, const Weights& pretrained,
                                             bool keeps_head = false) {
  require(!has_int8(pretrained.state), pretrained.source,
          " is in int8, which cannot be trained; start from the model that it was exported from");
  Adaptation weights{pretrained.state, pretrained.options.size(), model.state_dict(),
                     architecture.completed(options).size()};
  if (architecture.tidy != nullptr) architecture.tidy(weights.state);
  if (!keeps_head) weights.keep_fresh(architecture.head);
  if (architecture.adapt != nullptr) architecture.adapt(weights);
  load_state(model, weights.state, pretrained.source, architecture);
  return weights.kept_fresh;
}

}  // namespace tiny_ortho::models
