// The engine: it walks the tape from the youngest node to the oldest, by the chain rule.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <limits>
#include <map>
#include <memory>
#include <utility>
#include <vector>

#include "tiny_ortho/autograd/primitives.hpp"

namespace tiny_ortho {

struct GradOptions {
  Tensor seed{};              ///< the gradient at the output; 1 for a scalar if undefined
  bool create_graph = false;  ///< record the pass, so that its results can be differentiated
  bool retain_graph = false;  ///< keep the tape for another pass; `create_graph` implies it
  /// Hears of each wanted gradient as soon as it is whole, while the pass goes on.
  std::function<void(const Node& of, const Tensor& grad)> on_gradient{};
};

namespace detail {

class BackwardPass {
 public:
  // With no targets, every leaf is one, and collects its gradient.
  BackwardPass(const Tensor& output, const std::vector<Tensor>& targets, const GradOptions& options)
      : options_(options), fills_leaves_(targets.empty()) {
    require(output.requires_grad(), "backward: this tensor depends on nothing that requires a ",
            "gradient, or was computed under NoGrad");
    require(options.seed.defined() || output.count() == 1, "backward: expected a scalar, got ",
            output.shape(), "; take its sum() or mean(), or give a seed");
    require(!options.seed.defined() || options.seed.shape() == output.shape(),
            "backward: the seed must have the output's shape, ", output.shape());
    for (const Tensor& target : targets) {
      require(target.requires_grad(), "grad: one of the inputs does not require a gradient");
      entry_of(target.node()).is_target = true;
    }
    find_nodes(output.node());
    mark_needed();
    entry_of(output.node()).grad =
        options.seed.defined() ? to(options.seed, output.dtype())
                               : raw::full(output.shape(), 1, output.dtype(), output.device());
  }

  void run() {
    const GradMode recording(options_.create_graph);
    const PrecisionScope follow_the_forward_dtypes(DType::fp32);
    for (auto entry = entries_.rbegin(); entry != entries_.rend(); ++entry) {
      if (!entry->second.grad.defined()) continue;
      for (const auto& hook : entry->second.node->hooks) hook(entry->second.grad);
      if (entry->second.runs) propagate(entry->second);
    }
    if (fills_leaves_) fill_leaves();
  }

  Tensor gradient_of(const Tensor& target) { return entry_of(target.node()).grad; }

 private:
  struct Entry {
    std::shared_ptr<Node> node;
    bool is_target = false;
    bool seen = false;
    bool runs = false;           // whether a target lies behind it
    bool adds_in_place = false;  // to what its leaf has collected
    Index awaited = 0;           // the shares of its gradient that are still to come
    Tensor grad;
  };

  Entry& entry_of(const std::shared_ptr<Node>& node) {
    Entry& entry = entries_[node->birth];
    entry.node = node;
    return entry;
  }

  void find_nodes(const std::shared_ptr<Node>& root) {
    const std::uint64_t oldest_target = fills_leaves_ ? 0 : entries_.begin()->first;
    for (std::vector pending{root}; !pending.empty();) {
      Entry& entry = entry_of(pending.back());
      pending.pop_back();
      if (std::exchange(entry.seen, true)) continue;
      if (fills_leaves_) entry.is_target = entry.node->is_leaf();
      for (const auto& input : entry.node->inputs) {
        if (input && input->birth >= oldest_target) pending.push_back(input);
      }
    }
  }

  bool is_needed(const std::shared_ptr<Node>& node) const {
    const auto found = node ? entries_.find(node->birth) : entries_.end();
    return found != entries_.end() && (found->second.is_target || found->second.runs);
  }

  void mark_needed() {
    for (auto& [birth, entry] : entries_) {
      const Node& node = *entry.node;
      entry.runs = entry.seen &&
                   std::ranges::any_of(node.inputs, [&](const auto& x) { return is_needed(x); });
      require(!entry.runs || node.backward, "backward: it has run through this ", node.op,
              " already, which freed what was saved; it cannot run twice without retain_graph");
      for (const auto& input : node.inputs) {
        if (entry.runs && is_needed(input)) ++entry_of(input).awaited;
      }
    }
  }

