// Convolution and its two gradients. docs/cuda-convolution.md is a guide to the conv_*.cuh files.
#include "conv_depthwise.cuh"
#include "conv_groups.cuh"
#include "conv_packing.cuh"
#include "conv_plan.cuh"
#include "kernels.hpp"

namespace tiny_ortho::cuda {

using namespace convolution;

void conv2d(Tensor& out, const Tensor& x, const Tensor& weight, const Window& window,
            const Epilogue& epilogue) {
  const auto geometry = Geometry::of(x, weight, out, window);
  if (is_depthwise(geometry)) return depthwise(Forward{geometry}, out, x, weight, epilogue);
  if (const MergedGroups groups(weight.shape(), window); groups.merges()) {
    return conv2d(out, x, groups.spread(weight), groups.window, epilogue);
  }

  const auto conv = PackedConvolution::of(geometry, out.dtype());
  compute_packed(out, conv.outputs, conv.dtype, [&](Tensor& result) {
    multiply(Forward{conv.geometry}, result, packed(x, conv.images, conv.dtype),
             conv.packed_weight(weight),
             {.scale = packed(epilogue.scale, conv.outputs, DType::fp32),
              .bias = packed(epilogue.bias, conv.outputs, DType::fp32),
              .residual = packed(epilogue.residual, conv.outputs, conv.dtype),
              .act = epilogue.act});
  });
}

void conv2d_grad_input(Tensor& out, const Tensor& grad, const Tensor& weight,
                       const Window& window) {
  const auto geometry = Geometry::of(out, weight, grad, window);
  if (is_depthwise(geometry)) return depthwise(InputGradient{geometry}, out, grad, weight);
  if (const MergedGroups groups(weight.shape(), window); groups.merges()) {
    return conv2d_grad_input(out, grad, groups.spread(weight), groups.window);
  }

  const auto conv = PackedConvolution::of(geometry, out.dtype());
  compute_packed(out, conv.images, conv.dtype, [&](Tensor& result) {
    multiply(InputGradient{conv.geometry}, result, packed(grad, conv.outputs, conv.dtype),
             conv.packed_weight(weight));
  });
}

void conv2d_grad_weight(Tensor& out, const Tensor& grad, const Tensor& x, const Window& window) {
  const auto geometry = Geometry::of(x, out, grad, window);
  if (is_depthwise(geometry)) return depthwise_grad_weight(geometry, out, grad, x);
  if (const MergedGroups groups(out.shape(), window); groups.merges()) {
    Tensor merged = groups.new_weight(out.dtype());
    conv2d_grad_weight(merged, grad, x, groups.window);
    return groups.collect(out, merged);
  }

  const auto conv = PackedConvolution::of(geometry, out.dtype());
  compute_packed(out, conv.filter_rows, conv.dtype, [&](Tensor& with_packed_rows) {
    compute_packed(with_packed_rows, conv.filter_sets, conv.dtype, [&](Tensor& result) {
      multiply(WeightGradient{conv.geometry}, result, packed(grad, conv.outputs, conv.dtype),
               packed(x, conv.images, conv.dtype));
    });
  });
}

}  // namespace tiny_ortho::cuda
