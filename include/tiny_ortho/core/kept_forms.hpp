// Where a storage keeps other forms of its values. core/derived.hpp is the way to use it.
#pragma once

#include <any>
#include <map>
#include <mutex>
#include <utility>
#include <vector>

#include "tiny_ortho/core/shape.hpp"

namespace tiny_ortho {

/// A storage keeps the latest of each.
enum class Derivation { conversion, panels, winograd, narrow, norm_scale, norm_shift, int8_starts };

/// Any number of threads may use it at once.
class KeptForms {
 public:
  /// Whether a form of this `kind` has been asked about before.
  bool recalls(Derivation kind) {
    const std::lock_guard lock(mutex_);
    return !forms_.try_emplace(kind).second;
  }

  /// The form of this `kind`. It is made afresh unless the last one had the same `stamp`.
  template <class Make>
  std::any get(Derivation kind, const std::vector<Index>& stamp, const Make& make) {
    std::unique_lock lock(mutex_);
    if (const Form& last = forms_[kind]; last.stamp == stamp) return last.value;
    lock.unlock();             // making one form may need another
    Form made{stamp, make()};  // whole before it is stored, in case memory runs out
    lock.lock();
    return (forms_[kind] = std::move(made)).value;
  }

  void clear() {
    const std::lock_guard lock(mutex_);
    forms_.clear();
  }

 private:
  struct Form {
    std::vector<Index> stamp;
    std::any value;  // a Tensor, which is defined on top of this file
  };

  std::mutex mutex_;
  std::map<Derivation, Form> forms_;
};

}  // namespace tiny_ortho
