// TIFF, through libtiff. Including this anywhere in a program teaches `read_image` the format. Link
// tiny_ortho::tiff.
#pragma once

#include <tiffio.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <limits>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "tiny_ortho/io/exif.hpp"
#include "tiny_ortho/io/image.hpp"

namespace tiny_ortho {
namespace detail {

// The first page of a file in memory.
class TiffReader {
 public:
  explicit TiffReader(std::string_view file) : file_(file) {
    const std::unique_ptr<TIFFOpenOptions, void (*)(TIFFOpenOptions*)> options(
        TIFFOpenOptionsAlloc(), TIFFOpenOptionsFree);
    TIFFOpenOptionsSetErrorHandlerExtR(options.get(), keep_message, this);
    TIFFOpenOptionsSetWarningHandlerExtR(options.get(), keep_message, nullptr);
    const auto close = [](thandle_t) { return 0; };
    const auto size = [](thandle_t reader) -> toff_t { return self(reader).file_.size(); };
    tiff_.reset(TIFFClientOpenExt("", "rm", this, read, read, seek, close, size, nullptr, nullptr,
                                  options.get()));
    check(tiff_ != nullptr);
    width_ = field<std::uint32_t>(TIFFTAG_IMAGEWIDTH);
    height_ = field<std::uint32_t>(TIFFTAG_IMAGELENGTH);
    check_decoded_size();
  }
  TiffReader(const TiffReader&) = delete;
  TiffReader& operator=(const TiffReader&) = delete;
  ~TiffReader() = default;

  Image decode() {
    const int bits = field(TIFFTAG_BITSPERSAMPLE);
    const int colours = field(TIFFTAG_PHOTOMETRIC);
    const bool is_signed = field(TIFFTAG_SAMPLEFORMAT) == SAMPLEFORMAT_INT;
    require(bits <= 16 && !is_signed && field(TIFFTAG_SAMPLEFORMAT) != SAMPLEFORMAT_IEEEFP,
            "TIFF with signed, floating-point or ", std::max(bits, 32),
            "-bit samples is not supported");
    const int channels =
        colours == PHOTOMETRIC_MINISBLACK || colours == PHOTOMETRIC_MINISWHITE ? 1 : 3;
    const bool is_plain = (bits == 8 || bits == 16) &&
                          (channels == 1 || colours == PHOTOMETRIC_RGB) &&
                          field(TIFFTAG_SAMPLESPERPIXEL) >= channels;
    Image image(width_, height_, channels, is_plain ? bits : 8);
    if (is_plain) {
      image.with_sample_type([&]<class Sample>(Sample) {
        read_plain<Sample>(image);
        if (colours != PHOTOMETRIC_MINISWHITE) return;
        for (Sample& sample : image.samples<Sample>())
          sample = std::numeric_limits<Sample>::max() - sample;
      });
    } else {
      read_converted(image);
    }
    const int orientation = field(TIFFTAG_ORIENTATION);
    return turn_upright(std::move(image), orientation >= 1 && orientation <= 8 ? orientation : 1);
  }

 private:
  static TiffReader& self(void* reader) { return *static_cast<TiffReader*>(reader); }

  static tmsize_t read(thandle_t reader, void* to, tmsize_t count) {
    toff_t& at = self(reader).position_;
    if (at >= self(reader).file_.size()) return 0;
    const std::size_t copied = self(reader).file_.copy(static_cast<char*>(to), count, at);
    at += copied;
    return static_cast<tmsize_t>(copied);
  }

  static toff_t seek(thandle_t reader, toff_t offset, int from) {
    toff_t& at = self(reader).position_;
    return at = offset + (from == SEEK_CUR ? at : from == SEEK_END ? self(reader).file_.size() : 0);
  }

  [[gnu::format(printf, 4, 0)]] static int keep_message(TIFF* /*file*/, void* reader,
                                                        const char* /*module*/, const char* format,
                                                        va_list values) {
    if (reader != nullptr)
      static_cast<void>(std::vsnprintf(self(reader).message_.data(), self(reader).message_.size(),
                                       format, values));
    return 1;  // so that libtiff prints nothing
  }

