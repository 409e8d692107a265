// Layer norm and batch norm: each as a composite twin, and then as a fused op.
#pragma once

#include <vector>

#include "tiny_ortho/autograd/twin.hpp"
#include "tiny_ortho/ops/in_place.hpp"
#include "tiny_ortho/ops/matmul.hpp"
#include "tiny_ortho/ops/reduce.hpp"

namespace tiny_ortho {

struct BatchNormOptions {
  /// Whether to normalise by the batch's own moments, or else by the running ones.
  bool training = true;
  /// Optional in training, when they move by their momentum toward the batch's.
  RunningMoments running{};
  double epsilon = 1e-5;
};

namespace composite {

inline Tensor normalise(const Tensor& x, const Norm& norm) {
  return (x - norm.mean) / sqrt(norm.variance + norm.epsilon) * norm.weight + norm.bias;
}

inline Tensor layer_norm(const Tensor& x, const Tensor& weight, const Tensor& bias,
                         double epsilon) {
  const Tensor wide = to(x, accumulator_of(x.dtype()));
  const Norm norm{weight, bias, mean(wide, -1, true), variance(wide, -1, true), epsilon};
  return to(normalise(wide, norm), x.dtype());
}

/// With the batch's own moments, unless `norm` has some.
inline Tensor batch_norm(const Tensor& x, Norm norm, const Fused& fused) {
  const Tensor wide = to(x, accumulator_of(x.dtype()));
  if (!norm.mean.defined()) {
    norm.mean = mean(detail::as_rows(wide), 0);
    norm.variance = variance(detail::as_rows(wide), 0);
  }
  return to(fused.apply(normalise(wide, norm)), x.dtype());
}

}  // namespace composite

namespace detail {

inline void check_norm(const char* op, const Tensor& x, const Tensor& weight, const Tensor& bias) {
  require(x.rank() >= 1 && x.count() > 0 && is_floating(x.dtype()), op,
          ": expected floats with channels last, got ", x.dtype(), " ", x.shape());
  require(weight.defined() && bias.defined(), op, ": it needs a weight and a bias");
  check_per_channel(op, "weight", weight, x.size(-1));
  check_per_channel(op, "bias", bias, x.size(-1));
}

inline Norm kernel_norm(const Tensor& weight, const Tensor& bias, Norm moments) {
  moments.weight = raw::dense(weight, DType::fp32);
  moments.bias = raw::dense(bias, DType::fp32);
  return moments;
}

inline void check_running(const RunningMoments& running, const Tensor& x) {
  for (const Tensor& moments : {running.mean, running.variance}) {
    if (!moments.defined()) continue;
    check_per_channel("batch_norm", "running moment", moments, x.size(-1));
    require(
        moments.device() == x.device() && moments.is_contiguous() && moments.dtype() >= DType::fp32,
        "batch_norm: running moments must be contiguous fp32 or fp64 on ", x.device());
  }
  const Tensor& batches = running.batches;
  require(!batches.defined() || (batches.count() == 1 && batches.device() == x.device()),
          "batch_norm: the count of batches must be one number on ", x.device());
}

// The twin of the channel_moments kernel.
inline Norm measure_moments(const Tensor& rows, RunningMoments running) {
  Norm norm{.mean = mean(rows, 0), .variance = variance(rows, 0)};
  const Tensor unbiased = norm.variance * rows.size(0) / (rows.size(0) - 1);
  if (running.mean.defined()) running.mean += (norm.mean - running.mean) * running.momentum;
  if (running.variance.defined())
    running.variance += (unbiased - running.variance) * running.momentum;
  if (running.batches.defined()) running.batches += 1;
  return norm;
}

// The mean and variance to normalise by. Those of a batch also move the running ones.
inline Norm batch_moments(const Tensor& x, const BatchNormOptions& options) {
  const NoGrad not_differentiated;
  const RunningMoments& running = options.running;
  const DType dtype = accumulator_of(x.dtype());
  check_running(running, x);
  Norm norm;
  if (options.training) {
    require(x.count() > x.size(-1),
            "batch_norm: training needs more than one value per channel, got ", x.shape());
    if (dtype == DType::fp64) {
      norm = measure_moments(as_rows(x), running);
    } else {
      norm.mean = raw::room_per_channel(x);
      norm.variance = raw::room_per_channel(x);
      launch(&Backend::channel_moments, norm.mean, norm.variance, raw::dense(x, x.dtype()),
             running);
    }
  } else {
    require(running.mean.defined() && running.variance.defined(),
            "batch_norm: outside training it needs a running mean and variance");
    norm.mean = raw::copy(running.mean, dtype, x.device());
    norm.variance = raw::copy(running.variance, dtype, x.device());
  }
  norm.epsilon = options.epsilon;
  return norm;
}

}  // namespace detail

/// Gives each vector along the last axis mean 0 and variance 1, then scales and shifts it.
inline Tensor layer_norm(const Tensor& x, const Tensor& weight, const Tensor& bias,
                         double epsilon = 1e-5) {
  detail::check_norm("layer_norm", x, weight, bias);
  const auto twin = [epsilon](const std::vector<Tensor>& in) {
    return composite::layer_norm(in[0], in[1], in[2], epsilon);
  };
  if (x.dtype() == DType::fp64) return twin({x, weight, bias});

  const Op op("layer_norm", {x, weight, bias});
  const Shape rows = x.shape().without(-1);
  Norm moments{.mean = op.empty(rows, DType::fp32),
               .variance = op.empty(rows, DType::fp32),
               .epsilon = epsilon};
  Tensor y = op.empty(x.shape(), x.dtype());
  launch(&Backend::layer_norm, y, moments.mean, moments.variance, raw::dense(x, x.dtype()),
         detail::kernel_norm(weight, bias, moments));

  return op.finish(y,
                   [twin, moments, in = op.save(x), w = op.save(weight), b = op.save(bias)](
                       const Tensor& grad, const Needs& needs) -> Gradients {
                     if (grad_enabled())
                       return detail::differentiate(twin, {*in, *w, *b}, grad, needs);
                     Tensor grad_x = raw::in_place_of(grad);
                     Tensor grad_weight = raw::room_per_channel(grad);
                     Tensor grad_bias = raw::room_per_channel(grad);
                     launch(grad.device(), &TrainingBackend::layer_norm_backward, grad_x,
                            grad_weight, grad_bias, raw::dense(grad, grad.dtype()),
                            raw::dense(*in, grad.dtype()), detail::kernel_norm(*w, *b, moments));
                     return {grad_x, grad_weight, grad_bias};
                   });
}

/// Gives each channel (the last axis) mean 0 and variance 1, scales and shifts it, and applies
/// `fused`.
inline Tensor batch_norm(const Tensor& x, const Tensor& weight, const Tensor& bias,
                         const BatchNormOptions& options = {}, const Fused& fused = {}) {
  if (needs_input(fused.act) && fused.residual.defined()) {  // the kernel would not keep it
    return activate(fused.act, batch_norm(x, weight, bias, options, {.residual = fused.residual}));
  }
  detail::check_norm("batch_norm", x, weight, bias);
  fused.check("batch_norm", x.shape());
  const bool training = options.training;
  const Activation act = fused.act;
  const auto twin = [training](const Norm& moments, const Tensor& in, const Tensor& w,
                               const Tensor& b, const Fused& rest) {
    const Tensor fixed_mean = training ? Tensor() : moments.mean;
    return composite::batch_norm(in, {w, b, fixed_mean, moments.variance, moments.epsilon}, rest);
  };
  if (x.dtype() == DType::fp64)
    return twin(detail::batch_moments(x, options), x, weight, bias, fused);

  const Op op("batch_norm", {x, weight, bias, fused.residual});
  const Norm moments = detail::batch_moments(x, options);
  Tensor y = op.empty(x.shape(), x.dtype());
  launch(&Backend::batch_norm, y, raw::dense(x, x.dtype()),
         detail::kernel_norm(weight, bias, moments), raw::dense(fused.residual, x.dtype()), act);

  // Without a residual, the kernel can work out the activation's input again from x.
  const bool needs_output = fused.residual.defined() && act != Activation::none;
  return op.finish(
      y,
      [twin, moments, training, act, needs_output, in = op.save(x), w = op.save(weight),
       b = op.save(bias),
       out = op.save_output(y, needs_output)](const Tensor& grad, const Needs& needs) -> Gradients {
        if (grad_enabled()) {
          const Tensor inner = needs_output ? detail::activation_backward(act, grad, *out) : grad;
          const Fused rest{.act = needs_output ? Activation::none : act};
          Gradients grads = detail::differentiate(
              [&](const std::vector<Tensor>& all) {
                return twin(moments, all[0], all[1], all[2], rest);
              },
              {*in, *w, *b}, inner, needs);
          grads.push_back(inner);
          return grads;
        }
        // With no activation, the residual's gradient is `grad` as it stands.
        Tensor grad_residual = !needs[3] ? Tensor() : needs_output ? raw::in_place_of(grad) : grad;
        Tensor grad_x = needs[0] ? raw::in_place_of(grad) : Tensor();
        Tensor none;
        Tensor grad_weight = raw::room_per_channel(grad);
        Tensor grad_bias = raw::room_per_channel(grad);
        launch(grad.device(), &TrainingBackend::batch_norm_backward, grad_x, grad_weight, grad_bias,
               needs_output ? grad_residual : none, raw::dense(grad, grad.dtype()),
               raw::dense(*in, grad.dtype()), *out, detail::kernel_norm(*w, *b, moments), act,
               training);
        return {grad_x, grad_weight, grad_bias, grad_residual};
      });
}

}  // namespace tiny_ortho
