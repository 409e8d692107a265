// The outline of a DICOM file: a run of elements, each a tag, perhaps a type, a length and a value.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "tiny_ortho/core/shape.hpp"
#include "tiny_ortho/core/text.hpp"
#include "tiny_ortho/io/bytes.hpp"

namespace tiny_ortho {

namespace detail {

inline constexpr std::uint64_t dicom_item_tag = 0xFFFEE000;
inline constexpr std::uint64_t dicom_undefined_length = 0xFFFFFFFF;

struct DicomElement {
  std::uint64_t tag = 0;
  std::string_view type{};  // empty if the file leaves it out
  std::string_view value{};
  bool has_end_mark = false;  // in place of a length; its value is then other elements
};

inline bool has_long_length(std::string_view type) {
  constexpr std::array<std::string_view, 13> long_types{"OB", "OD", "OF", "OL", "OV", "OW", "SQ",
                                                        "SV", "UC", "UN", "UR", "UT", "UV"};
  return std::ranges::count(long_types, type) > 0;
}

// Steps from each element to the next. It throws at one that is cut off.
struct DicomWalk {
  std::string_view bytes;
  std::uint64_t at = 0;
  ByteOrder order = ByteOrder::little;
  bool has_types = true;

  bool is_done() const { return at == bytes.size(); }
  std::uint64_t next_group() const { return read_number(bytes, at, 2, order); }
  DicomWalk inside(const DicomElement& element) const {
    return {element.value, 0, order, has_types};
  }

  bool next_has_type() const {
    check_length(bytes, at + 8);
    return text::is_upper(bytes[at + 4]) && text::is_upper(bytes[at + 5]);
  }

  // With all that it holds.
  DicomElement next() {
    DicomElement element = step();
    const std::uint64_t start = at;
    for (Index depth = element.has_end_mark ? 1 : 0; depth > 0;) {
      element.value = bytes.substr(start, at - start);
      const DicomElement inner = step();
      if (inner.has_end_mark) ++depth;
      if (inner.tag == 0xFFFEE00D || inner.tag == 0xFFFEE0DD) --depth;
    }
    return element;
  }

  // Over an element that has a length, and into one that has an end mark.
  DicomElement step() {
    DicomElement element{next_group() << 16U | read_number(bytes, at + 2, 2, order)};
    if (has_types && next_group() != 0xFFFE && next_has_type())
      element.type = bytes.substr(at + 4, 2);
    const bool is_long = has_long_length(element.type);
    const int width = element.type.empty() || is_long ? 4 : 2;
    at += is_long ? 12 : 8;
    const std::uint64_t length = read_number(bytes, at - width, width, order);
    element.has_end_mark = length == dicom_undefined_length;
    if (element.has_end_mark) return element;
    check_length(bytes, at + length);
    element.value = bytes.substr(at, length);
    at += length;
    return element;
  }
};

// In the usual encoding: little-endian, and with its type unless it is an item.
inline std::string dicom_element(std::uint64_t tag, std::string_view type, std::string value,
                                 bool has_end_mark = false) {
  const auto little = [](std::uint64_t number, int size) {
    return number_bytes(number, size, ByteOrder::little);
  };
  if (value.size() % 2 != 0) value += type == "CS" || type == "DS" || type == "IS" ? ' ' : '\0';
  const int width = type.empty() || has_long_length(type) ? 4 : 2;
  require(value.size() < (std::uint64_t{1} << (8 * width)) - 1,
          "the DICOM file is damaged: a value is too long");
  const std::string start = join_text(
      little(tag >> 16U, 2), little(tag, 2), type, has_long_length(type) ? little(0, 2) : "",
      little(has_end_mark ? dicom_undefined_length : value.size(), width));
  if (has_end_mark) value += little(0xE0DDFFFE, 8);
  return std::move(value.insert(0, start));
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
