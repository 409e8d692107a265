#include "tiny_ortho/io/image.hpp"

#include <doctest/doctest.h>

#include <cstdlib>
#include <string>
#include <utility>

#include "sample_images.hpp"
#include "scratch_folder.hpp"
#include "tiny_ortho/io/bytes.hpp"
#include "tiny_ortho/io/exif.hpp"
#include "tiny_ortho/io/file.hpp"

using namespace tiny_ortho;
using detail::ByteOrder;
using detail::number_bytes;
using doctest::Contains;

namespace {

std::string encoded(const Image& image, const std::string& extension) {
  const ScratchFolder scratch;
  write_image(scratch / ("image" + extension), image);
  return read_file(scratch / ("image" + extension));
}

std::string exif_block(int orientation, ByteOrder order) {
  std::string block = order == ByteOrder::little ? "II" : "MM";
  const std::pair<int, int> fields[] = {{42, 2}, {8, 4}, {1, 2},           {0x0112, 2},
                                        {3, 2},  {1, 4}, {orientation, 2}, {0, 6}};
  for (const auto& [value, size] : fields) block += number_bytes(value, size, order);
  return block;
}

std::string with_exif(std::string jpeg, const std::string& block) {
  return jpeg.insert(2, "\xFF\xE1" + number_bytes(block.size() + 8, 2, ByteOrder::big) +
                            std::string("Exif\0\0", 6) + block);
}

}  // namespace

TEST_CASE("PNG and BMP keep every sample") {
  for (const int channels : {1, 3}) {
    for (const int bits : {8, 16}) {
      const Image image = noise_image(13, 7, channels, bits);
      CHECK(decode_image(encoded(image, ".PNG")) == image);
    }
  }
  CHECK(decode_image(encoded(noise_image(13, 7, 3), ".bmp")) == noise_image(13, 7, 3));
}

TEST_CASE("JPEG keeps a smooth picture, whatever the file is called") {
  Image image(40, 24, 3);
  for (Index i = 0; i < std::ssize(image.samples()); ++i) {
    image.samples()[i] = static_cast<std::uint8_t>(i / 3 % 40 * 2 + i % 3 * 60);
  }
  const ScratchFolder scratch;
  write_file(scratch / "misnamed.png", encoded(image, ".jpg"));
  const Image read = read_image(scratch / "misnamed.png");
  REQUIRE(read.samples().size() == image.samples().size());
  CHECK(std::ranges::equal(read.samples(), image.samples(),
                           [](int a, int b) { return std::abs(a - b) <= 3; }));
}

TEST_CASE("all eight orientations turn upright") {
  const Image stored = grey_image(3, {1, 2, 3, 4, 5, 6});
  const Image upright[] = {stored,
                           grey_image(3, {3, 2, 1, 6, 5, 4}),
                           grey_image(3, {6, 5, 4, 3, 2, 1}),
                           grey_image(3, {4, 5, 6, 1, 2, 3}),
                           grey_image(2, {1, 4, 2, 5, 3, 6}),
                           grey_image(2, {4, 1, 5, 2, 6, 3}),
                           grey_image(2, {6, 3, 5, 2, 4, 1}),
                           grey_image(2, {3, 6, 2, 5, 1, 4})};
  const std::string jpeg = encoded(noise_image(16, 8, 3), ".jpg");
  for (int orientation = 1; orientation <= 8; ++orientation) {
    CHECK(turn_upright(stored, orientation) == upright[orientation - 1]);
    for (const ByteOrder order : {ByteOrder::little, ByteOrder::big}) {
      CHECK(decode_image(with_exif(jpeg, exif_block(orientation, order))) ==
            turn_upright(decode_image(jpeg), orientation));
    }
  }
}

TEST_CASE("damaged EXIF data means upright") {
  CHECK(exif_orientation(exif_block(9, ByteOrder::big)) == 1);
  for (std::size_t size = 0; size < 20; ++size) {
    CHECK(exif_orientation(exif_block(6, ByteOrder::little).substr(0, size)) == 1);
  }
}

TEST_CASE("an image that is cut off anywhere is an error") {
  for (const char* extension : {".png", ".jpg", ".bmp"}) {
    const std::string whole = encoded(noise_image(9, 9, 3), extension);
    for (std::size_t size = 8; size < whole.size(); ++size) {
      CHECK_THROWS_WITH_AS(decode_image(whole.substr(0, size), "scan"),
                           Contains("cannot read scan: the file is cut off"), Error);
    }
  }
}

