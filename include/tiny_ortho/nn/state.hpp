// Loading a state dict, for modules, optimisers and schedules alike.
#pragma once

#include "tiny_ortho/cpu/backend.hpp"

namespace tiny_ortho {

/// Throws unless every name and shape matches.
inline void check_state(const StateDict& target, const StateDict& source, const char* what) {
  for (const auto& [name, tensor] : target) {
    const auto found = source.find(name);
    require(found != source.end(), what, ": '", name, "' is missing");
    require(found->second.shape() == tensor.shape(), what, ": '", name, "' should be ",
            tensor.shape(), ", but is ", found->second.shape());
  }
  for (const auto& [name, tensor] : source) {
    require(target.contains(name), what, ": '", name, "' is not expected");
  }
}

/// `copy_values`, without first copying the borrowed values that it is about to replace.
inline void overwrite(Tensor target, const Tensor& source) {
  if (source.device() == Device::cpu && &source.storage() != &target.storage())
    target.forget_values();
  copy_values(target, source);
}

/// Copies `source` into the tensors of `target`, having checked it.
inline void copy_state(const StateDict& target, const StateDict& source, const char* what) {
  check_state(target, source, what);
  for (const auto& [name, tensor] : target) overwrite(tensor, source.at(name));
}

}  // namespace tiny_ortho
