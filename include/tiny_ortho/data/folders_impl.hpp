#pragma once

#include <algorithm>
#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <system_error>
#include <vector>

#include "tiny_ortho/core/error.hpp"
#include "tiny_ortho/data/folders.hpp"
#include "tiny_ortho/io/image.hpp"

namespace tiny_ortho::data {
namespace detail {

namespace fs = std::filesystem;

// Archives from macOS and Synology drives carry folders of thumbnails that those systems hide.
inline bool is_hidden(const std::string& name) {
  return name.starts_with('.') || name == "__MACOSX" || name == "@eaDir";
}

inline bool is_training_run(const fs::path& folder) {
  std::error_code ignored;
  return fs::exists(folder / "config.toml", ignored);
}

struct Listing {
  std::vector<std::string> folders;
  std::vector<std::string> images;
};

inline Listing list_folder(const fs::path& folder) {
  Listing listing;
  std::error_code failure;
  for (fs::directory_iterator entry(folder, failure), end; entry != end; entry.increment(failure)) {
    const std::string name = entry->path().filename().string();
    if (is_hidden(name)) continue;
    std::error_code broken_link;  // one named as an image is kept, to be reported as unreadable
    if (entry->is_directory(broken_link)) {
      if (!is_training_run(entry->path())) listing.folders.push_back(name);
    } else if (is_image_file(name)) {
      listing.images.push_back(name);
    }
  }
  require(!failure, "cannot read the folder ", folder.string(), ": ", failure.message());
  sort_naturally(listing.folders);
  sort_naturally(listing.images);
  return listing;
}

// The images at any depth in `root / start`. No link leads into a folder twice, or round a loop.
inline std::vector<std::string> images_under(const fs::path& root, const fs::path& start) {
  std::vector<std::string> images;
  std::set<fs::path> seen;
  if (!start.empty()) seen = {fs::canonical(root), fs::canonical(root / start.parent_path())};
  for (std::vector<fs::path> waiting = {start}; !waiting.empty();) {
    const fs::path folder = waiting.back();
    waiting.pop_back();
    const Listing listing = list_folder(root / folder);
    if (!seen.insert(fs::canonical(root / folder)).second) continue;
    for (const std::string& name : listing.images) images.push_back((folder / name).string());
    for (const std::string& name : listing.folders) waiting.push_back(folder / name);
  }
  sort_naturally(images);
  return images;
}

inline std::optional<Split> split_named(const std::string& folder) {
  const std::string name = lower_case(folder);
  if (name == "train" || name == "training") return Split::train;
  if (name == "val" || name == "valid" || name == "validate" || name == "validation") {
    return Split::validation;
  }
  if (name == "test" || name == "testing") return Split::test;
  return std::nullopt;
}

// A class may be called "test" too. It then holds images, and has neighbours with other names.
inline bool has_split_folders(const fs::path& root, const std::vector<std::string>& folders) {
  const auto is_split = [](const std::string& name) { return split_named(name).has_value(); };
  const auto holds_classes = [&](const std::string& name) {
    return is_split(name) && !list_folder(root / name).folders.empty();
  };
  return std::ranges::all_of(folders, is_split) || std::ranges::any_of(folders, holds_classes);
}

struct ClassFolder {
  fs::path path;  // from the root
  Split split;
};

inline std::vector<ClassFolder> find_class_folders(const fs::path& root,
                                                   std::vector<std::string>& notes) {
  const auto folders_in = [&](const fs::path& parent) {
    const Listing listing = list_folder(parent);
    if (!listing.images.empty()) {
      notes.push_back(join_text("left out ", listing.images.size(), " image(s) in ",
                                parent.string(), " that are in no class folder"));
    }
    return listing.folders;
  };

  std::vector<ClassFolder> found;
  const std::vector<std::string> top = folders_in(root);
  const bool has_splits = has_split_folders(root, top);
  for (const std::string& name : top) {
    if (!has_splits) {
      found.push_back({name, Split::train});
    } else if (const std::optional<Split> split = split_named(name)) {
      for (const std::string& label : folders_in(root / name)) {
        found.push_back({fs::path(name) / label, *split});
      }
    } else {
      notes.push_back("left out " + (root / name).string() + ", which is not train, val or test");
    }
  }
  return found;
}

}  // namespace detail

TINY_ORTHO_API std::vector<std::string> find_images(const std::filesystem::path& folder) {
  return detail::images_under(folder, "");
}

TINY_ORTHO_API Dataset read_class_folders(const std::filesystem::path& root,
                                          const std::vector<std::string>& order) {
  Dataset dataset;
  const std::vector<detail::ClassFolder> folders = detail::find_class_folders(root, dataset.notes);
  require(!folders.empty(), root.string(),
          " has no class folders: expected CLASS/IMAGE or train/CLASS/IMAGE in it");

  std::set<std::string> unique_names;
  for (const auto& folder : folders) unique_names.insert(folder.path.filename().string());
  const std::vector<std::string> found(unique_names.begin(), unique_names.end());
  require(found.size() > 1, root.string(), " has only one class, '", found.front(),
          "': training needs at least two");
  dataset.classes = order.empty() ? order_classes(found) : order_classes(found, order);

  const std::vector<std::string>& names = dataset.classes.names;
  std::vector<std::string> files;
  for (const auto& [path, split] : folders) {
    const Index label = std::ranges::find(names, path.filename().string()) - names.begin();
    for (const std::string& file : detail::images_under(root, path)) {
      dataset.samples.push_back({file, label, split});
      files.push_back(file);
    }
  }
  dataset.read = [root, files](Index sample) { return read_image(root / files.at(sample)); };

  const std::vector<Index> counts = dataset.class_counts(Split::train);
  for (std::size_t label = 0; label < names.size(); ++label) {
    require(counts[label] > 0, "class '", names[label], "' has no training image in ",
            root.string());
  }
  return dataset;
}

}  // namespace tiny_ortho::data
