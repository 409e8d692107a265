// Attention on the tensor cores, for a head that fits in shared memory. Each input is read once,
// and the warps then work through the head without waiting for one another.
//
// With a bias or a mask, as in Swin, a block goes on to other batch items that have the same ones.
// Their sum stays in shared memory all the while, and so does the bias's gradient.
#pragma once

#include <algorithm>

#include "attention_warps.cuh"

namespace tiny_ortho::cuda::attention_kernels {

inline constexpr int most_warps = 8;

inline Index short_forward_bytes(const Problem<BFloat16>& problem, int rows) {
  const int keys = padded(problem.keys);
  return Tile::bytes(rows + Index{2} * keys, problem.dim) +
         (problem.has_offsets() ? ScoreTable::bytes(rows, keys) : 0);
}

/// A block has all of a head's keys and values, and `schedule.rows` of its queries.
template <int Dim>
__global__ void __launch_bounds__((most_warps * warp_size), Dim <= 64 ? 2 : 1)
    attention_short_forward(const Problem<BFloat16> problem, const Results<BFloat16> results,
                            const Schedule schedule) {
  const Task task(schedule, problem.heads);
  const int rows = std::min(schedule.rows, padded(problem.queries) - task.first_row);
  const int keys = padded(problem.keys);
  SharedSpace space;
  const Tile q = space.take_tile(rows, Dim);
  const Tile k = space.take_tile(keys, Dim);
  const Tile v = space.take_tile(keys, Dim);
  const ScoreTable offsets(space, problem.has_offsets() ? rows : 0, keys);
  const auto offsets_at = [&](Place corner) { return offsets.load(corner); };

  if (problem.has_offsets()) {
    const Offsets source(problem, task.head);
    for (int row = first_strip(); row < rows; row += strip_step()) {
      for (int key = 0; key < keys; key += side) {
        const Place corner{task.first_row + row, key};
        offsets.store({row, key}, read_offsets<RowsAre::queries>(source, corner));
      }
    }
  }

  for (Head head = task.head; head.item < problem.batch; head.item += schedule.slots) {
    start_copy<Dim>(q, problem.q[head].from(task.first_row), rows);
    start_copy<Dim>(k, problem.k[head], keys);
    start_copy<Dim>(v, problem.v[head], keys);
    finish_copies();
    for (int row = first_strip(); row < rows; row += strip_step()) {
      ForwardWarp<Dim> warp(q.from(row));
      warp.attend(problem, {row, 0}, k, v, keys, offsets_at);
      warp.finish(problem, results, head, task.first_row + row, q.from(row));
    }
    __syncthreads();  // before the next item overwrites the tiles
  }
}

inline Index short_backward_bytes(const Problem<BFloat16>& problem, bool wants_bias) {
  const Index queries = padded(problem.queries);
  const Index keys = padded(problem.keys);
  const int tables = int{problem.has_offsets()} + int{wants_bias};
  return Tile::bytes(2 * (queries + keys), problem.dim) + Tile::bytes(keys, queries) +
         queries * Index{sizeof(RowTotals)} + tables * ScoreTable::bytes(queries, keys);
}

/// A block has a whole head. dK and dV are sums over queries, and dQ is a sum over keys. So the
/// warps first share out the keys, leaving dSᵀ in shared memory, and then share out the queries.
/// Every sum has one owner, and no product is made twice.
template <int Dim>
__global__ void __launch_bounds__((most_warps * warp_size), Dim <= 32 ? 2 : 1)
    attention_short_backward(const Problem<BFloat16> problem, const Gradients<BFloat16> grads,
                             const Schedule schedule) {
  const Task task(schedule, problem.heads);
  const int queries = padded(problem.queries);
  const int keys = padded(problem.keys);
  SharedSpace space;
  const Tile q = space.take_tile(queries, Dim);
  const Tile grad_out = space.take_tile(queries, Dim);
  const Tile k = space.take_tile(keys, Dim);
  const Tile v = space.take_tile(keys, Dim);
  const Tile grad_scores = space.take_tile(keys, queries);
  auto* const totals = space.take<RowTotals>(queries);
  const ScoreTable offsets(space, problem.has_offsets() ? queries : 0, keys);
  const ScoreTable grad_bias(space, grads.bias ? queries : 0, keys);
  const auto offsets_at = [&](Place corner) { return offsets.load(corner); };
  const auto for_own_squares = [&](const auto& visit) {
    for (int key = first_strip(); key < keys; key += strip_step()) {
      for (int query = 0; query < queries; query += side) visit(Place{query, key});
    }
  };

  if (problem.has_offsets()) {
    const Offsets source(problem, task.head);
    for_own_squares([&](Place corner) {
      offsets.store(corner, read_offsets<RowsAre::keys>(source, corner));
      if (grads.bias) grad_bias.store(corner, Square{});
    });
  }

  for (Head head = task.head; head.item < problem.batch; head.item += schedule.slots) {
    start_copy<Dim>(k, problem.k[head], keys);
    start_copy<Dim>(v, problem.v[head], keys);
    start_copy<Dim>(q, problem.q[head], queries);
    start_copy<Dim>(grad_out, grads.grad_out[head], queries);
    for (int query = first_strip(); query < queries; query += strip_step()) {
      find_totals<Dim>(totals + query, problem, grads, head, query);
    }
    finish_copies();

    for (int key = first_strip(); key < keys; key += strip_step()) {
      KeyWarp<Dim> warp(k.from(key), v.from(key));
      for (int query = 0; query < queries; query += side) {
        const Square gradients = warp.step(problem, {query, key}, q.from(query),
                                           grad_out.from(query), totals + query, offsets_at);
        store(grad_scores.from(key), query, gradients.rounded());
        if (grads.bias) grad_bias.add({query, key}, gradients);
      }
      warp.finish(problem, grads, head, key, v.from(key));
    }
    __syncthreads();  // dSᵀ is complete

    for (int query = first_strip(); query < queries; query += strip_step()) {
      SummedRows<Dim> grad_q;
      for (int key = 0; key < keys; key += side) {
        grad_q.add(load_transposed(grad_scores.from(key), query), k.from(key));
      }
      grad_q.scale({problem.scale, problem.scale});
      grad_q.write(grads.q[head].from(query), q.from(query));
    }
    __syncthreads();  // before the next item overwrites the tiles
  }

  if (grads.bias) {
    for_own_squares([&](Place corner) {
      add_bias_gradients<RowsAre::keys>(problem, grads.bias, task, corner, grad_bias.load(corner),
                                        true);
    });
  }
}

}  // namespace tiny_ortho::cuda::attention_kernels
