// Memory that runs out on cue. This replaces the program's operator new and mmap, so only one
// source file of a program may include it.
#pragma once

#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <new>
#include <thread>

#include <dlfcn.h>
#include <sys/mman.h>

#include "tiny_ortho/core/allocator.hpp"

namespace faults {

using tiny_ortho::Index;

enum class Source { operator_new, pool, mmap, stb, count };

/// While it exists, request number `first` is refused. If it `lasts`, so is every later one.
class Shortage {
 public:
  Shortage(Index first, bool lasts) : first_(first), lasts_(lasts) {
    tiny_ortho::host_memory().before_request = [] {
      tiny_ortho::require(!refuses(Source::pool), "out of memory");
    };
    current = this;
  }
  Shortage(const Shortage&) = delete;
  Shortage& operator=(const Shortage&) = delete;
  ~Shortage() {
    current = nullptr;
    tiny_ortho::host_memory().before_request = nullptr;
  }

  /// Counts a request, from any thread.
  static bool refuses(Source source) {
    Shortage* const shortage = current;
    if (shortage == nullptr) return false;
    const Index number = shortage->requests_++;
    if (number != shortage->first_) return shortage->lasts_ && number > shortage->first_;
    ++begun_at[static_cast<int>(source)];
    if (std::this_thread::get_id() != shortage->caller_) ++begun_on_workers;
    return true;
  }

  Index requests() const { return requests_; }

  /// How many shortages have begun at each source.
  static inline std::atomic<Index> begun_at[static_cast<int>(Source::count)];
  static inline std::atomic<Index> begun_on_workers = 0;

 private:
  static inline std::atomic<Shortage*> current = nullptr;
  std::atomic<Index> requests_ = 0;
  std::thread::id caller_ = std::this_thread::get_id();
  Index first_;
  bool lasts_;
};

/// Blocks and mappings that have not been given back.
inline std::atomic<Index> live_blocks = 0;

inline void* allocate(Source source, std::size_t bytes, std::align_val_t alignment = {}) {
  if (Shortage::refuses(source)) return nullptr;
  const std::size_t boundary = std::max(static_cast<std::size_t>(alignment), alignof(max_align_t));
  void* block = nullptr;
  if (posix_memalign(&block, boundary, bytes) != 0) return nullptr;
  ++live_blocks;
  return block;
}

inline void* allocate_or_throw(std::size_t bytes, std::align_val_t alignment = {}) {
  void* const block = allocate(Source::operator_new, bytes, alignment);
  if (block == nullptr) throw std::bad_alloc();
  return block;
}

inline void* reallocate(Source source, void* block, std::size_t bytes) {
  if (block == nullptr) return allocate(source, bytes);
  return Shortage::refuses(source) ? nullptr : std::realloc(block, bytes);
}

// Inlined, it would look to GCC like a free() of what `new` gave.
[[gnu::noinline]] inline void release(void* block) {
  if (block != nullptr) --live_blocks;
  std::free(block);
}

}  // namespace faults

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is part of a name
#define TINY_ORTHO_REPLACE(new_form, delete_form)                                               \
  void* operator new_form(std::size_t bytes) { return faults::allocate_or_throw(bytes); }       \
  void* operator new_form(std::size_t bytes, std::align_val_t alignment) {                      \
    return faults::allocate_or_throw(bytes, alignment);                                         \
  }                                                                                             \
  void* operator new_form(std::size_t bytes, const std::nothrow_t&) noexcept {                  \
    return faults::allocate(faults::Source::operator_new, bytes);                               \
  }                                                                                             \
  void* operator new_form(std::size_t bytes, std::align_val_t alignment,                        \
                          const std::nothrow_t&) noexcept {                                     \
    return faults::allocate(faults::Source::operator_new, bytes, alignment);                    \
  }                                                                                             \
  void operator delete_form(void* block) noexcept { faults::release(block); }                   \
  void operator delete_form(void* block, std::size_t) noexcept { faults::release(block); }      \
  void operator delete_form(void* block, std::align_val_t) noexcept { faults::release(block); } \
  void operator delete_form(void* block, std::size_t, std::align_val_t) noexcept {              \
    faults::release(block);                                                                     \
  }                                                                                             \
  void operator delete_form(void* block, const std::nothrow_t&) noexcept {                      \
    faults::release(block);                                                                     \
  }                                                                                             \
  void operator delete_form(void* block, std::align_val_t, const std::nothrow_t&) noexcept {    \
    faults::release(block);                                                                     \
  }
// NOLINTEND(bugprone-macro-parentheses)

TINY_ORTHO_REPLACE(new, delete)
TINY_ORTHO_REPLACE(new[], delete[])
#undef TINY_ORTHO_REPLACE

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's are reserved
extern "C" void* mmap(void* address, std::size_t bytes, int protection, int flags, int file,
                      off_t offset) noexcept {
  static const auto real = reinterpret_cast<decltype(&mmap)>(dlsym(RTLD_NEXT, "mmap"));
  if (faults::Shortage::refuses(faults::Source::mmap)) {
    errno = ENOMEM;
    return MAP_FAILED;
  }
  void* const memory = real(address, bytes, protection, flags, file, offset);
  if (memory != MAP_FAILED) ++faults::live_blocks;
  return memory;
}

extern "C" int munmap(void* address, std::size_t bytes) noexcept {
  static const auto real = reinterpret_cast<decltype(&munmap)>(dlsym(RTLD_NEXT, "munmap"));
  --faults::live_blocks;
  return real(address, bytes);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
