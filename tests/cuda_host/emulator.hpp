// Runs a CUDA kernel on the CPU, with one fiber for each of its threads.
//
// It picks the schedule that is hardest on a kernel. A warp runs alone until its next barrier, and
// a lane until its next warp-wide instruction, first to last or last to first. Shared memory starts
// as NaN, and so does the target of an asynchronous copy until it is waited for. So a missing
// barrier or wait gives wrong numbers every time, and not just once in a while.
#pragma once

#include <cuda_runtime.h>

#include <cstddef>
#include <functional>
#include <string>

namespace cuda_host {

/// Whether blocks, warps and lanes run last to first. Tests run everything both ways.
extern bool runs_backwards;

/// Runs every thread of the grid. A fault that the emulator sees is thrown as a tiny_ortho::Error.
void run_grid(dim3 blocks, dim3 threads, int shared_bytes, const std::function<void()>& kernel);

/// Runs `work` now, or adds it to the graph that `stream` is capturing.
void enqueue(cudaStream_t stream, std::function<void()> work);

/// Checks a launch against the hardware's limits, and queues it.
void launch(const void* kernel, dim3 blocks, dim3 threads, int shared_bytes, cudaStream_t stream,
            std::function<void()> body);

/// The device memory that the emulated GPU has.
extern std::size_t memory_bytes;

// The rest are for the models of instructions, inside a kernel.

[[noreturn]] void fault(const std::string& what);
std::byte* shared_memory();
void check_shared(const void* address, std::size_t bytes, const char* instruction);

/// Does the instruction, given the operands of each of the 32 lanes.
using WarpInstruction = void (*)(void* const* operands);
/// Waits until the whole warp has reached source line `line`, and then does it.
void together(WarpInstruction instruction, void* operands, int line);

void start_copy(void* to, const void* from, bool valid);
void commit_copies();
void wait_for_copies(std::size_t pending);

}  // namespace cuda_host
