// GDCM aborts the program at much that it does not expect, and silently fills in cut-off pixels. So
// it never sees a user's file, but a well-formed copy of the few elements that we read.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <utility>

#include "tiny_ortho/io/dicom_layout.hpp"
#include "tiny_ortho/io/dicom_pixels.hpp"
#include "tiny_ortho/io/image.hpp"
#include "tiny_ortho/io/limits.hpp"

namespace tiny_ortho::detail {

inline constexpr std::uint64_t dicom_pixels_tag = 0x7FE00010;

// The type that the standard gives an element; empty for one that we do not read.
inline std::string_view known_dicom_type(std::uint64_t tag) {
  // clang-format off
  static const std::map<std::uint64_t, std::string_view> types = {
      // The series, and its geometry.
      {0x0020000E, "UI"}, {0x00180050, "DS"}, {0x00180088, "DS"}, {0x00181164, "DS"},
      {0x00182010, "DS"}, {0x00200032, "DS"}, {0x00200037, "DS"}, {0x00280030, "DS"},
      // The form of the pixels.
      {0x00280002, "US"}, {0x00280004, "CS"}, {0x00280006, "US"}, {0x00280008, "IS"},
      {0x00280010, "US"}, {0x00280011, "US"}, {0x00280100, "US"}, {0x00280101, "US"},
      {0x00280102, "US"}, {0x00280103, "US"},
      // Windows, rescaling and look-up tables.
      {0x00281050, "DS"}, {0x00281051, "DS"}, {0x00281052, "DS"}, {0x00281053, "DS"},
      {0x00281056, "CS"}, {0x00283000, "SQ"}, {0x00283002, "US"}, {0x00283006, "OW"},
      {0x00283010, "SQ"},
      // A palette.
      {0x00281101, "US"}, {0x00281102, "US"}, {0x00281103, "US"}, {0x00281201, "OW"},
      {0x00281202, "OW"}, {0x00281203, "OW"},
      // Where enhanced files keep their settings.
      {0x00209113, "SQ"}, {0x00209116, "SQ"}, {0x00289110, "SQ"}, {0x00289132, "SQ"},
      {0x00289145, "SQ"}, {0x52009229, "SQ"}, {0x52009230, "SQ"}};
  // clang-format on
  const auto found = types.find(tag);
  return found == types.end() ? "" : found->second;
}

inline std::string encoded(const DicomValues& values) {
  std::string bytes;
  for (const auto& [tag, value] : values) bytes += dicom_element(tag, known_dicom_type(tag), value);
  return bytes;
}

inline void keep_if_known(const DicomWalk& walk, const DicomElement& element, DicomValues& kept,
                          Index depth = 0) {
  const std::string_view type = known_dicom_type(element.tag);
  if (type.empty() || element.value.empty()) return;
  std::string value;
  if (type == "SQ") {
    limits::dicom_nesting.check(depth + 1);
    for (DicomWalk items = walk.inside(element); !items.is_done();) {
      const DicomElement item = items.next();
      if (item.tag == 0xFFFEE0DD) break;  // some writers give both a length and this end mark
      require(item.tag == dicom_item_tag, "the DICOM file is damaged: a sequence has no items");
      DicomValues inner;
      for (DicomWalk elements = items.inside(item); !elements.is_done();)
        keep_if_known(elements, elements.next(), inner, depth + 1);
      value += dicom_element(dicom_item_tag, "", encoded(inner));
    }
  } else {
    value = element.value;
    if (walk.order == ByteOrder::big && (type == "US" || type == "OW")) swap_bytes(value, 2);
  }
  kept.emplace(element.tag, std::move(value));
}

// Of a secondary capture, the class of which GDCM expects the least.
inline std::string dicom_file_start(const std::string& syntax) {
  const std::string image_class = "1.2.840.10008.5.1.4.1.1.7";
  const std::string header =
      dicom_element(0x00020002, "UI", image_class) + dicom_element(0x00020010, "UI", syntax);
  return std::string(128, '\0') + "DICM" +
         dicom_element(0x00020000, "UL", number_bytes(header.size(), 4, ByteOrder::little)) +
         header + dicom_element(0x00080016, "UI", image_class);
}

// It throws if the pixels are cut off, absent, or not as the header describes them.
inline std::string checked_dicom_copy(std::string_view file) {
  DicomWalk walk{file, 132};
  std::string syntax;
  while (walk.next_group() == 2) {
    if (const DicomElement element = walk.next(); element.tag == 0x00020010)
      syntax = dicom_text(element.value);
  }
  std::string unpacked;
  if (syntax == "1.2.840.10008.1.2.1.99") {
    unpacked = inflated(file.substr(walk.at));
    walk = {unpacked};
  }
  if (syntax == "1.2.840.10008.1.2.2") walk.order = ByteOrder::big;
  walk.has_types = walk.next_has_type();

  DicomValues kept;
  DicomElement element;
  while (element.tag != dicom_pixels_tag) {
    require(!walk.is_done(), "the DICOM file is cut off, or holds no image");
    element = walk.next();
    keep_if_known(walk, element, kept);
  }

  DicomPixels form(kept);
  std::string fragments;  // for a writer that left a compressed frame bare
  if (!element.has_end_mark && syntax.starts_with("1.2.840.10008.1.2.4.")) {
    fragments = dicom_element(dicom_item_tag, "", "") +
                dicom_element(dicom_item_tag, "", std::string(element.value));
    element = {.tag = element.tag, .value = fragments, .has_end_mark = true};
  }
  const bool is_compressed = element.has_end_mark;
  const std::string pixels =
      is_compressed
          ? dicom_element(element.tag, "OB", form.compressed(walk.inside(element), syntax), true)
          : dicom_element(element.tag, "OW", form.plain(element, syntax));
  form.write(kept);
  return dicom_file_start(is_compressed ? syntax : "1.2.840.10008.1.2.1") + encoded(kept) + pixels;
}

}  // namespace tiny_ortho::detail