TEST_CASE("a thumbnail's end does not hide a cut, and data after the end does no harm") {
  const std::string jpeg = encoded(noise_image(32, 32, 3), ".jpg");
  const std::string camera = with_exif(jpeg, encoded(noise_image(8, 8, 3), ".jpg"));
  CHECK(decode_image(camera + "a phone's video") == decode_image(jpeg));
  CHECK_THROWS_WITH_AS(decode_image(camera.substr(0, camera.size() - 50)), Contains("cut off"),
                       Error);
}

TEST_CASE("damaged pixel data is an error") {
  std::string png = encoded(noise_image(9, 9, 3), ".png");
  png[png.find("IDAT") + 4] = 0;
  CHECK_THROWS_WITH_AS(decode_image(png), Contains("damaged"), Error);
}

TEST_CASE("a format that is not read is named") {
  const std::pair<std::string, const char*> cases[] = {
      {std::string("\0\0\0\x18", 4) + "ftypheic", "HEIC"},
      {std::string("II*\0", 4), "TIFF"},
      {std::string(128, '\0') + "DICM", "DICOM"},
      {"RIFF1234WEBPVP8 ", "WebP"},
      {"GIF89a", "GIF"},
      {"some notes", "not an image in a known format"},
      {"", "empty"}};
  for (const auto& file : cases) {
    CHECK_THROWS_WITH_AS(decode_image(file.first), Contains(file.second), Error);
  }
}

TEST_CASE("a small file cannot claim more pixels than the limit") {
  std::string png = encoded(noise_image(2, 2, 1), ".png");
  png.replace(16, 8,
              number_bytes(60000, 4, ByteOrder::big) + number_bytes(5000, 4, ByteOrder::big));
  CHECK_THROWS_WITH_AS(decode_image(png), Contains("60000x5000 is over the limit"), Error);
}

TEST_CASE("a header that would mislead or tire the decoder is refused") {
  const Image image = noise_image(2, 2, 1);
  std::string jpeg = encode_image(image, ".jpg");
  for (int i = 0; i < 500; ++i) jpeg.insert(jpeg.size() - 2, "\xFF\xDA\0\2", 4);
  CHECK_THROWS_WITH_AS(decode_image(jpeg), Contains("501 scans"), Error);
  CHECK_THROWS_WITH_AS(decode_image(encode_image(image, ".png").replace(12, 4, "CgBI")),
                       Contains("does not start with its size"), Error);
  CHECK_THROWS_WITH_AS(decode_image(encode_image(image, ".bmp").replace(10, 4, 4, '\xFF')),
                       Contains("cut off"), Error);
}

TEST_CASE("writing refuses what the format cannot hold") {
  CHECK_THROWS_WITH_AS(encoded(noise_image(2, 2, 1, 16), ".jpg"), Contains("only PNG"), Error);
  CHECK_THROWS_WITH_AS(encoded(noise_image(2, 2, 1), ".gif"), Contains("image.gif"), Error);
  CHECK_THROWS_WITH_AS(encoded(Image(), ".png"), Contains("no pixels"), Error);
}

TEST_CASE("image files are known by their extension") {
  for (const char* name : {"a.jpg", "b.JPEG", "c.Png", "d.bmp", "e.heic", "f.dcm"}) {
    CHECK(is_image_file(name));
  }
  for (const char* name : {"notes.txt", "Thumbs.db", "png", "a.png.bak"}) {
    CHECK_FALSE(is_image_file(name));
  }
}

TEST_CASE("a picture has the same 8 bits at whatever depth it is stored") {
  const Levels picture = {0, 1, 100, 254, 255};
  for (const int depth : {8, 10, 12, 14, 16}) {
    Levels stored;
    for (const int level : picture) stored.push_back(level * ((1 << depth) - 1) / 255);
    CHECK(to_8_bits(grey_image(5, stored, 16)) == grey_image(5, picture));
  }
  CHECK(to_8_bits(grey_image(2, {0, 100 * 257}, 16)) == grey_image(2, {0, 100}));
  CHECK(to_8_bits(grey_image(2, {257, 9 * 257}, 16)) == grey_image(2, {1, 9}));
}

TEST_CASE("a hot pixel or a small marker turns white, and does not darken the rest") {
  for (const int marked : {1, 4}) {
    Levels stored(1000, 200 * 16);
    Levels expected(1000, 200);
    std::fill_n(stored.begin(), marked, 65535);
    std::fill_n(expected.begin(), marked, 255);
    CHECK(to_8_bits(grey_image(100, stored, 16)) == grey_image(100, expected));
  }

  INFO("a small object on black is the picture, and no marker");
  Levels stored(1000, 0);
  stored[0] = 100 * 256;
  CHECK(to_8_bits(grey_image(100, stored, 16)).samples()[0] == 100);
}
