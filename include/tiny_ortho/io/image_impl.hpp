// The codecs behind io/image.hpp.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "tiny_ortho/core/text.hpp"
#include "tiny_ortho/io/bytes.hpp"
#include "tiny_ortho/io/exif.hpp"
#include "tiny_ortho/io/file.hpp"
#include "tiny_ortho/io/image.hpp"
#include "tiny_ortho/io/image_header.hpp"

#if defined(STBI_INCLUDE_STB_IMAGE_H) || defined(INCLUDE_STB_IMAGE_WRITE_H)
#error "tiny_ortho has its own stb: use yours in another source file, or link tiny_ortho::compiled"
#endif

// Static, so that it cannot clash with a host program's own copy of stb.
#define STB_IMAGE_STATIC
#define STB_IMAGE_IMPLEMENTATION
#define STBI_ONLY_JPEG
#define STBI_ONLY_PNG
#define STBI_ONLY_BMP
#define STBI_NO_STDIO
#define STBI_NO_LINEAR
#define STBI_ASSERT(condition)
#define STB_IMAGE_WRITE_STATIC
#define STB_IMAGE_WRITE_IMPLEMENTATION
#define STBI_WRITE_NO_STDIO
#if __has_include(<stb_image.h>)
#include <stb_image.h>
#include <stb_image_write.h>
#else  // where Debian has it, with no include path given
#include <stb/stb_image.h>
#include <stb/stb_image_write.h>
#endif
#undef STB_IMAGE_IMPLEMENTATION
#undef STB_IMAGE_WRITE_IMPLEMENTATION

