// Going through the images that a user names.
#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "tiny_ortho/cpu/thread_pool.hpp"
#include "tiny_ortho/data/folders.hpp"
#include "tiny_ortho/io/image.hpp"

namespace cli {

inline bool is_table(const std::filesystem::path& path) {
  const std::string extension = tiny_ortho::text::lower_case(path.extension().string());
  return extension == ".csv" || extension == ".tsv" || extension == ".txt";
}

/// Each folder is replaced by the images in it. Tables are left out.
inline std::vector<std::string> image_files(const std::vector<std::string>& inputs) {
  std::vector<std::string> files;
  for (const std::string& input : inputs) {
    if (!std::filesystem::is_directory(input)) {
      if (!is_table(input)) files.push_back(input);
      continue;
    }
    const std::vector<std::string> found = tiny_ortho::data::find_images(input);
    tiny_ortho::require(!found.empty(), "there are no images in ", input);
    for (const std::string& file : found)
      files.push_back((std::filesystem::path(input) / file).string());
  }
  return files;
}

/// Hands over a few images at a time, with their positions in `files`. Those that cannot be read
/// are reported on standard error, and their positions are given back.
inline std::vector<std::size_t> for_each_batch(
    const std::vector<std::string>& files,
    const std::function<void(const std::vector<std::size_t>&,
                             const std::vector<tiny_ortho::Image>&)>& use) {
  using namespace tiny_ortho;
  const std::size_t most = std::clamp(2 * thread_count(), 8, 32);
  std::vector<std::size_t> unreadable;
  for (std::size_t first = 0; first < files.size(); first += most) {
    std::vector<Image> images(std::min(most, files.size() - first));
    std::vector<std::string> errors(images.size());
    parallel_for(std::ssize(images), [&](Index i) {
      try {
        images[i] = read_image(files[first + i]);
      } catch (const Error& error) {
        errors[i] = error.what();
      }
    });
    std::vector<std::size_t> readable;
    for (std::size_t i = 0; i < errors.size(); ++i) {
      (errors[i].empty() ? readable : unreadable).push_back(first + i);
      require(errors[i].empty() || files.size() > 1, errors[i]);
      if (!errors[i].empty()) fmt::print(stderr, "{}\n", errors[i]);
    }
    std::erase_if(images, [](const Image& image) { return image.width() == 0; });
    use(readable, images);
  }
  return unreadable;
}

inline void require_all_read(const std::vector<std::size_t>& unreadable,
                             const std::vector<std::string>& files) {
  tiny_ortho::require(unreadable.empty(), "could not read ", unreadable.size(), " of ",
                      files.size(), " images");
}

}  // namespace cli
