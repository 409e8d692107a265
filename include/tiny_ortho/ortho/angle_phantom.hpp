// Cartoons of the bite from the side. A result on them says nothing about patients.
#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <vector>

#include "tiny_ortho/ortho/phantom_parts.hpp"

namespace tiny_ortho::ortho {
namespace detail {

// One row of teeth. `ahead` runs from the first molar's middle towards the incisors, and `height`
// from the bite to the gum. The molar is the widest, and has a filling.
inline std::array<double, 2> tooth_and_filling(double ahead, double height) {
  constexpr std::array<std::array<double, 2>, 6> places_and_widths{
      {{-0.5, 0.19}, {0, 0.28}, {0.44, 0.14}, {0.71, 0.12}, {0.93, 0.09}, {1.1, 0.07}}};
  double tooth = 0;
  for (const auto& [place, width] : places_and_widths)
    tooth = std::max(tooth, in_ellipse(ahead - place, height - 0.27, width, 0.26));
  return {tooth, in_ellipse(ahead, height - 0.27, 0.13, 0.15)};
}

}  // namespace detail

/// A colour square of Angle's class I, II or III, as label 0, 1 or 2: the lower first molar is
/// level with the upper one, behind it, or ahead of it. Either side of the mouth may show, so a
/// horizontal flip keeps the class. The jaws look alike, so a vertical flip swaps II and III.
inline Image angle_phantom(Index label, Index size, Random random) {
  const double forward = random.chance(0.5) ? 1 : -1;
  const double lower_ahead = std::array{0.0, -0.4, 0.4}.at(label) + random.uniform(-0.1, 0.1);
  const double middle = random.uniform(-0.4, -0.1);
  const double bite = random.uniform(-0.12, 0.12);
  const double tilt = random.uniform(-0.12, 0.12);
  const double light = random.uniform(0.7, 1.05);
  const std::array gum{random.uniform(0.7, 0.85), random.uniform(0.3, 0.45),
                       random.uniform(0.35, 0.45)};
  const std::array enamel{0.95, random.uniform(0.88, 0.95), random.uniform(0.72, 0.88)};

  const Image image = detail::draw_square<3>(size, [&](double x, double down) {
    const double y = down - bite - tilt * x;
    const auto [tooth, filling] = detail::tooth_and_filling(
        forward * x - middle - std::copysign(0.5, y) * lower_ahead, std::abs(y));
    const double beyond_the_gap = detail::step(std::abs(y) - 0.2, 0.1);
    std::array<double, 3> colour{};
    for (int c = 0; c < 3; ++c) {
      const double ground = std::lerp(0.15, gum[c], beyond_the_gap);
      colour[c] = light * std::lerp(std::lerp(ground, enamel[c], tooth), 0.3, filling);
    }
    return colour;
  });
  return data::add_noise(image, 0.03, random);
}

/// With this many images of each of the three classes.
inline data::Dataset angle_phantoms(const std::vector<Index>& counts, Index size,
                                    std::uint64_t seed) {
  return phantom_dataset({{"I", "II", "III"}, true}, counts, [=](Index label, Index number) {
    return angle_phantom(label, size, Random(seed).fork(label).fork(number));
  });
}

}  // namespace tiny_ortho::ortho
