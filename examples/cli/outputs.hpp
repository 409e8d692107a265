// Keeping what a command writes from harming any other file.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <string>

#include "tiny_ortho/core/system.hpp"
#include "tiny_ortho/core/text.hpp"

namespace cli {

/// A folder that was absent or empty. While this lives, other commands are kept out of it.
class NewFolder {
 public:
  explicit NewFolder(const std::filesystem::path& path) : lock_(made(path)) {
    tiny_ortho::require(!lock_.refused(), path.string(),
                        " is in use by another command; choose a new folder");
    check(path);
  }

  /// To refuse before any work, and without making the folder.
  static void check(const std::filesystem::path& path) {
    tiny_ortho::require(!exists(path) || (is_directory(path) && is_empty(path)), path.string(),
                        " is not empty; choose a new folder");
  }

 private:
  static std::string made(const std::filesystem::path& path) {
    create_directories(path);
    return path.string();
  }

  tiny_ortho::os::FolderLock lock_;
};

/// Inputs may share a name, so later ones get NAME-2, NAME-3 and so on.
class Numbering {
 public:
  std::string next(const std::string& name,
                   const std::function<bool(const std::string&)>& is_free) {
    for (tiny_ortho::Index& uses = uses_[name];;) {
      std::string numbered = ++uses == 1 ? name : tiny_ortho::join_text(name, "-", uses);
      if (is_free(numbered)) return numbered;
    }
  }

 private:
  std::map<std::string, tiny_ortho::Index> uses_;
};

}  // namespace cli
