// Picking elements by integer indices, and its transpose.
#pragma once

#include "tiny_ortho/ops/views.hpp"

namespace tiny_ortho {
namespace detail {

inline int check_index(const char* op, const Shape& indexed, Index axis, const Tensor& index) {
  const int along = indexed.resolve(axis, op);
  require(index.dtype() == DType::int64, op, ": expected int64 indices, got ", index.dtype());
  require(index.rank() == indexed.rank() && index.shape().without(along) == indexed.without(along),
          op, ": the indices, ", index.shape(), ", may differ from ", indexed, " only in axis ",
          axis);
  return along;
}

inline Tensor with_axis_in_middle(const Tensor& x, int axis) {
  return raw::reshaped(x, raw::around(x.shape(), axis, axis));
}

}  // namespace detail

inline Tensor scatter_add(const Tensor& values, Index axis, const Tensor& index, Index size);

/// Along axis 1, for example: result[i, j] = x[i, index[i, j]].
inline Tensor gather(const Tensor& x, Index axis, const Tensor& index) {
  const Op op("gather", {x, index});
  const int along = detail::check_index("gather", x.shape(), axis, index);
  Tensor y = op.empty(index.shape(), x.dtype());
  launch(&Backend::gather, y, detail::with_axis_in_middle(x, along),
         detail::with_axis_in_middle(index, along));
  return op.finish(y,
                   [along, size = x.size(along), chosen = op.save(index)](
                       const Tensor& grad, const Needs&) -> Gradients {
                     return {scatter_add(grad, along, *chosen, size)};
                   });
}

/// Starts from zeros, `size` long in `axis`. Along axis 1: result[i, index[i, j]] += values[i, j].
inline Tensor scatter_add(const Tensor& values, Index axis, const Tensor& index, Index size) {
  const Op op("scatter_add", {values, index});
  const int along = detail::check_index("scatter_add", values.shape(), axis, index);
  require(index.shape() == values.shape(), "scatter_add: there are ", index.shape(),
          " indices for ", values.shape(), " values");
  const Tensor y = op.empty(values.shape().with(along, size), values.dtype());
  Tensor sums = detail::with_axis_in_middle(y, along);
  launch(&Backend::scatter_add, sums, detail::with_axis_in_middle(values, along),
         detail::with_axis_in_middle(index, along));
  return op.finish(y,
                   [along, chosen = op.save(index)](const Tensor& grad, const Needs&) -> Gradients {
                     return {gather(grad, along, *chosen)};
                   });
}

/// The positions along `axis` that a list of indices names, in its order.
inline Tensor index_select(const Tensor& x, Index axis, const Tensor& index) {
  const int along = x.shape().resolve(axis, "index_select");
  require(index.rank() == 1, "index_select: expected a list of indices, got ", index.shape());
  Shape column = index.shape();
  for (int later = along + 1; later < x.rank(); ++later) column.push_back(1);
  return gather(x, along, expand(reshape(index, column), x.shape().with(along, index.count())));
}

}  // namespace tiny_ortho
