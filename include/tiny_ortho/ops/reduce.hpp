// Sums, means and maxima over axes, and the softmax that is made of them.
#pragma once

#include <limits>

#include "tiny_ortho/ops/elementwise.hpp"
#include "tiny_ortho/ops/views.hpp"

namespace tiny_ortho {

/// The axes to reduce: one, several in braces, or by default all.
class Over {
 public:
  Over() = default;
  Over(Index axis) : axes_{axis}, all_(false) {}
  Over(std::initializer_list<Index> axes) : axes_(axes), all_(false) {}
  Over(const Axes& axes) : axes_(axes), all_(false) {}

  /// What is left of `shape`, with each reduced axis kept at size 1 or dropped.
  Shape reduced(const Shape& shape, bool keep_axes, const char* op) const {
    unsigned chosen = all_ ? ~0U : 0U;
    for (const Index axis : axes_) chosen |= 1U << shape.resolve(axis, op);
    Shape rest;
    for (int axis = 0; axis < shape.rank(); ++axis) {
      const bool goes = (chosen >> axis & 1U) != 0;
      if (!goes || keep_axes) rest.push_back(goes ? 1 : shape[axis]);
    }
    return rest;
  }

 private:
  Axes axes_;
  bool all_ = true;
};

inline Tensor sum(const Tensor& x, const Over& axes = {}, bool keep_axes = false) {
  const Tensor sums = sum_to(x, axes.reduced(x.shape(), true, "sum"));
  return keep_axes ? sums : reshape(sums, axes.reduced(x.shape(), false, "sum"));
}

inline Tensor mean(const Tensor& x, const Over& axes = {}, bool keep_axes = false) {
  const Tensor sums = sum(to(x, accumulator_of(x.dtype())), axes, keep_axes);
  const Index terms = x.count() / std::max<Index>(sums.count(), 1);
  return is_floating(x.dtype()) ? to(sums / terms, x.dtype()) : sums / terms;
}

/// The mean squared distance from the mean, with no correction for a sample.
inline Tensor variance(const Tensor& x, const Over& axes = {}, bool keep_axes = false) {
  return mean(square(x - mean(x, axes, true)), axes, keep_axes);
}

/// Equal maxima share the gradient.
inline Tensor max(const Tensor& x, const Over& axes = {}, bool keep_axes = false) {
  const Op op("max", {x});
  const Shape kept = axes.reduced(x.shape(), true, "max");
  require(x.count() > 0 || kept.count() == 0, "max: ", x.shape(), " has no elements");
  const Tensor y = raw::reshaped(raw::reduce_to(x, kept, Reduction::max),
                                 axes.reduced(x.shape(), keep_axes, "max"));
  return op.finish(y,
                   [kept, in = op.save(x), out = op.save_output(y)](const Tensor& grad,
                                                                    const Needs&) -> Gradients {
                     const Tensor winners = equal(*in, reshape(*out, kept));
                     return {reshape(grad, kept) * winners / sum_to(winners, kept)};
                   });
}

inline Tensor min(const Tensor& x, const Over& axes = {}, bool keep_axes = false) {
  return -max(-x, axes, keep_axes);
}

/// The int64 position of the first maximum along `axis`.
inline Tensor argmax(const Tensor& x, Index axis = -1) {
  const Op op("argmax", {x});
  const int along = x.shape().resolve(axis, "argmax");
  require(x.size(along) > 0, "argmax: axis ", axis, " of ", x.shape(), " is empty");
  Tensor positions = op.empty(x.shape().without(along), DType::int64);
  launch(&Backend::argmax, positions, raw::reshaped(x, raw::around(x.shape(), along, along)));
  return op.finish_without_gradient(positions);
}

namespace detail {

// Subtracting the maximum changes no softmax, and keeps exp from overflowing. bf16 is widened.
inline Tensor below_maximum(const Tensor& x, Index axis) {
  const Tensor wide = to(x, accumulator_of(x.dtype()));
  return wide - max(wide.detach(), axis, true);
}

}  // namespace detail

inline Tensor softmax(const Tensor& x, Index axis = -1) {
  const Tensor weights = exp(detail::below_maximum(x, axis));
  return weights / sum(weights, axis, true);
}

inline Tensor log_softmax(const Tensor& x, Index axis = -1) {
  const Tensor shifted = detail::below_maximum(x, axis);
  return shifted - log(sum(exp(shifted), axis, true));
}

}  // namespace tiny_ortho
