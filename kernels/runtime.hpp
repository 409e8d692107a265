// The host's side of the GPU: the device, its one stream of work, and launching a kernel on it.
#pragma once

#include <cuda_runtime.h>

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <memory>

#include "device.hpp"
#include "tiny_ortho/core/backend.hpp"

namespace tiny_ortho::cuda {

/// Throws an Error that names `what` unless `status` is success.
void check(cudaError_t status, const char* what);

/// All kernels run in order on this stream. So freed memory can be handed out again at once: its
/// next user cannot start before its last one ends.
cudaStream_t stream();

/// Any one kernel, to ask what they were all compiled for.
const void* some_kernel();

cudaStream_t new_stream();
/// Host memory that the GPU can reach directly. It lasts until the program ends.
void* new_pinned(std::size_t bytes);

std::shared_ptr<void> allocate(Index bytes);
/// Before anything else is used.
void choose_gpu(int number);
Index room_on_gpu();
void synchronize();

/// Host and device memory, both contiguous. An upload returns before it ends.
void upload(void* to, const void* from, Index bytes);
void download(void* to, const void* from, Index bytes);

/// Where a kernel reports a bad index, as {found, index, limit}. The next wait throws for it.
Index* bad_index_report();

/// Records the kernels that `work` launches, without running them, and gives a function that runs
/// them all in one launch. The memory that they use stays theirs for as long as it exists.
std::function<void()> record(const std::function<void()>& work);
bool is_recording();

/// A function of a shared library that is opened at first use, since cuBLASLt and cuDNN are slow
/// to load and most runs need neither. Throws if either is missing.
void* library_function(const char* library, const char* name);
#define TINY_ORTHO_IMPORT(library, function)                                              \
  [] {                                                                                    \
    static void* const symbol = ::tiny_ortho::cuda::library_function(library, #function); \
    return reinterpret_cast<decltype(&(function))>(symbol);                               \
  }()

inline Tensor new_tensor(const Shape& shape, DType dtype = DType::fp32) {
  return Tensor::empty(shape, dtype, Device::cuda);
}

/// The values of an optional tensor, or null.
template <class T>
const T* input(const Tensor& x) {
  return x.defined() ? x.data<T>() : nullptr;
}
template <class T>
T* output(Tensor& x) {
  return x.defined() ? x.mutable_data<T>() : nullptr;
}

/// Whether each defined tensor starts on a multiple of 16 bytes. A view may start anywhere.
inline bool all_aligned(std::initializer_list<Tensor> tensors) {
  for (const Tensor& x : tensors) {
    if (x.defined() && reinterpret_cast<std::uintptr_t>(x.bytes()) % 16 != 0) return false;
  }
  return true;
}

/// Calls `function` with a zero of float or BFloat16. `op` refuses any other dtype.
template <class Function>
void with_float_type(const char* op, DType dtype, const Function& function) {
  if (dtype == DType::bf16) return function(BFloat16{});
  require(dtype == DType::fp32, op, ": on CUDA it takes fp32 or bf16, not ", dtype);
  function(float{});
}

}  // namespace tiny_ortho::cuda
