// Small DICOM files for tests.
#pragma once

#include <string>

#include "tiny_ortho/io/dicom_copy.hpp"

namespace sample_dicom {

using namespace tiny_ortho::detail;

inline std::string words(std::initializer_list<int> numbers) {
  std::string bytes;
  for (const int number : numbers) bytes += number_bytes(number, 2, ByteOrder::little);
  return bytes;
}

inline std::string item(const std::string& contents) {
  return dicom_element(dicom_item_tag, "", contents);
}

/// 4x2 grey pixels of 8 bits, but for the `changes`. With a `syntax`, they are one compressed
/// frame.
inline std::string file(DicomValues changes = {}, const std::string& pixels = "abcdefgh",
                        const std::string& syntax = "") {
  changes.insert({{0x00280004, "MONOCHROME2"},
                  {0x00280010, words({2})},
                  {0x00280011, words({4})},
                  {0x00280006, words({0})},
                  {0x00280100, words({8})},
                  {0x00280101, words({8})},
                  {0x00280103, words({0})}});
  return dicom_file_start(syntax.empty() ? "1.2.840.10008.1.2.1" : syntax) +
         dicom_element(0x00100010, "PN", "Doe^Jane") + encoded(changes) +
         dicom_element(dicom_pixels_tag, "OB", syntax.empty() ? pixels : item("") + item(pixels),
                       !syntax.empty());
}

/// The same file in the syntax that packs it, though as one block that is merely stored.
inline std::string deflated(const std::string& plain) {
  const std::string rest = plain.substr(plain.find(words({0x0010, 0x0010}) + "PN"));
  const auto size = static_cast<int>(rest.size());
  std::string start = dicom_file_start("1.2.840.10008.1.2.1.99");
  start.resize(start.rfind(words({0x0008, 0x0016})));
  return start + '\1' + words({size, ~size}) + rest;
}

inline DicomValues palette(const std::string& description, const std::string& table) {
  DicomValues values{{0x00280004, "PALETTE COLOR"}};
  for (const std::uint64_t tag : {0x00281101, 0x00281102, 0x00281103}) {
    values[tag] = description;
    values[tag + 0x100] = table;
  }
  return values;
}

inline const std::string run_lengths = "1.2.840.10008.1.2.5";

/// A frame in that syntax.
inline std::string one_segment(const std::string& runs) {
  return words({1, 0, 64}) + std::string(58, '\0') + runs;
}

}  // namespace sample_dicom
