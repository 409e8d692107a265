// Lesson 10. A CUDA kernel is the body of a loop, which thousands of threads run at once. With no
// GPU, this very file runs on an emulator.
#include "10_cuda.cuh"

// Threads come in blocks. Each finds its own element from its block's number and its own.
__global__ void scale_and_add(float* out, const float* x, const float* y, float factor, int count) {
  const int i = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
  if (i < count) out[i] = factor * x[i] + y[i];  // the last block has threads to spare
}

// A block's threads can work together, through a small memory that only they share. Here each block
// sums one row: every thread sums a part, and then half of them add the other half's, and so on.
__global__ void sum_rows(float* sums, const float* x, int columns) {
  auto* const parts = cuda::shared_memory<float>();
  const float* const row = x + Index{blockIdx.x} * columns;
  const unsigned me = threadIdx.x;
  // Neighbouring threads read neighbouring floats, so the GPU fetches for 32 of them at once.
  float part = 0;
  for (Index i = me; i < columns; i += blockDim.x) part += row[i];
  parts[me] = part;

  for (unsigned half = blockDim.x / 2; half > 0; half /= 2) {
    __syncthreads();  // nobody goes on until all have written; take it out, and see the check fail
    if (me < half) parts[me] += parts[me + half];
  }
  if (me == 0) sums[blockIdx.x] = parts[0];
}

int lesson() {
  show("the device", gpu->describe());
  // A GPU has memory of its own. These tensors' pointers are good only inside a kernel.
  const Tensor x = randn({6, 1000});
  const Tensor y = randn({6, 1000});
  const Tensor x_there = to(x, Device::cuda);
  const Tensor y_there = to(y, Device::cuda);

  // cuda::launch is kernel<<<blocks, threads, shared bytes>>>(...), and a check for errors.
  Tensor out = Tensor::empty(x.shape(), DType::fp32, Device::cuda);
  cuda::launch(scale_and_add, {.blocks = 24, .threads = 256}, out.mutable_data<float>(),
               x_there.data<float>(), y_there.data<float>(), 2.0F, 6000);
  // A launch returns at once. Copying the result back is what waits for it.
  require_close(to(out, Device::cpu), 2 * x + y);
  show("2 x + y", "24 blocks of 256 threads agree with the CPU");

  Tensor sums = Tensor::empty({6}, DType::fp32, Device::cuda);
  cuda::launch(sum_rows, {.blocks = 6, .threads = 128, .shared_bytes = 128 * sizeof(float)},
               sums.mutable_data<float>(), x_there.data<float>(), 1000);
  show("the sums of the rows", sums);
  require_close(to(sums, Device::cpu), sum(x, 1), 1e-3);

  return exercise("10_cuda.cuh", [] {
    Tensor rows = to(reshape(arange(256, DType::fp32), {2, 128}), Device::cuda);
    cuda::launch(reverse_rows, {.blocks = 2, .threads = 128, .shared_bytes = 128 * sizeof(float)},
                 rows.mutable_data<float>());
    require_close(to(rows, Device::cpu),
                  Tensor::from<float>({127, 255}, {2, 1}) - arange(128, DType::fp32));
  });
}

int main() { return run_lesson(lesson); }
