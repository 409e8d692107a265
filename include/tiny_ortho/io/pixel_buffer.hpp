// Pixels that a host program holds, such as a camera's frame or a window's bitmap.
#pragma once

#include <cstdint>
#include <cstring>

#include "tiny_ortho/io/pixels.hpp"

namespace tiny_ortho {

/// The bytes of one pixel, in the order of their addresses. Alpha is ignored, and `grey16` is in
/// the processor's own byte order.
enum class PixelFormat { grey, grey16, rgb, bgr, rgba, bgra };

struct PixelBuffer {
  const void* top_row = nullptr;
  Index width = 0;
  Index height = 0;
  PixelFormat format = PixelFormat::rgb;
  /// The bytes from one row's start to the next one's. It is negative for rows that are stored
  /// bottom first, and 0 stands for no gap.
  Index stride = 0;
};

/// A copy. It reads nothing between the rows, or after the last pixel.
inline Image to_image(const PixelBuffer& pixels) {
  using enum PixelFormat;
  const auto [top_row, width, height, format, given_stride] = pixels;
  require(top_row != nullptr, "pixels: the buffer is null");
  Image::check_size(width, height);
  const Index pixel_bytes = format == grey ? 1 : format == grey16 ? 2 : format <= bgr ? 3 : 4;
  const Index row_bytes = width * pixel_bytes;
  const Index stride = given_stride == 0 ? row_bytes : given_stride;
  require(stride >= row_bytes || stride <= -row_bytes, "pixels: a stride of ", stride,
          " bytes is less than a row, which has ", row_bytes);

  Image image(width, height, format <= grey16 ? 1 : 3, format == grey16 ? 16 : 8);
  const Index red = format == bgr || format == bgra ? 2 : 0;
  for (Index y = 0; y < height; ++y) {
    const auto* from = static_cast<const std::uint8_t*>(top_row) + y * stride;
    if (format == grey16) {
      std::memcpy(&image.samples<std::uint16_t>()[y * width], from, row_bytes);
    } else if (format <= rgb) {
      std::memcpy(&image.samples()[y * row_bytes], from, row_bytes);
    } else {
      std::uint8_t* to = &image.samples()[y * width * 3];
      for (Index x = 0; x < width; ++x, from += pixel_bytes, to += 3) {
        to[0] = from[red];
        to[1] = from[1];
        to[2] = from[2 - red];
      }
    }
  }
  return image;
}

}  // namespace tiny_ortho
