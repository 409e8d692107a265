#include "emulator.hpp"

#include <ucontext.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <deque>
#include <memory>
#include <mutex>
#include <new>
#include <vector>

#include "tiny_ortho/core/allocator.hpp"  // for the AddressSanitizer macros
#include "tiny_ortho/core/error.hpp"

uint3 threadIdx, blockIdx;  // NOLINT(readability-identifier-naming): CUDA's names
dim3 blockDim, gridDim;     // NOLINT(readability-identifier-naming)

namespace cuda_host {

bool runs_backwards = false;

namespace {

constexpr int warp_size = 32;
constexpr std::size_t stack_bytes = std::size_t{128} * 1024;
constexpr int nan_byte = 0xFF;

// A stack, and the place where its code stopped. swapcontext makes a system call each time, so it
// only starts a fiber; from then on, the compiler's own setjmp switches.
class Fiber {
 public:
  Fiber() = default;  // the scheduler's, on the caller's stack
  explicit Fiber(void (*entry)()) : stack_(new std::byte[stack_bytes]), entry_(entry) {}

  [[gnu::noinline, gnu::no_sanitize_address]] void switch_to(Fiber& next) {
    if (__builtin_setjmp(resume_point_.data()) == 0) next.resume();
    asm volatile("");  // Clang would make that a tail call, giving up the frame that resumes here
  }

  // Forgets where it stopped, after a fault.
  void restart(void (*entry)()) {
    TINY_ORTHO_UNPOISON(stack_.get(), stack_bytes);
    entry_ = entry;
  }

 private:
  [[gnu::noinline, gnu::no_sanitize_address]] void resume() {
    if (entry_ == nullptr) __builtin_longjmp(resume_point_.data(), 1);
    getcontext(&start_);
    start_.uc_stack = {stack_.get(), 0, stack_bytes};
    makecontext(&start_, std::exchange(entry_, nullptr), 0);
    setcontext(&start_);
  }

