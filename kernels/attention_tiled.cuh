// Attention on the tensor cores, for any length. Each warp keeps 16 queries or keys, and the other
// side streams past through shared memory.
//
// The backward pass is two kernels, one for dQ and one for dK and dV. Both make dS, which costs
// two products more than adding to dQ with atomics would, but gives the same bits on every run.
#pragma once

#include <algorithm>

#include "attention_warps.cuh"

namespace tiny_ortho::cuda::attention_kernels {

// More warps share each step's copies, but two or three blocks' registers must fit side by side.
inline constexpr int tiled_forward_warps = 6;
inline constexpr int tiled_backward_warps = 4;

template <int Dim>
constexpr Index tiled_forward_bytes(int rows) {
  return Tile::bytes(rows + 4 * step_rows<Dim>, Dim);
}

template <int Dim>
constexpr Index tiled_backward_bytes(int rows) {
  return Tile::bytes(2 * rows + 4 * step_rows<Dim>, Dim) +
         std::max(rows, 2 * step_rows<Dim>) * Index{sizeof(RowTotals)};
}

/// Block: calls use(k, v, first key, count) for each step of a head's keys and values.
template <int Dim, class Use>
__device__ __forceinline__ void stream_keys(SharedSpace space, const Problem<BFloat16>& problem,
                                            Head head, const Use& use) {
  constexpr int step = step_rows<Dim>;
  const Tile k = space.take_tile(2 * step, Dim);
  const Tile v = space.take_tile(2 * step, Dim);
  const auto fetch = [&](int key, int half) {
    start_copy<Dim>(k.from(half), problem.k[head].from(key), step);
    start_copy<Dim>(v.from(half), problem.v[head].from(key), step);
  };
  stream_rows<step>(problem.keys, fetch, [&](int key, int half) {
    use(k.from(half), v.from(half), key, std::min(problem.keys - key, int{step}));
  });
}

template <int Dim>
__global__ void __launch_bounds__((tiled_forward_warps * warp_size), Dim <= 64 ? 2 : 1)
    attention_tiled_forward(const Problem<BFloat16> problem, const Results<BFloat16> results,
                            const Schedule schedule) {
  const Task task(schedule, problem.heads);
  const int query = task.first_row + first_strip();
  const Offsets offsets(problem, task.head);
  const auto offsets_at = [&](Place at) { return read_offsets<RowsAre::queries>(offsets, at); };
  SharedSpace space;
  const Tile q = space.take_tile(schedule.rows, Dim);

  start_copy<Dim>(q, problem.q[task.head].from(task.first_row), schedule.rows);
  finish_copies();
  ForwardWarp<Dim> warp(q.from(first_strip()));
  stream_keys<Dim>(space, problem, task.head, [&](Tile k, Tile v, int key, int count) {
    warp.attend(problem, {query, key}, k, v, count, offsets_at);
  });
  warp.finish(problem, results, task.head, query, q.from(first_strip()));
}

/// dQ and the bias's gradient. It also fills `all_totals`, [batch, heads, queries], for the next.
template <int Dim>
__global__ void __launch_bounds__((tiled_backward_warps * warp_size), Dim <= 64 ? 3 : 2)
    attention_tiled_backward_queries(const Problem<BFloat16> problem,
                                     const Gradients<BFloat16> grads, RowTotals* all_totals,
                                     const Schedule schedule) {
  const Task task(schedule, problem.heads);
  const int query = task.first_row + first_strip();
  const Offsets offsets(problem, task.head);
  const auto offsets_at = [&](Place at) { return read_offsets<RowsAre::queries>(offsets, at); };
  SharedSpace space;
  const Tile q = space.take_tile(schedule.rows, Dim);
  const Tile grad_out = space.take_tile(schedule.rows, Dim);
  RowTotals* const totals = space.take<RowTotals>(schedule.rows) + first_strip();

  for (Head head = task.head; head.item < problem.batch; head.item += schedule.slots) {
    start_copy<Dim>(q, problem.q[head].from(task.first_row), schedule.rows);
    start_copy<Dim>(grad_out, grads.grad_out[head].from(task.first_row), schedule.rows);
    find_totals<Dim>(totals, problem, grads, head, query);
    finish_copies();
    if (lane() < side && query + lane() < problem.queries) {
      all_totals[problem.index_of(head, query + lane())] = totals[lane()];
    }

    const HeldRows<Dim> own_q(q.from(first_strip()));
    const HeldRows<Dim> own_grad_out(grad_out.from(first_strip()));
    SummedRows<Dim> grad_q;
    stream_keys<Dim>(space, problem, head, [&](Tile k, Tile v, int first_key, int count) {
#pragma unroll 1
      for (int row = 0; row < count; row += side) {
        const Place corner{query, first_key + row};
        Square scores = own_q.dot(k.from(row));
        Square gradients = own_grad_out.dot(v.from(row));
        differentiate<RowsAre::queries>(scores, gradients, problem, corner, totals, offsets_at);
        grad_q.add(gradients.rounded(), k.from(row));
        if (grads.bias) {
          add_bias_gradients<RowsAre::queries>(problem, grads.bias, task, corner, gradients,
                                               head.item == task.head.item);
        }
      }
    });
    grad_q.scale({problem.scale, problem.scale});
    grad_q.write(grads.q[head].from(query), q.from(first_strip()));
    __syncthreads();  // before the next item overwrites the tiles
  }
}

template <int Dim>
__global__ void __launch_bounds__((tiled_backward_warps * warp_size), Dim <= 64 ? 3 : 2)
    attention_tiled_backward_keys(const Problem<BFloat16> problem, const Gradients<BFloat16> grads,
                                  const RowTotals* all_totals, const Schedule schedule) {
  constexpr int step = step_rows<Dim>;
  const Task task(schedule, problem.heads);
  const int key = task.first_row + first_strip();
  const Offsets offsets(problem, task.head);
  const auto offsets_at = [&](Place at) { return read_offsets<RowsAre::keys>(offsets, at); };
  SharedSpace space;
  const Tile q = space.take_tile(2 * step, Dim);
  const Tile grad_out = space.take_tile(2 * step, Dim);
  auto* const totals = space.take<RowTotals>(2 * step);
  const Tile k = space.take_tile(schedule.rows, Dim);
  const Tile v = space.take_tile(schedule.rows, Dim);

  start_copy<Dim>(k, problem.k[task.head].from(task.first_row), schedule.rows);
  start_copy<Dim>(v, problem.v[task.head].from(task.first_row), schedule.rows);
  finish_copies();
  KeyWarp<Dim> warp(k.from(first_strip()), v.from(first_strip()));

  const auto fetch = [&](int query, int half) {
    start_copy<Dim>(q.from(half), problem.q[task.head].from(query), step);
    start_copy<Dim>(grad_out.from(half), grads.grad_out[task.head].from(query), step);
    for (int i = threadIdx.x; i < step; i += blockDim.x) {
      totals[half + i] = saved_totals(problem, all_totals, task.head, query + i);
    }
  };
  stream_rows<step>(problem.queries, fetch, [&](int query, int half) {
#pragma unroll 1
    for (int i = 0; i < step && query + i < problem.queries; i += side) {
      warp.step(problem, {query + i, key}, q.from(half + i), grad_out.from(half + i),
                totals + half + i, offsets_at);
    }
  });
  warp.finish(problem, grads, task.head, key, v.from(first_strip()));
}

}  // namespace tiny_ortho::cuda::attention_kernels
