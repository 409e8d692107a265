// Finding the model that the user names.
#pragma once

#include <filesystem>
#include <string>

#include "progress.hpp"
#include "tiny_ortho/core/error.hpp"
#include "tiny_ortho/data/run_mark.hpp"

#ifdef TINY_ORTHO_HUB
#include "tiny_ortho/io/hub.hpp"
#endif

namespace cli {

/// A path stays as it is. A hub id is downloaded, unless it is in the cache.
inline std::filesystem::path locate(const std::string& source) {
#ifdef TINY_ORTHO_HUB
  ProgressBar bar;
  bool announced = false;
  return tiny_ortho::hub::locate(source, [&](tiny_ortho::Index received, tiny_ortho::Index total) {
    if (!announced) fmt::print(stderr, "Downloading {}\n", source);
    announced = true;
    bar.show(fmt::format("{} MB", received / 1'000'000), received, total);
  });
#else
  tiny_ortho::require(std::filesystem::exists(source), "cannot find ", source,
                      ", and this build cannot download: it was made without TINY_ORTHO_HUB");
  return source;
#endif
}

/// For a model that is ready to use. Within a folder of runs, an absent name is a slip and no hub
/// id.
inline std::filesystem::path locate_model(const std::string& source) {
  const std::filesystem::path path = source;
  std::error_code absent;
  if (exists(path, absent)) return source;
  for (const auto& other : std::filesystem::directory_iterator(path.parent_path(), absent)) {
    tiny_ortho::require(!tiny_ortho::data::is_training_run(other), "cannot find ", source,
                        "; one run in that folder is ", other.path().string());
  }
  return locate(source);
}

}  // namespace cli
