#pragma once

#include "../lesson.hpp"
#include "launch.cuh"

// Reverse each row in place. A block has one row, and a thread for each of its values.
// Hint: here a thread may read a value that another has replaced already. Go through
// cuda::shared_memory<float>(), and wait in between.
static __global__ void reverse_rows(float* rows) {
  float* const row = rows + Index{blockIdx.x} * blockDim.x;
  row[threadIdx.x] = row[blockDim.x - 1 - threadIdx.x];
}
