// SGD, Adam and AdamW. They differ only in their rule, whose formula is in core/formulas.inc.
#pragma once

#include <cmath>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "tiny_ortho/nn/state.hpp"
#include "tiny_ortho/ops/create.hpp"

namespace tiny_ortho::optim {

class Optimizer {
 public:
  Optimizer(const Optimizer&) = delete;
  Optimizer& operator=(const Optimizer&) = delete;
  virtual ~Optimizer() = default;

  /// Forgets the gradients, which `backward` would otherwise add to.
  void zero_grad() {
    for (ParameterUpdate& entry : entries_) entry.parameter.clear_grad();
  }

  /// Updates each parameter that has a gradient. If memory runs out, it has updated none.
  void step() {
    std::vector<ParameterUpdate> updates;
    for (ParameterUpdate& entry : entries_) {
      const Tensor grad = entry.parameter.grad();
      if (!grad.defined()) continue;
      if (!entry.steps.defined()) start(entry);
      require(grad.device() == lr_.device() &&
                  (!entry.momentum.defined() || grad.dtype() == entry.momentum.dtype()),
              "optimizer: the model has moved or changed dtype since the optimiser was made");
      updates.push_back(entry);
      updates.back().grad = grad;
    }
    const WatchedOp watched({"optimizer_step", "", {&lr_, 1}});
    launch(lr_.device(), &TrainingBackend::update_parameters, updates, lr_, rule_);
    watched.finish({&lr_, 1});
  }

  double lr() const { return host_lr_; }
  void set_lr(double lr) {
    require(lr >= 0 && std::isfinite(lr), "optimizer: cannot use a learning rate of ", lr);
    raw::fill(lr_, lr);
    host_lr_ = lr;
  }

  /// Views of the state: "lr", and "3.momentum" and the like for each parameter updated so far.
  StateDict state_dict() const { return state_of(entries_); }

  void load_state_dict(const StateDict& state) {
    std::vector<ParameterUpdate> loaded;
    for (const ParameterUpdate& entry : entries_) {
      const bool started = state.contains(join_text(loaded.size(), ".steps"));
      // Tensors that exist are overwritten, since a recorded step keeps their addresses.
      loaded.push_back(
          started ? entry : ParameterUpdate{entry.parameter, {}, {}, {}, {}, entry.weight_decay});
      if (started && !entry.steps.defined()) start(loaded.back());
    }
    copy_state(state_of(loaded), state, "optimizer");
    entries_ = std::move(loaded);
    host_lr_ = lr_.item();
  }

 protected:
  Optimizer(const std::vector<Tensor>& parameters, const UpdateRule& rule, double lr,
            double weight_decay, bool decay_vectors)
      : rule_(rule) {
    require(!parameters.empty(), "optimizer: there are no parameters");
    require(weight_decay >= 0, "optimizer: cannot use a weight decay of ", weight_decay);
    for (const double beta : {rule.beta1, rule.beta2}) {
      require(beta >= 0 && beta < 1,
              "optimizer: expected a momentum or beta from 0 to below 1, got ", beta);
    }
    link_training_kernels();
    lr_ = Tensor::empty({}, DType::fp64, parameters[0].device());
    set_lr(lr);
    std::set<const Node*> seen;
    for (Tensor parameter : parameters) {
      if (lies_as_loaded(parameter))
        parameter.replace_values(raw::copy(parameter, parameter.dtype(), Device::cpu));
      const bool is_leaf = !parameter.requires_grad() || parameter.node()->is_leaf();
      require(is_leaf && parameter.dtype() >= DType::fp32 && parameter.is_contiguous(),
              "optimizer: a parameter must be a contiguous fp32 or fp64 leaf, but the ",
              parameter.dtype(), " ", parameter.shape(), " one is not");
      if (parameter.requires_grad() && !seen.insert(parameter.node().get()).second) continue;
      const bool decays = decay_vectors || parameter.rank() > 1;
      entries_.push_back({parameter, {}, {}, {}, {}, decays ? weight_decay : 0});
    }
  }

 private:
  // A loaded weight is still in its file, or in its file's order, which its gradient does not have.
  static bool lies_as_loaded(const Tensor& parameter) {
    const Storage& storage = parameter.storage();
    return storage.is_on_loan() || (storage.began_on_loan() && !parameter.is_contiguous());
  }

  // State is made at the first gradient, so a frozen parameter has none. It gets all or nothing.
  void start(ParameterUpdate& entry) const {
    const bool is_sgd = rule_.kind == UpdateRule::Kind::sgd;
    const Tensor momentum = !is_sgd || rule_.beta1 > 0 ? zeros_like(entry.parameter) : Tensor();
    const Tensor square = !is_sgd ? zeros_like(entry.parameter) : Tensor();
    entry.steps = full({}, 0, DType::int64, lr_.device());
    entry.momentum = momentum;
    entry.square = square;
  }

  StateDict state_of(const std::vector<ParameterUpdate>& entries) const {
    StateDict state{{"lr", lr_}};
    for (std::size_t i = 0; i < entries.size(); ++i) {
      if (entries[i].steps.defined()) state[join_text(i, ".steps")] = entries[i].steps;
      if (entries[i].momentum.defined()) state[join_text(i, ".momentum")] = entries[i].momentum;
      if (entries[i].square.defined()) state[join_text(i, ".square")] = entries[i].square;
    }
    return state;
  }

  UpdateRule rule_;
  std::vector<ParameterUpdate> entries_;
  Tensor lr_;
  double host_lr_ = 0;  // a copy, so that asking for it never waits for the device
};

struct SgdOptions {
  double lr = 1e-2;
  double momentum = 0;
  double weight_decay = 0;
  bool nesterov = false;
  bool decay_vectors = true;  ///< false spares biases and norms from weight decay
};

class Sgd : public Optimizer {
 public:
  explicit Sgd(const std::vector<Tensor>& parameters, const SgdOptions& options = {})
      : Optimizer(parameters,
                  {.kind = UpdateRule::Kind::sgd,
                   .beta1 = options.momentum,
                   .nesterov = options.nesterov},
                  options.lr, options.weight_decay, options.decay_vectors) {}
};

struct AdamOptions {
  double lr = 1e-3;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
  double weight_decay = 0;
  bool decay_vectors = true;  ///< false spares biases and norms from weight decay
};

/// Its weight decay is a penalty added to the gradient.
class Adam : public Optimizer {
 public:
  explicit Adam(const std::vector<Tensor>& parameters, const AdamOptions& options = {})
      : Adam(UpdateRule::Kind::adam, parameters, options) {}

 protected:
  Adam(UpdateRule::Kind kind, const std::vector<Tensor>& parameters, const AdamOptions& options)
      : Optimizer(parameters, {kind, options.beta1, options.beta2, options.epsilon}, options.lr,
                  options.weight_decay, options.decay_vectors) {}
};

/// Adam whose weight decay shrinks the parameters directly.
class AdamW : public Adam {
 public:
  explicit AdamW(const std::vector<Tensor>& parameters, const AdamOptions& options = {})
      : Adam(UpdateRule::Kind::adamw, parameters, options) {}
};

}  // namespace tiny_ortho::optim
