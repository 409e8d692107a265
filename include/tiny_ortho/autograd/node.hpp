// The tape. Each op leaves a node that can turn the gradient at its output into the gradients at
// its inputs, and that points to the nodes which made those inputs.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "tiny_ortho/core/tensor.hpp"

namespace tiny_ortho {

/// One per input of an op, in order. One that is not needed may be left undefined. The engine sums
/// each over broadcast axes and converts its dtype, so an op need do neither.
using Gradients = std::vector<Tensor>;
/// Which of them anybody wants.
using Needs = std::vector<bool>;
using BackwardFunction = std::function<Gradients(const Tensor& grad, const Needs& needs)>;

struct Node {
  const char* op = "leaf";
  std::string module;                         ///< where in a model the op ran
  Shape shape;                                ///< of the output
  DType dtype = DType::fp32;                  ///< of the output
  std::vector<std::shared_ptr<Node>> inputs;  ///< null for an input that takes no gradient
  BackwardFunction backward;                  ///< dropped once used, which frees what it saved
  Tensor grad;                                ///< what a leaf has collected
  std::vector<std::function<void(const Tensor& grad)>> hooks;  ///< see `on_gradient`
  /// A node is always younger than its inputs, so going by age visits the tape in a valid order.
  std::uint64_t birth = next_birth();

  Node() = default;
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;

  // A long chain of nodes that freed each other would overflow the stack, so unlink it in a loop.
  // The nodes themselves form the waiting list, since a destructor must not ask for memory.
  ~Node() {
    std::shared_ptr<Node> waiting;
    let_go_of_inputs(waiting);
    while (const std::shared_ptr<Node> node = std::move(waiting)) {
      waiting = std::move(node->next_waiting_);
      node->let_go_of_inputs(waiting);
    }
  }

  bool is_leaf() const { return inputs.empty(); }

 private:
  // Those that nobody else holds join `waiting`.
  void let_go_of_inputs(std::shared_ptr<Node>& waiting) noexcept {
    backward = nullptr;
    for (std::shared_ptr<Node>& link : inputs) {
      std::shared_ptr<Node> input = std::move(link);
      if (input.use_count() != 1) continue;
      input->next_waiting_ = std::move(waiting);
      waiting = std::move(input);
    }
  }

  static std::uint64_t next_birth() {
    static std::atomic<std::uint64_t> births = 0;
    return births++;
  }

  std::shared_ptr<Node> next_waiting_;
};

inline Tensor& Tensor::set_requires_grad(bool required) {
  if (required == requires_grad()) return *this;
  require(required || node()->is_leaf(), "set_requires_grad: this is the result of ",
          required ? "" : node()->op, ", not a leaf; use detach()");
  require(is_floating(dtype()), "set_requires_grad: ", dtype(), " tensors have no gradient");
  set_node(required ? std::make_shared<Node>() : nullptr);
  if (required) {
    node()->shape = shape();
    node()->dtype = dtype();
  }
  return *this;
}

inline Tensor Tensor::grad() const { return requires_grad() ? node()->grad : Tensor(); }

inline void Tensor::clear_grad() {
  if (requires_grad()) node()->grad = Tensor();
}

}  // namespace tiny_ortho
