// Checks an op's backward against finite differences.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "tiny_ortho/autograd/backward.hpp"
#include "tiny_ortho/autograd/twin.hpp"
#include "tiny_ortho/core/random.hpp"

namespace tiny_ortho {

struct GradcheckOptions {
  int order = 1;  ///< 2 checks the gradients of the gradients too
  double step = 1e-6;
  double tolerance = 1e-6;  ///< relative to the larger of 1 and the gradient
};

namespace detail {

// Random weights turn any output into a scalar in which no error can cancel another.
inline Tensor probe_for(const Tensor& x) {
  Random random(x.count());
  std::vector<double> weights(x.count());
  for (double& weight : weights) weight = random.uniform(0.5, 1.5) * (random.chance(0.5) ? 1 : -1);
  return Tensor::from(weights, x.shape());
}

inline void check_first_order(const TensorFunction& function, std::vector<Tensor> inputs,
                              const GradcheckOptions& options, const char* what) {
  const Tensor output = function(inputs);
  const Tensor probe = probe_for(output);
  const auto probed = [&] {
    const Tensor terms = raw::elementwise("gradcheck", Elementwise::mul, function(inputs), probe);
    return raw::reduce_to(terms, {}, Reduction::sum).item();
  };

  for (std::size_t which = 0; which < inputs.size(); ++which) {
    Tensor& x = inputs[which];
    if (!x.requires_grad()) continue;
    const std::vector<double> exact =
        output.requires_grad() ? grad(function(inputs), {x}, {.seed = probe})[0].to_vector<double>()
                               : std::vector<double>(x.count());
    for (Index i = 0; i < x.count(); ++i) {
      const double original = x.data<double>()[i];
      x.mutable_data<double>()[i] = original + options.step;
      const double above = probed();
      x.mutable_data<double>()[i] = original - options.step;
      const double below = probed();
      x.mutable_data<double>()[i] = original;
      const double estimate = (above - below) / (2 * options.step);
      // Written so that a NaN fails.
      require(
          std::abs(estimate - exact[i]) <= options.tolerance * std::max(1.0, std::abs(estimate)),
          "gradcheck: the ", what, " at element ", i, " of input ", which, " is ", exact[i],
          ", but finite differences give ", estimate);
    }
  }
}

}  // namespace detail

/// Throws, naming the element, unless the gradients of `function` at every floating-point input
/// agree with central differences. It works on fp64 copies of the inputs.
inline void gradcheck(const TensorFunction& function, std::vector<Tensor> inputs,
                      const GradcheckOptions& options = {}) {
  require(options.order == 1 || options.order == 2, "gradcheck: expected order 1 or 2, got ",
          options.order);
  const GradMode recording(true);
  for (Tensor& x : inputs) {
    if (is_floating(x.dtype())) x = raw::copy(x, DType::fp64, Device::cpu).set_requires_grad();
  }
  require(std::ranges::any_of(inputs, &Tensor::requires_grad), "gradcheck: no input is a float");
  detail::check_first_order(function, inputs, options, "gradient");
  if (options.order == 1) return;

  // Each gradient is a function of the inputs and of the seed, and is checked as one.
  const Tensor output = function(inputs);
  if (!output.requires_grad()) return;
  const std::size_t count = inputs.size();
  inputs.push_back(detail::probe_for(output).set_requires_grad());
  for (std::size_t which = 0; which < count; ++which) {
    if (!inputs[which].requires_grad()) continue;
    const auto gradient = [&](const std::vector<Tensor>& all) {
      return grad(function({all.begin(), all.end() - 1}), {all[which]},
                  {.seed = all.back(), .create_graph = true})[0];
    };
    detail::check_first_order(gradient, inputs, options, "second-order gradient");
  }
}

}  // namespace tiny_ortho