  void propagate(Entry& entry) {
    Node& node = *entry.node;
    Needs needs;
    for (const auto& input : node.inputs) needs.push_back(is_needed(input));

    const ModuleScope scope(node.module);
    const WatchedOp watched({node.op, node.module, {&entry.grad, 1}, 0, true});
    // A backward may overwrite a gradient that nobody else holds, so hold one that is wanted.
    const Tensor wanted = entry.is_target ? entry.grad : Tensor();
    Gradients grads = node.backward(entry.grad, needs);
    watched.finish(grads);
    if (!options_.retain_graph && !options_.create_graph) node.backward = nullptr;
    if (!entry.is_target) entry.grad = Tensor();

    for (std::size_t i = 0; i < needs.size(); ++i) {
      if (!needs[i]) continue;
      require(i < grads.size() && grads[i].defined(), "backward: ", node.op,
              " gave no gradient for its input ", i);
      const Node& input = *node.inputs[i];
      Tensor grad = std::move(grads[i]);
      if (grad.shape() != input.shape)
        grad = sum_to(to(grad, accumulator_of(grad.dtype())), input.shape);
      Entry& earlier = entry_of(node.inputs[i]);
      accumulate(earlier.grad, to(grad, input.dtype));
      if (--earlier.awaited == 0 && earlier.is_target && options_.on_gradient)
        options_.on_gradient(input, earlier.grad);
    }
  }

  // No leaf changes until all the memory is there, so an error leaves every one as it was.
  void fill_leaves() {
    for (auto& [birth, entry] : entries_) {
      if (!entry.is_target || !entry.grad.defined()) continue;
      const Tensor& total = entry.node->grad;
      entry.adds_in_place = total.defined() && can_overwrite(total);
      if (entry.adds_in_place) {
        entry.grad = raw::dense(entry.grad, total.dtype());  // or else the kernel might copy it
      } else if (total.defined()) {
        entry.grad = add(total, entry.grad);
      } else if (!can_overwrite(entry.grad)) {
        entry.grad = clone(entry.grad);
      }
    }
    for (auto& [birth, entry] : entries_) {
      if (entry.adds_in_place) {
        accumulate(entry.node->grad, entry.grad);
      } else if (entry.is_target && entry.grad.defined()) {
        entry.node->grad = std::move(entry.grad);
      }
    }
  }

  static bool can_overwrite(const Tensor& x) { return x.is_sole_owner() && x.is_contiguous(); }

  static void accumulate(Tensor& total, const Tensor& grad) {
    if (!total.defined()) {
      total = grad;
    } else if (!grad_enabled() && can_overwrite(total)) {
      launch(&Backend::elementwise, total, Elementwise::add, total, grad);
    } else {
      total = add(total, grad);
    }
  }

  GradOptions options_;
  bool fills_leaves_;
  std::map<std::uint64_t, Entry> entries_;  // oldest first
};

// grad() for use inside a backward function, where a mention must not link the gradient kernels.
inline Gradients run_grad(const Tensor& output, const std::vector<Tensor>& inputs,
                          const GradOptions& options) {
  BackwardPass pass(output, inputs, options);
  pass.run();
  Gradients grads;
  for (const Tensor& x : inputs) {
    const Tensor found = pass.gradient_of(x);
    grads.push_back(found.defined() ? found : raw::full(x.shape(), 0, x.dtype(), x.device()));
  }
  return grads;
}

}  // namespace detail

/// Adds the gradient of `output` to `grad()` of every leaf that it depends on.
inline void backward(const Tensor& output, const GradOptions& options = {}) {
  require(!options.create_graph, "backward: for gradients of gradients, use grad()");
  link_training_kernels();
  detail::BackwardPass(output, {}, options).run();
}

inline void Tensor::backward() const { tiny_ortho::backward(*this); }

/// The gradients of `output` at `inputs`, which need not be leaves. No leaf's `grad()` changes.
/// An input that `output` does not depend on gets zeros.
inline Gradients grad(const Tensor& output, const std::vector<Tensor>& inputs,
                      const GradOptions& options = {}) {
  require(!inputs.empty(), "grad: no inputs are given");
  link_training_kernels();
  return detail::run_grad(output, inputs, options);
}

}  // namespace tiny_ortho
