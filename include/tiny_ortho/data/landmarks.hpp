// Images with named points on them.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "tiny_ortho/core/rect.hpp"
#include "tiny_ortho/data/dataset.hpp"
#include "tiny_ortho/io/image.hpp"
#include "tiny_ortho/io/points.hpp"

namespace tiny_ortho::data {

struct Annotation {
  Landmarks points;
  std::optional<Place> spacing{};     ///< millimetres for each pixel, across and down
  std::optional<Place> image_size{};  ///< as the annotation's file states it
};

struct LandmarkSet {
  std::vector<std::string> names;
  Dataset images;                         ///< with one class, unless the source has labels
  std::vector<Annotation> annotations{};  ///< one for each image
  bool has_labels = false;

  /// Throws if its row has none.
  const std::string& label(Index i) const {
    const std::string& name = images.classes.names.at(images.samples.at(i).label);
    require(name != no_label, place(i), ": it has no label");
    return name;
  }

  /// In any letter case, and with a space or an underscore between its words.
  std::optional<Index> find(const std::string& name) const {
    const auto plain = [](const std::string& typed) {
      return text::replaced(text::folded(typed), "_", " ");
    };
    const auto found = std::ranges::find(names, plain(name), plain);
    return found == names.end() ? std::nullopt : std::optional<Index>(found - names.begin());
  }

  /// For the start of an error message.
  std::string place(Index sample) const {
    const Sample& own = images.samples.at(sample);
    return own.place.empty() ? own.file : own.place;
  }

  LandmarkSet subset(const std::vector<Index>& chosen) const {
    LandmarkSet part{names, images.subset(chosen), {}, has_labels};
    for (const Index i : chosen) part.annotations.push_back(annotations.at(i));
    return part;
  }

  /// Only these landmarks, in this order.
  void keep_only(const std::vector<std::string>& wanted) {
    std::vector<Index> kept;
    for (const std::string& name : wanted) {
      const Index i = find(name).value_or(-1);
      require(i >= 0, "landmarks: '", name, "' is unknown; the data has ", text::listed(names));
      require(std::ranges::count(kept, i) == 0, "landmarks: '", name, "' is listed twice");
      kept.push_back(i);
    }
    const auto choose = [&](auto& all) {
      const auto old = std::exchange(all, {});
      for (const Index i : kept) all.push_back(old[i]);
    };
    choose(names);
    for (Annotation& annotation : annotations) choose(annotation.points);
  }

  /// Two landmarks on one spot are a slip, such as 0, 0 for each that is missing.
  void check_points_apart() const {
    for (Index sample = 0; sample < std::ssize(annotations); ++sample) {
      const Landmarks& points = annotations[sample].points;
      for (auto point = points.begin(); point != points.end(); ++point) {
        const auto twin = std::find(point + 1, points.end(), *point);
        if (!*point || twin == points.end()) continue;
        throw Error(place(sample), ": ", names[point - points.begin()], " and ",
                    names[twin - points.begin()],
                    " are at the same point; leave a missing landmark empty");
      }
    }
  }

  /// With no `image`, against the stated size, if there is one.
  void check_points_inside(Index sample, const Image* image = nullptr) const {
    const std::optional<Place>& stated = annotations[sample].image_size;
    const Place size = image != nullptr ? Place(static_cast<double>(image->width()),
                                                static_cast<double>(image->height()))
                                        : stated.value_or(Place(HUGE_VAL, HUGE_VAL));
    const auto shown = [](Place sides) {
      return std::isinf(sides.real()) ? "" : join_text(sides.real(), "x", sides.imag(), " ");
    };
    require(stated.value_or(size) == size, place(sample), ": its points are for a ",
            shown(stated.value_or(size)), "image, but ", images.samples[sample].file, " is a ",
            shown(size), "one when upright");
    for (std::size_t i = 0; i < names.size(); ++i) {
      const std::optional<Place>& point = annotations[sample].points[i];
      if (!point) continue;
      require(point->real() >= 0 && point->real() <= size.real() && point->imag() >= 0 &&
                  point->imag() <= size.imag(),
              place(sample), ": ", names[i], " at (", point->real(), ", ", point->imag(),
              ") is outside the ", shown(size), "image");
      require(*point != Place(), place(sample), ": ", names[i],
              " is at (0, 0); leave a missing landmark empty");
    }
  }
};

inline constexpr double least_spacing = 0.005;
inline constexpr double greatest_spacing = 5;

inline Place checked_spacing(double millimetres, const std::string& source) {
  require(millimetres >= least_spacing && millimetres <= greatest_spacing, source,
          ": expected a spacing from ", least_spacing, " to ", greatest_spacing,
          " millimetres for each pixel, got ", millimetres);
  return {millimetres, millimetres};
}

/// An image's spacing: its annotation's, or else its DICOM file's, or else the `given` one. Two
/// that disagree are an error, but an annotation may correct its DICOM file, as for magnification.
inline std::optional<Place> spacing_of(const std::filesystem::path& image, std::optional<Place> own,
                                       std::optional<Place> given, const std::string& place) {
  if (!own) own = pixel_spacing(image);
  if (own && (std::min(own->real(), own->imag()) < least_spacing ||
              std::max(own->real(), own->imag()) > greatest_spacing))
    own.reset();
  if (!own || !given) return own ? own : given;
  require(std::abs(*own - *given) < 1e-3 * given->real(), place, ": its spacing is ", own->real(),
          ", but --spacing says ", given->real(), "; give only one");
  return own;
}

/// The bounds of the known points, made a tenth wider and taller. Nothing, if none is known.
inline std::optional<Rect> box_round(const Landmarks& points, double least_side = 0) {
  Rect box{HUGE_VAL, HUGE_VAL, -HUGE_VAL, -HUGE_VAL};
  for (const std::optional<Place>& point : points) {
    if (!point) continue;
    box = {std::min(box.left, point->real()), std::min(box.top, point->imag()),
           std::max(box.right, point->real()), std::max(box.bottom, point->imag())};
  }
  if (box.left > box.right) return std::nullopt;
  const double across = std::max(0.1 * box.width(), least_side - box.width()) / 2;
  const double down = std::max(0.1 * box.height(), least_side - box.height()) / 2;
  return Rect{box.left - across, box.top - down, box.right + across, box.bottom + down};
}

}  // namespace tiny_ortho::data
