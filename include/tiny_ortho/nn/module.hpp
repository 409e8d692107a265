// A module owns parameters and other modules, and computes with them.
#pragma once

#include <algorithm>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "tiny_ortho/nn/state.hpp"
#include "tiny_ortho/ops/views.hpp"

namespace tiny_ortho::nn {

class Module {
 public:
  Module() = default;
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;
  virtual ~Module() = default;

  virtual Tensor forward(const Tensor& x) = 0;

  /// `forward`, with the ops marked as this module's. Call a part of a model this way.
  Tensor operator()(const Tensor& x) {
    const ModuleScope scope(path_);
    return forward(x);
  }

  /// The name within the model, such as "layer1.0.conv2".
  const std::string& path() const { return path_; }

  /// Dropout drops and batch norm learns only in training, which is how a module starts.
  bool is_training() const { return training_; }
  /// Outside training, weights keep the packed forms that kernels make of them.
  void train(bool training = true) {
    for (Module* module : modules()) {
      module->training_ = training;
      for (const Slot& slot : module->own_) slot.tensor.storage().set_constant(!training);
    }
  }
  void eval() { train(false); }

  /// This module and everything in it, each before its own parts.
  std::vector<Module*> modules() {
    std::vector<Module*> found{this};
    for (const auto& child : children_) {
      for (Module* module : child->modules()) found.push_back(module);
    }
    return found;
  }

  /// The part with this name, such as "layer4" or "blocks.0.attn".
  Module& part(const std::string& name) {
    for (Module* module : modules()) {
      if (module->path_ == joined(path_, name)) return *module;
    }
    throw Error("module: there is no part named '", name, "'");
  }

  /// In a fixed order, frozen ones included.
  std::vector<std::pair<std::string, Tensor>> named_parameters() const {
    std::vector<std::pair<std::string, Tensor>> found;
    for (const Slot& slot : slots()) {
      if (slot.role == Role::parameter) found.emplace_back(slot.name, slot.tensor);
    }
    return found;
  }

  std::vector<Tensor> parameters() const {
    std::vector<Tensor> found;
    for (const auto& [name, parameter] : named_parameters()) found.push_back(parameter);
    return found;
  }

  /// Frozen parameters get no gradient, so they cost no time or memory for one and stay as they
  /// are.
  void freeze(bool frozen = true) {
    for (Tensor& parameter : parameters()) parameter.set_requires_grad(!frozen);
  }
  void unfreeze() { freeze(false); }

  /// Views of the parameters and buffers, with PyTorch's names and layouts.
  StateDict state_dict() const {
    StateDict state;
    for (const Slot& slot : slots()) {
      if (slot.role == Role::constant) continue;
      const bool is_new = state.emplace(slot.name, slot.as_stored(slot.tensor)).second;
      require(is_new, "module: two tensors are named '", slot.name,
              "'; give each part its own name");
    }
    return state;
  }

  /// The parameters' gradients, where there are any, named and laid out like `state_dict`.
  StateDict grad_dict() const {
    StateDict grads;
    for (const Slot& slot : slots()) {
      if (slot.tensor.grad().defined()) grads[slot.name] = slot.as_stored(slot.tensor.grad());
    }
    return grads;
  }

  /// Every name and shape must match. If one does not, nothing changes.
  void load_state_dict(const StateDict& state) {
    copy_state(state_dict(), state, "load_state_dict");
  }

  /// The same, but a tensor that needs no conversion is copied only if it is ever changed. Until
  /// then it is a view of the one in `state`, which must stay as it is, and has that one's layout.
  void share_state_dict(const StateDict& state) {
    check_state(state_dict(), state, "load_state_dict");
    for (Slot& slot : slots()) {
      if (slot.role == Role::constant) continue;
      const Tensor& stored = state.at(slot.name);
      if (stored.device() != Device::cpu || slot.tensor.device() != Device::cpu ||
          stored.dtype() != slot.tensor.dtype() || !stored.is_contiguous()) {
        overwrite(slot.as_stored(slot.tensor), stored);
        continue;
      }
      Strides strides = contiguous_strides(slot.tensor.shape());
      for (int axis = 0; axis < slot.stored_order.rank(); ++axis)
        strides[slot.stored_order[axis]] = contiguous_strides(stored.shape())[axis];
      slot.tensor.replace_values(
          Tensor::copy_on_write(stored).as_strided(slot.tensor.shape(), strides));
    }
  }

