// Preloaded into a program, it counts the calls that write files, and makes one of them go wrong.
// FAULT_AT is that call's number, from 1. FAULT_SIGNAL is raised there; with none, the disk is
// full.
#include <dlfcn.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string_view>

namespace {

std::atomic<long> calls = 0;
std::atomic<std::FILE*> being_written = nullptr;
std::atomic<bool> is_first_write = false;

long setting(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): nothing sets one
  return value != nullptr ? std::strtol(value, nullptr, 10) : 0;
}

bool fails() {
  if (++calls != setting("FAULT_AT")) return false;
  constexpr std::string_view mark = "[fault]\n";
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, mark.data(), mark.size());
  if (const auto signal = static_cast<int>(setting("FAULT_SIGNAL")); signal != 0)
    return std::raise(signal) != 0;
  errno = ENOSPC;
  return true;
}

template <class Result, class... Arguments>
Result real(const char* name, Arguments... arguments) {
  return reinterpret_cast<Result (*)(Arguments...)>(dlsym(RTLD_NEXT, name))(arguments...);
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's are reserved
extern "C" {

std::FILE* fopen(const char* path, const char* mode) {
  if (*mode != 'w') return real<std::FILE*>("fopen", path, mode);
  is_first_write = true;
  return being_written = fails() ? nullptr : real<std::FILE*>("fopen", path, mode);
}

// A model is written tensor by tensor, and one of those stands for all.
std::size_t fwrite(const void* bytes, std::size_t size, std::size_t count, std::FILE* file) {
  const bool is_cut = file == being_written && is_first_write.exchange(false) && fails();
  return is_cut ? 0 : real<std::size_t>("fwrite", bytes, size, count, file);
}

int fflush(std::FILE* file) {
  return file != nullptr && file == being_written && fails() ? EOF : real<int>("fflush", file);
}

int fclose(std::FILE* file) {
  const bool was_written = being_written == file && being_written.exchange(nullptr) != nullptr;
  const int status = real<int>("fclose", file);
  return was_written && fails() ? EOF : status;
}

int fsync(int descriptor) { return fails() ? -1 : real<int>("fsync", descriptor); }

int rename(const char* from, const char* to) noexcept {
  return fails() ? -1 : real<int>("rename", from, to);
}

int mkdir(const char* path, mode_t mode) noexcept {
  return fails() ? -1 : real<int>("mkdir", path, mode);
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
