// A way to watch every op: to profile, to find the first NaN, or to catch a layer's output.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tiny_ortho/core/scopes.hpp"
#include "tiny_ortho/core/tensor.hpp"

namespace tiny_ortho {

/// Whether `module` is `whole` or one of its parts. Everything lies within the empty name.
inline bool lies_within(std::string_view module, std::string_view whole) {
  return whole.empty() || module == whole ||
         (module.starts_with(whole) && module[whole.size()] == '.');
}

struct OpEvent {
  std::string_view op;
  std::string_view module;         ///< such as "layer1.0.conv2"; empty outside a model's parts
  std::span<const Tensor> inputs;  ///< an optional input that was not given is undefined
  Index multiply_adds = 0;         ///< of a matmul, convolution or attention
  bool backward = false;           ///< whether this is the op's backward, whose input is a gradient

  /// Whether the op ran in that module, or in one of its parts.
  bool is_within(std::string_view part) const { return lies_within(module, part); }
};

struct AttentionInputs;

/// Sees the ops that run on this thread for as long as it exists, but not those that it runs.
class OpHook {
 public:
  OpHook() { installed().push_back(this); }
  OpHook(const OpHook&) = delete;
  OpHook& operator=(const OpHook&) = delete;
  virtual ~OpHook() { std::erase(installed(), this); }

  virtual void before(const OpEvent& /*event*/) {}
  virtual void after(const OpEvent& /*event*/, std::span<const Tensor> /*outputs*/) {}

  /// Before an attention, with all that decides its weights.
  virtual void attending(std::string_view /*module*/, const AttentionInputs& /*inputs*/) {}

  /// In place of `after`, if the op throws.
  virtual void abandoned(const OpEvent& /*event*/) {}

  template <class Call>
  static void notify(const Call& call) {
    if (installed().empty() || notifying) return;
    const detail::Scoped<bool> no_recursion(notifying, true);
    // NOLINTNEXTLINE(modernize-loop-convert): a hook may install others
    for (std::size_t i = 0; i < installed().size(); ++i) call(*installed()[i]);
  }

 private:
  static inline thread_local bool notifying = false;

  static std::vector<OpHook*>& installed() {
    thread_local std::vector<OpHook*> hooks;
    return hooks;
  }
};

/// Tells the hooks of one op, from its start to its `finish` or its failure.
class WatchedOp {
 public:
  explicit WatchedOp(const OpEvent& event) : event_(event) {
    OpHook::notify([&](OpHook& hook) { hook.before(event_); });
  }
  WatchedOp(const WatchedOp&) = delete;
  WatchedOp& operator=(const WatchedOp&) = delete;
  ~WatchedOp() {
    if (!is_finished_) OpHook::notify([&](OpHook& hook) { hook.abandoned(event_); });
  }

  void finish(std::span<const Tensor> outputs) const {
    is_finished_ = true;
    OpHook::notify([&](OpHook& hook) { hook.after(event_, outputs); });
  }

 private:
  OpEvent event_;
  mutable bool is_finished_ = false;
};

namespace detail {
inline thread_local std::string_view current_module;
}

/// Names the module that the ops of a block belong to. `path` must outlive the block.
struct ModuleScope : detail::Scoped<std::string_view> {
  explicit ModuleScope(std::string_view path) : Scoped(detail::current_module, path) {}
};

}  // namespace tiny_ortho
