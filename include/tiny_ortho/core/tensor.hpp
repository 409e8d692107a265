// The tensor: a strided view of some storage, and its place on the tape.
#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "tiny_ortho/core/dtype.hpp"
#include "tiny_ortho/core/error.hpp"
#include "tiny_ortho/core/scopes.hpp"
#include "tiny_ortho/core/shape.hpp"
#include "tiny_ortho/core/storage.hpp"

namespace tiny_ortho {

struct Node;  // an entry on the tape: autograd/node.hpp

/// A shared handle: copying a Tensor copies no values, and both copies see every change.
/// Element (i, j, ...) lies at `offset + i * stride(0) + j * stride(1) + ...` in the storage.
class Tensor {
 public:
  /// An undefined tensor, which stands for "none" in optional arguments.
  Tensor() = default;

  /// Uninitialised values.
  static Tensor empty(const Shape& shape, DType dtype = DType::fp32,
                      Device device = default_device()) {
    return {std::make_shared<Storage>(byte_count(shape, dtype), device), dtype, shape,
            contiguous_strides(shape), 0};
  }

  /// The room that such a tensor takes.
  static Index byte_count(const Shape& shape, DType dtype) {
    constexpr Index most_elements = Index{1} << 48;  // keeps sizes in bytes from overflowing
    require(shape.count() <= most_elements, "tensor: ", shape, " is too large");
    return shape.count() * size_of(dtype);
  }

  /// A CPU tensor with a copy of `values`, in row-major order.
  template <class T>
  static Tensor from(const std::vector<T>& values, const Shape& shape) {
    require(std::ssize(values) == shape.count(), "tensor: ", values.size(),
            " values do not fill the shape ", shape);
    Tensor tensor = empty(shape, dtype_of<T>(), Device::cpu);
    std::copy(values.begin(), values.end(), tensor.mutable_data<T>());
    return tensor;
  }

  template <class T>
  static Tensor from(const std::vector<T>& values) {
    return from(values, {std::ssize(values)});
  }

  /// A read-only CPU tensor on the caller's memory. `owner`, if given, keeps that memory alive.
  static Tensor borrow(const void* values, const Shape& shape, DType dtype,
                       std::shared_ptr<const void> owner = nullptr) {
    return {std::make_shared<Storage>(values, std::move(owner)), dtype, shape,
            contiguous_strides(shape), 0};
  }

  /// The values of a contiguous CPU tensor, which are copied only when this one is first written.
  static Tensor copy_on_write(const Tensor& x) {
    require(x.device() == Device::cpu && x.is_contiguous(),
            "copy_on_write: expected a contiguous CPU tensor");
    return {std::make_shared<Storage>(x.bytes(), x.count() * size_of(x.dtype()), x.state().storage),
            x.dtype(), x.shape(), contiguous_strides(x.shape()), 0};
  }

  bool defined() const { return state_ != nullptr; }
  const Shape& shape() const { return state().shape; }
  const Strides& strides() const { return state().strides; }
  int rank() const { return shape().rank(); }
  Index size(Index axis) const { return shape()[axis]; }
  Index stride(Index axis) const { return strides()[axis]; }
  Index count() const { return shape().count(); }
  DType dtype() const { return state().dtype; }
  Device device() const { return storage().device(); }
  const Storage& storage() const { return *state().storage; }

  /// Whether the elements lie in row-major order with no gaps.
  bool is_contiguous() const {
    Index step = 1;
    for (int axis = rank() - 1; axis >= 0; step *= size(axis--)) {
      if (size(axis) != 1 && stride(axis) != step) return count() == 0;
    }
    return true;
  }

  /// Whether no other tensor can see these values, so that they may be overwritten.
  bool is_sole_owner() const {
    return state_.use_count() == 1 && state_->storage.use_count() == 1 && !storage().read_only();
  }

  /// The first element. Follow `strides()` from there, unless the tensor is contiguous.
  template <class T>
  const T* data() const {
    check_element_type<T>();
    return static_cast<const T*>(bytes());
  }

  /// The same, for writing. Ask again for each change, since asking is what marks it as changed.
  template <class T>
  T* mutable_data() {
    check_element_type<T>();
    return static_cast<T*>(mutable_bytes());
  }

  const void* bytes() const { return storage().read() + state().offset * size_of(dtype()); }
  void* mutable_bytes() { return state().storage->write() + state().offset * size_of(dtype()); }

  /// Another view of the same storage, starting `shift` elements on. It is unchecked, and not on
  /// the tape: the ops in ops/views.hpp are the safe way.
  Tensor as_strided(const Shape& shape, const Strides& strides, Index shift = 0) const {
    return {state().storage, dtype(), shape, strides, state().offset + shift};
  }

  /// The same values, cut off from the tape.
  Tensor detach() const { return as_strided(shape(), strides()); }

  /// Makes every copy of this handle refer to `other`'s values, as moving a model must.
  void rebind(const Tensor& other) { state() = other.state(); }

  /// The same, but it keeps its place on the tape, and stays constant if it was.
  void replace_values(Tensor values) {
    values.storage().set_constant(storage().is_constant());
    values.set_node(node());
    rebind(values);
  }

  /// Says that every value is about to be written, so that `copy_on_write` need copy none.
  void forget_values() { state().storage->forget(byte_count(shape(), dtype())); }

  bool requires_grad() const { return defined() && state_->node != nullptr; }
  const std::shared_ptr<Node>& node() const { return state().node; }
  void set_node(std::shared_ptr<Node> node) { state().node = std::move(node); }

  // Defined in cpu/backend.hpp, beside the default back end.

  /// The values in row-major order, converted to T.
  template <class T = float>
  std::vector<T> to_vector() const;
  /// The value of a tensor with one element.
  template <class T = double>
  T item() const;

  // Defined in autograd/.

  /// Makes this a leaf of the tape whose gradient `backward` collects, or stops that.
  inline Tensor& set_requires_grad(bool required = true);
  /// What `backward` has collected so far; undefined if nothing.
  inline Tensor grad() const;
  inline void clear_grad();
  /// Adds this scalar's gradient to `grad()` of every leaf that it depends on.
  inline void backward() const;

 private:
  struct State {
    std::shared_ptr<Storage> storage;
    DType dtype;
    Shape shape;
    Strides strides;
    Index offset;
    std::shared_ptr<Node> node;
  };

  Tensor(std::shared_ptr<Storage> storage, DType dtype, const Shape& shape, const Strides& strides,
         Index offset)
      : state_(std::make_shared<State>(
            State{std::move(storage), dtype, shape, strides, offset, nullptr})) {}

  State& state() const {
    require(defined(), "tensor: this tensor is undefined");
    return *state_;
  }

  template <class T>
  void check_element_type() const {
    require(dtype() == dtype_of<T>(), "tensor: it holds ", dtype(), ", not ", dtype_of<T>());
  }

  std::shared_ptr<State> state_;
};

/// Tensors by name: the state of a model or an optimiser, or the contents of a file.
using StateDict = std::map<std::string, Tensor>;

}  // namespace tiny_ortho
