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
#include "tiny_ortho/data/run_mark.hpp"
#include "tiny_ortho/data/split_folders.hpp"
#include "tiny_ortho/io/image.hpp"

namespace tiny_ortho::data {
namespace detail {

namespace fs = std::filesystem;

// Archives from macOS and Synology drives carry folders of thumbnails that those systems hide.
inline bool is_hidden(const std::string& name) {
  return name.starts_with('.') || name == "__MACOSX" || name == "@eaDir";
}

struct Listing {
  std::vector<std::string> folders;
  std::vector<std::string> images;
};

inline Listing list_folder(const fs::path& folder, std::error_code& failure) {
  Listing listing;
  for (fs::directory_iterator entry(folder, failure), end; entry != end; entry.increment(failure)) {
    const std::string name = entry->path().filename().string();
    if (is_hidden(name)) continue;
    std::error_code broken_link;  // one named as an image is kept, to be reported as unreadable
    if (entry->is_directory(broken_link)) {
      if (!is_training_run(entry->path())) listing.folders.push_back(name);
    } else if (is_image_file(entry->path())) {
      listing.images.push_back(name);
    }
  }
  sort_naturally(listing.folders);
  sort_naturally(listing.images);
  return listing;
}

inline Listing list_folder(const fs::path& folder) {
  std::error_code failure;
  Listing listing = list_folder(folder, failure);
  require(!failure, "cannot read the folder ", folder.string(), ": ", failure.message());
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

// Such as `runs`, after training with runs/first as the output.
inline bool holds_only_runs(const fs::path& root, const fs::path& folder) {
  std::error_code failure;
  for (fs::recursive_directory_iterator entry(root / folder, failure), end; entry != end;
       entry.increment(failure)) {
    if (entry->is_directory(failure) && is_training_run(entry->path())) {
      return images_under(root, folder).empty();
    }
  }
  return false;
}

// The folders in `parent` that may be classes or splits.
inline std::vector<std::string> folders_in(const fs::path& parent,
                                           std::vector<std::string>& notes) {
  Listing listing = list_folder(parent);
  if (!listing.images.empty()) {
    notes.push_back(join_text("left out ", listing.images.size(), " image(s) in ", parent.string(),
                              " that are in no class folder"));
  }
  std::erase_if(listing.folders,
                [&](const std::string& name) { return holds_only_runs(parent, name); });
  return listing.folders;
}

inline std::set<std::string> decomposed_set(const std::vector<std::string>& names) {
  std::set<std::string> all;
  for (const std::string& name : names) all.insert(text::decomposed(name));
  return all;
}

inline Layout read_layout(const fs::path& root, const std::vector<std::string>& names,
                          const std::vector<std::string>& order) {
  if (decomposed_set(names) == decomposed_set(order)) return {{}, {names.begin(), names.end()}};
  std::vector<TopFolder> top;
  for (const std::string& name : names) {
    std::error_code unreadable;  // an error later, unless the folder is left out
    const Listing inside = list_folder(root / name, unreadable);
    require(!unreadable || !split_named(name), "cannot read the folder ", (root / name).string(),
            ": ", unreadable.message());
    top.push_back({name, decomposed_set(inside.folders), !inside.images.empty()});
  }
  if (const std::optional<Layout> layout = layout_of(top)) return *layout;
  throw Error("cannot tell whether the folders in ", root.string(), " (", listed(names),
              ") are splits or classes: arrange splits as train/CLASS, val/CLASS and test/CLASS, "
              "or list classes with --classes");
}

struct ClassFolder {
  fs::path path;  // from the root
  Split split;
};

inline std::vector<ClassFolder> find_class_folders(const fs::path& root,
                                                   const std::vector<std::string>& order,
                                                   std::vector<std::string>& notes) {
  const std::vector<std::string> top = folders_in(root, notes);
  const Layout layout = read_layout(root, top, order);
  std::vector<ClassFolder> found;
  for (const std::string& name : top) {
    const std::string path = (root / name).string();
    if (layout.splits.contains(name)) {
      const Split split = layout.splits.at(name);
      if (!split_spelt(lower_case(name))) {
        notes.push_back(join_text("took ", path, " as the ", split, " split"));
      }
      for (const std::string& label : folders_in(path, notes)) {
        found.push_back({fs::path(name) / label, split});
      }
    } else if (layout.classes.contains(name)) {
      found.push_back({name, Split::train});
    } else {
      notes.push_back("left out " + path + ", which is not a train, val or test folder of classes");
    }
  }
  return found;
}

}  // namespace detail

TINY_ORTHO_API std::vector<std::string> find_images(const std::filesystem::path& folder) {
  return detail::images_under(folder, "");
}

TINY_ORTHO_API Dataset read_class_folders(const std::filesystem::path& root,
                                          const ReadOptions& options) {
  Dataset dataset;
  const auto folders = detail::find_class_folders(root, options.classes, dataset.notes);
  const auto training = std::ranges::find(folders, Split::train, &detail::ClassFolder::split);
  require(options.use != Use::training || training != folders.end(), root.string(),
          " has no class folders to train on: expected CLASS/IMAGE or train/CLASS/IMAGE in it");

  std::set<std::string> found;
  for (const auto& folder : folders) found.insert(folder.path.filename().string());
  dataset.classes = classes_for({found.begin(), found.end()}, options, root.string());
  const ClassFinder classes(dataset.classes.names);
  for (const auto& [path, split] : folders) {
    const Index label = classes.find(path.filename().string()).value_or(0);
    for (const std::string& file : detail::images_under(root, path))
      dataset.samples.push_back({file, label, split});
  }
  if (dataset.samples.empty() && options.use == Use::looking) {
    dataset = {};
    for (const std::string& file : find_images(root)) dataset.samples.push_back({file});
  }
  read_images_in(root, dataset);

  if (options.use == Use::training) {
    check_trainable(
        dataset,
        (training->path.has_parent_path() ? root / training->path.parent_path() : root).string());
  }
  require(!dataset.samples.empty(), root.string(), " has no images in class folders");
  return dataset;
}

}  // namespace tiny_ortho::data
