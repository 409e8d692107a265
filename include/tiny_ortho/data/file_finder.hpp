// Finds the file that a table names, though the table was typed on another computer.
#pragma once

#include <filesystem>
#include <iterator>
#include <map>
#include <optional>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include "tiny_ortho/core/text.hpp"
#include "tiny_ortho/io/accents.hpp"
#include "tiny_ortho/io/image.hpp"

namespace tiny_ortho::data {

class FileFinder {
 public:
  explicit FileFinder(const std::filesystem::path& folder)
      : folder_(folder.empty() ? "." : folder) {}

  static bool is_whole_path(const std::string& path) {
    return path.starts_with('/') || path.find(":/") == 1;
  }

  /// The path from the folder, or the name as typed if nothing matches. Backslashes, another letter
  /// case, another way to write accents and a missing extension do not matter.
  std::string find(const std::string& typed) {
    std::string path = text::replaced(typed, "\\", "/");
    std::error_code absent;
    for (const std::string& exact : {path, typed}) {
      if (is_regular_file(folder_ / exact, absent))
        return std::filesystem::path(exact).lexically_normal().string();
    }
    // Of another computer's whole path, the longest end that exists here counts.
    for (std::vector<std::string> parts = text::split(path, '/'); !parts.empty();
         parts.erase(parts.begin())) {
      if (const std::optional<std::string> found = follow(parts)) return *found;
      if (!is_whole_path(path)) break;
    }
    return path;
  }

 private:
  using Listing = std::multimap<std::string, std::string>;  // real names, by what may be typed

  std::optional<std::string> follow(const std::vector<std::string>& parts) {
    std::filesystem::path path;
    for (const std::string& part : parts) {
      if (part == "." || part == "..") {
        path /= part;
        continue;
      }
      const auto [match, end] = listing_of(path).equal_range(text::folded(part));
      if (std::distance(match, end) != 1) return std::nullopt;
      path /= match->second;
    }
    return path.lexically_normal().string();
  }

  const Listing& listing_of(const std::filesystem::path& path) {
    const auto [entry, is_new] = listings_.try_emplace(path);
    if (!is_new) return entry->second;
    std::error_code absent;
    for (const auto& file : std::filesystem::directory_iterator(folder_ / path, absent)) {
      const std::string name = file.path().filename().string();
      entry->second.emplace(text::folded(name), name);
      if (file.path().has_extension() && is_image_file(name))
        entry->second.emplace(text::folded(file.path().stem().string()), name);
    }
    return entry->second;
  }

  std::filesystem::path folder_;
  std::map<std::filesystem::path, Listing> listings_;
};

}  // namespace tiny_ortho::data
