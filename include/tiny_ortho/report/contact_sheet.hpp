// Many small grey pictures in one, each with a number in its corner.
#pragma once

#include <algorithm>
#include <cmath>
#include <string>
#include <utility>
#include <vector>

#include "tiny_ortho/io/resize.hpp"

namespace tiny_ortho::report {
namespace detail {

// Digits and points, 3×5 dots each. An octal digit is one row.
inline void stamp(Image& sheet, const std::string& number, Index left, Index top) {
  constexpr unsigned glyphs[] = {075557, 026227, 071747, 071717, 055711,
                                 074717, 074757, 071111, 075757, 075717};
  constexpr Index dot = 3;
  for (const char c : number) {
    const unsigned glyph = c >= '0' && c <= '9' ? glyphs[c - '0'] : 000002U;
    for (Index y = 0; y < 7 * dot && top + y < sheet.height(); ++y) {
      for (Index x = 0; x < 4 * dot && left + x < sheet.width(); ++x) {
        const Index row = y / dot - 1;
        const bool is_lit =
            row >= 0 && row < 5 && x >= dot && (glyph >> (15 - 3 * row - x / dot) & 1U) != 0;
        sheet.samples()[(top + y) * sheet.width() + left + x] = is_lit ? 255 : 0;
      }
    }
    left += 4 * dot;
  }
}

}  // namespace detail

/// The pictures are 8-bit, grey and of one size.
inline Image contact_sheet(const std::vector<std::pair<std::string, Image>>& pictures,
                           Index side = 256) {
  require(!pictures.empty(), "contact sheet: there are no pictures");
  const Image& first = pictures[0].second;
  const Index height = std::clamp<Index>(side * first.height() / first.width(), 24, 4 * side);
  const auto columns = static_cast<Index>(std::ceil(std::sqrt(pictures.size())));
  Image sheet(columns * side, ceil_div(std::ssize(pictures), columns) * height, 1);
  for (Index i = 0; i < std::ssize(pictures); ++i) {
    const auto& [number, picture] = pictures[i];
    require(picture.channels() == 1 && picture.bits() == 8,
            "contact sheet: expected 8-bit grey pictures");
    tiny_ortho::detail::copy_box(resize(picture, side, height), {0, 0, side, height}, sheet,
                                 i % columns * side, i / columns * height);
    detail::stamp(sheet, number, i % columns * side, i / columns * height);
  }
  return sheet;
}

}  // namespace tiny_ortho::report
