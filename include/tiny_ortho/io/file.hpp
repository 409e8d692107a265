// Reading files, and writing them so that each appears whole or not at all.
#pragma once

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <random>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include "tiny_ortho/core/error.hpp"
#include "tiny_ortho/core/system.hpp"

namespace tiny_ortho {

/// The system refused a read or a write, as when a disk is full.
class FileError : public Error {
 public:
  using Error::Error;
};

namespace detail {

struct CloseFile {
  void operator()(std::FILE* file) const { static_cast<void>(std::fclose(file)); }
};
using OpenFile = std::unique_ptr<std::FILE, CloseFile>;

// For the result of a C library call, which leaves its reason in errno.
inline void check_file_call(bool succeeded, const char* verb, const std::filesystem::path& path) {
  if (succeeded) return;
  const std::string reason = std::generic_category().message(errno);
  throw FileError("cannot ", verb, " ", path.string(), ": ", reason);
}

// Asks for the size first, since that refuses a folder, and a pipe that would block for ever.
inline std::pair<OpenFile, std::size_t> open_to_read(const std::filesystem::path& path) {
  std::error_code failure;
  const std::size_t size = std::filesystem::file_size(path, failure);
  require(!failure, "cannot read ", path.string(), ": ", failure.message());
  OpenFile file(std::fopen(path.c_str(), "rb"));
  check_file_call(file != nullptr, "read", path);
  return {std::move(file), size};
}

}  // namespace detail

inline std::string read_file(const std::filesystem::path& path) {
  const auto [file, size] = detail::open_to_read(path);
  std::string contents(size, '\0');
  contents.resize(std::fread(contents.data(), 1, size, file.get()));
  detail::check_file_call(std::ferror(file.get()) == 0, "read", path);
  return contents;
}

/// A file's bytes, valid while any copy of `owner` lives.
struct MappedFile {
  std::string_view bytes;
  std::shared_ptr<const void> owner;
};

/// Copies nothing: the system reads each page when it is first used.
inline MappedFile map_file(const std::filesystem::path& path) {
  const auto [file, size] = detail::open_to_read(path);
  if (size == 0) return {};
  const std::shared_ptr<const void> memory = os::map_read_only(file.get(), size);
  detail::check_file_call(memory != nullptr, "read", path);
  return {{static_cast<const char*>(memory.get()), size}, memory};
}

/// A hidden name beside `target`. A file that is made under it is deleted again, unless `publish`
/// renames it to `target`. Missing folders are made.
class DraftFile {
 public:
  explicit DraftFile(std::filesystem::path target) : target_(std::move(target)), path_(target_) {
    path_.replace_filename(join_text(prefix, std::random_device()()));
    std::error_code failure;
    if (path_.has_parent_path()) std::filesystem::create_directories(path_.parent_path(), failure);
    if (failure) throw FileError("cannot write ", target_.string(), ": ", failure.message());
  }
  DraftFile(const DraftFile&) = delete;
  DraftFile& operator=(const DraftFile&) = delete;
  ~DraftFile() { static_cast<void>(std::remove(path_.c_str())); }

  const std::filesystem::path& path() const { return path_; }
  const std::filesystem::path& target() const { return target_; }

  /// Only a process that is killed leaves one behind.
  static bool is_draft(const std::filesystem::path& file) {
    return file.filename().string().starts_with(prefix);
  }

  void publish() const {
    detail::check_file_call(std::rename(path_.c_str(), target_.c_str()) == 0, "write", target_);
  }

 private:
  static constexpr std::string_view prefix = ".partial-";

  std::filesystem::path target_;
  std::filesystem::path path_;
};

/// Writes a draft, which `commit` renames to `path`. Until then, neither an error nor a crash can
/// harm a file that is already there.
class AtomicFile {
 public:
  explicit AtomicFile(std::filesystem::path path)
      : draft_(std::move(path)), file_(std::fopen(draft_.path().c_str(), "wbx")) {
    check(file_ != nullptr);
  }

  void write(std::string_view bytes) {
    check(bytes.empty() || std::fwrite(bytes.data(), bytes.size(), 1, stream()) == 1);
  }

  void commit() {
    // Without the sync, a power cut could leave the new name on a file with no contents.
    check(std::fflush(stream()) == 0 && os::sync_to_disk(stream()));
    check(std::fclose(file_.release()) == 0);
    draft_.publish();
  }

 private:
  std::FILE* stream() const {
    require(file_ != nullptr, "cannot write ", draft_.target().string(),
            ": it is already committed");
    return file_.get();
  }

  void check(bool succeeded) const { detail::check_file_call(succeeded, "write", draft_.target()); }

  DraftFile draft_;
  detail::OpenFile file_;
};

/// Writes the whole file or none of it.
inline void write_file(const std::filesystem::path& path, std::string_view contents) {
  AtomicFile file(path);
  file.write(contents);
  file.commit();
}

}  // namespace tiny_ortho
