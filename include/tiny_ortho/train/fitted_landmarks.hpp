// Annotated images at a detector's size: checked, and kept in memory.
#pragma once

#include <bit>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "tiny_ortho/data/inspect.hpp"
#include "tiny_ortho/data/kept_images.hpp"
#include "tiny_ortho/data/landmarks.hpp"
#include "tiny_ortho/data/marked_image.hpp"
#include "tiny_ortho/models/landmark_detector.hpp"
#include "tiny_ortho/train/record.hpp"

namespace tiny_ortho::train::detail {

class FittedLandmarks {
 public:
  // It reads every image, checks its points, and refuses a split that leaks.
  FittedLandmarks(data::LandmarkSet annotated, Index side, const data::OnProgress& on_progress)
      : set(std::move(annotated)),
        sizes(set.annotations.size()),
        side_(side),
        kept_(std::ssize(sizes)) {
    data::Inspector inspector(set.images);
    const auto keep = [&](Index i, const Image& image) {
      set.check_points_inside(i, &image);
      if (!set.images.is_inspected) inspector.see(i, image);
      sizes[i] = size_of(image);
      kept_.keep(i, LandmarkDetector::fit(image, side));
    };
    require_readable(for_each_image(set.images, keep, on_progress), set.images);
    if (!set.images.is_inspected) accept(inspector.conclude(set.images), set.images);
  }

  Image image(Index i) const {
    return kept_.get(i, [&] { return LandmarkDetector::fit(set.images.read(i), side_); });
  }

  data::MarkedImage marked(Index i) const {
    const Image fitted = image(i);
    return {fitted, resized(set.annotations[i].points, sizes[i], size_of(fitted))};
  }

  // A line for every image, as `record_data` has.
  std::string record() const {
    std::string lines;
    for (Index i = 0; i < std::ssize(sizes); ++i) {
      const data::Sample& sample = set.images.samples[i];
      lines += record_line("image " + toml_string(sample.file),
                           join_text(sample.split, ": pixels and points ", fingerprint(i)));
    }
    return lines;
  }

  std::optional<LandmarkFinding> find(const LandmarkDetector& detector, Index i) const {
    return detector.find_in_fitted(image(i), sizes[i]);
  }

  data::LandmarkSet set;
  std::vector<Place> sizes;

 private:
  std::uint64_t fingerprint(Index i) const {
    std::uint64_t hash = kept_.fingerprint(i);
    for (const auto& point : set.annotations[i].points) {
      const Place known = point.value_or(-1);
      for (const double x : {known.real(), known.imag()})
        hash = random_bits(hash, std::bit_cast<std::uint64_t>(x));
    }
    return hash;
  }

  Index side_;
  data::KeptImages kept_;
};

}  // namespace tiny_ortho::train::detail
