// What every attention kernel is given: the tensors, and which piece of them each block takes.
#pragma once

#include "numbers.cuh"

namespace tiny_ortho::cuda::attention_kernels {

/// One head of one batch item, [count, dim], in global memory.
template <class T>
struct Rows {
  T* data;
  int stride, count;

  __device__ T& at(int i, int column) const { return data[i * stride + column]; }
  __device__ T* row(int i) const { return data + i * stride; }
  __device__ Rows from(int first) const { return {row(first), stride, count - first}; }
};

struct Head {
  int item, number;
};

/// [batch, tokens, heads, dim], with any strides but the last.
template <class T>
struct Heads {
  T* data;
  Index item_stride, head_stride;
  int token_stride, tokens;

  __device__ Rows<T> operator[](Head head) const {
    return {data + head.item * item_stride + head.number * head_stride, token_stride, tokens};
  }
};

/// A bias or a mask, [period, heads, queries, keys]. `data` is null if there is none.
struct Addend {
  const float* data = nullptr;
  Index item_stride = 0, head_stride = 0;
  int query_stride = 0, period = 1;

  __device__ Rows<const float> of(Head head, int queries) const {
    const Index start = head.item % period * item_stride + head.number * head_stride;
    return {data + start, query_stride, queries};
  }
};

/// A place in a head's [queries, keys] scores.
struct Place {
  int query, key;
};

template <class T>
struct Problem {
  Heads<const T> q, k, v;
  Addend bias, mask;
  int batch, heads, queries, keys, dim;
  float scale;
  float scale_log2;  ///< scale log₂e

  __host__ __device__ bool has_offsets() const { return bias.data || mask.data; }
  /// Where a query lies in [batch, heads, queries].
  __device__ Index index_of(Head head, int query) const {
    return (Index{head.item} * heads + head.number) * queries + query;
  }
};

template <class T>
struct Results {
  Heads<T> out;
  float* log_sum;  ///< null if not wanted
};

template <class T>
struct Gradients {
  Heads<const T> grad_out, out;
  const float* log_sum;
  Heads<T> q, k, v;
  float* bias;  ///< partial sums, [slots, heads, queries, keys]; null if not wanted
};

/// A grid of slots × heads × parts blocks. A block takes `rows` queries or keys of one head, for
/// batch items slot, slot + slots, and so on, which all have the same bias and mask.
struct Schedule {
  int slots, parts, rows;
};

/// This block's place in the schedule.
struct Task {
  Head head;  ///< its first
  int first_row;

  __device__ Task(const Schedule& schedule, int heads)
      : head{static_cast<int>(blockIdx.x / schedule.parts / heads),
             static_cast<int>(blockIdx.x / schedule.parts % heads)},
        first_row(static_cast<int>(blockIdx.x % schedule.parts) * schedule.rows) {}
};

/// Adds one score's gradient to the task's partial sum, which no other thread touches.
template <class T>
__device__ __forceinline__ void add_bias_gradient(const Problem<T>& problem, float* partial_sums,
                                                  const Task& task, Place place, float gradient,
                                                  bool is_first) {
  if (place.query >= problem.queries || place.key >= problem.keys) return;
  float* const sums = partial_sums + problem.index_of(task.head, 0) * problem.keys;
  float& sum = sums[place.query * problem.keys + place.key];
  sum = is_first ? gradient : sum + gradient;
}

}  // namespace tiny_ortho::cuda::attention_kernels