  std::unique_ptr<std::byte[]> stack_;
  void (*entry_)() = nullptr;
  ucontext_t start_{};
  std::array<void*, 5> resume_point_{};
};

void thread_main();

struct Copy {
  void* to;
  std::array<std::byte, 16> bytes;
};

struct Thread {
  enum class State { ready, at_instruction, at_barrier, finished } state = State::ready;
  int line = 0;
  WarpInstruction instruction = nullptr;
  void* operands = nullptr;
  std::deque<std::vector<Copy>> copies;  // committed groups, and then the open one
  Fiber fiber{thread_main};
};
using State = Thread::State;

struct Machine {
  std::mutex mutex;
  Fiber scheduler;
  std::deque<Thread> threads;
  Thread* current = nullptr;
  const std::function<void()>* kernel = nullptr;
  std::byte* shared = nullptr;
  std::size_t shared_bytes = 0;
  std::string fault;
} machine;

void pause(State state, int line) {
  machine.current->state = state;
  machine.current->line = line;
  machine.current->fiber.switch_to(machine.scheduler);
}

void thread_main() {
  for (;;) {
    (*machine.kernel)();
    pause(State::finished, 0);
  }
}

int in_order(int i, int count) { return runs_backwards ? count - 1 - i : i; }

void require_same_place(int first, int count, const char* who) {
  const Thread& leader = machine.threads[first];
  for (int i = first; i < first + count; ++i) {
    const Thread& thread = machine.threads[i];
    tiny_ortho::require(thread.state == leader.state && thread.line == leader.line,
                        "emulator: the ", who, " diverges: thread ", first, " waits at line ",
                        leader.line, " and thread ", i, " at line ", thread.line,
                        " (0 is the kernel's end)");
  }
}

// Runs one warp to its next barrier, or to its end.
void run_warp(int first) {
  for (;;) {
    for (int lane = 0; lane < warp_size; ++lane) {
      threadIdx = {static_cast<unsigned>(first + in_order(lane, warp_size)), 0, 0};
      machine.current = &machine.threads[threadIdx.x];
      machine.scheduler.switch_to(machine.current->fiber);
      tiny_ortho::require(machine.fault.empty(), "emulator: thread ", threadIdx.x, " of block ",
                          blockIdx.x, ": ", machine.fault);
    }
    require_same_place(first, warp_size, "warp");
    if (machine.current->state != State::at_instruction) return;
    std::array<void*, warp_size> operands{};
    for (int lane = 0; lane < warp_size; ++lane)
      operands[lane] = machine.threads[first + lane].operands;
    machine.current->instruction(operands.data());
  }
}

void run_block(int threads) {
  std::memset(machine.shared, nan_byte, machine.shared_bytes);
  for (int i = 0; i < threads; ++i) machine.threads[i].copies.clear();
  const int warps = threads / warp_size;
  do {
    for (int warp = 0; warp < warps; ++warp) run_warp(in_order(warp, warps) * warp_size);
    require_same_place(0, threads, "block");
  } while (machine.threads[0].state == State::at_barrier);
}

std::vector<Copy>& open_group() {
  auto& groups = machine.current->copies;
  return groups.empty() ? groups.emplace_back() : groups.back();
}

}  // namespace

void run_grid(dim3 blocks, dim3 threads, int shared_bytes, const std::function<void()>& kernel) {
  tiny_ortho::require(threads.x % warp_size == 0 && threads.y * threads.z == 1,
                      "emulator: a block must be one row of whole warps");
  const std::lock_guard lock(machine.mutex);
  constexpr std::align_val_t alignment{128};
  const auto release = [](std::byte* memory) { ::operator delete(memory, alignment); };
  // Of the exact size, so that AddressSanitizer sees any access past its end.
  const std::unique_ptr<std::byte, decltype(release)> shared(
      static_cast<std::byte*>(::operator new(shared_bytes, alignment)));
  machine.shared = shared.get();
  machine.shared_bytes = shared_bytes;
  machine.kernel = &kernel;
  machine.fault.clear();
  while (machine.threads.size() < threads.x) machine.threads.emplace_back();
  gridDim = blocks;
  blockDim = threads;

  try {
    const auto count = static_cast<int>(blocks.x * blocks.y * blocks.z);
    for (int i = 0; i < count; ++i) {
      const auto block = static_cast<unsigned>(in_order(i, count));
      blockIdx = {block % blocks.x, block / blocks.x % blocks.y, block / blocks.x / blocks.y};
      run_block(static_cast<int>(threads.x));
    }
  } catch (...) {
    for (Thread& thread : machine.threads) thread.fiber.restart(thread_main);
    throw;
  }
}

void fault(const std::string& what) {
  machine.fault = what;
  for (;;) pause(State::finished, 0);
}

std::byte* shared_memory() { return machine.shared; }

void check_shared(const void* address, std::size_t bytes, const char* instruction) {
  const auto offset =
      reinterpret_cast<std::uintptr_t>(address) - reinterpret_cast<std::uintptr_t>(machine.shared);
  if (offset > machine.shared_bytes || offset + bytes > machine.shared_bytes) {
    fault(std::string(instruction) + " reaches outside shared memory");
  }
  if (offset % bytes != 0) fault(std::string(instruction) + " has a misaligned shared address");
}

void together(WarpInstruction instruction, void* operands, int line) {
  machine.current->instruction = instruction;
  machine.current->operands = operands;
  pause(State::at_instruction, line);
}

void start_copy(void* to, const void* from, bool valid) {
  Copy copy{to, {}};
  check_shared(to, copy.bytes.size(), "copy_async");
  if (reinterpret_cast<std::uintptr_t>(from) % 16 != 0) fault("copy_async has a misaligned source");
  if (valid) std::memcpy(copy.bytes.data(), from, copy.bytes.size());
  std::memset(to, nan_byte, copy.bytes.size());
  open_group().push_back(copy);
}

void commit_copies() {
  open_group();
  machine.current->copies.emplace_back();
}

void wait_for_copies(std::size_t pending) {
  for (auto& groups = machine.current->copies; groups.size() > pending + 1; groups.pop_front()) {
    for (const Copy& copy : groups.front())
      std::memcpy(copy.to, copy.bytes.data(), copy.bytes.size());
  }
}

void barrier(int line) { pause(State::at_barrier, line); }

void warp_barrier(int line) {
  together([](void* const* /*operands*/) {}, nullptr, line);
}

}  // namespace cuda_host
