// Ops that rearrange. Most give a view: a new shape and strides on the same memory.
#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "tiny_ortho/autograd/primitives.hpp"

namespace tiny_ortho {

/// `x` itself if it is contiguous, and otherwise a copy that is.
inline Tensor contiguous(const Tensor& x) { return x.is_contiguous() ? x : clone(x); }

/// `x` itself if it is on `device` already.
inline Tensor to(const Tensor& x, Device device) {
  if (x.device() == device) return x;
  const Op op("to", {x});
  return op.finish(raw::copy(x, x.dtype(), device),
                   [source = x.device()](const Tensor& grad, const Needs&) -> Gradients {
                     return {to(grad, source)};
                   });
}

/// One size may be -1, for "the rest". It is a view if `x` is contiguous, and otherwise a copy.
inline Tensor reshape(const Tensor& x, const Shape& shape) {
  const Op op("reshape", {x});
  Shape sizes = shape;
  if (const auto* rest = std::ranges::find(shape, -1); rest != shape.end()) {
    const Index axis = rest - shape.begin();
    sizes[axis] = x.count() / std::max<Index>(shape.with(axis, 1).count(), 1);
  }
  require(sizes.count() == x.count(), "reshape: cannot make ", x.shape(), " into ", shape);
  return op.finish(raw::reshaped(x, sizes),
                   [original = x.shape()](const Tensor& grad, const Needs&) -> Gradients {
                     return {reshape(grad, original)};
                   });
}

/// Joins the axes from `first` on into one.
inline Tensor flatten(const Tensor& x, Index first = 0) {
  const Index* split = x.shape().begin() + x.shape().resolve(first, "flatten");
  Shape shape(x.shape().begin(), split);
  shape.push_back(Shape(split, x.shape().end()).count());
  return reshape(x, shape);
}

/// Axis i of the result is axis `order[i]` of `x`.
inline Tensor permute(const Tensor& x, const Axes& order) {
  const Op op("permute", {x});
  Shape shape;
  Strides strides;
  Axes inverse = x.shape();
  unsigned used = 0;
  for (const Index entry : order) {
    const int axis = x.shape().resolve(entry, "permute");
    used |= 1U << axis;
    inverse[axis] = shape.rank();
    shape.push_back(x.size(axis));
    strides.push_back(x.stride(axis));
  }
  require(order.rank() == x.rank() && used + 1 == 1U << x.rank(), "permute: ", order,
          " is not an order of the axes of ", x.shape());
  return op.finish(x.as_strided(shape, strides),
                   [inverse](const Tensor& grad, const Needs&) -> Gradients {
                     return {permute(grad, inverse)};
                   });
}

/// Swaps two axes, by default the last two.
inline Tensor transpose(const Tensor& x, Index a = -2, Index b = -1) {
  Axes order;
  for (int axis = 0; axis < x.rank(); ++axis) order.push_back(axis);
  std::swap(order[x.shape().resolve(a, "transpose")], order[x.shape().resolve(b, "transpose")]);
  return permute(x, order);
}

/// Adds an axis of size 1, which becomes axis `axis` of the result.
inline Tensor unsqueeze(const Tensor& x, Index axis) {
  const Index position = axis < 0 ? axis + x.rank() + 1 : axis;
  require(position >= 0 && position <= x.rank(), "unsqueeze: cannot add axis ", axis, " to ",
          x.shape());
  const Op op("unsqueeze", {x});
  return op.finish(
      x.as_strided(x.shape().inserting(position, 1), x.strides().inserting(position, 0)),
      [original = x.shape()](const Tensor& grad, const Needs&) -> Gradients {
        return {reshape(grad, original)};
      });
}

/// Removes an axis of size 1.
inline Tensor squeeze(const Tensor& x, Index axis) {
  const Op op("squeeze", {x});
  const int position = x.shape().resolve(axis, "squeeze");
  require(x.size(position) == 1, "squeeze: axis ", axis, " of ", x.shape(), " is not of size 1");
  return op.finish(x.as_strided(x.shape().without(position), x.strides().without(position)),
                   [position](const Tensor& grad, const Needs&) -> Gradients {
                     return {unsqueeze(grad, position)};
                   });
}

namespace raw {

inline Tensor slice(const Tensor& x, Index axis, Index begin, Index end) {
  return x.as_strided(x.shape().with(axis, end - begin), x.strides(), begin * x.stride(axis));
}

}  // namespace raw

inline Tensor pad(const Tensor& x, Index axis, Index before, Index after);

/// Positions [begin, end) along `axis`. Negative ones count from the end.
inline Tensor slice(const Tensor& x, Index axis, Index begin, Index end) {
  const Op op("slice", {x});
  const Index size = x.size(x.shape().resolve(axis, "slice"));
  const Index first = begin < 0 ? begin + size : begin;
  const Index last = end < 0 ? end + size : end;
  require(first >= 0 && first <= last && last <= size, "slice: ", begin, " to ", end,
          " is outside axis ", axis, " of ", x.shape());
  return op.finish(raw::slice(x, axis, first, last),
                   [=](const Tensor& grad, const Needs&) -> Gradients {
                     return {pad(grad, axis, first, size - last)};
                   });
}

/// Position `index` along `axis`, without that axis.
inline Tensor select(const Tensor& x, Index axis, Index index) {
  const Index size = x.size(x.shape().resolve(axis, "select"));
  require(index >= -size && index < size, "select: position ", index, " is outside axis ", axis,
          " of ", x.shape());
  const Index position = index < 0 ? index + size : index;
  return squeeze(slice(x, axis, position, position + 1), axis);
}

/// Adds zeros at both ends of `axis`.
inline Tensor pad(const Tensor& x, Index axis, Index before, Index after) {
  const Op op("pad", {x});
  require(before >= 0 && after >= 0, "pad: cannot add ", before, " and ", after, " zeros");
  const Index end = before + x.size(x.shape().resolve(axis, "pad"));
  const Tensor y = raw::full(x.shape().with(axis, end + after), 0, x.dtype(), x.device());
  copy_values(raw::slice(y, axis, before, end), x);
  return op.finish(y, [=](const Tensor& grad, const Needs&) -> Gradients {
    return {slice(grad, axis, before, end)};
  });
}

/// Moves everything `shift` places along `axis`. What leaves at one end comes back at the other.
inline Tensor roll(const Tensor& x, Index axis, Index shift) {
  const Index size = x.size(x.shape().resolve(axis, "roll"));
  if (size == 0 || shift % size == 0) return x;
  const Op op("roll", {x});
  const Index by = (shift % size + size) % size;
  const Tensor y = op.empty(x.shape(), x.dtype());
  copy_values(raw::slice(y, axis, by, size), raw::slice(x, axis, 0, size - by));
  copy_values(raw::slice(y, axis, 0, by), raw::slice(x, axis, size - by, size));
  return op.finish(
      y, [=](const Tensor& grad, const Needs&) -> Gradients { return {roll(grad, axis, -by)}; });
}

/// Joins tensors along an axis that they have.
inline Tensor cat(const std::vector<Tensor>& parts, Index axis = 0) {
  const Op op("cat", parts);
  const Shape& first = parts[0].shape();
  const int along = first.resolve(axis, "cat");
  std::vector<Index> edges{0};
  DType dtype = parts[0].dtype();
  for (const Tensor& part : parts) {
    require(part.rank() == first.rank() && part.shape().without(along) == first.without(along),
            "cat: cannot join ", first, " and ", part.shape(), " along axis ", axis);
    edges.push_back(edges.back() + part.size(along));
    dtype = promote(dtype, part.dtype());
  }
  const Tensor y = op.empty(first.with(along, edges.back()), dtype);
  for (std::size_t i = 0; i < parts.size(); ++i) {
    copy_values(raw::slice(y, along, edges[i], edges[i + 1]), parts[i]);
  }
  return op.finish(y, [=](const Tensor& grad, const Needs& needs) {
    Gradients grads;
    for (std::size_t i = 0; i < needs.size(); ++i) {
      grads.push_back(slice(grad, along, edges[i], edges[i + 1]));
    }
    return grads;
  });
}

/// Joins tensors of one shape along a new axis.
inline Tensor stack(std::vector<Tensor> parts, Index axis = 0) {
  for (Tensor& part : parts) part = unsqueeze(part, axis);
  return cat(parts, axis);
}

}  // namespace tiny_ortho
