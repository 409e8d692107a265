// Image files: JPEG, PNG and BMP, and any format that a program adds.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "tiny_ortho/core/linkage.hpp"
#include "tiny_ortho/io/pixels.hpp"
#include "tiny_ortho/io/points.hpp"

namespace tiny_ortho {

struct ImageFormat {
  const char* name;
  bool (*recognises)(std::string_view file);
  Image (*decode)(std::string_view file);
  std::optional<Place> (*spacing)(std::string_view file) = nullptr;
};

/// Those that need a library of their own. io/tiff.hpp and io/dicom.hpp add themselves at start-up.
inline std::vector<ImageFormat>& added_image_formats() {
  static std::vector<ImageFormat> formats;
  return formats;
}
inline bool add_image_format(const ImageFormat& format) {
  added_image_formats().push_back(format);
  return true;
}

namespace detail {
inline void (*turbojpeg_decoder)(std::string_view file, Image& image) = nullptr;

// Undoes Deflate, for formats that pack a whole file with it.
TINY_ORTHO_API std::string inflated(std::string_view deflated);
}  // namespace detail

inline Place size_of(const Image& image) {
  return {static_cast<double>(image.width()), static_cast<double>(image.height())};
}

inline bool is_dicom(std::string_view file) {
  return file.size() >= 132 && file.substr(128, 4) == "DICM";
}

/// Reads an image by its contents, whatever its name, and turns it upright as its EXIF data says.
/// A palette becomes RGB and alpha is dropped; grey stays grey, and 16 bits stay 16.
TINY_ORTHO_API Image read_image(const std::filesystem::path& path);

/// The same, for a file's contents in memory. `name` is for error messages.
TINY_ORTHO_API Image decode_image(std::string_view bytes, const std::string& name = "image data");

/// The millimetres for each pixel, across and down, if the file can be read and is a DICOM that
/// gives them. Dots per inch say how to print an image, not how large its subject is, so they never
/// count.
TINY_ORTHO_API std::optional<Place> pixel_spacing(const std::filesystem::path& path);

/// Writes the format that the extension names: .png, .jpg, .jpeg or .bmp. Only PNG holds 16 bits.
TINY_ORTHO_API void write_image(const std::filesystem::path& path, const Image& image);

/// The same, as the file's contents.
TINY_ORTHO_API std::string encode_image(const Image& image, const std::string& extension);

/// Whether the extension, in any letter case, is an image format's. Formats that `read_image`
/// refuses count too, so that a scan in such a format is reported and not passed over. So does a
/// DICOM file of any name, since exports often have none.
TINY_ORTHO_API bool is_image_file(const std::filesystem::path& path);

/// "libjpeg-turbo", whose pixels equal Pillow's, or "stb_image", whose pixels are close to them.
TINY_ORTHO_API std::string jpeg_decoder();

}  // namespace tiny_ortho

#ifdef TINY_ORTHO_TURBOJPEG
#include "tiny_ortho/io/turbojpeg.hpp"
#endif
#ifndef TINY_ORTHO_COMPILED
#include "tiny_ortho/io/image_impl.hpp"
#endif