  /// Moves or converts the module. Do it before making an optimiser.
  void to(Device device) {
    convert([=](const Tensor& x) { return tiny_ortho::to(x, device); });
  }
  void to(DType dtype) {
    require(dtype >= DType::fp32,
            "module: parameters are fp32 or fp64; for bf16, use PrecisionScope");
    convert([=](const Tensor& x) { return is_floating(x.dtype()) ? tiny_ortho::to(x, dtype) : x; });
  }

 protected:
  /// Makes a part of this module, which lives as long as it does. With an empty name, its own parts
  /// are named as if they were this module's.
  template <class Part, class... Arguments>
  Part& add(const std::string& name, Arguments&&... arguments) {
    auto part = std::make_unique<Part>(std::forward<Arguments>(arguments)...);
    for (Module* module : part->modules())
      module->path_ = joined(joined(path_, name), module->path_);
    part->train(training_);
    Part& added = *part;
    children_.push_back(std::move(part));
    return added;
  }

  /// `stored_order` permutes the axes into the order that files have, if that is another.
  Tensor add_parameter(const std::string& name, Tensor values, const Axes& stored_order = {}) {
    own_.push_back({name, values.set_requires_grad(), stored_order, Role::parameter});
    return values;
  }

  /// State that is saved, but not learned by gradient.
  Tensor add_buffer(const std::string& name, const Tensor& values) {
    own_.push_back({name, values, {}, Role::buffer});
    return values;
  }

  /// Values that follow from the architecture. They move with the module, but are not saved.
  Tensor add_constant(const Tensor& values) {
    own_.push_back({"", tiny_ortho::to(values, default_device()), {}, Role::constant});
    return own_.back().tensor;
  }

  void remove_parameter(const std::string& name) {
    std::erase_if(own_, [&](const Slot& slot) { return slot.name == name; });
  }

 private:
  enum class Role { parameter, buffer, constant };

  struct Slot {
    std::string name;
    Tensor tensor;
    Axes stored_order;
    Role role;

    Tensor as_stored(const Tensor& x) const {
      return stored_order.rank() == 0 ? x.detach() : permute(x.detach(), stored_order);
    }
  };

  static std::string joined(const std::string& outer, const std::string& inner) {
    return outer.empty() || inner.empty() ? outer + inner : outer + "." + inner;
  }

  // Everything in this module, named from here.
  std::vector<Slot> slots() const {
    std::vector<Slot> found = own_;
    for (const auto& child : children_) {
      const std::string name =
          child->path_.substr(std::min(child->path_.size(), path_.empty() ? 0 : path_.size() + 1));
      for (Slot& slot : child->slots()) {
        slot.name = joined(name, slot.name);
        found.push_back(std::move(slot));
      }
    }
    return found;
  }

  template <class Conversion>
  void convert(const Conversion& conversion) {
    for (Slot& slot : slots()) {
      Tensor converted = conversion(slot.tensor.detach());
      converted.storage().set_constant(slot.tensor.storage().is_constant());
      slot.tensor.rebind(converted.set_requires_grad(slot.tensor.requires_grad()));
    }
  }

  std::string path_;
  std::vector<Slot> own_;
  std::vector<std::unique_ptr<Module>> children_;
  bool training_ = true;
};

/// Runs its parts one after another. They are named 0, 1, 2 and so on.
class Sequential : public Module {
 public:
  template <class Part, class... Arguments>
  Part& append(Arguments&&... arguments) {
    Part& part = add<Part>(std::to_string(parts_.size()), std::forward<Arguments>(arguments)...);
    parts_.push_back(&part);
    return part;
  }

  Tensor forward(const Tensor& x) override {
    Tensor y = x;
    for (Module* part : parts_) y = (*part)(y);
    return y;
  }

 private:
  std::vector<Module*> parts_;
};

}  // namespace tiny_ortho::nn
