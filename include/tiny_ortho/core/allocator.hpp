// A memory pool. A training step frees and asks for the same sizes again and again; taking them
// from the system each time would cost a page fault per page.
#pragma once

#include <algorithm>
#include <cstddef>
#include <map>
#include <memory>
#include <mutex>
#include <new>
#include <utility>

#include "tiny_ortho/core/error.hpp"
#include "tiny_ortho/core/shape.hpp"
#include "tiny_ortho/core/system.hpp"

#if __has_include(<sanitizer/asan_interface.h>)
#include <sanitizer/asan_interface.h>
#define TINY_ORTHO_POISON ASAN_POISON_MEMORY_REGION
#define TINY_ORTHO_UNPOISON ASAN_UNPOISON_MEMORY_REGION
#else
#define TINY_ORTHO_POISON(address, size)
#define TINY_ORTHO_UNPOISON(address, size)
#endif

namespace tiny_ortho {

struct MemoryStats {
  Index used = 0;                ///< bytes in live tensors
  Index peak = 0;                ///< the most that `used` has been
  Index reserved = 0;            ///< bytes held from the system
  Index system_allocations = 0;  ///< times that the pool has had to grow
};

/// Where a pool gets its chunks.
struct MemorySource {
  std::byte* (*allocate)(std::size_t bytes) = os::allocate_pages;  ///< or throws std::bad_alloc
  void (*release)(std::byte* chunk) = os::free_pages;
  Index alignment = 64;
  const char* name = "memory";
  bool may_shrink = true;  ///< whether to hand free chunks back when memory runs short
  Index least_growth = 0;
  /// Optional. It hands back the pages under a free part of a chunk that is still in use.
  void (*vacate)(std::byte* start, std::size_t bytes) = nullptr;
};

/// Cuts blocks out of large chunks, best fit first, and merges free neighbours again.
class MemoryPool {
 public:
  explicit MemoryPool(const MemorySource& source = {}) : source_(source) {}
  MemoryPool(const MemoryPool&) = delete;
  MemoryPool& operator=(const MemoryPool&) = delete;
  ~MemoryPool() { trim(); }

  /// If set, it is called first in each request. Tests make it throw.
  void (*before_request)() = nullptr;

  std::byte* allocate(Index bytes) {
    if (before_request != nullptr) before_request();
    // The spare line keeps equal tensors out of each other's cache sets, and guards the end.
    const Index size = round_up(bytes, source_.alignment) + source_.alignment;
    const std::lock_guard lock(mutex_);
    auto fit = free_.lower_bound({size, nullptr});
    if (fit == free_.end())
      fit = grow(size, std::clamp(stats_.reserved, source_.least_growth, largest_growth));
    std::byte* const address = fit->first.second;
    Block& block = blocks_.at(address);
    if (block.size > size) add_free_block(address + size, block.size - size, false);
    block.size = size;
    block.parked_entry = free_.extract(fit);
    stats_.used += size;
    stats_.peak = std::max(stats_.peak, stats_.used);
    TINY_ORTHO_UNPOISON(address, bytes);
    return address;
  }

  void release(std::byte* address) noexcept {
    const std::lock_guard lock(mutex_);
    auto block = blocks_.find(address);
    auto entry = std::move(block->second.parked_entry);
    stats_.used -= block->second.size;
    TINY_ORTHO_POISON(address, block->second.size);

    if (const auto next = std::next(block); !ends_chunk(block) && next->second.is_free()) {
      free_.erase({next->second.size, next->first});
      block->second.size += next->second.size;
      blocks_.erase(next);
    }
    if (!block->second.starts_chunk && std::prev(block)->second.is_free()) {
      const auto previous = std::prev(block);
      free_.erase({previous->second.size, previous->first});
      previous->second.size += block->second.size;
      blocks_.erase(std::exchange(block, previous));
    }
    entry.key() = {block->second.size, block->first};
    free_.insert(std::move(entry));
  }

  /// Gives every wholly free chunk back to the system, and what it can of the others.
  void trim() {
    const std::lock_guard lock(mutex_);
    release_free_chunks();
    if (source_.vacate == nullptr) return;
    for (const auto& [block, nothing] : free_) source_.vacate(block.second, block.first);
  }

  MemoryStats stats() const {
    const std::lock_guard lock(mutex_);
    return stats_;
  }

 private:
  using FreeList = std::map<std::pair<Index, std::byte*>, std::nullptr_t>;  // by size, then address

  struct Block {
    Index size = 0;
    bool starts_chunk = false;
    FreeList::node_type parked_entry;  // kept while in use, so that release() cannot fail

    bool is_free() const { return parked_entry.empty(); }
  };
  using Blocks = std::map<std::byte*, Block>;

  bool ends_chunk(Blocks::iterator block) {
    return ++block == blocks_.end() || block->second.starts_chunk;
  }

  void release_free_chunks() {
    for (auto block = blocks_.begin(); block != blocks_.end();) {
      if (block->second.is_free() && block->second.starts_chunk && ends_chunk(block)) {
        free_.erase({block->second.size, block->first});
        stats_.reserved -= block->second.size;
        TINY_ORTHO_UNPOISON(block->first, block->second.size);
        source_.release(block->first);
        block = blocks_.erase(block);
      } else {
        ++block;
      }
    }
  }

  FreeList::iterator add_free_block(std::byte* address, Index size, bool starts_chunk) {
    FreeList entry{{{size, address}, nullptr}};  // made first: a failure then changes nothing
    blocks_.emplace(address, Block{size, starts_chunk, {}});
    return free_.insert(entry.extract(entry.begin())).position;
  }

  FreeList::iterator grow(Index at_least, Index preferred) {
    const Index size = round_up(std::max(at_least, preferred), os::huge_page_bytes);
    try {
      std::unique_ptr<std::byte, void (*)(std::byte*)> chunk(source_.allocate(size),
                                                             source_.release);
      const auto entry = add_free_block(chunk.get(), size, true);
      [[maybe_unused]] std::byte* const address = chunk.release();
      TINY_ORTHO_POISON(address, size);
      stats_.reserved += size;
      ++stats_.system_allocations;
      return entry;
    } catch (const std::bad_alloc&) {
      if (preferred > 0) {  // try again with nothing to spare
        if (source_.may_shrink) release_free_chunks();
        return grow(at_least, 0);
      }
      throw Error("out of ", source_.name, ": asked for ", ceil_div(at_least, 1000000), " MB with ",
                  stats_.used / 1000000, " MB in use; try a smaller batch");
    }
  }

  static constexpr Index largest_growth = Index{256} << 20;

  MemorySource source_;
  mutable std::mutex mutex_;
  Blocks blocks_;
  FreeList free_;
  MemoryStats stats_;
};

/// The pool behind CPU tensors. It is never destroyed, since a static tensor could outlive it.
inline MemoryPool& host_memory() {
  // Pages cost nothing until they are touched, and in one large chunk the same few serve again.
  static auto* const pool =
      new MemoryPool({.least_growth = Index{64} << 20, .vacate = os::vacate_pages});
  return *pool;
}

}  // namespace tiny_ortho
