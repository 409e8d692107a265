// A camera stores pixels as its sensor saw them, and an EXIF tag says which way is up.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>

#include "tiny_ortho/io/bytes.hpp"
#include "tiny_ortho/io/pixels.hpp"

namespace tiny_ortho {

/// The orientation, from 1 to 8, in an EXIF block. A missing or damaged tag means 1, upright, as it
/// does to an image viewer.
inline int exif_orientation(std::string_view exif) {
  constexpr std::uint64_t orientation_tag = 0x0112;
  constexpr std::uint64_t long_type = 4;
  if (exif.starts_with("Exif")) exif.remove_prefix(std::min<std::size_t>(6, exif.size()));
  const auto order = exif.starts_with("II") ? detail::ByteOrder::little : detail::ByteOrder::big;
  const auto number = [&](std::uint64_t offset, int size) {
    return offset + size <= exif.size() ? detail::read_number(exif, offset, size, order) : 0;
  };

  // The directory is a count, then 12 bytes for each entry: tag, type, number of values, value.
  const std::uint64_t directory = number(4, 4);
  for (std::uint64_t i = 0; i < number(directory, 2); ++i) {
    const std::uint64_t entry = directory + 2 + 12 * i;
    if (entry >= exif.size()) break;
    if (number(entry, 2) != orientation_tag) continue;
    const std::uint64_t value = number(entry + 8, number(entry + 2, 2) == long_type ? 4 : 2);
    if (value >= 1 && value <= 8) return static_cast<int>(value);
  }
  return 1;
}

/// Undoes an EXIF orientation: 1 to 4 are the mirrorings, and 5 to 8 also swap rows with columns.
inline Image turn_upright(Image stored, int orientation) {
  require(orientation >= 1 && orientation <= 8, "image: there is no orientation ", orientation);
  if (orientation == 1) return stored;
  const bool swapped = orientation >= 5;
  const bool from_right = orientation == 2 || orientation == 3 || orientation >= 7;
  const bool from_bottom =
      orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;

  const Index width = stored.width();
  const Index height = stored.height();
  const int channels = stored.channels();
  Image upright(swapped ? height : width, swapped ? width : height, channels, stored.bits());
  stored.with_sample_type([&]<class Sample>(Sample) {
    const auto source = stored.samples<Sample>();
    auto target = upright.samples<Sample>().begin();
    for (Index y = 0; y < upright.height(); ++y) {
      for (Index x = 0; x < upright.width(); ++x) {
        Index column = swapped ? y : x;
        Index row = swapped ? x : y;
        if (from_right) column = width - 1 - column;
        if (from_bottom) row = height - 1 - row;
        for (int c = 0; c < channels; ++c)
          *target++ = source[(row * width + column) * channels + c];
      }
    }
  });
  return upright;
}

}  // namespace tiny_ortho
