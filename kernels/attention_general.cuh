// Attention on the CUDA cores, in fp32 arithmetic: for any card, head size, alignment and length.
// It is the tiled algorithm at its plainest, and the place to start reading.
//
// A block owns 64 queries or keys, and one slice of 64 columns of their result. A wider head has
// a block for each slice, along the grid's y axis, and each of those makes the scores for itself.
#pragma once

#include "attention_patches.cuh"
#include "attention_softmax.cuh"

namespace tiny_ortho::cuda::attention_kernels {

__device__ __forceinline__ Slice own_slice(int dim) {
  return {static_cast<int>(blockIdx.y) * tile_size, dim};
}

/// Turns q·k into S.
template <class T>
__device__ __forceinline__ float complete_score(float product, const Problem<T>& problem,
                                                const Offsets& offsets, Place place) {
  const float offset = problem.has_offsets() ? offsets.at(place) : 0;
  return hide_padding(product * problem.scale_log2 + offset, place.key, problem.keys);
}

template <class T>
__global__ void __launch_bounds__(patch_threads, 2)
    attention_general_forward(const Problem<T> problem, const Results<T> results,
                              const Schedule schedule) {
  const Task task(schedule, problem.heads);
  const Head head = task.head;
  const int query = task.first_row;
  const Slice slice = own_slice(problem.dim);
  const Offsets offsets(problem, head);
  RunningSoftmax<patches_across> softmax[patch_size];
  Patch out;

  for (int key = 0; key < problem.keys; key += tile_size) {
    Patch scores = dot_rows(problem.q[head].from(query), problem.k[head].from(key), problem.dim);
#pragma unroll
    for (int i = 0; i < patch_size; ++i) {
      float top = hidden;
#pragma unroll
      for (int j = 0; j < patch_size; ++j) {
        const Place place{query + Patch::row(i), key + Patch::score_column(j)};
        scores[i][j] = complete_score(scores[i][j], problem, offsets, place);
        top = fmaxf(top, scores[i][j]);
      }
      const float shrink = softmax[i].raise_to(top);
#pragma unroll
      for (int j = 0; j < patch_size; ++j) {
        out[i][j] *= shrink;
        scores[i][j] = softmax[i].weigh(scores[i][j]);
      }
    }
    add_weighted_rows(out, scores, problem.v[head].from(key), slice);
  }

  float* const log_sum = slice.first == 0 ? results.log_sum : nullptr;
#pragma unroll
  for (int i = 0; i < patch_size; ++i) {
    const float reciprocal = softmax[i].finish(problem, log_sum, head, query + Patch::row(i));
#pragma unroll
    for (int j = 0; j < patch_size; ++j) out[i][j] *= reciprocal;
  }
  write_sums(results.out[head].from(query), slice, out);
}

/// dQ and the bias's gradient. It also fills `all_totals`, [batch, heads, queries], for the next.
template <class T>
__global__ void __launch_bounds__(patch_threads, 2)
    attention_general_backward_queries(const Problem<T> problem, const Gradients<T> grads,
                                       RowTotals* all_totals, const Schedule schedule) {
  const Task task(schedule, problem.heads);
  const int query = task.first_row;
  const Slice slice = own_slice(problem.dim);
  const Offsets offsets(problem, task.head);

  for (Head head = task.head; head.item < problem.batch; head.item += schedule.slots) {
    RowTotals totals[patch_size];
#pragma unroll
    for (int i = 0; i < patch_size; ++i) {
      const int own = query + Patch::row(i);
      totals[i] = row_totals<patches_across, 1>(problem, grads, head, own, problem.dim);
      if (slice.first + Patch::sum_column(0) == 0 && own < problem.queries) {
        all_totals[problem.index_of(head, own)] = totals[i];
      }
    }

    Patch grad_q;
    for (int key = 0; key < problem.keys; key += tile_size) {
      const Rows<const T> k = problem.k[head].from(key);
      Patch scores = dot_rows(problem.q[head].from(query), k, problem.dim);
      Patch gradients =
          dot_rows(grads.grad_out[head].from(query), problem.v[head].from(key), problem.dim);
      for_patch([&](int i, int j) {
        const Place place{query + Patch::row(i), key + Patch::score_column(j)};
        scores[i][j] = complete_score(scores[i][j], problem, offsets, place);
        totals[i].differentiate(scores[i][j], gradients[i][j]);
        if (grads.bias && slice.first == 0) {
          add_bias_gradient(problem, grads.bias, task, place, gradients[i][j],
                            head.item == task.head.item);
        }
      });
      add_weighted_rows(grad_q, gradients, k, slice);
    }
    write_sums(grads.q[head].from(query), slice, grad_q, problem.scale);
  }
}

/// dK and dV. Here a patch's rows are keys, and its columns are queries.
template <class T>
__global__ void __launch_bounds__(patch_threads, 2)
    attention_general_backward_keys(const Problem<T> problem, const Gradients<T> grads,
                                    const RowTotals* all_totals, const Schedule schedule) {
  const Task task(schedule, problem.heads);
  const Head head = task.head;
  const int key = task.first_row;
  const Slice slice = own_slice(problem.dim);
  const Offsets offsets(problem, head);
  Patch grad_k;
  Patch grad_v;

  for (int query = 0; query < problem.queries; query += tile_size) {
    const Rows<const T> q = problem.q[head].from(query);
    const Rows<const T> grad_out = grads.grad_out[head].from(query);
    Patch scores = dot_rows(problem.k[head].from(key), q, problem.dim);
    Patch gradients = dot_rows(problem.v[head].from(key), grad_out, problem.dim);
    for_patch([&](int i, int j) {
      const Place place{query + Patch::score_column(j), key + Patch::row(i)};
      scores[i][j] = complete_score(scores[i][j], problem, offsets, place);
      saved_totals(problem, all_totals, head, place.query)
          .differentiate(scores[i][j], gradients[i][j]);
    });
    add_weighted_rows(grad_v, scores, grad_out, slice);
    add_weighted_rows(grad_k, gradients, q, slice);
  }
  write_sums(grads.k[head].from(key), slice, grad_k, problem.scale);
  write_sums(grads.v[head].from(key), slice, grad_v);
}

}  // namespace tiny_ortho::cuda::attention_kernels
