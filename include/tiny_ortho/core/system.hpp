// Every call into the operating system that the framework makes.
#pragma once

#include <algorithm>
#include <bitset>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <memory>
#include <new>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include <fcntl.h>
#include <sched.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>
#if defined(__linux__) && defined(__aarch64__)
#include <sys/auxv.h>
#endif

namespace tiny_ortho::os {

/// The value of an environment variable, or an empty string.
inline std::string environment(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): nothing here sets one
  return value != nullptr ? value : "";
}

inline constexpr std::size_t huge_page_bytes = std::size_t{2} << 20U;

/// Tells the system about the whole huge pages that lie within some memory.
inline void advise_huge_pages(void* memory, std::size_t bytes, int advice) {
  if (std::align(huge_page_bytes, huge_page_bytes, memory, bytes) != nullptr)
    madvise(memory, bytes / huge_page_bytes * huge_page_bytes, advice);
}

/// Asks for huge pages under memory that has not been touched yet, where they exist. They take far
/// fewer faults, and a matmul strides over more small pages than a TLB holds.
inline void prefer_huge_pages([[maybe_unused]] void* memory, [[maybe_unused]] std::size_t bytes) {
#ifdef __linux__
  advise_huge_pages(memory, bytes, MADV_HUGEPAGE);
#endif
}

inline std::byte* allocate_pages(std::size_t bytes) {
  void* memory = ::operator new(bytes, std::align_val_t{huge_page_bytes});
  prefer_huge_pages(memory, bytes);
  return static_cast<std::byte*>(memory);
}

inline void free_pages(std::byte* memory) {
  ::operator delete(memory, std::align_val_t{huge_page_bytes});
}

/// The folders of this process's control group, and of its ancestors. The limits of all of them
/// apply. Version 1 has a tree for each `controller`, and version 2 one for all.
inline std::vector<std::string> cgroup_folders(const std::string& root,
                                               const std::string& membership,
                                               const std::string& controller = "") {
  const std::string mark = ":" + controller + ":/";
  std::string group;
  std::ifstream groups(membership);
  for (std::string line; std::getline(groups, line);) {
    if (const auto at = line.find(mark); at != std::string::npos)
      group = line.substr(at + mark.size() - 1);
  }
  std::vector<std::string> folders{root};
  for (; !group.empty(); group.erase(group.rfind('/'))) folders.push_back(root + group);
  return folders;
}

/// Gives up the contents of memory that stays ours. It then costs nothing until it is touched.
inline void vacate_pages(std::byte* memory, std::size_t bytes) {
  advise_huge_pages(memory, bytes, MADV_DONTNEED);
}

/// The cores' worth of time that a container's control group allows, or 0 if there is no limit.
inline int cgroup_cores(const std::string& root = "/sys/fs/cgroup",
                        const std::string& membership = "/proc/self/cgroup") {
  int cores = 0;
  const auto limit = [&](std::istream& quota_file, std::istream& period_file) {
    std::int64_t quota = 0;
    std::int64_t period = 0;
    if (!(quota_file >> quota) || !(period_file >> period) || quota <= 0 || period <= 0) return;
    const auto allowed = static_cast<int>((quota + period - 1) / period);
    cores = cores == 0 ? allowed : std::min(cores, allowed);
  };

  for (const std::string& folder : cgroup_folders(root, membership)) {
    std::ifstream both(folder + "/cpu.max");  // version 2 keeps "quota period" in one file
    limit(both, both);
  }
  std::ifstream quota(root + "/cpu/cpu.cfs_quota_us");
  std::ifstream period(root + "/cpu/cpu.cfs_period_us");
  limit(quota, period);
  return cores;
}

