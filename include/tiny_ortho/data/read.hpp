// Any dataset on disk. Link tiny_ortho::tables.
#pragma once

#include <filesystem>

#include "tiny_ortho/data/folders.hpp"
#include "tiny_ortho/data/label_table.hpp"

namespace tiny_ortho::data {

/// A file is a table of labels, and a folder holds class folders.
inline Dataset read_dataset(const std::filesystem::path& path, const ReadOptions& options = {}) {
  if (std::filesystem::is_regular_file(path)) return read_label_table(path, options);
  require(options.has_images, path.string(),
          " is not a table, and this model reads rows of numbers, not images");
  return read_class_folders(path, options);
}

}  // namespace tiny_ortho::data
