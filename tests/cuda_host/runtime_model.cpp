// A model of the CUDA runtime. Work runs as soon as it is queued, unless a graph is capturing it,
// so this cannot show a mistake in the order of two streams.
#include <cuda_runtime.h>

#include <cstring>
#include <deque>
#include <map>
#include <new>
#include <utility>
#include <vector>

#include "emulator.hpp"
#include "tiny_ortho/core/allocator.hpp"  // for the AddressSanitizer macros

// NOLINTBEGIN(readability-identifier-naming)

struct CUgraph_st {
  std::vector<std::function<void()>> work;
};
struct CUstream_st {
  CUgraph_st* capture = nullptr;
};

namespace {

// An H100's limit, but few multiprocessors, so that small tests already fill the machine.
constexpr int most_shared_bytes = 227 * 1024;
constexpr int multiprocessors = 4;
constexpr std::align_val_t alignment{256};

struct Model {
  int captures = 0;
  std::map<void*, std::size_t> graph_memory;  // allocated during a capture
  cudaError_t last_error = cudaSuccess;
  std::map<const void*, int> granted_shared_bytes;
  std::map<void*, std::size_t> allocations;
  std::size_t allocated = 0;
  std::deque<CUstream_st> streams;
};

Model& model() {
  static auto* const instance = new Model;  // tensors may outlive any static
  return *instance;
}

}  // namespace

namespace cuda_host {

std::size_t memory_bytes = std::size_t{4} << 30U;

void enqueue(cudaStream_t stream, std::function<void()> work) {
  if (stream->capture == nullptr) return work();
  stream->capture->work.push_back(std::move(work));
}

void launch(const void* kernel, dim3 blocks, dim3 threads, int shared_bytes, cudaStream_t stream,
            std::function<void()> body) {
  const int granted = std::max(48 * 1024, model().granted_shared_bytes[kernel]);
  const bool fits = blocks.x * blocks.y * blocks.z > 0 && std::max(blocks.y, blocks.z) <= 65535 &&
                    threads.x > 0 && threads.x <= 1024 && shared_bytes <= granted;
  if (!fits) return void(model().last_error = cudaErrorInvalidConfiguration);
  enqueue(stream, [=, body = std::move(body)] { run_grid(blocks, threads, shared_bytes, body); });
}

}  // namespace cuda_host

const char* cudaGetErrorString(cudaError_t error) {
  if (error == cudaErrorInvalidConfiguration) return "invalid configuration argument";
  return error == cudaErrorStreamCaptureUnsupported ? "not permitted while capturing" : "failed";
}

cudaError_t cudaGetLastError() { return std::exchange(model().last_error, cudaSuccess); }

cudaError_t cudaGetDeviceCount(int* count) {
  *count = 1;
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int device) { return device == 0 ? cudaSuccess : cudaErrorInvalidValue; }

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int /*device*/) {
  *properties = {"the host emulator", 9, 0, multiprocessors, most_shared_bytes};
  return cudaSuccess;
}

cudaError_t cudaFuncSetAttribute(const void* kernel, cudaFuncAttribute /*attribute*/, int value) {
  if (value > most_shared_bytes) return cudaErrorInvalidValue;
  model().granted_shared_bytes[kernel] = value;
  return cudaSuccess;
}

cudaError_t cudaMemGetInfo(std::size_t* unused, std::size_t* total) {
  *total = cuda_host::memory_bytes;
  *unused = *total - model().allocated;
  return cudaSuccess;
}

cudaError_t cudaMallocHost(void** memory, std::size_t bytes) {
  *memory = std::memset(::operator new(bytes, alignment), 0xFF, bytes);  // NaN, as a float or bf16
  return cudaSuccess;
}

cudaError_t cudaMalloc(void** memory, std::size_t bytes) {
  if (model().allocated + bytes > cuda_host::memory_bytes) {
    return model().last_error = cudaErrorMemoryAllocation;
  }
  cudaMallocHost(memory, bytes);
  model().allocations[*memory] = bytes;
  if (model().captures > 0) model().graph_memory[*memory] = bytes;
  model().allocated += bytes;
  return cudaSuccess;
}

cudaError_t cudaFree(void* memory) {
  model().graph_memory.erase(memory);
  model().allocated -= model().allocations.extract(memory).mapped();
  ::operator delete(memory, alignment);
  return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, std::size_t bytes, cudaMemcpyKind /*kind*/,
                            cudaStream_t stream) {
  cuda_host::enqueue(stream, [=] { std::memcpy(to, from, bytes); });
  return cudaSuccess;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned /*flags*/) {
  *stream = &model().streams.emplace_back();
  return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return stream->capture != nullptr ? cudaErrorStreamCaptureUnsupported : cudaSuccess;
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t /*event*/, unsigned /*flags*/) {
  return cudaStreamSynchronize(stream);
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned /*flags*/) {
  *event = nullptr;
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t /*event*/, cudaStream_t /*stream*/) { return cudaSuccess; }
cudaError_t cudaEventSynchronize(cudaEvent_t /*event*/) { return cudaSuccess; }

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode /*mode*/) {
  if (stream->capture != nullptr) return cudaErrorStreamCaptureUnsupported;
  stream->capture = new CUgraph_st;
  ++model().captures;
  return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  *graph = std::exchange(stream->capture, nullptr);
  --model().captures;
  return cudaSuccess;
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* runnable, cudaGraph_t graph,
                                 unsigned long long /*flags*/) {
  *runnable = new CUgraph_st(*graph);
  return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t runnable, cudaStream_t stream) {
  // A replay rightly uses the blocks that its step freed while it was recorded.
  for ([[maybe_unused]] const auto& [memory, bytes] : model().graph_memory) {
    TINY_ORTHO_UNPOISON(memory, bytes);
  }
  for (const auto& work : runnable->work) cuda_host::enqueue(stream, work);
  return cudaSuccess;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  delete graph;
  return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t runnable) { return cudaGraphDestroy(runnable); }

// NOLINTEND(readability-identifier-naming)
