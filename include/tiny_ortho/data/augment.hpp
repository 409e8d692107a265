// Random changes to training images that leave their labels true.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <numbers>

#include "tiny_ortho/core/error.hpp"
#include "tiny_ortho/core/random.hpp"
#include "tiny_ortho/io/pixels.hpp"

namespace tiny_ortho::data {

/// The most that each change may be, either way. The defaults mimic how patients are positioned and
/// exposed. There is no flip, since left and right can be the label.
struct Augmentation {
  double rotation = 10;      ///< in degrees
  double zoom = 0.1;         ///< the size is multiplied by 1 ± zoom
  double shift = 0.05;       ///< as a share of the width and height
  double brightness = 0.15;  ///< levels are multiplied by 1 ± brightness
  double contrast = 0.15;    ///< distances from mid-grey are multiplied by 1 ± contrast
  double gamma = 0.2;        ///< levels in [0, 1] are raised to the power 1 ± gamma

  static Augmentation none() { return {0, 0, 0, 0, 0, 0}; }
  bool operator==(const Augmentation&) const = default;

  void check() const {
    require(rotation >= 0 && rotation <= 180, "augmentation: expected a rotation from 0 to 180",
            " degrees, got ", rotation);
    for (const double strength : {zoom, shift, brightness, contrast, gamma}) {
      require(strength >= 0 && strength < 1,
              "augmentation: expected strengths from 0 to below 1, got ", strength);
    }
  }
};

/// Turns an image about its centre and scales it, then moves it by whole or part pixels.
struct Warp {
  double degrees = 0;  ///< clockwise
  double scale = 1;
  double right = 0;
  double down = 0;
};

/// Bilinear, for an 8-bit image. Edge pixels repeat, so that no false border appears.
inline Image warp(const Image& image, const Warp& by) {
  require(std::isfinite(by.degrees + by.right + by.down) && by.scale > 0,
          "warp: expected finite values and a positive scale, got the scale ", by.scale);
  Image result(image.width(), image.height(), image.channels());
  const std::uint8_t* source = image.samples().data();
  std::uint8_t* target = result.samples().data();
  const Index width = image.width();
  const Index height = image.height();
  const Index channels = image.channels();

  // Each pixel of the result looks up where it came from, so this is the inverse motion.
  const double cosine = std::cos(by.degrees * std::numbers::pi / 180) / by.scale;
  const double sine = std::sin(by.degrees * std::numbers::pi / 180) / by.scale;
  const auto last_x = static_cast<double>(width - 1);
  const auto last_y = static_cast<double>(height - 1);
  constexpr Index unit = 256;  // positions are whole numbers of 1/256 pixel
  const auto locate = [](double position, double last) {
    return static_cast<Index>(std::clamp(position + 0.5 / unit, 0.0, last) * unit);
  };
  const auto mix = [](Index a, Index b, Index share) { return a * (unit - share) + b * share; };

  for (Index row = 0; row < height; ++row) {
    const double dy = static_cast<double>(row) - last_y / 2 - by.down;
    for (Index column = 0; column < width; ++column) {
      const double dx = static_cast<double>(column) - last_x / 2 - by.right;
      const Index x = locate(last_x / 2 + cosine * dx + sine * dy, last_x);
      const Index y = locate(last_y / 2 - sine * dx + cosine * dy, last_y);
      const std::uint8_t* upper = source + (y / unit * width + x / unit) * channels;
      const std::uint8_t* lower = y % unit > 0 ? upper + width * channels : upper;
      const Index next = x % unit > 0 ? channels : 0;
      for (Index c = 0; c < channels; ++c) {
        const Index level = mix(mix(upper[c], upper[c + next], x % unit),
                                mix(lower[c], lower[c + next], x % unit), y % unit);
        *target++ = static_cast<std::uint8_t>((level + unit * unit / 2) / (unit * unit));
      }
    }
  }
  return result;
}

/// Changes the exposure of an 8-bit image. With every factor at 1, nothing changes.
struct Tone {
  double brightness = 1;
  double contrast = 1;
  double gamma = 1;
};

inline Image retone(Image image, const Tone& by) {
  std::array<std::uint8_t, 256> table{};
  for (int level = 0; level < 256; ++level) {
    const double lit = std::pow(level / 255.0, by.gamma) * by.brightness;
    const double spread = 0.5 + (lit - 0.5) * by.contrast;
    table[level] = static_cast<std::uint8_t>(std::lround(255 * std::clamp(spread, 0.0, 1.0)));
  }
  for (std::uint8_t& level : image.samples()) level = table[level];
  return image;
}

/// One random variant of an 8-bit image. The same `random` gives the same variant.
inline Image augment(const Image& image, const Augmentation& most, Random random) {
  most.check();
  const auto up_to = [&](double limit) { return random.uniform(-limit, limit); };
  const Warp motion{.degrees = up_to(most.rotation),
                    .scale = 1 + up_to(most.zoom),
                    .right = up_to(most.shift) * static_cast<double>(image.width()),
                    .down = up_to(most.shift) * static_cast<double>(image.height())};
  const Tone tone{.brightness = 1 + up_to(most.brightness),
                  .contrast = 1 + up_to(most.contrast),
                  .gamma = 1 + up_to(most.gamma)};
  return retone(warp(image, motion), tone);
}

}  // namespace tiny_ortho::data
