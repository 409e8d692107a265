// What a device must be able to do. Ops check the arguments and allocate the outputs, so a kernel
// only computes. Outputs come first; tensors are contiguous unless a comment says otherwise, and
// an undefined tensor means "none" or "not wanted".
#pragma once

#include <functional>
#include <span>
#include <string>

#include "tiny_ortho/core/tensor.hpp"

namespace tiny_ortho {

// clang-format off
/// The functions that core/formulas.inc defines.
enum class Elementwise {
  // of two values
  add, sub, mul, div, pow, maximum, minimum, less, equal, keep_if,
  relu_backward, relu6_backward, gelu_backward, silu_backward,
  // of one
  neg, abs, sign, sqrt, exp, log, sin, cos, tanh, erf, sigmoid, relu, relu6, gelu, silu,
  count
};
// clang-format on

enum class Activation { none, relu, relu6, gelu, silu };

/// Whether its gradient needs its input kept. That of a ReLU follows from its output as well.
constexpr bool needs_input(Activation act) { return act >= Activation::gelu; }

enum class Reduction { sum, max };

/// Work done on a result while it is still in cache: act(result * scale + bias + residual).
struct Epilogue {
  Tensor scale{};  ///< one per channel, fp32 beside bf16 values
  Tensor bias{};   ///< likewise
  Tensor residual{};
  Activation act = Activation::none;
};

/// A height and a width. One number stands for both.
struct Extent {
  Index height;
  Index width;

  constexpr Extent(Index both) : Extent(both, both) {}
  constexpr Extent(Index rows, Index columns) : height(rows), width(columns) {}
  Index area() const { return height * width; }
  bool operator==(const Extent&) const = default;
  friend std::string to_string(const Extent& e) { return to_string(Shape{e.height, e.width}); }
};

/// How a convolution or pooling slides over [batch, height, width, channels].
struct Window {
  Extent size = 1;
  Extent stride = 1;
  Extent padding = 0;  ///< above and to the left; the output's size implies the other two sides
  Index groups = 1;
};

/// Whether a convolution's weight lies as files have it, with each channel's window in one piece.
/// With one channel or one tap, that is no other order.
inline bool has_file_order(const Tensor& weight) {
  if (weight.rank() != 4 || weight.is_contiguous()) return false;
  const Index taps = weight.size(1) * weight.size(2);
  return weight.strides() == Strides{weight.size(3) * taps, weight.size(2), 1, taps};
}

/// A convolution's weights in 8 bits, and how its input is brought to 8 bits. A filter gives
///   scale × Σ (level - 128) × (input level - input_zero) + correction,
/// where an input's level is x × input_gain + input_zero, rounded and held within 0 to 255.
///
/// Of each 8 neighbouring weights, take numbers 0, 1, 4 and 5, or the other four. Their positive
/// values must add up to at most 128, and their negative ones to at least -128. Four products then
/// fit in 16 bits, so processors with no byte dot product get exact sums, and quickly.
struct Int8Weights {
  Tensor levels{};      ///< uint8, [filters, height, width, channels]
  Tensor scale{};       ///< [filters]
  Tensor correction{};  ///< [filters]
  Tensor input_gain{};  ///< [channels]
  Tensor input_zero{};  ///< [channels], whole numbers

  /// Whether there can be levels of this shape. A longer filter could overflow its sum.
  static bool suits(const Shape& shape) {
    return shape.rank() == 4 && shape[3] % 8 == 0 && shape.without(0).count() <= 65536;
  }
};

/// A norm's learned and measured values, all fp32.
struct Norm {
  Tensor weight{};
  Tensor bias{};
  Tensor mean{};
  Tensor variance{};
  double epsilon = 0;
};

/// What batch norm keeps of past batches. Each tensor is optional, and is changed in place.
struct RunningMoments {
  Tensor mean{};
  Tensor variance{};  ///< with the correction for a sample
  Tensor batches{};   ///< an int64 count
  double momentum = 0.1;
};

/// softmax(scale * q kᵀ + bias + mask) v. Only the last axis of each need be contiguous.
struct AttentionInputs {
  Tensor q;     ///< [batch, queries, heads, dim]
  Tensor k;     ///< [batch, keys, heads, dim]
  Tensor v;     ///< [batch, keys, heads, dim]
  Tensor bias;  ///< [n, heads, queries, keys], fp32; batch item b takes row b % n
  Tensor mask;  ///< likewise
  double scale;
};

/// One parameter with its optimiser state.
struct ParameterUpdate {
  Tensor parameter;
  Tensor grad;
  Tensor momentum;
  Tensor square;  ///< Adam's running mean of the squared gradient
  Tensor steps;   ///< int64: this parameter's updates so far, which the kernel advances
  double weight_decay;
};

struct UpdateRule {
  enum class Kind { sgd, adam, adamw } kind;
  double beta1 = 0;  ///< for SGD, the momentum
  double beta2 = 0;
  double epsilon = 0;
  bool nesterov = false;
};

/// Everything that a forward pass needs.
struct Backend {
  /// Any strides and dtypes, one shape.
  void (*copy)(Tensor& out, const Tensor& x);
  /// `a` and `b` have any strides, and the shape of `out`.
  void (*elementwise)(Tensor& out, Elementwise function, const Tensor& a, const Tensor& b);
  /// [outer, n, inner] to [outer, inner].
  void (*reduce)(Tensor& out, Reduction reduction, const Tensor& x);
  void (*argmax)(Tensor& out, const Tensor& x);
  /// out[o, j, i] = x[o, index[o, j, i], i]
  void (*gather)(Tensor& out, const Tensor& x, const Tensor& index);
  /// The transpose of `gather`: out[o, index[o, j, i], i] is the sum of those values[o, j, i].
  void (*scatter_add)(Tensor& out, const Tensor& values, const Tensor& index);
  /// out[i] is the sum of weights[j] × x[sources[j]], for j from starts[i] to starts[i + 1]. `x` is
  /// [rows, channels], and the weights are fp32 beside bf16.
  void (*mix_rows)(Tensor& out, const Tensor& x, const Tensor& starts, const Tensor& sources,
                   const Tensor& weights);
  /// fp32 in [low, high). `state` is int64 {key, counter}, and the kernel advances the counter.
  void (*random_uniform)(Tensor& out, Tensor& state, double low, double high);
  /// [batch, m, k] times [batch, k, n], with any strides. `pre_activation` gets act's argument.
  void (*matmul)(Tensor& out, Tensor& pre_activation, const Tensor& a, const Tensor& b,
                 const Epilogue& epilogue);
  /// `weight` is [out channels, height, width, channels per group]. On the CPU, a constant one in
  /// fp32 may instead have the file order.
  void (*conv2d)(Tensor& out, const Tensor& x, const Tensor& weight, const Window& window,
                 const Epilogue& epilogue);
  /// `places` (fp32) gets where in its window each maximum lies, counted row by row.
  void (*max_pool)(Tensor& out, Tensor& places, const Tensor& x, const Window& window);
  /// Reads each window at its place, or takes its mean if `places` is undefined.
  void (*pool_at)(Tensor& out, const Tensor& x, const Tensor& places, const Window& window);

