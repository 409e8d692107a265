// Starting the GPU, its memory, and graphs.
#include "runtime.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <exception>
#include <new>
#include <type_traits>
#include <utility>

namespace tiny_ortho::cuda {
namespace {

std::byte* allocate_chunk(std::size_t bytes) {
  void* memory = nullptr;
  const cudaError_t status = cudaMalloc(&memory, bytes);
  if (status == cudaErrorMemoryAllocation) {
    cudaGetLastError();  // or the next launch would report it
    throw std::bad_alloc();
  }
  check(status, "allocating memory");
  return static_cast<std::byte*>(memory);
}

std::shared_ptr<MemoryPool> new_pool(bool may_shrink) {
  const auto release = [](std::byte* chunk) { cudaFree(chunk); };
  constexpr Index cublas_alignment = 256;
  return std::make_shared<MemoryPool>(
      MemorySource{allocate_chunk, release, cublas_alignment, "GPU memory", may_shrink});
}

int chosen_gpu = 0;

DeviceFacts find_device() {
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  require(status != cudaErrorInsufficientDriver,
          "device cuda: there is no NVIDIA driver, or it is too old for this build");
  require(status != cudaErrorNoDevice, "device cuda: the driver finds no NVIDIA GPU");
  check(status, "starting");
  cudaDeviceProp device{};
  check(cudaSetDevice(chosen_gpu % count), "starting");
  check(cudaGetDeviceProperties(&device, chosen_gpu % count), "starting");
  const int capability = device.major * 10 + device.minor;
  cudaFuncAttributes built{};
  require(cudaFuncGetAttributes(&built, some_kernel()) == cudaSuccess,
          "device cuda: this build cannot run on the ", device.name, " (sm_", capability,
          "); build with -DCMAKE_CUDA_ARCHITECTURES=native");
  // Code built for an older card lacks the newer instructions, wherever it runs.
  return {device.name, std::min(capability, built.ptxVersion), device.multiProcessorCount,
          static_cast<int>(device.sharedMemPerBlockOptin)};
}

// Where kernels go, and where their memory comes from.
struct Queue {
  cudaStream_t stream = new_stream();
  std::shared_ptr<MemoryPool> pool = new_pool(true);
};

struct Runtime {
  DeviceFacts facts = find_device();
  Queue queue;
  Index* report = static_cast<Index*>(new_pinned(3 * sizeof(Index)));

  Runtime() { report[0] = 0; }
};

// Never destroyed: a static tensor could outlive it, and the driver frees all at exit.
Runtime& runtime() {
  static auto* const instance = new Runtime;
  return *instance;
}

// A recording has a stream of its own, so that other threads' kernels stay out of it.
thread_local Queue* recording = nullptr;

// A graph keeps its addresses, so its memory must never be freed, or go to an eager tensor. One
// thread's graphs take turns, so they can share theirs.
thread_local std::weak_ptr<MemoryPool> graph_pool;

Queue& queue() { return recording != nullptr ? *recording : runtime().queue; }

}  // namespace

void check(cudaError_t status, const char* what) {
  require(status == cudaSuccess, "device cuda: ", what, " failed: ", cudaGetErrorString(status));
}

cudaStream_t new_stream() {
  cudaStream_t created = nullptr;
  check(cudaStreamCreateWithFlags(&created, cudaStreamNonBlocking), "making a stream");
  return created;
}

void* new_pinned(std::size_t bytes) {
  void* memory = nullptr;
  check(cudaMallocHost(&memory, bytes), "pinning host memory");
  return memory;
}

DeviceFacts& device_facts() { return runtime().facts; }
cudaStream_t stream() { return queue().stream; }
Index* bad_index_report() { return runtime().report; }
bool is_recording() { return recording != nullptr; }

std::shared_ptr<void> allocate(Index bytes) {
  const std::shared_ptr<MemoryPool> pool = queue().pool;
  return {pool->allocate(bytes), [pool](std::byte* memory) { pool->release(memory); }};
}

void choose_gpu(int number) { chosen_gpu = number; }

Index room_on_gpu() {
  const std::shared_ptr<MemoryPool> graphs = graph_pool.lock();
  const Index held =
      runtime().queue.pool->stats().reserved + (graphs ? graphs->stats().reserved : 0);
  std::size_t unused = 0;
  std::size_t total = 0;
  check(cudaMemGetInfo(&unused, &total), "asking for its free memory");
  return held + static_cast<Index>(unused);
}

void synchronize() {
  require(!is_recording(), "Replayable: a step cannot read values back from the GPU");
  check(cudaStreamSynchronize(stream()), "a kernel");
  Index* report = bad_index_report();
  require(std::exchange(report[0], 0) == 0, "gather: the index or label ", report[1],
          " is outside 0 to ", report[2] - 1);
}

std::function<void()> record(const std::function<void()>& work) {
  require(!is_recording(), "Replayable: one step cannot contain another");
  runtime().queue.pool->trim();  // the eager run's memory, which the graph is about to need again
  thread_local cudaStream_t capturing = new_stream();
  Queue own{capturing, graph_pool.lock()};
  if (!own.pool) graph_pool = own.pool = new_pool(false);
  const detail::Scoped<Queue*> scope(recording, &own);

  check(cudaStreamBeginCapture(capturing, cudaStreamCaptureModeRelaxed), "recording");
  std::exception_ptr failure;
  try {
    work();
  } catch (...) {
    failure = std::current_exception();
  }
  cudaGraph_t captured = nullptr;
  const cudaError_t status = cudaStreamEndCapture(capturing, &captured);
  const std::unique_ptr<CUgraph_st, cudaError_t (*)(cudaGraph_t)> graph(captured, cudaGraphDestroy);
  if (failure) std::rethrow_exception(failure);
  check(status, "recording");

  cudaGraphExec_t created = nullptr;
  check(cudaGraphInstantiate(&created, graph.get(), 0), "preparing a graph");
  const std::shared_ptr<std::remove_pointer_t<cudaGraphExec_t>> runnable(created,
                                                                         cudaGraphExecDestroy);
  return [runnable, memory = own.pool] {
    check(cudaGraphLaunch(runnable.get(), stream()), "a replay");
  };
}

void* library_function(const char* library, const char* name) {
  if (void* linked = dlsym(RTLD_DEFAULT, name)) return linked;
  void* handle = dlopen(library, RTLD_LAZY);
#ifdef TINY_ORTHO_TOOLKIT_LIBRARIES
  if (handle == nullptr)
    handle = dlopen(join_text(TINY_ORTHO_TOOLKIT_LIBRARIES "/", library).c_str(), RTLD_LAZY);
#endif
  require(handle != nullptr, "device cuda: cannot load ", library,
          "; add its folder to LD_LIBRARY_PATH");
  void* function = dlsym(handle, name);
  require(function != nullptr, "device cuda: ", library, " has no ", name);
  return function;
}

}  // namespace tiny_ortho::cuda
