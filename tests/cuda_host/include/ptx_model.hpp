// Host models of the wrappers in kernels/ptx.cuh, which describes each.
#pragma once

#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>

#include "../emulator.hpp"
#include "tiny_ortho/core/dtype.hpp"

namespace cuda_host {

// Where value `i` of a lane's part of an mma operand lies in the whole matrix.
struct Place {
  int row, column;
};
constexpr Place place_in_a(int lane, int i) {
  return {lane / 4 + i / 2 % 2 * 8, lane % 4 * 2 + i % 2 + i / 4 * 8};
}
constexpr Place place_in_b(int lane, int i) { return {lane % 4 * 2 + i % 2 + i / 2 * 8, lane / 4}; }
constexpr Place place_in_c(int lane, int i) { return {lane / 4 + i / 2 * 8, lane % 4 * 2 + i % 2}; }

struct MmaOperands {
  float* c;
  const std::uint32_t* a;
  std::array<std::uint32_t, 2> b;
};
void mma(void* const* operands);

struct LoadOperands {
  std::uint32_t* to;
  const void* row;
  bool transposed;
};
void load_matrices(void* const* operands);

struct ShuffleOperands {
  std::uint64_t value;
  int source;
  std::uint64_t result;
};
void shuffle(void* const* operands);

}  // namespace cuda_host

namespace tiny_ortho::cuda {

template <class T>
T* shared_memory() {
  return reinterpret_cast<T*>(cuda_host::shared_memory());
}

template <class T>
T shuffle(T value, int source, int line = __builtin_LINE()) {
  cuda_host::ShuffleOperands operands{0, source & 31, 0};
  std::memcpy(&operands.value, &value, sizeof value);
  cuda_host::together(cuda_host::shuffle, &operands, line);
  std::memcpy(&value, &operands.result, sizeof value);
  return value;
}

template <class T>
T shuffle_xor(T value, int mask, int line = __builtin_LINE()) {
  return shuffle(value, static_cast<int>(threadIdx.x) ^ mask, line);
}

inline void mma(float (&c)[4], const std::uint32_t (&a)[4], std::uint32_t b0, std::uint32_t b1,
                int line = __builtin_LINE()) {
  cuda_host::MmaOperands operands{c, a, {b0, b1}};
  cuda_host::together(cuda_host::mma, &operands, line);
}

inline void load_matrices(std::uint32_t (&to)[4], const void* row, int line = __builtin_LINE(),
                          bool transposed = false) {
  cuda_host::check_shared(row, 16, "load_matrices");
  cuda_host::LoadOperands operands{to, row, transposed};
  cuda_host::together(cuda_host::load_matrices, &operands, line);
}

inline void load_matrices_transposed(std::uint32_t (&to)[4], const void* row,
                                     int line = __builtin_LINE()) {
  load_matrices(to, row, line, true);
}

inline void copy_async(void* to, const void* from, bool valid = true) {
  cuda_host::start_copy(to, from, valid);
}
inline void commit_copies() { cuda_host::commit_copies(); }
template <int Pending>
void wait_for_copies() {
  cuda_host::wait_for_copies(Pending);
}

inline std::uint32_t pack_bf16(float first, float second) {
  return BFloat16(first).bits | std::uint32_t{BFloat16(second).bits} << 16U;
}

inline float fast_exp2(float x) { return x < -126 ? 0 : std::exp2(x); }

template <class... Parameters, class... Arguments>
void start_kernel(void (*kernel)(Parameters...), dim3 blocks, dim3 threads, int shared_bytes,
                  cudaStream_t stream, const Arguments&... arguments) {
  // NOLINTNEXTLINE(bugprone-sizeof-expression): some are pointers, and their size is meant
  static_assert((sizeof(Parameters) + ... + 0) <= 4096, "a kernel's arguments must fit in 4 KB");
  cuda_host::launch(reinterpret_cast<const void*>(kernel), blocks, threads, shared_bytes, stream,
                    [=] { kernel(arguments...); });
}

}  // namespace tiny_ortho::cuda
