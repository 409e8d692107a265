// DICOM files, through our own checks and then GDCM. Its JPEG decoders are not ours to fuzz.
#pragma once

#include "sample_dicom.hpp"
#include "target.hpp"
#include "tiny_ortho/io/dicom.hpp"
#include "tiny_ortho/io/image_impl.hpp"

namespace fuzz::dicom {

inline Seeds seeds() {
  using namespace sample_dicom;
  const std::string table = item(encoded({{0x00283002, words({2, 0, 8})}, {0x00283006, "abcd"}}));
  const std::string position = item(encoded({{0x00200032, R"(1\2\3)"}}));
  const auto colour = [](const char* name) {
    return DicomValues{{0x00280002, words({3})}, {0x00280004, name}};
  };
  return {file(),
          file(palette(words({4, 0, 16}), "abcdefgh")),
          file(colour("RGB"), std::string(24, 'x')),
          file(colour("YBR_FULL_422"), std::string(16, 'x')),
          file({{0x00280100, words({16})},
                {0x00280101, words({12})},
                {0x00280103, words({1})},
                {0x00280030, R"(0.1\0.2)"},
                {0x00281050, "40"},
                {0x00281051, "400"},
                {0x00281052, "-1000"},
                {0x00281053, "0.5"},
                {0x00281056, "SIGMOID"}},
               std::string(16, 'x')),
          file({{0x00283000, table}, {0x00283010, table}}),
          file({{0x00280008, "1"}, {0x52009230, item(encoded({{0x00209113, position}}))}}),
          file({}, one_segment("\x01xy\xFBz"), run_lengths),
          file(colour("YBR_FULL"), encode_image(Image(4, 2, 1), ".jpg"), "1.2.840.10008.1.2.4.50"),
          deflated(file())};
}

inline void parse(std::string_view input) {
  if (!is_dicom(input)) return;
  is_dicom_document(input);
  if (detail::checked_dicom_copy(input).find("1.2.840.10008.1.2.4.") != std::string::npos) return;
  const Scan scan = decode_dicom(input);
  expect(std::ssize(scan.values) == scan.width * scan.height * scan.frames * scan.channels,
         "there is a value for each sample");
  as_displayed(scan);
}

}  // namespace fuzz::dicom
