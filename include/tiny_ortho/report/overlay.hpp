// Points, circles and names, drawn on an image.
#pragma once

#if __has_include(<stb_easy_font.h>)
#include <stb_easy_font.h>
#else
#include <stb/stb_easy_font.h>
#endif

#include <algorithm>
#include <array>
#include <cmath>
#include <string>
#include <vector>

#include "tiny_ortho/io/points.hpp"
#include "tiny_ortho/io/resize.hpp"

namespace tiny_ortho::report {

using Colour = std::array<std::uint8_t, 3>;
// Colour-blind readers can tell these apart.
inline constexpr Colour detected_colour{255, 170, 0};
inline constexpr Colour annotated_colour{86, 200, 255};

/// Places are in the original image's pixels, whatever the overlay's size.
class Overlay {
 public:
  /// A `width` of 0 keeps the image's.
  explicit Overlay(const Image& original, Index width = 0)
      : scale_(width > 0 ? static_cast<double>(width) / static_cast<double>(original.width()) : 1) {
    const Image base =
        resize(to_8_bits(original),
               std::max<Index>(std::llround(scale_ * static_cast<double>(original.width())), 1),
               std::max<Index>(std::llround(scale_ * static_cast<double>(original.height())), 1));
    image_ = Image(base.width(), base.height(), 3);
    const auto levels = base.samples();
    const auto colours = image_.samples();
    for (std::size_t i = 0; i < colours.size(); ++i)
      colours[i] = levels[base.channels() == 1 ? i / 3 : i];
    unit_ = std::max<Index>((std::max(base.width(), base.height()) + 400) / 800, 1);
  }

  const Image& image() const { return image_; }

  void dots(const Landmarks& points, Colour colour) {
    for (const auto& point : points) {
      if (point) band(*point * scale_, 0, 2.5 * static_cast<double>(unit_), colour);
    }
  }

  void circle(Place centre, double radius, Colour colour) {
    band(centre * scale_, radius * scale_ - static_cast<double>(unit_), radius * scale_, colour);
  }

  /// Each beside its point, where it covers no other name. The font has only ASCII.
  void names(const Landmarks& points, const std::vector<std::string>& all, Colour colour) {
    std::vector<Box> taken;
    for (std::size_t i = 0; i < points.size(); ++i) {
      const std::optional<Place>& point = points[i];
      if (!point) continue;
      std::string name = all.at(i).substr(0, 24);
      std::ranges::replace_if(
          name, [](char c) { return c < ' ' || c > '~'; }, '?');
      const Index width = stb_easy_font_width(name.data()) * unit_;
      const Index x = std::llround(point->real() * scale_);
      const Index y = std::llround(point->imag() * scale_);
      Box box;
      for (int corner = 0; corner < 4; ++corner) {
        box = {corner % 2 == 0 ? x + 4 * unit_ : x - 3 * unit_ - width,
               y + (corner < 2 ? -9 : 3) * unit_, width, 9 * unit_};
        const auto is_clear = [&](const Box& other) {
          return other.left >= box.left + box.width || box.left >= other.left + other.width ||
                 std::abs(other.top - box.top) >= box.height;
        };
        if (box.left + width <= image_.width() && std::ranges::all_of(taken, is_clear)) break;
      }
      taken.push_back(box);
      write(name, box.left + unit_, box.top + unit_, {0, 0, 0});  // a shadow, for white bone
      write(name, box.left, box.top, colour);
    }
  }

 private:
  void paint(Index x, Index y, Colour colour) {
    if (x < 0 || y < 0 || x >= image_.width() || y >= image_.height()) return;
    std::ranges::copy(colour, &image_.samples()[3 * (y * image_.width() + x)]);
  }

  void band(Place centre, double inner, double outer, Colour colour) {
    for (Index y = std::llround(centre.imag() - outer) - 1;
         y <= std::llround(centre.imag() + outer); ++y) {
      for (Index x = std::llround(centre.real() - outer) - 1;
           x <= std::llround(centre.real() + outer); ++x) {
        const double distance =
            std::abs(Place(static_cast<double>(x) + 0.5, static_cast<double>(y) + 0.5) - centre);
        if (distance >= inner && distance <= outer) paint(x, y, colour);
      }
    }
  }

  // The font gives each stroke as four corners.
  void write(std::string words, Index left, Index top, Colour colour) {
    struct Corner {
      float x, y, depth, colour;
    };
    std::vector<std::array<Corner, 4>> strokes(16 * words.size());
    strokes.resize(stb_easy_font_print(0, 0, words.data(), nullptr, strokes.data(),
                                       static_cast<int>(strokes.size() * sizeof strokes[0])));
    for (const auto& corners : strokes) {
      for (Index y = std::lround(corners[0].y) * unit_; y < std::lround(corners[2].y) * unit_;
           ++y) {
        for (Index x = std::lround(corners[0].x) * unit_; x < std::lround(corners[2].x) * unit_;
             ++x)
          paint(left + x, top + y, colour);
      }
    }
  }

  double scale_;
  Index unit_ = 1;  // the width of a stroke
  Image image_;
};

}  // namespace tiny_ortho::report
