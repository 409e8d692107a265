// Convolution and linear layers on int8 weights. nn/quantise.hpp makes those.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>

#include "tiny_ortho/ops/conv.hpp"

namespace tiny_ortho {

/// Whether these contiguous CPU levels keep the rule that Int8Weights states.
inline bool keeps_int8_rule(const Tensor& levels) {
  if (levels.dtype() != DType::uint8 || !Int8Weights::suits(levels.shape())) return false;
  // Loading a model checks every weight, so this takes 8 at once, as the bytes of one word.
  constexpr std::uint64_t each_byte = 0x0101010101010101;
  const auto fours_fit = [](std::uint64_t bytes) {
    constexpr std::uint64_t even = 0x00FF00FF00FF00FF;
    const std::uint64_t pairs = (bytes & even) + (bytes >> 8U & even);
    const std::uint64_t fours = pairs + (pairs >> 32U);  // two sums, in the lowest 16-bit fields
    return ((fours + 0x007F007F) & 0xFF00FF00) == 0;     // 127 more carries a sum above 128 over
  };
  const auto* const first = levels.data<std::uint8_t>();
  for (Index at = 0, count = levels.count(); at < count; at += 8) {
    std::uint64_t eight = 0;
    std::memcpy(&eight, first + at, sizeof eight);
    const std::uint64_t is_positive = (eight >> 7U & each_byte) * 0xFF;
    const std::uint64_t above = eight & is_positive & 127 * each_byte;  // level - 128
    const std::uint64_t below = (128 * each_byte & ~is_positive) - (eight & ~is_positive);
    if (!fours_fit(above) || !fours_fit(below)) return false;
  }
  return true;
}

namespace composite {

/// The floats that the levels stand for.
inline Tensor dequantise(const Int8Weights& weights) {
  const Tensor levels = to(weights.levels, weights.scale.dtype()) - 128;
  const Tensor scaled = flatten(levels, 1) * unsqueeze(weights.scale, 1);
  return reshape(scaled, levels.shape()) * weights.input_gain;
}

/// The op below in floats, with its input left unrounded.
inline Tensor conv2d_int8(const Tensor& x, const Int8Weights& weights, const ConvOptions& options,
                          const Epilogue& epilogue) {
  Tensor y = conv2d(x, dequantise(weights), weights.correction, options);
  if (epilogue.scale.defined()) y = y * epilogue.scale;
  if (epilogue.bias.defined()) y = y + epilogue.bias;
  return Fused{epilogue.act, epilogue.residual}.apply(y);
}

}  // namespace composite

namespace detail {

inline void check_int8(const Int8Weights& weights, const ConvOptions& options) {
  const Tensor& levels = weights.levels;
  require(
      levels.dtype() == DType::uint8 && Int8Weights::suits(levels.shape()) && options.groups == 1,
      "conv2d_int8: expected uint8 levels, one group and channels in eights, got ", levels.dtype(),
      " ", levels.shape(), " in ", options.groups, " groups");
  check_per_channel("conv2d_int8", "scale", weights.scale, levels.size(0));
  check_per_channel("conv2d_int8", "correction", weights.correction, levels.size(0));
  check_per_channel("conv2d_int8", "gain", weights.input_gain, levels.size(3));
  check_per_channel("conv2d_int8", "zero", weights.input_zero, levels.size(3));
}

}  // namespace detail

/// act(x ⋆ weights * scale + bias + residual), with `x` rounded to bytes on the way. Rounding has
/// no useful gradient, and only the CPU has the kernel. So on the tape, in fp64 and on other
/// devices, the twin above stands in.
inline Tensor conv2d_int8(const Tensor& input, const Int8Weights& weights,
                          const ConvOptions& options = {}, const Epilogue& epilogue = {}) {
  const Shape shape = detail::conv_shape(input, weights.levels, options);
  const Fused fused{epilogue.act, epilogue.residual};
  detail::check_int8(weights, options);
  detail::check_per_channel("conv2d_int8", "scale", epilogue.scale, shape[3]);
  detail::check_per_channel("conv2d_int8", "bias", epilogue.bias, shape[3]);
  fused.check("conv2d_int8", shape);
  const DType dtype = detail::product_dtype("conv2d_int8", input, weights.scale);
  const std::array others{input, epilogue.scale, epilogue.bias, epilogue.residual};
  if ((grad_enabled() && std::ranges::any_of(others, &Tensor::requires_grad)) ||
      dtype == DType::fp64 || input.device() == Device::cuda) {
    return composite::conv2d_int8(input, weights, options, epilogue);
  }

  const Op op("conv2d_int8", {input, weights.levels, epilogue.residual},
              detail::conv_multiply_adds(shape, weights.levels.shape()));
  const auto floats = [](const Tensor& x) { return raw::dense(x, DType::fp32); };
  Epilogue finish = detail::epilogue_for(dtype, epilogue.bias, fused);
  finish.scale = floats(epilogue.scale);
  Tensor y = op.empty(shape, dtype);
  launch(&Backend::conv2d_int8, y, raw::dense(input, dtype),
         Int8Weights{raw::dense(weights.levels, DType::uint8), floats(weights.scale),
                     floats(weights.correction), floats(weights.input_gain),
                     floats(weights.input_zero)},
         detail::conv_window(input.shape(), weights.levels.shape(), options), finish);
  return op.finish_without_gradient(y);
}

/// act(x weightsᵀ + bias + residual), as a convolution of 1×1 whose images are the rows of `x`.
inline Tensor linear_int8(const Tensor& x, const Int8Weights& weights, const Tensor& bias = {},
                          const Fused& fused = {}) {
  require(x.rank() >= 1, "linear_int8: expected [..., inputs], got ", x.shape());
  const Shape shape = x.shape().with(-1, weights.levels.size(0));
  fused.check("linear_int8", shape);
  if (shape.count() == 0) return Tensor::empty(shape, x.dtype(), x.device());
  const auto as_pixels = [](const Tensor& rows) {
    if (!rows.defined()) return rows;
    return reshape(rows, {rows.shape().without(-1).count(), 1, 1, rows.size(-1)});
  };
  return reshape(
      conv2d_int8(as_pixels(x), weights, {}, {{}, bias, as_pixels(fused.residual), fused.act}),
      shape);
}

}  // namespace tiny_ortho
