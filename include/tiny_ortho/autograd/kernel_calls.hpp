// Small steps that ops are built from. None of them goes on the tape.
#pragma once

#include <algorithm>

#include "tiny_ortho/cpu/backend.hpp"

namespace tiny_ortho::raw {

/// A view that repeats `x` to fill `shape`, by giving the repeated axes a stride of 0.
inline Tensor broadcast(const Tensor& x, const Shape& shape) {
  Strides strides = shape;
  for (int axis = -1; axis >= -shape.rank(); --axis) {
    strides[axis] = -axis <= x.rank() && x.size(axis) == shape[axis] ? x.stride(axis) : 0;
  }
  return x.as_strided(shape, strides);
}

inline Tensor copy(const Tensor& x, DType dtype, Device device) {
  Tensor out = Tensor::empty(x.shape(), dtype, device);
  copy_values(out, x);
  return out;
}

/// `x` in `dtype`, with whatever strides it has. It passes an undefined tensor through.
inline Tensor converted(const Tensor& x, DType dtype) {
  return !x.defined() || x.dtype() == dtype ? x : copy(x, dtype, x.device());
}

/// The same, but contiguous, as most kernels want their inputs. Even an axis of size 1, whose
/// stride a view may leave at anything, then has the usual one.
inline Tensor dense(const Tensor& x, DType dtype) {
  if (!x.defined()) return x;
  if (x.dtype() != dtype || !x.is_contiguous()) return copy(x, dtype, x.device());
  return x.as_strided(x.shape(), contiguous_strides(x.shape()));
}

/// Room for a result that a kernel makes from `x` element by element. If nobody else holds `x`,
/// that is `x` itself, which is in cache already. A GPU's kernels count on their arguments being
/// apart.
inline Tensor in_place_of(const Tensor& x) {
  const bool is_spare = x.device() == Device::cpu && x.is_sole_owner() && x.is_contiguous();
  return is_spare ? x : Tensor::empty(x.shape(), x.dtype(), x.device());
}

/// Room for one fp32 sum for each channel of `x`, such as the gradient of a bias.
inline Tensor room_per_channel(const Tensor& x) {
  return Tensor::empty({x.size(-1)}, DType::fp32, x.device());
}

inline Tensor reshaped(const Tensor& x, const Shape& shape) {
  return dense(x, x.dtype()).as_strided(shape, contiguous_strides(shape));
}

inline void fill(const Tensor& out, double value) {
  const Tensor number = copy(Tensor::borrow(&value, {}, DType::fp64), out.dtype(), Device::cpu);
  copy_values(out, broadcast(number, out.shape()));
}

inline Tensor full(const Shape& shape, double value, DType dtype, Device device) {
  Tensor out = Tensor::empty(shape, dtype, device);
  fill(out, value);
  return out;
}

/// Kernels take floats only. Integers go through fp64, which is exact up to 2^53.
inline DType kernel_dtype(DType dtype) { return is_floating(dtype) ? dtype : DType::fp64; }

/// Broadcasts and promotes. Arithmetic on integers of any width gives int64.
inline Tensor elementwise(const char* op, Elementwise function, const Tensor& a, const Tensor& b) {
  const Shape shape = broadcast_shapes(a.shape(), b.shape(), op);
  const DType dtype = promote(promote(a.dtype(), b.dtype()), DType::int64);
  Tensor out = Tensor::empty(shape, kernel_dtype(dtype), a.device());
  launch(&Backend::elementwise, out, function, broadcast(converted(a, out.dtype()), shape),
         broadcast(converted(b, out.dtype()), shape));
  return converted(out, dtype);
}

/// `shape` as [before, axes first to last, after].
inline Shape around(const Shape& shape, int first, int last) {
  const Index* sizes = shape.begin();
  return {Shape(sizes, sizes + first).count(), Shape(sizes + first, sizes + last + 1).count(),
          Shape(sizes + last + 1, shape.end()).count()};
}

/// Reduces every axis that `shape` lacks or gives the size 1, a run of neighbours at a time.
inline Tensor reduce_to(const Tensor& x, const Shape& shape, Reduction reduction) {
  const DType dtype = promote(x.dtype(), DType::int64);
  if (x.count() == 0) return full(shape, 0, dtype, x.device());
  const auto goes = [&](int axis) {
    return x.rank() - axis > shape.rank() || shape[axis - x.rank()] == 1;
  };
  Tensor result = converted(x, accumulator_of(kernel_dtype(dtype)));
  for (int last = x.rank() - 1; last >= 0; --last) {
    if (!goes(last) || x.size(last) == 1) continue;
    Shape smaller = result.shape().with(last, 1);
    int first = last;
    while (first > 0 && goes(first - 1)) smaller[--first] = 1;
    Tensor out = Tensor::empty(smaller, result.dtype(), x.device());
    launch(&Backend::reduce, out, reduction, reshaped(result, around(result.shape(), first, last)));
    result = out;
    last = first;
  }
  const bool unchanged = x.count() == shape.count();  // a result never shares its input's memory
  return reshaped(unchanged ? copy(x, dtype, x.device()) : converted(result, dtype), shape);
}

}  // namespace tiny_ortho::raw
