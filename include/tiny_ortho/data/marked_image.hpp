// An image with its points, and the changes that move both together.
#pragma once

#include <numbers>

#include "tiny_ortho/data/augment.hpp"
#include "tiny_ortho/io/image.hpp"

namespace tiny_ortho::data {

struct MarkedImage {
  Image image;
  Landmarks points;

  /// The same points on `copy`, which is the image at another size.
  MarkedImage on(Image copy) const {
    Landmarks moved = resized(points, size_of(image), size_of(copy));
    return {std::move(copy), std::move(moved)};
  }
};

/// Mirrors, turns, scales and moves an 8-bit image, and changes its exposure. A point that leaves
/// the image becomes missing.
inline MarkedImage augment(MarkedImage marked, const Augmentation& most, Random random) {
  const Place size = size_of(marked.image);
  const bool mirrors = random.chance(most.flip);
  const Warp by = most.draw_warp(marked.image.width(), marked.image.height(), random);
  marked.image =
      retone(warp(mirrors ? mirror(marked.image) : marked.image, by), most.draw_tone(random));

  // With y downward, multiplying by this turns clockwise.
  const Place turn = std::polar(by.scale, by.degrees * std::numbers::pi / 180);
  for (auto& point : marked.points) {
    if (!point) continue;
    const Place from_centre = stretched(*point - size / 2.0, {mirrors ? -1.0 : 1.0, 1});
    const Place moved = size / 2.0 + turn * from_centre + Place(by.right, by.down);
    const bool stays = moved.real() >= 0 && moved.imag() >= 0 && moved.real() <= size.real() &&
                       moved.imag() <= size.imag();
    point = stays ? std::optional(moved) : std::nullopt;
  }
  return marked;
}

}  // namespace tiny_ortho::data
