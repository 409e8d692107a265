// Moving bytes between the host and the GPU.
#include <algorithm>
#include <array>
#include <cstring>
#include <mutex>

#include "runtime.hpp"

namespace tiny_ortho::cuda {
namespace {

constexpr Index slot_bytes = Index{8} << 20;

cudaEvent_t new_event() {
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "making an event");
  return event;
}

// Queued kernels may still be using an upload's destination, since freed memory is reused at once.
// So the bytes cross the bus into a slot, on a second stream and while those kernels run, and only
// the quick copy from there waits its turn.
struct Slot {
  void* pinned = new_pinned(slot_bytes);
  void* on_device = nullptr;
  cudaEvent_t arrived = new_event();
  cudaEvent_t emptied = new_event();

  Slot() { check(cudaMalloc(&on_device, slot_bytes), "allocating memory for uploads"); }
};

struct Uploader {
  std::mutex mutex;
  cudaStream_t bus = new_stream();
  std::array<Slot, 4> slots;
  std::size_t uses = 0;

  void send(void* to, const void* from, Index bytes) {
    const std::lock_guard lock(mutex);
    const Slot& slot = slots[uses++ % slots.size()];
    const char* what = "an upload";
    check(cudaEventSynchronize(slot.emptied), what);
    std::memcpy(slot.pinned, from, bytes);
    check(cudaMemcpyAsync(slot.on_device, slot.pinned, bytes, cudaMemcpyHostToDevice, bus), what);
    check(cudaEventRecord(slot.arrived, bus), what);
    check(cudaStreamWaitEvent(stream(), slot.arrived, 0), what);
    check(cudaMemcpyAsync(to, slot.on_device, bytes, cudaMemcpyDeviceToDevice, stream()), what);
    check(cudaEventRecord(slot.emptied, stream()), what);
  }
};

}  // namespace

void upload(void* to, const void* from, Index bytes) {
  require(!is_recording(), "Replayable: a step cannot copy from the CPU; pass that tensor in");
  static auto* const uploader = new Uploader;
  for (Index done = 0; done < bytes; done += slot_bytes) {
    uploader->send(static_cast<std::byte*>(to) + done, static_cast<const std::byte*>(from) + done,
                   std::min(slot_bytes, bytes - done));
  }
}

void download(void* to, const void* from, Index bytes) {
  synchronize();
  check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToHost, stream()), "a download");
  synchronize();
}

}  // namespace tiny_ortho::cuda
