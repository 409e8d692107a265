// What an image file says about itself. Decoders fill in whatever a cut-off file lacks, and skip
// EXIF data, so each format's structure is walked to its end here first.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <string_view>

#include "tiny_ortho/core/shape.hpp"
#include "tiny_ortho/io/bytes.hpp"
#include "tiny_ortho/io/limits.hpp"
#include "tiny_ortho/io/pixels.hpp"

namespace tiny_ortho::detail {

inline constexpr std::string_view png_signature = "\x89PNG\r\n\x1A\n";

struct ImageHeader {
  Index width = 0;
  Index height = 0;
  int channels = 3;
  int bits = 8;
  bool is_plain_jpeg = false;  // grey or colour, as opposed to a printer's four inks
  std::string_view exif;
};

// A JPEG is a run of segments, each 0xFF, a marker and a length. The coded pixels lie in between.
inline ImageHeader jpeg_header(std::string_view file) {
  const auto number = [&](std::size_t offset, int size) {
    return static_cast<Index>(read_number(file, offset, size, ByteOrder::big));
  };
  ImageHeader header;
  Index scans = 0;
  for (std::size_t at = 2;; ++at) {
    at = file.find('\xFF', at);
    require(at < file.size() - 1, "the file is cut off: its ", file.size(),
            " bytes have no end marker");
    const Index marker = number(at + 1, 1);
    if (marker == 0xD9) return header;
    const bool has_length = marker >= 0xC0 && marker != 0xFF && (marker < 0xD0 || marker > 0xD8);
    if (!has_length) continue;

    const Index length = number(at + 2, 2);
    if (marker <= 0xC2) {  // the frame: baseline, extended or progressive
      require(header.width == 0, "the JPEG is damaged: it has two frames");
      require(number(at + 4, 1) == 8, "JPEG with ", number(at + 4, 1), " bits is not supported");
      header.height = number(at + 5, 2);
      header.width = number(at + 7, 2);
      header.channels = number(at + 9, 1) == 1 ? 1 : 3;
      header.is_plain_jpeg = number(at + 9, 1) == header.channels;
    } else if (marker <= 0xCF) {
      require(marker == 0xC4, "lossless or arithmetic-coded JPEG is not supported");
    } else if (marker == 0xDA) {
      limits::jpeg_scans.check(++scans);
    } else if (marker == 0xE1 && header.exif.empty() && file.substr(at + 4).starts_with("Exif")) {
      header.exif = file.substr(at + 4, length - 2);
    }
    at += 1 + length;
  }
}

// A PNG is a run of chunks, each a length, a type, data and a checksum.
inline ImageHeader png_header(std::string_view file) {
  const auto number = [&](std::size_t offset, int size) {
    return static_cast<Index>(read_number(file, offset, size, ByteOrder::big));
  };
  ImageHeader header;
  header.width = number(16, 4);
  header.height = number(20, 4);
  require(file.substr(12, 4) == "IHDR", "the PNG is damaged: it does not start with its size");
  header.bits = number(24, 1) == 16 ? 16 : 8;
  header.channels = number(25, 1) == 0 || number(25, 1) == 4 ? 1 : 3;  // grey, or grey and alpha
  for (std::size_t at = png_signature.size();;) {
    const Index length = number(at, 4);
    check_length(file, at + 12 + length);
    const std::string_view type = file.substr(at + 4, 4);
    if (type == "IEND") return header;
    if (type == "eXIf") header.exif = file.substr(at + 8, length);
    at += 12 + length;
  }
}

inline ImageHeader bmp_header(std::string_view file) {
  const auto number = [&](std::size_t offset, int size) -> Index {
    return static_cast<std::int32_t>(read_number(file, offset, size, ByteOrder::little));
  };
  const int field = number(14, 4) == 12 ? 2 : 4;  // the oldest header has narrow fields
  require(field == 2 || number(30, 4) == 0 || number(30, 4) == 3,
          "compressed BMP is not supported");
  ImageHeader header;
  header.width = number(18, field);
  header.height = std::abs(number(18 + field, field));  // negative if the top row comes first
  Image::check_size(header.width, header.height);
  const Index row_bytes = 4 * ceil_div(header.width * number(20 + 2 * field, 2), 32);
  check_length(file, static_cast<std::uint32_t>(number(10, 4)) + header.height * row_bytes);
  return header;
}

inline ImageHeader image_header(std::string_view file) {
  using namespace std::string_view_literals;
  if (file.starts_with("\xFF\xD8")) return jpeg_header(file);
  if (file.starts_with(png_signature)) return png_header(file);
  if (file.starts_with("BM")) return bmp_header(file);

  struct Signature {
    std::size_t offset;
    std::string_view bytes;
    const char* format;
  };
  constexpr Signature unsupported[] = {
      {128, "DICM", "DICOM"}, {0, "II*\0"sv, "TIFF"},     {0, "MM\0*"sv, "TIFF"},
      {8, "WEBP", "WebP"},    {0, "GIF8", "GIF"},         {4, "ftypavi", "AVIF"},
      {4, "ftyphe", "HEIC"},  {4, "ftypmif1", "HEIC"},    {4, "jP  ", "JPEG 2000"},
      {4, "JXL ", "JPEG XL"}, {0, "\xFF\x0A", "JPEG XL"}, {0, "%PDF", "PDF"}};
  for (const auto& [offset, bytes, format] : unsupported) {
    require(offset > file.size() || !file.substr(offset).starts_with(bytes), format,
            " is not supported; convert it to PNG or JPEG");
  }
  throw Error(file.empty() ? "the file is empty" : "it is not an image in a known format");
}

}  // namespace tiny_ortho::detail
