// The optimiser step. Most parameters are tiny, so one launch takes dozens of them. Their addresses
// travel in the kernel's arguments, which a recorded graph keeps.
#pragma once

#include <algorithm>
#include <span>

#include "launch.cuh"
#include "numbers.cuh"

namespace tiny_ortho::cuda {

struct ParameterList {
  static constexpr int capacity = 56;  // a kernel's arguments must fit in 4 KB
  static constexpr int block_values = 8192;

  struct Entry {
    float* parameter;
    const float* grad;
    float* momentum;
    float* square;
    Index* steps;
    Index count;
    double weight_decay;
    unsigned first_block;
  };

  Entry entries[capacity];
  int size;
};

static __global__ void count_steps_kernel(const __grid_constant__ ParameterList list) {
  if (static_cast<int>(threadIdx.x) < list.size) ++*list.entries[threadIdx.x].steps;
}

static __global__ void update_kernel(const __grid_constant__ ParameterList list, const double* lr,
                                     UpdateRule rule) {
  int which = 0;
  while (which + 1 < list.size && list.entries[which + 1].first_block <= blockIdx.x) ++which;
  const ParameterList::Entry& own = list.entries[which];

  // Its constructor takes powers in double, so one thread does that for all.
  auto* shared = shared_memory<Updater<float>>();
  if (threadIdx.x == 0)
    *shared = Updater<float>(rule, *lr, own.weight_decay, static_cast<double>(*own.steps));
  __syncthreads();
  const Updater<float> updater = *shared;

  const Index first = Index{blockIdx.x - own.first_block} * ParameterList::block_values;
  const Index end = std::min(first + ParameterList::block_values, own.count);
  for (Index i = first + threadIdx.x; i < end; i += blockDim.x) {
    float momentum = own.momentum != nullptr ? own.momentum[i] : 0;
    float square = own.square != nullptr ? own.square[i] : 0;
    own.parameter[i] = updater.updated(own.parameter[i], own.grad[i], momentum, square);
    if (own.momentum != nullptr) own.momentum[i] = momentum;
    if (own.square != nullptr) own.square[i] = square;
  }
}

inline void update_parameters(std::span<ParameterUpdate> updates, const Tensor& lr,
                              const UpdateRule& rule) {
  for (const ParameterUpdate& update : updates) {
    require(update.parameter.dtype() == DType::fp32, "optimizer: on CUDA, parameters must be fp32");
  }
  while (!updates.empty()) {
    ParameterList list{{},
                       std::min(static_cast<int>(updates.size()), int{ParameterList::capacity})};
    unsigned blocks = 0;
    for (int i = 0; i < list.size; ++i) {
      auto& [parameter, grad, momentum, square, steps, weight_decay] = updates[i];
      list.entries[i] = {output<float>(parameter),
                         input<float>(grad),
                         output<float>(momentum),
                         output<float>(square),
                         output<Index>(steps),
                         parameter.count(),
                         weight_decay,
                         blocks};
      blocks += std::max<Index>(ceil_div(parameter.count(), ParameterList::block_values), 1);
    }
    launch(count_steps_kernel, {1, 2 * warp_size}, list);
    launch(update_kernel, {blocks, 256, sizeof(Updater<float>)}, list, lr.data<double>(), rule);
    updates = updates.subspan(list.size);
  }
}

}  // namespace tiny_ortho::cuda