/// The bytes that this process could still take: what the machine has free, with its caches and
/// swap, within a container's limit and `ulimit -v`. Nothing, where the system does not say.
inline std::optional<std::int64_t> available_memory(const std::string& proc = "/proc",
                                                    const std::string& root = "/sys/fs/cgroup") {
  const auto listed = [&](const char* file, const char* name) -> std::int64_t {
    std::ifstream lines(proc + file);
    for (std::string word; lines >> word;) {
      if (std::int64_t kilobytes = 0; word == name && lines >> kilobytes) return kilobytes * 1024;
    }
    return 0;
  };
  std::int64_t bytes = listed("/meminfo", "MemAvailable:");
  if (bytes == 0) return std::nullopt;

  std::vector<std::string> limits;
  for (const std::string& folder :
       cgroup_folders(root + "/memory", proc + "/self/cgroup", "memory"))
    limits.push_back(folder + "/memory.limit_in_bytes");
  for (const std::string& folder : cgroup_folders(root, proc + "/self/cgroup"))
    limits.push_back(folder + "/memory.max");
  bytes += listed("/meminfo", "SwapFree:");
  for (const std::string& file : limits) {
    if (std::int64_t limit = 0; std::ifstream(file) >> limit)
      bytes = std::min(bytes, limit - listed("/self/status", "RssAnon:"));
  }
  if (rlimit limit{}; getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur <= INT64_MAX)
    bytes = std::min(bytes,
                     static_cast<std::int64_t>(limit.rlim_cur) - listed("/self/status", "VmSize:"));
  return std::max<std::int64_t>(bytes, 0);
}

using Cores = std::bitset<1024>;

/// Those that this process may run on. None, where the system does not say.
inline Cores allowed_cores() {
  Cores cores;
#ifdef __linux__
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return cores;
  for (std::size_t i = 0; i < cores.size(); ++i) cores[i] = CPU_ISSET(i, &allowed);
#endif
  return cores;
}

/// Lets this thread, and those that it starts, run wherever the parent process may.
inline void take_parents_cores() {
#ifdef __linux__
  cpu_set_t allowed;
  if (sched_getaffinity(getppid(), sizeof allowed, &allowed) == 0)
    sched_setaffinity(0, sizeof allowed, &allowed);
#endif
}

/// The cores that this process may really use, given its affinity and its container's quota.
inline int usable_cores() {
  auto cores = static_cast<int>(allowed_cores().count());
  if (cores == 0) cores = static_cast<int>(std::thread::hardware_concurrency());
  if (const int quota = cgroup_cores(); quota > 0) cores = std::min(cores, quota);
  return std::max(cores, 1);
}

/// The size of one core's second-level cache.
inline std::int64_t l2_cache_bytes() {
  std::int64_t bytes = 0;
#ifdef _SC_LEVEL2_CACHE_SIZE
  bytes = sysconf(_SC_LEVEL2_CACHE_SIZE);
#endif
  return bytes > 0 ? bytes : std::int64_t{512} * 1024;
}

/// Whether this is an Arm with instructions for dot products of bytes.
inline bool has_arm_dot_products() {
#if defined(__linux__) && defined(__aarch64__)
  return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
#elif defined(__ARM_FEATURE_DOTPROD)
  return true;
#else
  return false;
#endif
}

/// The start of an open file as memory, which outlives `file`. With no file it is zeros, which take
/// up no memory. Null, with errno set, on failure.
inline std::shared_ptr<const void> map_read_only(std::FILE* file, std::size_t bytes) {
  void* memory = file != nullptr ? mmap(nullptr, bytes, PROT_READ, MAP_PRIVATE, fileno(file), 0)
                                 : mmap(nullptr, bytes, PROT_READ, MAP_PRIVATE | MAP_ANON, -1, 0);
  if (memory == MAP_FAILED) return nullptr;
  return {memory, [bytes](void* mapped) { munmap(mapped, bytes); }};
}

/// Waits until the file's contents are on the disk. False, with errno set, on failure.
inline bool sync_to_disk(std::FILE* file) { return fsync(fileno(file)) == 0; }

/// An exclusive lock on a folder, taken without waiting. It ends with this object or its process,
/// however that dies. Where the file system has no locks, nobody is kept out.
class FolderLock {
 public:
  explicit FolderLock(const std::string& folder)
      : descriptor_(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)),
        refused_(descriptor_ >= 0 && flock(descriptor_, LOCK_EX | LOCK_NB) != 0 &&
                 errno == EWOULDBLOCK) {}
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;
  ~FolderLock() {
    if (descriptor_ >= 0) close(descriptor_);
  }

  /// Whether somebody else held the lock.
  bool refused() const { return refused_; }

 private:
  int descriptor_;
  bool refused_;
};

}  // namespace tiny_ortho::os
