// Small images for tests.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "tiny_ortho/core/random.hpp"
#include "tiny_ortho/io/pixels.hpp"

using Levels = std::vector<int>;

inline tiny_ortho::Image noise_image(tiny_ortho::Index width, tiny_ortho::Index height,
                                     int channels, int bits = 8) {
  tiny_ortho::Image image(width, height, channels, bits);
  tiny_ortho::Random random(width * height);
  image.with_sample_type([&]<class Sample>(Sample) {
    for (Sample& sample : image.samples<Sample>()) sample = static_cast<Sample>(random.bits());
  });
  return image;
}

inline tiny_ortho::Image grey_image(tiny_ortho::Index width, const Levels& levels, int bits = 8) {
  tiny_ortho::Image image(width, std::ssize(levels) / width, 1, bits);
  image.with_sample_type(
      [&]<class Sample>(Sample) { std::ranges::copy(levels, image.samples<Sample>().begin()); });
  return image;
}

inline Levels levels_of(const tiny_ortho::Image& image) {
  return image.with_sample_type([&]<class Sample>(Sample) {
    return Levels(image.samples<Sample>().begin(), image.samples<Sample>().end());
  });
}
