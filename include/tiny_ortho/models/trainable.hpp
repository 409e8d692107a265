// Which parts of a pretrained model go on learning.
#pragma once

#include <string>

#include "tiny_ortho/models/head.hpp"

namespace tiny_ortho::models {

enum class Trainable {
  all,
  head,
  head_and_norms,  ///< batch norms also follow the new images' moments
};

inline std::string to_string(Trainable parts) {
  constexpr const char* names[] = {"all", "head", "head+norms"};
  return names[static_cast<int>(parts)];
}

inline Trainable parse_trainable(const std::string& name) {
  for (const Trainable parts : {Trainable::all, Trainable::head, Trainable::head_and_norms}) {
    if (name == to_string(parts)) return parts;
  }
  throw Error("trainable: expected all, head or head+norms, got '", name, "'");
}

/// Freezes all the rest. Call it before making an optimiser.
inline void set_trainable(nn::Module& model, Trainable parts) {
  model.freeze(parts != Trainable::all);
  for (nn::Module* module : model.modules()) {
    const bool is_head = dynamic_cast<Head*>(module) != nullptr;
    const bool is_norm = dynamic_cast<nn::BatchNorm*>(module) != nullptr ||
                         dynamic_cast<nn::LayerNorm*>(module) != nullptr;
    if (is_head || (is_norm && parts == Trainable::head_and_norms)) module->unfreeze();
  }
}

}  // namespace tiny_ortho::models
