#pragma once

#include "../lesson.hpp"
#include "launch.cuh"

// Reverse each row in place. A block has one row, and a thread for each of its values.
static __global__ void reverse_rows(float* rows) {
  float* const row = rows + Index{blockIdx.x} * blockDim.x;
  auto* const copy = cuda::shared_memory<float>();
  copy[threadIdx.x] = row[threadIdx.x];
  __syncthreads();
  row[threadIdx.x] = copy[blockDim.x - 1 - threadIdx.x];
}
