// Ready-made hooks for looking inside a model. Each works on its own thread, while it exists.
#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "tiny_ortho/autograd/op.hpp"

namespace tiny_ortho {

/// Calls `hook` with the gradient at `x` in each backward pass, once that gradient is whole.
inline void on_gradient(const Tensor& x, std::function<void(const Tensor& grad)> hook) {
  require(x.requires_grad(), "on_gradient: this tensor is not on the tape");
  x.node()->hooks.push_back(std::move(hook));
}

/// A hook that takes each backward as one step, and not as the ops that it is written in.
class StepHook : public OpHook {
 public:
  virtual void before_step(const OpEvent& /*event*/) {}
  virtual void after_step(const OpEvent& event, std::span<const Tensor> outputs) = 0;

  void before(const OpEvent& event) final {
    if (backwards_ == 0) before_step(event);
    if (event.backward) ++backwards_;
  }
  void after(const OpEvent& event, std::span<const Tensor> outputs) final {
    abandoned(event);
    if (backwards_ == 0) after_step(event, outputs);
  }
  void abandoned(const OpEvent& event) final {
    if (event.backward && backwards_ > 0) --backwards_;
  }

 private:
  int backwards_ = 0;  // that are under way
};

/// Calls a function with the result of each op in a part of a model, such as "layer1" or
/// "blocks.0.attn". An empty name stands for everything.
class ActivationHook : public StepHook {
 public:
  using Function = std::function<void(const OpEvent& event, const Tensor& output)>;

  ActivationHook(std::string part, Function function)
      : part_(std::move(part)), function_(std::move(function)) {}

  void after_step(const OpEvent& event, std::span<const Tensor> outputs) override {
    if (!event.backward && event.is_within(part_)) function_(event, outputs[0]);
  }

 private:
  std::string part_;
  Function function_;
};

/// Throws at the first op, forward or backward, whose result has a NaN. It reads every result, so
/// it is slow.
class NanCheck : public StepHook {
 public:
  // A backward may overwrite its input, so that is read first.
  void before_step(const OpEvent& event) override {
    if (event.backward) source_ = source_in(event);
  }

  void after_step(const OpEvent& event, std::span<const Tensor> outputs) override {
    if (std::ranges::none_of(outputs, has_nan)) return;
    throw Error("NaN: it first appears in ", event.backward ? "the backward of " : "", event.op,
                event.module.empty() ? "" : ", in ", event.module, ", whose ",
                event.backward ? source_ : source_in(event));
  }

 private:
  static bool has_nan(const Tensor& x) {
    if (!x.defined() || x.device() == Device::meta || !is_floating(x.dtype())) return false;
    return std::ranges::any_of(x.to_vector(), [](float value) { return std::isnan(value); });
  }

  static std::string source_in(const OpEvent& event) {
    const auto found = std::ranges::find_if(event.inputs, has_nan);
    if (found == event.inputs.end()) return "inputs have none";
    return join_text("input ", found - event.inputs.begin(), ", of the shape ", found->shape(),
                     ", has one already");
  }

  std::string source_;
};

}  // namespace tiny_ortho