  // The fused kernels take no fp64: ops use their composite twins for that.

  /// Over the last axis. It gives each row's mean and variance too.
  void (*layer_norm)(Tensor& out, Tensor& mean, Tensor& variance, const Tensor& x,
                     const Norm& norm);
  /// Each channel's mean and biased variance, toward which it also moves the running ones.
  void (*channel_moments)(Tensor& mean, Tensor& variance, const Tensor& x, RunningMoments running);
  /// act((x - mean) / sqrt(variance + epsilon) * weight + bias + residual), per channel.
  void (*batch_norm)(Tensor& out, const Tensor& x, const Norm& norm, const Tensor& residual,
                     Activation act);
  /// `log_sum` (fp32, [batch, heads, queries]) gets the log of each softmax's denominator.
  void (*attention)(Tensor& out, Tensor& log_sum, const AttentionInputs& inputs);
  /// Only the CPU has this one.
  void (*conv2d_int8)(Tensor& out, const Tensor& x, const Int8Weights& weights,
                      const Window& window, const Epilogue& epilogue) = nullptr;
};

/// What only gradients and optimisers need. A program that never trains does not link it.
struct TrainingBackend {
  void (*conv2d_grad_input)(Tensor& out, const Tensor& grad, const Tensor& weight,
                            const Window& window);
  void (*conv2d_grad_weight)(Tensor& out, const Tensor& grad, const Tensor& x,
                             const Window& window);
  /// The transpose of `pool_at`.
  void (*unpool)(Tensor& out, const Tensor& grad, const Tensor& places, const Window& window);
  /// The gradient at the input `x` of an activation, and its sum over rows (fp32), which is that of
  /// the bias. With no activation, `grad_x` and `x` are undefined.
  void (*bias_activation_backward)(Tensor& grad_x, Tensor& grad_bias, const Tensor& grad,
                                   const Tensor& x, Activation act);
  void (*layer_norm_backward)(Tensor& grad_x, Tensor& grad_weight, Tensor& grad_bias,
                              const Tensor& grad, const Tensor& x, const Norm& norm);
  /// With a residual, `act` does not need its input, and `output` is given in place of that.
  void (*batch_norm_backward)(Tensor& grad_x, Tensor& grad_weight, Tensor& grad_bias,
                              Tensor& grad_residual, const Tensor& grad, const Tensor& x,
                              const Tensor& output, const Norm& norm, Activation act,
                              bool moments_from_batch);
  /// The first three gradients may be strided like the inputs. `grad_bias` has the bias's shape.
  void (*attention_backward)(Tensor& grad_q, Tensor& grad_k, Tensor& grad_v, Tensor& grad_bias,
                             const Tensor& grad, const Tensor& output, const Tensor& log_sum,
                             const AttentionInputs& inputs);
  /// `lr` is one fp64 value on the device, so that a recorded step can be replayed.
  void (*update_parameters)(std::span<ParameterUpdate> updates, const Tensor& lr,
                            const UpdateRule& rule);
};

/// A back end whose kernels run after their launch has returned.
struct Gpu {
  /// Its `copy` also takes a contiguous CPU tensor of the same dtype on either side, or one CPU
  /// value broadcast to the whole shape.
  Backend backend;
  TrainingBackend training;
  void (*synchronize)();
  /// Records the kernels that `work` launches, and gives a function that runs them.
  std::function<void()> (*record)(const std::function<void()>& work);
  /// The GPU's name, or why there is none.
  std::string (*describe)();
  /// Takes GPU `number`, counting round those that the host has. Call it before any other use, on
  /// the thread that will launch the kernels.
  void (*choose)(int number);
  /// The bytes that tensors could take, with those that they take already.
  Index (*room)();
};

/// Set by the CUDA back end when it is linked.
inline const Gpu* gpu = nullptr;

/// Throws, saying what is missing, unless tensors can be made on `device`.
inline void require_device(Device device) { Tensor::empty({0}, DType::fp32, device); }

/// Waits for every kernel launched so far. Reading a value waits by itself; timing needs this.
inline void synchronize(Device device) {
  if (device == Device::cuda && gpu != nullptr) gpu->synchronize();
}

}  // namespace tiny_ortho
