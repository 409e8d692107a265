// The outline of a DICOM file. GDCM must see only whole ones: it aborts the program at a cut-off
// header, and silently fills in cut-off pixels.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>

#include "tiny_ortho/core/text.hpp"
#include "tiny_ortho/io/bytes.hpp"

namespace tiny_ortho {

namespace detail {

// Steps from each element to the next. Those of undefined length hold others, up to an end mark.
struct DicomWalk {
  std::string_view file;
  std::uint64_t at = 132;
  ByteOrder order = ByteOrder::little;
  bool has_types = true;
  int depth = 0;
  std::string_view value{};

  std::uint64_t next_group() const { return read_number(file, at, 2, order); }

  bool next_has_type() const {
    check_length(file, at + 8);
    return text::is_upper(file[at + 4]) && text::is_upper(file[at + 5]);
  }

  // Gives the element's tag.
  std::uint64_t step() {
    constexpr std::array<std::string_view, 13> long_types{"OB", "OD", "OF", "OL", "OV", "OW", "SQ",
                                                          "SV", "UC", "UN", "UR", "UT", "UV"};
    const std::uint64_t tag = next_group() << 16U | read_number(file, at + 2, 2, order);
    const bool is_typed = has_types && next_group() != 0xFFFE && next_has_type();
    const bool is_long = is_typed && std::ranges::count(long_types, file.substr(at + 4, 2)) > 0;
    const int width = is_typed && !is_long ? 2 : 4;
    at += is_long ? 12 : 8;
    std::uint64_t length = read_number(file, at - width, width, order);
    if (tag == 0xFFFEE00D || tag == 0xFFFEE0DD) --depth;
    if (length == 0xFFFFFFFF) {
      ++depth;
      length = 0;
    }
    check_length(file, at + length);
    value = file.substr(at, length);
    at += length;
    return tag;
  }
};

/// The file up to the end of its pixels. It throws if they are cut off or absent.
inline std::string_view through_dicom_pixels(std::string_view file) {
  DicomWalk walk{file};
  std::string_view syntax;
  while (walk.next_group() == 2) {
    if (walk.step() == 0x00020010) syntax = walk.value;
  }
  if (syntax.starts_with("1.2.840.10008.1.2.1.99")) return file;  // the rest is deflated
  if (syntax.starts_with("1.2.840.10008.1.2.2")) walk.order = ByteOrder::big;
  walk.has_types = walk.next_has_type();
  for (bool has_pixels = false; !has_pixels || walk.depth > 0;) {
    require(walk.at < file.size(), "the DICOM file is cut off, or holds no image");
    const bool is_outermost = walk.depth == 0;  // not an icon's pixels
    has_pixels |= walk.step() == 0x7FE00010 && is_outermost;
  }
  return file.substr(0, walk.at);
}

}  // namespace detail

/// Whether the file is whole but has no image, as a report or a viewer's settings are.
inline bool is_dicom_document(std::string_view file) {
  // Its header names its class, and these are not classes of images.
  const std::string_view header = file.substr(0, 1024);
  return std::ranges::any_of(
      std::array{"1.2.840.10008.5.1.4.1.1.88.", "1.2.840.10008.5.1.4.1.1.11.",
                 "1.2.840.10008.5.1.4.1.1.104.", "1.2.840.10008.5.1.4.1.1.66",
                 "1.2.840.10008.1.3.10"},
      [&](const char* id) { return header.find(id) < header.find("1.2.840.10008.1.2"); });
}

}  // namespace tiny_ortho