namespace tiny_ortho {
namespace detail {

inline const unsigned char* unsigned_bytes(std::string_view bytes) {
  return reinterpret_cast<const unsigned char*>(bytes.data());
}

inline void decode_with_stb(std::string_view file, Image& image) {
  image.with_sample_type([&]<class Sample>(Sample) {
    int width = 0;
    int height = 0;
    int stored_channels = 0;
    const auto load = [&](auto loader) -> void* {
      return loader(unsigned_bytes(file), static_cast<int>(file.size()), &width, &height,
                    &stored_channels, image.channels());
    };
    const std::unique_ptr<void, void (*)(void*)> pixels(
        image.bits() == 8 ? load(stbi_load_from_memory) : load(stbi_load_16_from_memory),
        stbi_image_free);
    const char* const reason = stbi_failure_reason();
    if (pixels == nullptr && reason != nullptr && reason == std::string_view("outofmem"))
      throw std::bad_alloc();
    require(pixels != nullptr && width == image.width() && height == image.height(),
            "the image is damaged (", reason != nullptr ? reason : "bad data", ")");
    const auto samples = image.samples<Sample>();
    std::copy_n(static_cast<const Sample*>(pixels.get()), samples.size(), samples.begin());
  });
}

inline std::string png_chunk(std::string_view type, std::string_view data) {
  std::string body = join_text(type, data);
  const unsigned checksum =
      stbiw__crc32(reinterpret_cast<unsigned char*>(body.data()), static_cast<int>(body.size()));
  return number_bytes(data.size(), 4, ByteOrder::big) + body +
         number_bytes(checksum, 4, ByteOrder::big);
}

// stb writes only 8 bits, but lends its compressor.
inline std::string encode_16_bit_png(const Image& image) {
  std::string rows;
  const auto samples = image.samples<std::uint16_t>();
  for (Index i = 0; i < std::ssize(samples); ++i) {
    if (i % image.row_length() == 0) rows += '\0';  // this row is not filtered
    rows += number_bytes(samples[i], 2, ByteOrder::big);
  }
  int size = 0;
  const std::unique_ptr<void, void (*)(void*)> packed(
      stbi_zlib_compress(reinterpret_cast<unsigned char*>(rows.data()),
                         static_cast<int>(rows.size()), &size, stbi_write_png_compression_level),
      std::free);
  require(packed != nullptr, "image: out of memory while compressing a PNG");

  const char colour_type = image.channels() == 1 ? 0 : 2;
  const std::string header = number_bytes(image.width(), 4, ByteOrder::big) +
                             number_bytes(image.height(), 4, ByteOrder::big) +
                             std::string{16, colour_type, 0, 0, 0};
  const std::string_view data(static_cast<const char*>(packed.get()), size);
  return join_text(png_signature, png_chunk("IHDR", header), png_chunk("IDAT", data),
                   png_chunk("IEND", ""));
}

TINY_ORTHO_API std::string inflated(std::string_view deflated) {
  constexpr Index best_ratio = 1032;
  const Index most = std::min(best_ratio * std::ssize(deflated), limits::inflated_bytes.most);
  const std::string padded = join_text(deflated, "spare");  // stb reads a little ahead
  for (Index room = 0; room < most;) {
    room = std::min(8 * std::max(room, std::ssize(deflated)), most);
    const auto bytes = std::make_unique_for_overwrite<char[]>(room);  // so untouched pages are free
    const int size = stbi_zlib_decode_noheader_buffer(
        bytes.get(), static_cast<int>(room), padded.data(), static_cast<int>(padded.size()));
    if (size >= 0) return {bytes.get(), static_cast<std::size_t>(size)};
  }
  throw Error("it is damaged, or unpacks to over the limit of ", limits::inflated_bytes.most,
              " bytes");
}

}  // namespace detail

TINY_ORTHO_API Image decode_image(std::string_view bytes, const std::string& name) {
  try {
    limits::image_bytes.check(std::ssize(bytes));
    for (const ImageFormat& format : added_image_formats()) {
      if (format.recognises(bytes)) return format.decode(bytes);
    }
    const detail::ImageHeader header = detail::image_header(bytes);
    Image image(header.width, header.height, header.channels, header.bits);
    const bool is_turbo = header.is_plain_jpeg && detail::turbojpeg_decoder != nullptr;
    (is_turbo ? detail::turbojpeg_decoder : detail::decode_with_stb)(bytes, image);
    return turn_upright(std::move(image), exif_orientation(header.exif));
  } catch (const Error& error) {
    throw Error("cannot read ", name, ": ", error.what());
  }
}

TINY_ORTHO_API Image read_image(const std::filesystem::path& path) {
  std::error_code unreadable;  // reading the file reports it
  const auto size = static_cast<Index>(file_size(path, unreadable));
  require(size <= limits::image_bytes.most, "cannot read ", path.string(), ": it has ", size,
          " bytes, which is over the limit of ", limits::image_bytes.most);
  return decode_image(read_file(path), path.string());
}

TINY_ORTHO_API std::optional<Place> pixel_spacing(const std::filesystem::path& path) try {
  const MappedFile file = map_file(path);
  for (const ImageFormat& format : added_image_formats()) {
    if (format.spacing != nullptr && format.recognises(file.bytes))
      return format.spacing(file.bytes);
  }
  return std::nullopt;
} catch (const Error&) {
  return std::nullopt;
}

TINY_ORTHO_API std::string encode_image(const Image& image, const std::string& extension) {
  Image::check_size(image.width(), image.height());
  const bool jpeg = extension == ".jpg" || extension == ".jpeg";
  require(jpeg || extension == ".png" || extension == ".bmp",
          "expected the extension .png, .jpg, .jpeg or .bmp");
  if (image.bits() == 16) {
    require(extension == ".png", "only PNG holds 16 bits");
    return detail::encode_16_bit_png(image);
  }

  std::string file;
  const auto encode = [&](auto writer, auto... settings) {
    const auto append = [](void* output, void* bytes, int size) {
      static_cast<std::string*>(output)->append(static_cast<const char*>(bytes), size);
    };
    require(writer(append, &file, static_cast<int>(image.width()), static_cast<int>(image.height()),
                   image.channels(), image.samples().data(), settings...) != 0,
            "out of memory");
  };
  constexpr int jpeg_quality = 95;
  constexpr Index longest_jpeg_side = 65500;
  require(!jpeg || std::max(image.width(), image.height()) <= longest_jpeg_side,
          "a JPEG has at most ", longest_jpeg_side, " pixels a side");
  if (jpeg) encode(stbi_write_jpg_to_func, jpeg_quality);
  if (extension == ".png") encode(stbi_write_png_to_func, static_cast<int>(image.row_length()));
  if (extension == ".bmp") encode(stbi_write_bmp_to_func);
  return file;
}

TINY_ORTHO_API void write_image(const std::filesystem::path& path, const Image& image) {
  std::string file;
  try {
    file = encode_image(image, text::lower_case(path.extension().string()));
  } catch (const Error& error) {
    throw Error("cannot write ", path.string(), ": ", error.what());
  }
  write_file(path, file);
}

TINY_ORTHO_API bool is_image_file(const std::filesystem::path& path) {
  constexpr std::string_view extensions[] = {".jpg",  ".jpeg", ".jpe", ".jfif", ".png",   ".bmp",
                                             ".tif",  ".tiff", ".dcm", ".heic", ".dicom", ".heif",
                                             ".webp", ".avif", ".gif", ".jp2",  ".jxl"};
  if (std::ranges::count(extensions, text::lower_case(path.extension().string())) > 0) return true;
  std::error_code absent;
  if (text::lower_case(path.filename().string()) == "dicomdir" || !is_regular_file(path, absent))
    return false;
  std::string start(132, '\0');
  std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start));
  return is_dicom(start);
}

TINY_ORTHO_API std::string jpeg_decoder() {
  return detail::turbojpeg_decoder != nullptr ? "libjpeg-turbo" : "stb_image";
}

}  // namespace tiny_ortho
