// Forms of a weight that take time to make, such as its packed panels. While a model only
// predicts, its weights keep them.
#pragma once

#include <any>
#include <initializer_list>
#include <vector>

#include "tiny_ortho/core/tensor.hpp"

namespace tiny_ortho {

/// Whether forms of `x` are kept. A GPU's are not: a replayed step changes its weights unseen.
inline bool is_constant(const Tensor& x) {
  return x.device() == Device::cpu && x.storage().is_constant();
}

/// Whether a large form of `x` is worth keeping, which it is from its second use on. So a program
/// that predicts once never pays for the memory.
inline bool is_worth_keeping(const Tensor& x, Derivation kind) {
  return is_constant(x) && x.storage().forms().recalls(kind);
}

/// `make()`, or what that gave before for the same view of the same constant values. `settings` are
/// whatever else the result depends on.
template <class Make>
Tensor derived(const Tensor& x, Derivation kind, std::initializer_list<Index> settings,
               const Make& make) {
  if (!is_constant(x)) return make();
  const Storage& storage = x.storage();
  std::vector<Index> stamp(settings);
  stamp.push_back(storage.stamp());
  stamp.push_back(static_cast<const std::byte*>(x.bytes()) - storage.read());
  stamp.insert(stamp.end(), x.shape().begin(), x.shape().end());
  stamp.insert(stamp.end(), x.strides().begin(), x.strides().end());
  return std::any_cast<Tensor>(storage.forms().get(kind, stamp, [&] {
    Tensor made = make();
    made.storage().set_constant(true);
    return made;
  }));
}

}  // namespace tiny_ortho
