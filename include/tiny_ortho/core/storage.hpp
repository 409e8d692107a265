// The bytes behind a tensor, shared by all of its views.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <utility>

#include "tiny_ortho/core/allocator.hpp"
#include "tiny_ortho/core/error.hpp"
#include "tiny_ortho/core/kept_forms.hpp"
#include "tiny_ortho/core/scopes.hpp"

namespace tiny_ortho {

/// Set by the CUDA back end when it is linked. It throws if there is no GPU.
inline std::shared_ptr<void> (*allocate_on_gpu)(Index bytes) = nullptr;

/// What this thread's meta tensors would take if they were real. Only `used` and `peak` count.
inline thread_local MemoryStats meta_memory;

class Storage {
 public:
  /// Uninitialised memory.
  Storage(Index bytes, Device device) : device_(device), pooled_(device == Device::cpu) {
    if (device == Device::cpu) {
      bytes_ = host_memory().allocate(bytes);
    } else if (device == Device::cuda) {
      require(allocate_on_gpu != nullptr, "device cuda: this build has no CUDA back end");
      const std::shared_ptr<void> memory = allocate_on_gpu(bytes);
      bytes_ = static_cast<std::byte*>(memory.get());
      owner_ = memory;
    } else {
      imagined_bytes_ = bytes;
      meta_memory.used += bytes;
      meta_memory.peak = std::max(meta_memory.peak, meta_memory.used);
    }
  }

  /// Someone else's host memory, such as a mapped file, which `owner` keeps alive.
  Storage(const void* bytes, std::shared_ptr<const void> owner)
      : bytes_(static_cast<std::byte*>(const_cast<void*>(bytes))),
        owner_(std::move(owner)),
        read_only_(true) {}

  /// The same, but the first write makes a copy of those `size` bytes, and goes to that.
  Storage(const void* bytes, Index size, std::shared_ptr<const void> owner)
      : bytes_(static_cast<std::byte*>(const_cast<void*>(bytes))),
        owner_(std::move(owner)),
        lent_bytes_(size) {}

  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;
  ~Storage() {
    if (pooled_) host_memory().release(bytes_);
    if (device_ == Device::meta) meta_memory.used -= imagined_bytes_;
  }

  Device device() const { return device_; }
  bool read_only() const { return read_only_; }
  /// Whether it was made on someone else's memory, to be copied when written.
  bool began_on_loan() const { return lent_bytes_ > 0; }
  /// Whether that copy is still to be made.
  bool is_on_loan() const { return began_on_loan() && !pooled_; }

  /// Rises with every write, which is how the tape notices that a saved tensor has changed.
  std::uint64_t version() const { return version_.load(std::memory_order_relaxed); }

  /// A number for these very values: another storage, or a write to this one, has another.
  Index stamp() const { return static_cast<Index>(identity_ * 0x9E3779B97F4A7C15U + version()); }

  const std::byte* read() const {
    require(device_ != Device::meta, "tensor: a meta tensor has a shape but no values");
    return bytes_;
  }

  std::byte* write() {
    require(!read_only_, "tensor: borrowed memory is read-only; clone() it first");
    if (is_on_loan()) end_loan(lent_bytes_);
    version_.fetch_add(1, std::memory_order_relaxed);
    return const_cast<std::byte*>(read());
  }

  /// Before a write of that many `bytes`. If those are all, a loan ends with no copy.
  void forget(Index bytes) {
    if (is_on_loan() && bytes == lent_bytes_) end_loan(0);
  }

  /// Says that writes will be rare, so that core/derived.hpp keeps other forms of these values.
  void set_constant(bool constant) const {
    is_constant_ = constant;
    if (!constant) forms_.clear();
  }
  bool is_constant() const { return is_constant_; }
  KeptForms& forms() const { return forms_; }

 private:
  // The owner stays, since someone may still hold a pointer for reading.
  void end_loan(Index bytes_to_keep) {
    const std::lock_guard lock(loan_mutex_);
    if (pooled_) return;
    std::byte* const own = host_memory().allocate(lent_bytes_);
    std::copy_n(bytes_, bytes_to_keep, own);
    bytes_ = own;
    pooled_ = true;
  }

  std::mutex loan_mutex_;
  mutable KeptForms forms_;
  mutable std::atomic<bool> is_constant_ = false;
  static inline std::atomic<std::uint64_t> storages_made = 0;
  std::uint64_t identity_ = ++storages_made;
  std::byte* bytes_ = nullptr;
  std::shared_ptr<const void> owner_;
  std::atomic<std::uint64_t> version_ = 0;
  Index lent_bytes_ = 0;
  Index imagined_bytes_ = 0;
  Device device_ = Device::cpu;
  std::atomic<bool> pooled_ = false;
  bool read_only_ = false;
};

}  // namespace tiny_ortho
