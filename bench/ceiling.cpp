#include <benchmark/benchmark.h>

#include "cases.hpp"
#include "tiny_ortho/cpu/dispatch.hpp"
#include "tiny_ortho/cpu/thread_pool.hpp"

namespace bench {
namespace {

constexpr int chains = 12;  // independent sums, enough to hide a multiply-add's latency
constexpr int rounds = 1 << 17;

// `Wide` is a vector of the compiler's, which takes its instructions from the calling function.
template <class Wide>
[[gnu::always_inline]] inline double multiply_add_only() {
  float seed = 0.5F;
  benchmark::DoNotOptimize(seed);
  const Wide factor = Wide{} + seed;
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
  benchmark::DoNotOptimize(total);
  return 2.0 * rounds * chains * sizeof(Wide) / sizeof(float);
}

template <int Lanes>
struct Floats {
  using Type [[gnu::vector_size(Lanes * sizeof(float))]] = float;
};

#ifdef __x86_64__
[[gnu::target("avx512f")]] double on_avx512() { return multiply_add_only<Floats<16>::Type>(); }
[[gnu::target("avx2,fma")]] double on_avx2() { return multiply_add_only<Floats<8>::Type>(); }
#endif

// Does one batch of multiply-adds, and gives its floating-point operations.
double run_batch() {
#ifdef __x86_64__
  using tiny_ortho::cpu::InstructionSet;
  if (tiny_ortho::cpu::instruction_set() == InstructionSet::avx512) return on_avx512();
  if (tiny_ortho::cpu::instruction_set() == InstructionSet::avx2) return on_avx2();
#endif
  return multiply_add_only<Floats<4>::Type>();
}

}  // namespace

Work ceiling() {
  const int batches = 64 * tiny_ortho::thread_count();
  return {[=] { tiny_ortho::parallel_for(batches, [](tiny_ortho::Index) { run_batch(); }); },
          batches * run_batch()};
}

}  // namespace bench
