// Loading weights into a model: its own, or those trained for other classes or another image size.
#pragma once

#include <set>
#include <string>

#include "tiny_ortho/models/architecture.hpp"
#include "tiny_ortho/models/trainable.hpp"
#include "tiny_ortho/models/weights.hpp"

namespace tiny_ortho::models {

/// Copies `state` into a model that has exactly those tensors. An error names `source`.
inline void load_state(nn::Module& model, StateDict state, const std::string& source,
                       const Architecture& architecture) {
  if (architecture.tidy != nullptr) architecture.tidy(state);
  try {
    model.load_state_dict(state);
  } catch (const Error& error) {
    throw Error(source, " does not fit ", architecture.name, ": ", error.what());
  }
}

/// Copies `pretrained` into `model`, which `architecture` made from `options`. Any difference that
/// the architecture does not adapt to is an error. It gives the names of the tensors left fresh.
inline std::set<std::string> load_pretrained(nn::Module& model, const Architecture& architecture,
                                             const Options& options, const Weights& pretrained,
                                             bool keeps_head = false) {
  Adaptation weights{pretrained.state, pretrained.options.size(), model.state_dict(),
                     architecture.completed(options).size()};
  if (architecture.tidy != nullptr) architecture.tidy(weights.state);
  if (!keeps_head) weights.keep_fresh(architecture.head);
  if (architecture.adapt != nullptr) architecture.adapt(weights);
  load_state(model, weights.state, pretrained.source, architecture);
  return weights.kept_fresh;
}

}  // namespace tiny_ortho::models
