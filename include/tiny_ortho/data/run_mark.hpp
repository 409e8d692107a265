// How the folder of a training run is known, so that it is never taken for data, nor data for it.
#pragma once

#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>
#include <system_error>

namespace tiny_ortho::data {

/// A run's config.toml starts with this. Many other programs use that file name too.
inline constexpr std::string_view run_mark = "# To repeat this run: ";

inline bool is_training_run(const std::filesystem::path& folder) {
  const std::filesystem::path config = folder / "config.toml";
  std::error_code absent;
  if (!std::filesystem::is_regular_file(config, absent)) return false;
  std::string start(run_mark.size(), '\0');
  std::ifstream(config).read(start.data(), std::ssize(start));
  return start == run_mark;
}

}  // namespace tiny_ortho::data
