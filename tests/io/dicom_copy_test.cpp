// What GDCM gets to see. tests/parity/test_scans.py checks what it makes of that.
#include <doctest/doctest.h>

#include "sample_dicom.hpp"

namespace sample_dicom {
namespace {

void expect_refusal(const std::string& bytes, const char* cause) {
  CHECK_THROWS_WITH_AS(checked_dicom_copy(bytes), doctest::Contains(cause), tiny_ortho::Error);
}

const std::string baseline = "1.2.840.10008.1.2.4.50";
const DicomValues rgb{{0x00280002, words({3})}, {0x00280004, "RGB"}};

std::string colour_jpeg() { return encode_image(tiny_ortho::Image(40, 2, 3), ".jpg"); }

}  // namespace

TEST_CASE("a DICOM file's copy has its pixels, and nothing of the patient") {
  const std::string original = file();
  const std::string copy = checked_dicom_copy(original);
  CHECK(original.find("Doe") != std::string::npos);
  CHECK(copy.find("Doe") == std::string::npos);
  CHECK(copy.ends_with("abcdefgh"));
  CHECK(checked_dicom_copy(copy) == copy);
  CHECK(checked_dicom_copy(file({{0x00280101, words({6})}})) == copy);  // GDCM aborts at 6 in 8
  CHECK(checked_dicom_copy(deflated(original)) == copy);
  for (std::size_t size = 132; size < original.size(); ++size)
    expect_refusal(original.substr(0, size), "cut off");
}

TEST_CASE("a deflated file may unpack to a hundred times its size") {
  const std::string packed(
      "\x4B\x4C\x4A\x1C\x85\xA3\x70\x14\x8E\xC2\x51\x38\x0A\x47\xE1\x28\x1C\x85\x54\x84\x00", 21);
  std::string plain;
  for (int i = 0; i < 1200; ++i) plain += "ab";
  CHECK((inflated(packed) == plain));
  CHECK_THROWS_WITH(inflated(packed.substr(0, 3) + "\xFF"), doctest::Contains("damaged"));
}

TEST_CASE("a DICOM header must describe its pixels") {
  expect_refusal(file({{0x00280010, words({3})}}), "describes 12 bytes of pixels, but it has 8");
  expect_refusal(file({{0x00280008, "134217729"}}), "over the limit of 1073741824");
  expect_refusal(file({{0x00280002, words({3})}}), "3 samples");
  expect_refusal(file({{0x00280004, "PURPLE"}}), "'PURPLE'");
  expect_refusal(file({{0x00280004, "PALETTE COLOR"}}), "palette is damaged");
  expect_refusal(file({}, one_segment("\xF0z"), run_lengths), "compressed pixels are damaged");
  expect_refusal(file({{0x00280008, "2"}}, one_segment("\xF9z"), run_lengths), "2 frames");
  std::string jpeg = colour_jpeg();
  expect_refusal(file({}, jpeg, baseline), "but it has 40x2x3");
  jpeg.insert(jpeg.find("\xFF\xDA"), 2, '\0');
  expect_refusal(file(rgb, jpeg, baseline), "compressed pixels are damaged");
}

TEST_CASE("the slips of DICOM writers give the copy of a correct file") {
  const auto check_same = [](const std::string& slip, const std::string& correct) {
    CHECK((checked_dicom_copy(slip) == checked_dicom_copy(correct)));
  };
  for (const int stored : {0, 16}) check_same(file({{0x00280101, words({stored})}}), file());
  const std::string pixels(24, 'x');
  check_same(file({{0x00280004, "RGB"}}, pixels), file(rgb, pixels));
  const std::string setting = item(encoded({{0x00281050, "40"}}));
  check_same(file({{0x52009229, setting + words({0xFFFE, 0xE0DD, 0, 0})}}),
             file({{0x52009229, setting}}));

  const std::string jpeg = colour_jpeg();
  const auto with = [](std::uint64_t tag, int number) {
    DicomValues values = rgb;
    values[tag] = words({number});
    return values;
  };
  const std::string correct = file(with(0x00280011, 40), jpeg, baseline);
  for (const auto& header : {with(0x00280010, 3), with(0x00280100, 16)})
    check_same(file(header, jpeg, baseline), correct);
  const std::string start = correct.substr(0, correct.rfind(words({0x7FE0, 0x0010})));
  check_same(start + dicom_element(dicom_pixels_tag, "OB", jpeg), correct);
  const std::string halves = item("") + item(jpeg.substr(0, 100)) + item(jpeg.substr(100));
  check_same(start + dicom_element(dicom_pixels_tag, "OB", halves, true), correct);
}

TEST_CASE("a short palette is completed with its nearest entries") {
  const std::string copy = checked_dicom_copy(file(palette(words({2, 1, 8}), "\x10\x20")));
  CHECK(copy.find(words({256, 0, 16})) != std::string::npos);
  CHECK(copy.find(words({0x1010, 0x1010, 0x2020, 0x2020})) != std::string::npos);
}

TEST_CASE("DICOM sequences may not nest without end") {
  DicomValues nested{{0x00281050, "40"}};
  for (int depth = 0; depth < 8; ++depth) nested = {{0x52009229, item(encoded(nested))}};
  CHECK(checked_dicom_copy(file(nested)).find(encoded(nested)) != std::string::npos);
  expect_refusal(file({{0x52009229, item(encoded(nested))}}), "9 levels of nesting");
}

}  // namespace sample_dicom
