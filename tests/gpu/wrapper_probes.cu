// Each probe shows what one wrapper does, lane by lane, and knows nothing of what it should do.
#include "wrapper_probes.hpp"

#include "launch.cuh"
#include "numbers.cuh"

namespace gpu_checks {
namespace {

using namespace tiny_ortho;
using namespace tiny_ortho::cuda;
using Values = Pack<float, probe_values>;

__device__ Values own_values(const float* in) {
  return Values::load(in + threadIdx.x * probe_values);
}
__device__ void report(const Values& values, float* out) {
  values.store(out + threadIdx.x * probe_values);
}

// By plain arithmetic, so that a fault in pack_bf16 shows in its own probe alone.
__device__ std::uint32_t pair_at(const Values& values, int i) {
  return __float_as_uint(values[2 * i]) >> 16U | __float_as_uint(values[2 * i + 1]);
}

__device__ void set_pair(Values& values, int i, std::uint32_t pair) {
  values[2 * i] = first_bf16(pair);
  values[2 * i + 1] = second_bf16(pair);
}

__global__ void probe_shuffle(float* out, const float* in) {
  Values values = own_values(in);
  for (int i = 0; i < probe_values; ++i)
    values[i] = shuffle(values[i], (threadIdx.x * i + 5) % warp_size);
  report(values, out);
}

__global__ void probe_shuffle_xor(float* out, const float* in) {
  Values values = own_values(in);
  for (int i = 0; i < probe_values; ++i) values[i] = shuffle_xor(values[i], i + 1);
  report(values, out);
}

__global__ void probe_mma(float* out, const float* in) {
  const Values given = own_values(in);
  const std::uint32_t a[4] = {pair_at(given, 0), pair_at(given, 1), pair_at(given, 2),
                              pair_at(given, 3)};
  float c[4] = {given[12], given[13], given[14], given[15]};
  mma(c, a, pair_at(given, 4), pair_at(given, 5));
  report({c[0], c[1], c[2], c[3]}, out);
}

template <bool Transposed>
__global__ void probe_load_matrices(float* out, const float* in) {
  const Values given = own_values(in);
  auto* rows = shared_memory<uint4>();
  rows[threadIdx.x] = {pair_at(given, 0), pair_at(given, 1), pair_at(given, 2), pair_at(given, 3)};
  __syncthreads();
  std::uint32_t loaded[4];
  const uint4* row = rows + threadIdx.x * 27 % probe_threads;  // a matrix's rows may lie anywhere
  if constexpr (Transposed) {
    load_matrices_transposed(loaded, row);
  } else {
    load_matrices(loaded, row);
  }
  Values values{};
  for (int i = 0; i < 4; ++i) set_pair(values, i, loaded[i]);
  report(values, out);
}

// Four groups of one copy each, a third of them zeros. Each is read by another thread as soon as
// its wait allows.
__global__ void probe_copy_async(float* out, const float* in) {
  auto* shared = shared_memory<float>();
  report(own_values(in), shared);  // so that the zeros have something to overwrite
  __syncthreads();
  const unsigned other = (probe_threads - 1 - threadIdx.x) * probe_values;
  for (unsigned i = 0; i < probe_values; i += 4) {
    copy_async(shared + other + i, in + threadIdx.x * probe_values + i, (threadIdx.x + i) % 3 != 0);
    commit_copies();
  }
  wait_for_copies<2>();
  __syncthreads();
  Values values{};
  for (int i = 0; i < 8; ++i) values[i] = shared[threadIdx.x * probe_values + i];
  wait_for_copies<0>();
  __syncthreads();
  for (int i = 8; i < probe_values; ++i) values[i] = shared[threadIdx.x * probe_values + i];
  report(values, out);
}

__global__ void probe_pack_bf16(float* out, const float* in) {
  Values values = own_values(in);
  for (int i = 0; i < probe_values / 2; ++i)
    set_pair(values, i, pack_bf16(values[2 * i], values[2 * i + 1]));
  report(values, out);
}

__global__ void probe_fast_exp2(float* out, const float* in) {
  Values values = own_values(in);
  for (float& value : values.values) value = fast_exp2(value);
  report(values, out);
}

Tensor run(void (*probe)(float*, const float*), const Tensor& in) {
  Tensor out = new_tensor(in.shape());
  const Grid grid{1, probe_threads, probe_threads * sizeof(Values)};
  launch(probe, grid, output<float>(out), input<float>(in));
  return out;
}

}  // namespace

StateDict run_probes(const Tensor& integers, const Tensor& reals) {
  StateDict results{{"shuffle", run(probe_shuffle, reals)},
                    {"shuffle_xor", run(probe_shuffle_xor, reals)},
                    {"load_matrices", run(probe_load_matrices<false>, integers)},
                    {"load_matrices_transposed", run(probe_load_matrices<true>, integers)},
                    {"pack_bf16", run(probe_pack_bf16, reals)},
                    {"fast_exp2", run(probe_fast_exp2, reals)}};
  if (device_facts().has_tensor_cores()) {
    results["mma"] = run(probe_mma, integers);
    results["copy_async"] = run(probe_copy_async, integers);
  }
  return results;
}

}  // namespace gpu_checks
