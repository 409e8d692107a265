// Chooses and launches the attention kernels. docs/cuda-attention.md is their map.
#include <algorithm>
#include <limits>
#include <numeric>
#include <type_traits>

#include "attention_general.cuh"
#include "attention_short.cuh"
#include "attention_tiled.cuh"
#include "kernels.hpp"
#include "launch.cuh"

namespace tiny_ortho::cuda::attention_kernels {
namespace {

int size(const Tensor& x, Index axis) { return static_cast<int>(x.size(axis)); }

// Within a head the kernels count in 32 bits, to save registers, and may point a tile past its end.
int row_stride(const Tensor& x, Index axis) {
  const Index span = (x.size(axis) + 2 * tile_size) * std::max(x.stride(axis), x.size(-1));
  require(span <= std::numeric_limits<int>::max(), "attention: on CUDA one head must span under ",
          "2^31 elements, got ", x.shape(), " with rows ", x.stride(axis), " apart");
  return static_cast<int>(x.stride(axis));
}

template <class T>
Heads<T> heads_at(T* data, const Tensor& x) {
  return {data, x.stride(0), x.stride(2), row_stride(x, 1), size(x, 1)};
}
template <class T>
Heads<const T> to_read(const Tensor& x) {
  return heads_at(input<T>(x), x);
}
template <class T>
Heads<T> to_write(Tensor& x) {
  return heads_at(output<T>(x), x);
}

Addend addend(const Tensor& x) {
  if (!x.defined()) return {};
  return {input<float>(x), x.stride(0), x.stride(1), row_stride(x, 2), size(x, 0)};
}

template <class T>
Problem<T> describe(const AttentionInputs& in) {
  return {.q = to_read<T>(in.q),
          .k = to_read<T>(in.k),
          .v = to_read<T>(in.v),
          .bias = addend(in.bias),
          .mask = addend(in.mask),
          .batch = size(in.q, 0),
          .heads = size(in.q, 2),
          .queries = size(in.q, 1),
          .keys = size(in.k, 1),
          .dim = size(in.q, 3),
          .scale = static_cast<float>(in.scale),
          .scale_log2 = static_cast<float>(in.scale * std::numbers::log2e)};
}

// Whether the card has tensor cores, and every row of these tensors is whole chunks of bf16.
bool suits_tensor_cores(std::initializer_list<Tensor> tensors) {
  for (const Tensor& x : tensors) {
    for (int axis = 0; axis < 3; ++axis) {
      if (x.size(axis) > 1 && x.stride(axis) % chunk != 0) return false;
    }
  }
  return device_facts().has_tensor_cores() && all_aligned(tensors);
}

// Calls `function` with the head size as a constant, if the tensor-core kernels are built for it.
template <class Function>
bool with_head_size(int dim, const Function& function) {
  switch (dim) {
    case 32: return function(std::integral_constant<int, 32>{});
    case 48: return function(std::integral_constant<int, 48>{});
    case 64: return function(std::integral_constant<int, 64>{});
    case 128: return function(std::integral_constant<int, 128>{});
    default: return false;
  }
}

// The size of equal parts of `count`, when there are as few as keep each within `most`.
int even_share(Index count, Index most) {
  return static_cast<int>(ceil_div(count, ceil_div(count, most)));
}

// One block for each batch item, head, and part of `count` rows.
Schedule in_parts(int batch, int count, int rows) {
  return {batch, static_cast<int>(ceil_div(count, rows)), rows};
}
Schedule in_strips(int batch, int count, Index most_strips) {
  return in_parts(batch, count, side * even_share(ceil_div(count, side), most_strips));
}

// Gives each block as many batch items with the same bias and mask as still leaves the GPU full.
template <class T>
Schedule sharing_offsets(Schedule schedule, const Problem<T>& problem) {
  if (!problem.has_offsets()) return schedule;
  const int period = std::lcm(problem.bias.period, problem.mask.period);
  const Index enough_blocks = Index{4} * device_facts().multiprocessors;
  const Index groups = ceil_div(enough_blocks, Index{period} * problem.heads * schedule.parts);
  schedule.slots = period * even_share(problem.batch / period, groups);
  return schedule;
}

Grid grid_of(const Schedule& schedule, int heads, int warps, Index shared_bytes) {
  return {dim3(static_cast<unsigned>(schedule.slots) * heads * schedule.parts), warps * warp_size,
          static_cast<int>(shared_bytes)};
}

template <class T>
Grid general_grid(const Schedule& schedule, const Problem<T>& problem) {
  Grid grid = grid_of(schedule, problem.heads, patch_threads / warp_size, patch_shared_bytes);
  grid.blocks.y = ceil_div(problem.dim, tile_size);
  return grid;
}

// A function named try_ launches nothing, and gives false, if the card has too little room.

template <int Dim>
bool try_short_forward(const Problem<BFloat16>& problem, const Results<BFloat16>& results) {
  // With few heads, split their queries too, though each part must then read all the keys.
  const Index parts =
      ceil_div(Index{2} * device_facts().multiprocessors, Index{problem.batch} * problem.heads);
  const Index strips = std::clamp<Index>(ceil_div(problem.queries, side * parts), 4, 16);
  const Schedule schedule =
      sharing_offsets(in_strips(problem.batch, problem.queries, strips), problem);
  const Index bytes = short_forward_bytes(problem, schedule.rows);
  // Two blocks must fit, so that one can compute while the other loads.
  if (2 * bytes > device_facts().shared_bytes) return false;
  const int warps = even_share(schedule.rows / side, most_warps);
  launch(attention_short_forward<Dim>, grid_of(schedule, problem.heads, warps, bytes), problem,
         results, schedule);
  return true;
}

template <int Dim>
bool try_tiled_forward(const Problem<BFloat16>& problem, const Results<BFloat16>& results) {
  const Schedule schedule = in_strips(problem.batch, problem.queries, tiled_forward_warps);
  const Index bytes = tiled_forward_bytes<Dim>(schedule.rows);
  if (bytes > device_facts().shared_bytes) return false;
  launch(attention_tiled_forward<Dim>,
         grid_of(schedule, problem.heads, schedule.rows / side, bytes), problem, results, schedule);
  return true;
}

template <class T>
void general_forward(const Problem<T>& problem, const Results<T>& results) {
  const Schedule schedule = in_parts(problem.batch, problem.queries, tile_size);
  launch(attention_general_forward<T>, general_grid(schedule, problem), problem, results, schedule);
}

// Has `run` launch a kernel with room for each slot's share of the bias's gradient, and sums those.
template <class T, class Run>
void with_bias_sums(Tensor& grad_bias, Gradients<T> grads, const Schedule& schedule,
                    const Run& run) {
  const Index shares = grad_bias.defined() ? schedule.slots / grad_bias.size(0) : 1;
  Tensor partial_sums = shares > 1 ? new_tensor({shares, grad_bias.count()}) : grad_bias;
  grads.bias = output<float>(partial_sums);
  run(grads);
  if (shares > 1) sum_partials(grad_bias, partial_sums);
}

template <int Dim>
bool try_short_backward(const Problem<BFloat16>& problem, const Gradients<BFloat16>& grads,
                        Tensor& grad_bias) {
  const Index bytes = short_backward_bytes(problem, grad_bias.defined());
  if (bytes > device_facts().shared_bytes) return false;
  const Schedule schedule = sharing_offsets({problem.batch, 1, problem.keys}, problem);
  const int warps = even_share(ceil_div(std::max(problem.queries, problem.keys), side), most_warps);
  with_bias_sums(grad_bias, grads, schedule, [&](const Gradients<BFloat16>& all) {
    launch(attention_short_backward<Dim>, grid_of(schedule, problem.heads, warps, bytes), problem,
           all, schedule);
  });
  return true;
}

// The tiled and the general backward passes: a kernel over queries, and then one over keys.
template <class T, class OverQueries, class OverKeys, class Split, class GridFor>
void backward_in_two(OverQueries over_queries, OverKeys over_keys, const Problem<T>& problem,
                     const Gradients<T>& grads, Tensor& grad_bias, const Split& split,
                     const GridFor& grid) {
  Tensor room = new_tensor({problem.batch, problem.heads, problem.queries, 2});
  auto* const totals = reinterpret_cast<RowTotals*>(output<float>(room));
  Schedule queries = split(problem.queries);
  if (grad_bias.defined()) queries = sharing_offsets(queries, problem);
  with_bias_sums(grad_bias, grads, queries, [&](const Gradients<T>& all) {
    launch(over_queries, grid(queries), problem, all, totals, queries);
  });
  const Schedule keys = split(problem.keys);
  launch(over_keys, grid(keys), problem, grads, totals, keys);
}

template <int Dim>
bool try_tiled_backward(const Problem<BFloat16>& problem, const Gradients<BFloat16>& grads,
                        Tensor& grad_bias) {
  const Index bytes = tiled_backward_bytes<Dim>(tiled_backward_warps * side);
  if (bytes > device_facts().shared_bytes) return false;
  backward_in_two(
      attention_tiled_backward_queries<Dim>, attention_tiled_backward_keys<Dim>, problem, grads,
      grad_bias, [&](int count) { return in_strips(problem.batch, count, tiled_backward_warps); },
      [&](const Schedule& s) { return grid_of(s, problem.heads, s.rows / side, bytes); });
  return true;
}

template <class T>
void general_backward(const Problem<T>& problem, const Gradients<T>& grads, Tensor& grad_bias) {
  backward_in_two(
      attention_general_backward_queries<T>, attention_general_backward_keys<T>, problem, grads,
      grad_bias, [&](int count) { return in_parts(problem.batch, count, tile_size); },
      [&](const Schedule& s) { return general_grid(s, problem); });
}

}  // namespace
}  // namespace tiny_ortho::cuda::attention_kernels

