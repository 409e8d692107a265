// Datasets on disk: one folder of images for each class.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "tiny_ortho/core/linkage.hpp"
#include "tiny_ortho/data/source.hpp"

namespace tiny_ortho::data {

/// The images in `folder` and its sub-folders, as paths from `folder`, in natural order. Hidden
/// entries, other files and the folders of training runs are passed over.
TINY_ORTHO_API std::vector<std::string> find_images(const std::filesystem::path& folder);

/// Lists ROOT/CLASS/... or ROOT/SPLIT/CLASS/..., opening no image. Without a train folder, the
/// classes in ROOT are in Split::train, for `complete_splits` to divide.
TINY_ORTHO_API Dataset read_class_folders(const std::filesystem::path& root,
                                          const ReadOptions& options = {});

}  // namespace tiny_ortho::data

#ifndef TINY_ORTHO_COMPILED
#include "tiny_ortho/data/folders_impl.hpp"
#endif
