// Synthetic crops of C2 to C4 at each CVM stage, drawn from known points. A result on them says
// nothing about patients.
#pragma once

#include <algorithm>
#include <cmath>
#include <complex>
#include <vector>

#include "tiny_ortho/ortho/cvm.hpp"
#include "tiny_ortho/ortho/phantom_parts.hpp"

namespace tiny_ortho::ortho {

inline constexpr Index cvm_phantom_width = 75;
inline constexpr Index cvm_phantom_height = 110;

/// In pixels, with the face to the right. `stage` is from 1 to 6.
inline CvmPoints cvm_phantom_points(int stage, Random random) {
  require(stage >= 1 && stage <= 6, "phantom: there is no stage CS", stage);
  constexpr double proportions[] = {0.6, 0.62, 0.68, 0.76, 1, 1.22};
  const double width = random.uniform(23, 27);
  const double height = width * (proportions[stage - 1] + random.uniform(-0.05, 0.05));
  const auto notch = [&](int vertebra) {
    return Place(width / 2, -width * (stage > vertebra - 1 ? random.uniform(0.12, 0.2)
                                                           : random.uniform(0, 0.03)));
  };
  CvmPoints points{0, notch(2), width};
  for (const int body : {0, 1}) {
    const double taper = stage <= 3 ? random.uniform(0.13, 0.2) : random.uniform(-0.02, 0.02);
    const Place corner(0, (body + 1) * (height + 7));
    const std::array<Place, 5> outline{0, notch(3 + body), width, Place(0, -height * (1 + taper)),
                                       Place(width, -height * (1 - taper))};
    for (int i = 0; i < 5; ++i) points[3 + 5 * body + i] = corner + outline[i];
  }
  const Place turn = std::polar(1.0, random.uniform(-0.15, 0.15));
  const Place centre{random.uniform(33, 42), random.uniform(59, 67)};
  for (Place& point : points) point = centre + turn * (point - Place(width / 2, height + 7));
  return points;
}

inline Image cvm_phantom(const CvmPoints& points, Random random) {
  // Each body in its own frame, where its lower border runs from 0 to 1 and up is positive.
  const auto bone_at = [&](Place pixel, int first) {
    const auto own = [&](Place place) {
      return std::conj((place - points[first]) / (points[first + 2] - points[first]));
    };
    const double x = own(pixel).real();
    const double lower = own(points[first + 1]).imag() * 4 * x * (1 - x);
    const double upper =
        first == 0 ? 0.8 + 0.9 * detail::step(0.25 - std::abs(x - 0.5), 0.1)  // the dens
                   : std::lerp(own(points[first + 3]).imag(), own(points[first + 4]).imag(), x);
    const double inside =
        std::min({x, 1 - x, own(pixel).imag() - lower, upper - own(pixel).imag()});
    return detail::step(inside, 0.03) *
           (1 + 0.5 * detail::step(0.08 - inside, 0.03));  // a denser rim
  };
  const double tissue = random.uniform(0.15, 0.3);
  const double bone = random.uniform(0.25, 0.4);
  const double noise = random.uniform(0.015, 0.04);
  Image image(cvm_phantom_width, cvm_phantom_height, 1);
  auto level = image.samples().begin();
  for (int y = 0; y < cvm_phantom_height; ++y) {
    for (int x = 0; x < cvm_phantom_width; ++x) {
      const Place pixel(x, y);
      *level++ = data::to_level(
          255 *
          random.normal(tissue + bone * (bone_at(pixel, 0) + bone_at(pixel, 3) + bone_at(pixel, 8)),
                        noise));
    }
  }
  return image;
}

/// `counts` is for CS1 to CS6. Each sample's facts hold its points, as a table's would.
inline data::Dataset cvm_phantoms(const std::vector<Index>& counts, std::uint64_t seed) {
  const auto patient = [=](Index label, Index number) {
    return Random(seed).fork(label).fork(number);
  };
  const auto points_of = [=](Index label, Index number) {
    return cvm_phantom_points(static_cast<int>(label) + 1, patient(label, number).fork(0));
  };
  data::Dataset dataset = phantom_dataset(
      {{"CS1", "CS2", "CS3", "CS4", "CS5", "CS6"}, true}, counts, [=](Index label, Index number) {
        return cvm_phantom(points_of(label, number), patient(label, number).fork(1));
      });
  std::vector<Index> seen(counts.size());
  for (data::Sample& sample : dataset.samples) {
    const CvmPoints points = points_of(sample.label, seen[sample.label]++);
    for (std::size_t i = 0; i < points.size(); ++i) {
      sample.facts[text::lower_case(cvm_point_names[i]) + "_x"] = join_text(points[i].real());
      sample.facts[text::lower_case(cvm_point_names[i]) + "_y"] = join_text(points[i].imag());
    }
  }
  return dataset;
}

}  // namespace tiny_ortho::ortho
