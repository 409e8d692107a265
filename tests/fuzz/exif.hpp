// EXIF blocks, and the walks through JPEG, PNG and BMP that find them. No decoder is ours.
#pragma once

#include "target.hpp"
#include "tiny_ortho/io/image_impl.hpp"

namespace fuzz::exif {

inline Seeds seeds() {
  using namespace std::string_literals;
  const std::string little = "II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0\x06\0\0\0"s;
  const std::string big = "Exif\0\0MM\0*\0\0\0\x08\0\x01\x01\x12\0\x04\0\0\0\x01\0\0\0\x03"s;
  const Image image(3, 2, 3);
  const std::string length = detail::number_bytes(big.size() + 2, 2, detail::ByteOrder::big);
  return {little, big, encode_image(image, ".bmp"),
          encode_image(image, ".jpg").insert(2, "\xFF\xE1" + length + big),
          encode_image(image, ".png").insert(33, detail::png_chunk("eXIf", little))};
}

inline void turn(std::string_view exif) {
  const int orientation = exif_orientation(exif);
  expect(orientation >= 1 && orientation <= 8, "an orientation is from 1 to 8");
  expect(turn_upright(Image(3, 2, 1), orientation).samples().size() == 6, "no pixel is lost");
}

inline void parse(std::string_view input) {
  turn(input);
  turn(detail::image_header(input).exif);
}

}  // namespace fuzz::exif
