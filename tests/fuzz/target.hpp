// What the fuzz targets have in common.
#pragma once

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <string>
#include <string_view>
#include <vector>

#include "tiny_ortho/core/text.hpp"
#include "tiny_ortho/io/file.hpp"

namespace fuzz {

using namespace tiny_ortho;
using Seeds = std::vector<std::string>;

struct Target {
  std::string_view name;
  Seeds (*seeds)();
  void (*parse)(std::string_view input);  ///< it may throw Error, and nothing else
};

/// For what must hold of whatever a parser accepts.
inline void expect(bool holds, const char* promise) {
  if (holds) return;
  std::cerr << "broken promise: " << promise << '\n';
  std::abort();
}

/// So that one parser's refusal does not hide the input from the next.
template <class Parse>
void attempt(const Parse& parse) try {
  parse();
} catch (const Error& error) {
  expect(*error.what() != '\0', "a refusal gives its reason");
}

inline std::string stored_file(const char* name) {
  return read_file(std::filesystem::path(TINY_ORTHO_STORED) / name);
}

/// Below the working folder, which `run` makes afresh.
inline std::filesystem::path scratch_file(const char* name, std::string_view contents) {
  std::filesystem::path path = std::filesystem::path("data") / name;
  create_directories(path.parent_path());
  remove(path);  // a file system may take overwriting as a hint to sync
  std::ofstream(path, std::ios::binary) << contents;
  return path;
}

/// Tables and annotations may name an image anywhere, but a run must stay in its own folder.
inline bool may_name_other_folders(std::string_view input) {
  for (std::size_t at = 0; at < input.size(); ++at) {
    const bool follows_name = at > 0 && (text::is_letter(input[at - 1]) || input[at - 1] == ':');
    if ((input[at] == '/' || input[at] == '\\') && !follows_name) return true;
  }
  return input.find("..") != std::string_view::npos || input.find("\\u") != std::string_view::npos;
}

}  // namespace fuzz
