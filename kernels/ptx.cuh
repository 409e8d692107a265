// The few instructions that the kernels need beyond plain C++. Everything that depends on the
// hardware is here, so that tests/cuda_host/ can run the same kernels on models of these.
//
// Each function that says "warp" must be reached by all 32 lanes together. A lane's number splits
// into group = lane / 4 and pair = lane % 4, and a uint32_t holds two neighbouring bf16 values.
#pragma once

#include <cuda_runtime.h>

#include <cstdint>

#include "tiny_ortho/core/dtype.hpp"

#ifndef __CUDACC__
#include <ptx_model.hpp>
#else

// Before sm_80 these instructions do not exist, and no kernel that has them is launched.
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800
#define TINY_ORTHO_SM80(...) __trap()
#else
#define TINY_ORTHO_SM80(...) asm volatile(__VA_ARGS__)
#endif

namespace tiny_ortho::cuda {

/// The block's shared memory, of the size that its launch asked for. It is aligned to 128 bytes.
template <class T>
__device__ __forceinline__ T* shared_memory() {
  extern __shared__ __align__(128) unsigned char shared_bytes[];
  return reinterpret_cast<T*>(shared_bytes);
}

__device__ __forceinline__ std::uint32_t shared_address(const void* pointer) {
  return static_cast<std::uint32_t>(__cvta_generic_to_shared(pointer));
}

/// Warp: the value of lane (lane ^ mask).
template <class T>
__device__ __forceinline__ T shuffle_xor(T value, int mask) {
  return __shfl_xor_sync(0xFFFFFFFFU, value, mask);
}

/// Warp: the value of lane `source`.
template <class T>
__device__ __forceinline__ T shuffle(T value, int source) {
  return __shfl_sync(0xFFFFFFFFU, value, source);
}

/// Warp: c[16×8] += a[16×16] b[16×8] on the tensor cores, in bf16 with fp32 sums. A lane holds
///   a[0..3]  rows group, group + 8, group, group + 8; columns 2 pair, 2 pair, and those + 8
///   b0, b1   column group; rows 2 pair, and 2 pair + 8
///   c[0..3]  rows group, group, group + 8, group + 8; columns 2 pair and 2 pair + 1, twice
__device__ __forceinline__ void mma(float (&c)[4], const std::uint32_t (&a)[4], std::uint32_t b0,
                                    std::uint32_t b1) {
  TINY_ORTHO_SM80(
      "mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 "
      "{%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
      : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}

/// Warp: four 8×8 bf16 matrices from shared memory. Lane 8 i + r points to the 16 aligned bytes of
/// row r of matrix i. Each lane gets, in to[i], row `group` and columns 2 pair, 2 pair + 1.
__device__ __forceinline__ void load_matrices(std::uint32_t (&to)[4], const void* row) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
               : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
               : "r"(shared_address(row))
               : "memory");
}

/// The same, but each lane gets column `group` and rows 2 pair, 2 pair + 1.
__device__ __forceinline__ void load_matrices_transposed(std::uint32_t (&to)[4], const void* row) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0,%1,%2,%3}, [%4];"
               : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
               : "r"(shared_address(row))
               : "memory");
}

/// Starts to copy 16 aligned bytes from global to shared memory, or to write zeros if not `valid`.
/// Before sm_80 it copies at once, which leaves nothing to commit or wait for.
__device__ __forceinline__ void copy_async(void* to, const void* from, bool valid = true) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800
  *static_cast<uint4*>(to) = valid ? __ldg(static_cast<const uint4*>(from)) : uint4{};
#else
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared_address(to)), "l"(from),
               "r"(valid ? 16 : 0)
               : "memory");
#endif
}

/// Closes this thread's group of copies.
__device__ __forceinline__ void commit_copies() {
#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 800
  asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

/// Waits until at most `Pending` of this thread's groups are unfinished. Other threads see the
/// bytes only after a barrier as well.
template <int Pending>
__device__ __forceinline__ void wait_for_copies() {
#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_group %0;" ::"n"(Pending) : "memory");
#endif
}

/// Two floats rounded to bf16, with `first` in the low half, which is the lower address.
__device__ __forceinline__ std::uint32_t pack_bf16(float first, float second) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800
  return BFloat16(first).bits | std::uint32_t{BFloat16(second).bits} << 16U;
#else
  std::uint32_t packed;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(packed) : "f"(second), "f"(first));
  return packed;
#endif
}

/// 2^x to within 2 units in the last place, in one instruction.
__device__ __forceinline__ float fast_exp2(float x) {
  float power;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(x));
  return power;
}

template <class... Parameters, class... Arguments>
void start_kernel(void (*kernel)(Parameters...), dim3 blocks, dim3 threads, int shared_bytes,
                  cudaStream_t stream, const Arguments&... arguments) {
  kernel<<<blocks, threads, shared_bytes, stream>>>(arguments...);
}

}  // namespace tiny_ortho::cuda

#endif
