// One case of an op, and how the tests of every back end run it.
#pragma once

#include <limits>
#include <string>
#include <vector>

#include "tiny_ortho/tiny_ortho.hpp"

namespace op_cases {

using namespace tiny_ortho;
using In = const std::vector<Tensor>&;

struct Case {
  std::string name;
  std::vector<Shape> inputs;  // each is filled with values from -1 to 1
  TensorFunction function;
};

inline std::string describe(const Case& op_case) {
  std::string description = op_case.name;
  for (const Shape& shape : op_case.inputs) description += " " + to_string(shape);
  return description;
}

inline constexpr double nan = std::numeric_limits<double>::quiet_NaN();

inline std::vector<Tensor> inputs_for(const Case& op_case) {
  manual_seed(op_case.name.size());
  std::vector<Tensor> inputs;
  for (const Shape& shape : op_case.inputs)
    inputs.push_back(uniform(shape, -1, 1, DType::fp32, Device::cpu));
  return inputs;
}

// A copy between two stretches of NaN, so that a kernel which reads outside it gives NaN.
inline Tensor guarded_leaf(const Tensor& x, DType dtype, Index guard) {
  const Tensor all = full({x.count() + 2 * guard}, nan, dtype);
  Tensor inner = reshape(slice(all, 0, guard, -guard), x.shape());
  assign(inner, x);
  return inner.set_requires_grad();
}

// Weights that bf16 holds exactly, so that every dtype gets the same.
inline Tensor weights_like(const Tensor& x) {
  manual_seed(99);
  return to(to(uniform(x.shape(), -1, 1, DType::bf16, Device::cpu), x.dtype()), x.device());
}

// The output, then each input's gradient, then for order 2 the gradients of their weighted sum.
// It runs on the default device. An odd `guard` leaves the inputs misaligned.
inline std::vector<Tensor> results_in(DType dtype, const Case& op_case, std::vector<Tensor> inputs,
                                      int order, Index guard = 67) {
  for (Tensor& x : inputs) x = guarded_leaf(x, dtype, guard);
  full({1 << 18}, nan);  // freed at once: what a kernel leaves unwritten is then likely to be NaN
  const Tensor output = op_case.function(inputs);
  Tensor seed = weights_like(output).set_requires_grad(order == 2);
  std::vector<Tensor> results = grad(output, inputs, {.seed = seed, .create_graph = order == 2});
  if (order == 2) {
    Tensor total = sum(seed);
    for (const Tensor& gradient : results) total = total + sum(gradient * weights_like(gradient));
    inputs.push_back(seed);
    for (const Tensor& second : grad(total, inputs)) results.push_back(second);
  }
  results.insert(results.begin(), output);
  return results;
}

}  // namespace op_cases
