// Finding the model that the user names.
#pragma once

#include <filesystem>
#include <string>

#include "progress.hpp"
#include "tiny_ortho/core/error.hpp"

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

}  // namespace cli
