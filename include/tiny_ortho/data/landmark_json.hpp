// Landmarks in COCO's keypoint format, and in LabelMe's.
#pragma once

#include <filesystem>
#include <map>
#include <set>

#include "tiny_ortho/data/file_finder.hpp"
#include "tiny_ortho/data/landmarks.hpp"
#include "tiny_ortho/data/source.hpp"
#include "tiny_ortho/data/split_folders.hpp"
#include "tiny_ortho/io/file.hpp"
#include "tiny_ortho/io/json.hpp"

namespace tiny_ortho::data {
namespace detail {

using tiny_ortho::detail::Json, tiny_ortho::detail::naming_file, tiny_ortho::detail::read_json;

inline std::optional<Place> stated_size(const Json& image, const char* width, const char* height) {
  if (!image.value(width, Json()).is_number() || !image.value(height, Json()).is_number() ||
      image.at(width) == 0)
    return std::nullopt;
  return Place(image.at(width), image.at(height));
}

inline std::string landmark_name(const Json& name) {
  limits::name_bytes.check(std::ssize(name.get<std::string>()));
  return text::trimmed(name);
}

inline std::string image_path(const Json& path) {
  limits::check_path(path.get<std::string>());
  return path;
}

// Every image gets room for every landmark, however few of them it has.
inline void check_point_count(const LandmarkSet& set, Index images) {
  limits::landmarks.check(std::ssize(set.names));
  limits::landmark_points.check(images * std::ssize(set.names));
}

inline void add_coco_object(LandmarkSet& set, const Json& object, std::map<Json, Index>& samples) {
  const std::string place = "annotation " + object.value("id", Json()).dump();
  const auto sample = samples.find(object.at("image_id"));
  require(sample != samples.end(), place, " is of image ", object.at("image_id").dump(),
          ", which is not listed");
  const std::vector<double> numbers = object.at("keypoints");
  require(numbers.size() == 3 * set.names.size(), place, " has ", numbers.size(), " numbers, but ",
          set.names.size(), " keypoints need ", 3 * set.names.size());
  Landmarks points;
  for (std::size_t i = 0; i < numbers.size(); i += 3)
    points.push_back(numbers[i + 2] > 0 ? std::optional(Place(numbers[i], numbers[i + 1]))
                                        : std::nullopt);
  if (!box_round(points)) return;
  Landmarks& known = set.annotations[sample->second].points;
  require(!box_round(known), place, " is a second object in ",
          set.images.samples[sample->second].file, "; each image may have one");
  known = points;
}

inline void read_labelme_shapes(LandmarkSet& set, const Json& file) {
  Annotation& annotation = set.annotations.emplace_back();
  annotation.image_size = stated_size(file, "imageWidth", "imageHeight");
  check_point_count(set, std::ssize(set.annotations));
  for (const Json& shape : file.at("shapes")) {
    if (shape.at("points").size() != 1) continue;  // a line or an outline
    const std::string name = landmark_name(shape.at("label"));
    require(!name.empty(), "a point has no name");
    const Index i = set.find(name).value_or(std::ssize(set.names));
    if (i == std::ssize(set.names)) set.names.push_back(name);
    check_point_count(set, std::ssize(set.annotations));
    annotation.points.resize(set.names.size());
    require(!annotation.points[i], "it has the landmark '", name, "' twice");
    const Json& point = shape.at("points").at(0);
    annotation.points[i] = Place(point.at(0), point.at(1));
  }
  if (file.contains("spacing") && !file.at("spacing").is_null()) {
    const Json& spacing = file.at("spacing");
    const auto along = [&](int axis) {
      return checked_spacing(spacing.is_array() ? spacing.at(axis) : spacing, "spacing").real();
    };
    annotation.spacing = {along(0), along(1)};
  }
}

}  // namespace detail

/// Images lie beside the file, or in `images/` beside it or beside its folder.
inline LandmarkSet read_coco(const std::filesystem::path& path) {
  using namespace detail;
  return naming_file("read", path.string(), [&] {
    const Json file = read_json(path);
    require(file.contains("categories"),
            "it is not in COCO's format; for LabelMe files, name their folder");
    LandmarkSet set;
    for (const Json& category : file.at("categories")) {
      if (category.value("keypoints", Json::array()).empty()) continue;
      require(set.names.empty(), "it has two categories with keypoints; it may have one");
      limits::landmarks.check(std::ssize(category.at("keypoints")));
      for (const Json& name : category.at("keypoints")) {
        require(!set.find(landmark_name(name)), "it names the keypoint ", name.dump(), " twice");
        set.names.push_back(landmark_name(name));
      }
    }
    require(!set.names.empty(), "none of its categories has keypoints");
    check_point_count(set, std::ssize(file.at("images")));

    FileFinder finder(path.parent_path());
    std::map<Json, Index> samples;
    for (const Json& image : file.at("images")) {
      require(samples.emplace(image.at("id"), std::ssize(samples)).second,
              "two images have the id ", image.at("id").dump());
      const std::string typed = image_path(image.at("file_name"));
      std::string found = finder.find(typed);
      for (const std::string folder : {"images/", "../images/"}) {
        const std::string other = finder.find(folder + typed);
        if (!exists(path.parent_path() / found) && exists(path.parent_path() / other))
          found = other;
      }
      set.images.samples.push_back(
          {.file = found, .place = join_text(path.string(), ", image ", image.at("id").dump())});
      set.annotations.push_back({.points = Landmarks(set.names.size()),
                                 .image_size = stated_size(image, "width", "height")});
    }
    for (const Json& object : file.at("annotations")) {
      if (!object.value("keypoints", Json::array()).empty()) add_coco_object(set, object, samples);
    }
    set.images.classes.names = {"all"};
    read_images_in(path.parent_path(), set.images);
    return set;
  });
}

/// Every LabelMe file in a folder or below it. Folders named train, val or test give the splits.
inline LandmarkSet read_labelme(const std::filesystem::path& folder) {
  using namespace detail;
  std::set<std::filesystem::path> files;
  naming_file("read", folder.string(), [&] {
    for (const auto& entry : std::filesystem::recursive_directory_iterator(folder)) {
      const bool is_hidden = entry.path().filename().string().starts_with('.');
      if (!is_hidden && text::lower_case(entry.path().extension().string()) == ".json")
        files.insert(entry.path());
    }
  });
  LandmarkSet set;
  std::map<std::filesystem::path, FileFinder> finders;
  for (const std::filesystem::path& path : files) {
    naming_file("read", path.string(), [&] {
      const Json file = read_json(path);
      if (!file.contains("shapes")) return;
      read_labelme_shapes(set, file);
      const std::filesystem::path own = path.parent_path();
      FileFinder& finder = finders.try_emplace(own, own).first->second;
      std::string image = finder.find(image_path(file.at("imagePath")));
      if (!exists(own / image))
        image = finder.find(path.stem().string());  // they were moved together
      const std::filesystem::path within = path.lexically_relative(folder).parent_path();
      const auto split = within.empty() ? std::nullopt : split_named(within.begin()->string());
      set.images.samples.push_back({.file = (within / image).lexically_normal().string(),
                                    .split = split ? split->split : Split::train,
                                    .place = path.string()});
    });
  }
  require(!set.names.empty(), "there are no LabelMe files with points in ", folder.string());
  for (Annotation& annotation : set.annotations) annotation.points.resize(set.names.size());
  set.images.classes.names = {"all"};
  read_images_in(folder, set.images);
  return set;
}

/// The text of a LabelMe file. `image_path` leads from that file's folder to the image.
inline std::string labelme_json(const std::string& image_path, const Image& image,
                                const std::vector<std::string>& names,
                                const Annotation& annotation) {
  using nlohmann::ordered_json;
  ordered_json file = {{"version", "5.0.1"},
                       {"flags", ordered_json::object()},
                       {"shapes", ordered_json::array()},
                       {"imagePath", image_path},
                       {"imageData", nullptr},
                       {"imageHeight", image.height()},
                       {"imageWidth", image.width()}};
  for (std::size_t i = 0; i < names.size(); ++i) {
    const std::optional<Place>& point = annotation.points.at(i);
    if (!point) continue;
    file["shapes"].push_back({{"label", names[i]},
                              {"points", {{point->real(), point->imag()}}},
                              {"group_id", nullptr},
                              {"shape_type", "point"},
                              {"flags", ordered_json::object()}});
  }
  if (annotation.spacing)
    file["spacing"] = {annotation.spacing->real(), annotation.spacing->imag()};  // LabelMe keeps it
  return file.dump(2, ' ', false, ordered_json::error_handler_t::replace) + "\n";
}

}  // namespace tiny_ortho::data
