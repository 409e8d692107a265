// Changes to an 8-bit image, by amounts that the caller gives.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <numbers>
#include <vector>

#include "tiny_ortho/core/random.hpp"
#include "tiny_ortho/io/exif.hpp"
#include "tiny_ortho/io/pixels.hpp"

namespace tiny_ortho::data {

/// Turns an image about its centre and scales it, then moves it by whole or part pixels.
struct Warp {
  double degrees = 0;  ///< clockwise
  double scale = 1;
  double right = 0;
  double down = 0;
  double shear = 0;  ///< how far right each row moves, for each row that it lies below the centre
};

/// Bilinear, for an 8-bit image. Edge pixels repeat, so that no false border appears.
inline Image warp(const Image& image, const Warp& by) {
  require(std::isfinite(by.degrees + by.right + by.down + by.shear) && by.scale > 0,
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
      const double dx = static_cast<double>(column) - last_x / 2 - by.right - by.shear * dy;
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

inline std::uint8_t to_level(double value) {
  // NOLINTNEXTLINE(bugprone-incorrect-roundings): never negative
  return static_cast<std::uint8_t>(std::clamp(value, 0.0, 255.0) + 0.5);
}

/// Multiplies the distance from grey by `saturation`, and turns round grey by `hue` whole turns.
inline Image recolour(Image image, double saturation, double hue) {
  if (image.channels() == 1) return image;
  const double keep = saturation * std::cos(2 * std::numbers::pi * hue);
  const double turn = saturation * std::sin(2 * std::numbers::pi * hue) / std::numbers::sqrt3;
  const auto levels = image.samples();
  for (std::size_t i = 0; i < levels.size(); i += 3) {
    const std::array<int, 3> rgb{levels[i], levels[i + 1], levels[i + 2]};
    const double grey = (rgb[0] + rgb[1] + rgb[2]) / 3.0;
    for (int c = 0; c < 3; ++c) {
      levels[i + c] =
          to_level(grey + keep * (rgb[c] - grey) + turn * (rgb[(c + 2) % 3] - rgb[(c + 1) % 3]));
    }
  }
  return image;
}

/// Left for right.
inline Image mirror(const Image& image) { return turn_upright(image, 2); }

/// Gaussian, with `deviation` as a share of white.
inline Image add_noise(Image image, double deviation, Random random) {
  for (std::uint8_t& level : image.samples())
    level = to_level(random.normal(level, 255 * deviation));
  return image;
}

/// The median of each 3×3. Edge pixels repeat.
inline Image median_filter(const Image& image) {
  Image result = image;
  const auto levels = image.samples();
  auto target = result.samples().begin();
  for (Index y = 0; y < image.height(); ++y) {
    for (Index x = 0; x < image.width(); ++x) {
      for (int c = 0; c < image.channels(); ++c) {
        std::array<std::uint8_t, 9> near{};
        for (Index i = 0; i < 9; ++i) {
          const Index row = std::clamp<Index>(y + i / 3 - 1, 0, image.height() - 1);
          const Index column = std::clamp<Index>(x + i % 3 - 1, 0, image.width() - 1);
          near[i] = levels[(row * image.width() + column) * image.channels() + c];
        }
        std::ranges::nth_element(near, near.begin() + 4);
        *target++ = near[4];
      }
    }
  }
  return result;
}

/// Gaussian, with `sigma` in pixels. Edge pixels repeat.
inline Image blur(Image image, double sigma) {
  require(sigma > 0 && sigma <= 100, "blur: expected a sigma above 0 and up to 100 pixels, got ",
          sigma);
  const auto reach = static_cast<Index>(std::ceil(4 * sigma));
  std::vector<float> weights;
  float total = 0;
  for (Index i = -reach; i <= reach; ++i) {
    total += weights.emplace_back(std::exp(static_cast<double>(-i * i) / (2 * sigma * sigma)));
  }
  const auto levels = image.samples();
  const Index length = image.row_length();
  const Index channels = image.channels();
  const Image source = image;
  for (Index y = 0; y < image.height(); ++y) {
    std::vector<float> line(length);  // blurred down the columns
    for (Index i = -reach; i <= reach; ++i) {
      const std::uint8_t* row =
          &source.samples()[std::clamp<Index>(y + i, 0, image.height() - 1) * length];
      for (Index x = 0; x < length; ++x) line[x] += weights[i + reach] * static_cast<float>(row[x]);
    }
    for (Index x = 0; x < length; ++x) {
      float sum = 0;
      for (Index i = -reach; i <= reach; ++i) {
        sum += weights[i + reach] *
               line[std::clamp<Index>(x / channels + i, 0, image.width() - 1) * channels +
                    x % channels];
      }
      levels[y * length + x] = to_level(sum / (total * total));
    }
  }
  return image;
}

}  // namespace tiny_ortho::data