namespace tiny_ortho::cuda {

void attention(Tensor& out, Tensor& log_sum, const AttentionInputs& inputs) {
  using namespace attention_kernels;
  with_float_type("attention", out.dtype(), [&]<class T>(T /*zero*/) {
    const Problem<T> problem = describe<T>(inputs);
    const Results<T> results{to_write<T>(out), output<float>(log_sum)};
    if constexpr (std::is_same_v<T, BFloat16>) {
      const auto try_both = [&](auto dim) {
        constexpr int head_size = decltype(dim)::value;
        return try_short_forward<head_size>(problem, results) ||
               try_tiled_forward<head_size>(problem, results);
      };
      const bool suits = suits_tensor_cores({inputs.q, inputs.k, inputs.v, out});
      if (suits && with_head_size(problem.dim, try_both)) return;
    }
    general_forward(problem, results);
  });
}

void attention_backward(Tensor& grad_q, Tensor& grad_k, Tensor& grad_v, Tensor& grad_bias,
                        const Tensor& grad, const Tensor& output, const Tensor& log_sum,
                        const AttentionInputs& inputs) {
  using namespace attention_kernels;
  with_float_type("attention", output.dtype(), [&]<class T>(T /*zero*/) {
    const Problem<T> problem = describe<T>(inputs);
    const Gradients<T> grads{.grad_out = to_read<T>(grad),
                             .out = to_read<T>(output),
                             .log_sum = input<float>(log_sum),
                             .q = to_write<T>(grad_q),
                             .k = to_write<T>(grad_k),
                             .v = to_write<T>(grad_v),
                             .bias = nullptr};
    if constexpr (std::is_same_v<T, BFloat16>) {
      const auto try_both = [&](auto dim) {
        constexpr int head_size = decltype(dim)::value;
        return try_short_backward<head_size>(problem, grads, grad_bias) ||
               try_tiled_backward<head_size>(problem, grads, grad_bias);
      };
      const bool suits =
          suits_tensor_cores({inputs.q, inputs.k, inputs.v, grad, output, grad_q, grad_k, grad_v});
      if (suits && with_head_size(problem.dim, try_both)) return;
    }
    general_backward(problem, grads, grad_bias);
  });
}

}  // namespace tiny_ortho::cuda
