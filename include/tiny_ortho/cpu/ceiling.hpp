// The most arithmetic that this processor can do: multiply-adds from registers alone.
#pragma once

#include <algorithm>
#include <chrono>

#ifdef __x86_64__
#include <immintrin.h>
#endif

#include "tiny_ortho/cpu/dispatch.hpp"
#include "tiny_ortho/cpu/thread_pool.hpp"

namespace tiny_ortho::cpu {

namespace internal {

template <int Lanes>
struct Register {
  using Type [[gnu::vector_size(Lanes * sizeof(float))]] = float;
};

// Gives its floating-point operations. It takes its instructions from the calling function.
template <int Lanes>
[[gnu::always_inline]] inline double multiply_add_only() {
  using Wide = typename Register<Lanes>::Type;
  constexpr int chains = 12;  // independent sums, enough to hide a multiply-add's latency
  constexpr int rounds = 1 << 17;
  volatile float opaque = 0.5F;  // so that the compiler can neither foresee nor drop the work
  const Wide factor = Wide{} + opaque;
  Wide sums[chains];
#pragma GCC unroll 12
  for (int i = 0; i < chains; ++i) sums[i] = factor * static_cast<float>(i);
  for (int round = 0; round < rounds; ++round) {
#pragma GCC unroll 12
    for (Wide& sum : sums) sum = sum * factor + factor;
  }
  Wide total{};
#pragma GCC unroll 12
  for (const Wide& sum : sums) total += sum;
  for (int lane = 0; lane < Lanes; ++lane) opaque = total[lane];
  return 2.0 * rounds * chains * Lanes;
}

#ifdef __x86_64__
[[gnu::target("avx512f")]] inline double multiply_add_avx512() { return multiply_add_only<16>(); }
[[gnu::target("avx2,fma")]] inline double multiply_add_avx2() { return multiply_add_only<8>(); }

[[gnu::target("avx512f,avx512bf16")]] inline double multiply_add_pairs() {
  constexpr int chains = 16;
  constexpr int rounds = 1 << 16;
  volatile float opaque = 0.5F;
  __m512 words = _mm512_set1_ps(opaque);
  asm("" : "+v"(words));  // Clang 16 crashes if it can see that they repeat
  const auto pairs = reinterpret_cast<__m512bh>(words);
  __m512 sums[chains];
#pragma GCC unroll 16
  for (__m512& sum : sums) sum = _mm512_set1_ps(opaque);
  for (int round = 0; round < rounds; ++round) {
#pragma GCC unroll 16
    for (__m512& sum : sums) sum = _mm512_dpbf16_ps(sum, pairs, pairs);
  }
#pragma GCC unroll 16
  for (const __m512& sum : sums) opaque = sum[0];
  return 2.0 * rounds * chains * 32;
}
#endif

inline double multiply_add_batch([[maybe_unused]] DType dtype) {
#ifdef __x86_64__
  if (dtype == DType::bf16 && instruction_set() == InstructionSet::avx512_bf16)
    return multiply_add_pairs();
  if (instruction_set() >= InstructionSet::avx512) return multiply_add_avx512();
  if (instruction_set() == InstructionSet::avx2) return multiply_add_avx2();
#endif
  return multiply_add_only<4>();
}

}  // namespace internal

/// Keeps every thread at its ceiling for some milliseconds, and gives the operations done.
inline double run_at_ceiling(DType dtype = DType::fp32) {
  std::vector<double> done(Index{64} * thread_count());
  parallel_for(std::ssize(done), [&](Index i) { done[i] = internal::multiply_add_batch(dtype); });
  return done[0] * static_cast<double>(done.size());
}

/// Floating-point operations per second: the best of three tries.
inline double measure_ceiling(DType dtype = DType::fp32) {
  double best = 0;
  for (int attempt = 0; attempt < 3; ++attempt) {
    const auto start = std::chrono::steady_clock::now();
    const double flops = run_at_ceiling(dtype);
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    best = std::max(best, flops / taken.count());
  }
  return best;
}

}  // namespace tiny_ortho::cpu