  void check(bool succeeded) const {
    require(succeeded, "the TIFF is damaged or not supported (", message_.data(), ")");
  }

  template <class Value = std::uint16_t>
  Value field(ttag_t tag) const {
    Value value = 0;
    TIFFGetFieldDefaulted(tiff_.get(), tag, &value);
    return value;
  }

  // All that is decoded counts: spare channels, and the parts of tiles that overhang the image.
  void check_decoded_size() const {
    const bool tiled = TIFFIsTiled(tiff_.get()) != 0;
    const auto covered = [&](Index side, ttag_t tile_side) {
      return tiled ? round_up(side, std::max<Index>(field<std::uint32_t>(tile_side), 1)) : side;
    };
    Image::check_size(
        covered(width_, TIFFTAG_TILEWIDTH) * ceil_div(field(TIFFTAG_SAMPLESPERPIXEL), 4),
        covered(height_, TIFFTAG_TILELENGTH));
  }

  // Strips are tiles as wide as the image. Channels lie side by side, or each in a plane of its
  // own.
  template <class Sample>
  void read_plain(Image& image) {
    TIFF* const tiff = tiff_.get();
    const bool tiled = TIFFIsTiled(tiff) != 0;
    const Index across = tiled ? field<std::uint32_t>(TIFFTAG_TILEWIDTH) : width_;
    const Index down = tiled ? field<std::uint32_t>(TIFFTAG_TILELENGTH)
                             : std::min<Index>(field<std::uint32_t>(TIFFTAG_ROWSPERSTRIP), height_);
    const int planes = field(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE ? image.channels() : 1;
    const Index stored =
        field(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE ? 1 : field(TIFFTAG_SAMPLESPERPIXEL);
    std::vector<Sample> tile(across * down * stored);
    const auto bytes = static_cast<tmsize_t>(tile.size() * sizeof(Sample));
    const auto samples = image.samples<Sample>();
    for (int plane = 0; plane < planes; ++plane) {
      for (Index top = 0; top < height_; top += down) {
        for (Index left = 0; left < width_; left += across) {
          check((tiled ? TIFFReadEncodedTile(tiff, TIFFComputeTile(tiff, left, top, 0, plane),
                                             tile.data(), bytes)
                       : TIFFReadEncodedStrip(tiff, TIFFComputeStrip(tiff, top, plane), tile.data(),
                                              bytes)) > 0);
          for (Index y = top; y < std::min(top + down, height_); ++y) {
            for (Index x = left; x < std::min(left + across, width_); ++x) {
              std::copy_n(&tile[((y - top) * across + x - left) * stored],
                          image.channels() / planes,
                          &samples[(y * width_ + x) * image.channels() + plane]);
            }
          }
        }
      }
    }
  }

  // Palettes, YCbCr, inks and few bits, which libtiff turns into RGB.
  void read_converted(Image& image) {
    std::vector<std::uint32_t> pixels(width_ * height_);
    check(TIFFReadRGBAImageOriented(tiff_.get(), width_, height_, pixels.data(),
                                    field(TIFFTAG_ORIENTATION), 1) != 0);
    auto sample = image.samples().begin();
    for (const std::uint32_t pixel : pixels) {
      for (int c = 0; c < image.channels(); ++c)
        *sample++ = static_cast<std::uint8_t>(pixel >> (8U * c));
    }
  }

  std::string_view file_;
  toff_t position_ = 0;
  std::array<char, 200> message_{};
  std::unique_ptr<TIFF, void (*)(TIFF*)> tiff_{nullptr, TIFFClose};
  Index width_ = 0;
  Index height_ = 0;
};

inline bool is_tiff(std::string_view file) {
  using namespace std::string_view_literals;
  const std::string_view start = file.substr(0, 4);
  return !is_dicom(file) &&  // whose first bytes are free, and may pose as a TIFF's
         (start == "II*\0"sv || start == "MM\0*"sv || start == "II+\0"sv || start == "MM\0+"sv);
}

}  // namespace detail

inline const bool reads_tiff =
    add_image_format({"TIFF", detail::is_tiff,
                      [](std::string_view file) { return detail::TiffReader(file).decode(); }});

}  // namespace tiny_ortho
