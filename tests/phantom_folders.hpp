// A small labelled folder of images for tests of whole runs.
#pragma once

#include <filesystem>

#include "tiny_ortho/io/image.hpp"
#include "tiny_ortho/ortho/suture_phantom.hpp"

/// Writes `folder`/A to `folder`/E, with four images each.
inline void write_phantom_folders(const std::filesystem::path& folder, std::uint64_t seed = 0) {
  const auto dataset =
      tiny_ortho::ortho::suture_phantoms({.per_stage = 4, .size = 40, .seed = seed});
  for (tiny_ortho::Index i = 0; i < std::ssize(dataset.samples); ++i) {
    write_image(folder / dataset.samples[i].file, dataset.read(i));
  }
}
