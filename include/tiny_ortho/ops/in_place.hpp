// Changing a tensor's values. None of this goes on the tape, so it is refused wherever a gradient
// would be lost: change parameters under NoGrad.
#pragma once

#include "tiny_ortho/ops/elementwise.hpp"

namespace tiny_ortho {

/// Overwrites `target`, which may be a view, broadcasting and converting `source` to fit.
inline void assign(const Tensor& target, const Operand& source) {
  const Tensor values = source.beside(target);
  require(!grad_enabled() || !(target.requires_grad() || values.requires_grad()),
          "assign: a change in place is not on the tape, so it would lose a gradient; ",
          "compute a new tensor, or use NoGrad");
  require(broadcast_shapes(target.shape(), values.shape(), "assign") == target.shape(),
          "assign: ", values.shape(), " does not fit into ", target.shape());
  for (int axis = 0; axis < target.rank(); ++axis) {
    require(target.size(axis) <= 1 || target.stride(axis) != 0 || target.count() == 0,
            "assign: the target is an expanded view, whose elements share memory; clone() it");
  }
  const bool overlaps = &values.storage() == &target.storage();
  copy_values(target, raw::broadcast(overlaps ? clone(values) : values, target.shape()));
}

inline Tensor& operator+=(Tensor& x, const Operand& y) { return assign(x, x + y), x; }
inline Tensor& operator-=(Tensor& x, const Operand& y) { return assign(x, x - y), x; }
inline Tensor& operator*=(Tensor& x, const Operand& y) { return assign(x, x * y), x; }
inline Tensor& operator/=(Tensor& x, const Operand& y) { return assign(x, x / y), x; }

}  // namespace tiny_ortho
