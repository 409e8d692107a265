// Convolution. It is linear in the image and in the weight, and so are its two gradients, so the
// backward of each of these three ops is the other two.
#pragma once

#include "tiny_ortho/ops/matmul.hpp"
#include "tiny_ortho/ops/window.hpp"

namespace tiny_ortho {

struct ConvOptions {
  Extent stride = 1;
  Extent padding = 0;
  Index groups = 1;
  /// In place of `padding`: as little as gives ceil(size / stride) outputs. As in TensorFlow, an
  /// odd pixel goes below and to the right.
  bool same = false;
};

inline Tensor conv2d(const Tensor& input, const Tensor& weights, const Tensor& bias = {},
                     const ConvOptions& options = {}, const Fused& fused = {});

namespace detail {

inline Window conv_window(const Shape& x, const Shape& weight, const ConvOptions& options) {
  const auto same_padding = [&](int axis, Index stride) {
    return std::max<Index>((x[axis] - 1) / stride * stride + weight[axis] - x[axis], 0) / 2;
  };
  const Extent padding = options.same ? Extent(same_padding(1, options.stride.height),
                                               same_padding(2, options.stride.width))
                                      : options.padding;
  return {{weight[1], weight[2]}, options.stride, padding, options.groups};
}

// Checks the arguments, and gives the output's shape.
inline Shape conv_shape(const Tensor& x, const Tensor& weight, const ConvOptions& options) {
  require(weight.rank() == 4 && weight.count() > 0,
          "conv2d: expected a weight of [filters, height, width, channels], got ", weight.shape());
  require(options.groups >= 1 && weight.size(0) % options.groups == 0, "conv2d: cannot divide ",
          weight.size(0), " filters into ", options.groups, " groups");
  check_images("conv2d", x.shape(), weight.size(3) * options.groups);
  require(!options.same || options.padding == 0, "conv2d: it takes a padding or `same`, not both");
  // With "same" padding, any window has as many places as one of 1×1.
  const Window window = options.same ? Window{.stride = options.stride}
                                     : conv_window(x.shape(), weight.shape(), options);
  return windowed_shape("conv2d", x.shape(), window, weight.size(0));
}

inline Index conv_multiply_adds(const Shape& output, const Shape& weight) {
  return output.count() * weight.without(0).count();
}

inline Tensor run_conv(const Op& op, const Shape& shape, const Tensor& x, const Tensor& weight,
                       const ConvOptions& options, const Epilogue& epilogue) {
  Tensor y = op.empty(shape, x.dtype());
  // The kernel packs a loaded weight straight from its file.
  const bool stays = is_constant(weight) && weight.dtype() == DType::fp32 && has_file_order(weight);
  launch(&Backend::conv2d, y, raw::dense(x, x.dtype()),
         stays ? weight : raw::dense(weight, x.dtype()),
         conv_window(x.shape(), weight.shape(), options), epilogue);
  return y;
}

inline Tensor conv2d_grad_weight(const Tensor& grad, const Tensor& x, const Shape& weight_shape,
                                 const ConvOptions& options);

inline Tensor conv2d_grad_input(const Tensor& grad, const Tensor& weight, const Shape& input_shape,
                                const ConvOptions& options) {
  const Op op("conv2d_grad_input", {grad, weight},
              conv_multiply_adds(grad.shape(), weight.shape()));
  Tensor y = op.empty(input_shape, weight.dtype());
  launch(op.device(), &TrainingBackend::conv2d_grad_input, y, raw::dense(grad, y.dtype()),
         raw::dense(weight, y.dtype()), conv_window(input_shape, weight.shape(), options));
  return op.finish(
      y,
      [options, g = op.save(grad), w = op.save(weight)](const Tensor& image,
                                                        const Needs& needs) -> Gradients {
        return {needs[0] ? conv2d(image, *w, {}, options) : Tensor(),
                needs[1] ? conv2d_grad_weight(*g, image, (*w).shape(), options) : Tensor()};
      });
}

inline Tensor conv2d_grad_weight(const Tensor& grad, const Tensor& x, const Shape& weight_shape,
                                 const ConvOptions& options) {
  const Op op("conv2d_grad_weight", {grad, x}, conv_multiply_adds(grad.shape(), weight_shape));
  Tensor y = op.empty(weight_shape, x.dtype());
  launch(op.device(), &TrainingBackend::conv2d_grad_weight, y, raw::dense(grad, y.dtype()),
         raw::dense(x, y.dtype()), conv_window(x.shape(), weight_shape, options));
  return op.finish(
      y,
      [options, g = op.save(grad), in = op.save(x)](const Tensor& filters,
                                                    const Needs& needs) -> Gradients {
        return {needs[0] ? conv2d(*in, filters, {}, options) : Tensor(),
                needs[1] ? conv2d_grad_input(*g, filters, (*in).shape(), options) : Tensor()};
      });
}

}  // namespace detail

/// act(x ⋆ weight + bias + residual), for x [batch, height, width, channels] and weight
/// [filters, height, width, channels / groups].
inline Tensor conv2d(const Tensor& input, const Tensor& weights, const Tensor& bias,
                     const ConvOptions& options, const Fused& fused) {
  if (needs_input(fused.act) && grad_enabled()) {  // the kernel would not keep it
    return activate(fused.act, conv2d(input, weights, bias, options, {.residual = fused.residual}));
  }
  const Shape shape = detail::conv_shape(input, weights, options);
  detail::check_per_channel("conv2d", "bias", bias, shape[3]);
  fused.check("conv2d", shape);
  const DType dtype = detail::product_dtype("conv2d", input, weights);
  const Tensor x = to(input, dtype);
  const Tensor weight = detail::weight_in(dtype, weights);

  const Op op("conv2d", {x, weight, bias, fused.residual},
              detail::conv_multiply_adds(shape, weight.shape()));
  const Tensor y =
      detail::run_conv(op, shape, x, weight, options, detail::epilogue_for(dtype, bias, fused));
  return op.finish(
      y,
      [options, act = fused.act, x_shape = x.shape(), w_shape = weight.shape(),
       in = op.save(x, weight.requires_grad()), w = op.save(weight, x.requires_grad()),
       out = op.save_output(y, fused.act != Activation::none)](const Tensor& grad,
                                                               const Needs& needs) -> Gradients {
        const auto inner = detail::epilogue_backward(act, grad, *out, needs[2]);
        return {needs[0] ? detail::conv2d_grad_input(inner.sum, *w, x_shape, options) : Tensor(),
                needs[1] ? detail::conv2d_grad_weight(inner.sum, *in, w_shape, options) : Tensor(),
                inner.bias, inner.sum};
      });
}

/// The transpose of `conv2d`, which enlarges an image by its stride. The weight is [channels,
/// height, width, outputs / groups].
inline Tensor conv_transpose2d(const Tensor& input, const Tensor& weight, const Tensor& bias = {},
                               const ConvOptions& options = {}) {
  require(
      input.rank() == 4 && weight.rank() == 4 && input.size(3) == weight.size(0) && !options.same,
      "conv_transpose2d: the input, ", input.shape(), ", does not fit the weight, ", weight.shape(),
      ", or it has `same` padding");
  const Shape shape{
      input.size(0),
      (input.size(1) - 1) * options.stride.height + weight.size(1) - 2 * options.padding.height,
      (input.size(2) - 1) * options.stride.width + weight.size(2) - 2 * options.padding.width,
      weight.size(3) * options.groups};
  detail::conv_shape(Tensor::empty(shape, DType::fp32, Device::meta), weight,
                     options);  // for its checks
  detail::check_per_channel("conv_transpose2d", "bias", bias, shape[3]);
  const DType dtype = detail::product_dtype("conv_transpose2d", input, weight);
  link_training_kernels();
  const Tensor y = detail::conv2d_grad_input(to(input, dtype), to(weight, dtype), shape, options);
  return bias.defined() ? y + bias : y;
}

/// act(x ⋆ weight * scale + shift + residual) in one pass: a convolution with a fixed batch norm
/// folded in. It is for inference, and refuses inputs that require a gradient.
inline Tensor conv2d_scaled(const Tensor& input, const Tensor& weight, const Tensor& scale,
                            const Tensor& shift, const ConvOptions& options, const Fused& fused) {
  const Shape shape = detail::conv_shape(input, weight, options);
  detail::check_per_channel("conv2d_scaled", "scale", scale, shape[3]);
  detail::check_per_channel("conv2d_scaled", "shift", shift, shape[3]);
  fused.check("conv2d_scaled", shape);
  const Tensor x = to(input, detail::product_dtype("conv2d_scaled", input, weight));

  const Op op("conv2d_scaled", {x, weight, scale, shift, fused.residual},
              detail::conv_multiply_adds(shape, weight.shape()));
  require(!op.records(), "conv2d_scaled: it has no gradient; use conv2d and batch_norm");
  Epilogue epilogue = detail::epilogue_for(x.dtype(), shift, fused);
  epilogue.scale = raw::dense(scale, accumulator_of(x.dtype()));
  return op.finish_without_gradient(
      detail::run_conv(op, shape, x, detail::weight_in(x.dtype(), weight), options, epilogue));
}

}  // namespace tiny_ortho
