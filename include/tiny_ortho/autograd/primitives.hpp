// The ops that the tape's engine needs itself, to fit gradients to their inputs and add them up.
#pragma once

#include "tiny_ortho/autograd/kernel_calls.hpp"
#include "tiny_ortho/autograd/op.hpp"

namespace tiny_ortho {

/// The backward of an op whose gradient the engine need only reshape by summing, or convert.
inline Gradients pass_gradient(const Tensor& grad, const Needs& needs) {
  Gradients same(needs.size(), grad);
  return same;
}

inline Tensor add(const Tensor& a, const Tensor& b) {
  const Op op("add", {a, b});
  return op.finish(raw::elementwise("add", Elementwise::add, a, b), pass_gradient);
}

/// `x` itself if it has this dtype already.
inline Tensor to(const Tensor& x, DType dtype) {
  if (x.dtype() == dtype) return x;
  const Op op("to", {x});
  return op.finish(raw::copy(x, dtype, x.device()), pass_gradient);
}

/// A contiguous copy.
inline Tensor clone(const Tensor& x) {
  const Op op("clone", {x});
  return op.finish(raw::copy(x, x.dtype(), x.device()), pass_gradient);
}

/// A view that repeats `x` to fill `shape`.
inline Tensor expand(const Tensor& x, const Shape& shape) {
  const Op op("expand", {x});
  require(shape.count() >= 0 && broadcast_shapes(x.shape(), shape, "expand") == shape,
          "expand: cannot expand ", x.shape(), " to ", shape);
  return op.finish(raw::broadcast(x, shape), pass_gradient);
}

/// The reverse of `expand`: it sums over the axes that would be repeated.
inline Tensor sum_to(const Tensor& x, const Shape& shape) {
  const Op op("sum_to", {x});
  require(broadcast_shapes(x.shape(), shape, "sum_to") == x.shape(), "sum_to: cannot sum ",
          x.shape(), " to ", shape);
  return op.finish(raw::reduce_to(x, shape, Reduction::sum),
                   [full = x.shape()](const Tensor& grad, const Needs&) -> Gradients {
                     return {expand(grad, full)};
                   });
}

}  // namespace tiny_ortho
