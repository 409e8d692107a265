// How an op is written. It names itself and its inputs, computes, and hands over its backward:
//
//   Tensor square(const Tensor& x) {
//     const Op op("square", {x});
//     return op.finish(..., [x = op.save(x)](const Tensor& grad, const Needs&) -> Gradients {
//       return {grad * *x * 2};
//     });
//   }
//
// A backward made of ops can itself be differentiated.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "tiny_ortho/autograd/hook.hpp"
#include "tiny_ortho/autograd/node.hpp"
#include "tiny_ortho/cpu/backend.hpp"

namespace tiny_ortho {

/// A tensor kept for a backward pass. `*saved` gives it back, unless it has changed since.
class Saved {
 public:
  Saved() = default;
  Saved(const Tensor& x, const std::shared_ptr<Node>& node, const char* op)
      : values_(x.detach()), node_(node), version_(x.storage().version()), op_(op) {}

  Tensor operator*() const {
    if (!values_.defined()) return {};
    require(values_.storage().version() == version_, "backward: a ", values_.shape(),
            " tensor that ", op_, " saved has been changed in place since; change a clone() of it");
    Tensor x = values_.detach();
    x.set_node(node_.lock());
    return x;
  }

 private:
  Tensor values_;
  std::weak_ptr<Node> node_;  // weak, since an op that saves its output would otherwise own itself
  std::uint64_t version_ = 0;
  const char* op_ = "";
};

class Op {
 public:
  /// The first input must be defined. The others may be optional.
  Op(const char* name, std::vector<Tensor> inputs, Index multiply_adds = 0)
      : inputs_(checked(name, std::move(inputs))),
        watched_({name, detail::current_module, inputs_, multiply_adds}) {
    if (grad_enabled() && std::ranges::any_of(inputs_, &Tensor::requires_grad)) {
      node_ = std::make_shared<Node>();
      node_->op = name;
      node_->module = detail::current_module;
      for (const Tensor& x : inputs_) node_->inputs.push_back(x.defined() ? x.node() : nullptr);
    }
  }
  Op(const Op&) = delete;
  Op& operator=(const Op&) = delete;
  ~Op() = default;

  Device device() const { return inputs_[0].device(); }
  /// Whether the op goes on the tape.
  bool records() const { return node_ != nullptr; }

  /// Room for a result, on the inputs' device.
  Tensor empty(const Shape& shape, DType dtype) const {
    return Tensor::empty(shape, dtype, device());
  }

  /// Keeps `x` for the backward, if there will be one and it will be `needed`.
  Saved save(const Tensor& x, bool needed = true) const {
    return records() && needed && x.defined() ? Saved(x, x.node(), node_->op) : Saved();
  }
  Saved save_output(const Tensor& output, bool needed = true) const {
    return records() && needed ? Saved(output, node_, node_->op) : Saved();
  }

  /// Ends the op. `output` must be a new tensor or a new view, never one of the inputs.
  Tensor finish(Tensor output, BackwardFunction backward) const {
    if (records() && is_floating(output.dtype())) {
      node_->shape = output.shape();
      node_->dtype = output.dtype();
      node_->backward = std::move(backward);
      output.set_node(node_);
    }
    return finish_without_gradient(std::move(output));
  }

  /// For results that are constant almost everywhere, such as comparisons and indices.
  Tensor finish_without_gradient(Tensor output) const {
    watched_.finish({&output, 1});
    return output;
  }

 private:
  static std::vector<Tensor> checked(const char* name, std::vector<Tensor> inputs) {
    require(!inputs.empty() && inputs[0].defined(), name, ": its input is undefined");
    for (const Tensor& input : inputs) {
      if (!input.defined()) continue;
      require(input.device() == inputs[0].device(), name, ": its inputs are on both ",
              inputs[0].device(), " and ", input.device());
    }
    return inputs;
  }

  std::vector<Tensor> inputs_;
  WatchedOp watched_;
  std::shared_ptr<Node> node_;
};

}  // namespace tiny_ortho
