// From an image of any size to a network's input. It takes two steps, `fit` and `normalise`, so
// that a loader can cache the small image and augment it in between.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <string>

#include "tiny_ortho/io/limits.hpp"
#include "tiny_ortho/io/pixels.hpp"
#include "tiny_ortho/io/resize.hpp"

namespace tiny_ortho {

/// How an image of another shape is made to fill the input.
enum class Fit {
  pad,      ///< all of the image, with its shape kept, on black
  stretch,  ///< all of the image, distorted
  crop,     ///< the centre of the image, with its shape kept
};

inline std::string to_string(Fit fit) {
  constexpr const char* names[] = {"pad", "stretch", "crop"};
  return names[static_cast<int>(fit)];
}

inline Fit parse_fit(const std::string& name) {
  for (const Fit fit : {Fit::pad, Fit::stretch, Fit::crop}) {
    if (name == to_string(fit)) return fit;
  }
  throw Error("fit: expected pad, stretch or crop, got '", name, "'");
}

/// The defaults are ImageNet's size and statistics, with nothing cut off.
struct Preprocessing {
  Index width = 224;
  Index height = 224;
  Fit fit_mode = Fit::pad;
  double crop_fraction = 0.875;  ///< the share of the tighter side that Fit::crop keeps
  Interpolation interpolation = Interpolation::bicubic;
  std::array<float, 3> mean = {0.485F, 0.456F, 0.406F};  ///< of red, green and blue, in [0, 1]
  std::array<float, 3> deviation = {0.229F, 0.224F, 0.225F};
  /// If not 0, images are fitted to this smaller size, and then centred on black.
  Index inner_width = 0;
  Index inner_height = 0;

  bool operator==(const Preprocessing&) const = default;

  /// Throws unless these settings make sense.
  void check() const {
    Image::check_size(width, height);
    require(width * height <= limits::input_pixels.most, "size: an input of ", width, "x", height,
            " is over the limit of ", limits::input_pixels.most, " pixels");
    require((inner_width == 0) == (inner_height == 0) && inner_width >= 0 && inner_width <= width &&
                inner_height >= 0 && inner_height <= height,
            "inner-size: ", inner_width, "x", inner_height, " does not fit in the input, which is ",
            width, "x", height);
    require(crop_fraction >= 0.01 && crop_fraction <= 1,
            "preprocessing: expected a crop fraction from 0.01 to 1, got ", crop_fraction);
    for (int c = 0; c < 3; ++c) {
      require(std::isfinite(mean[c]) && std::isnormal(deviation[c]) && deviation[c] > 0,
              "preprocessing: cannot normalise by mean ", mean[c], " and deviation ", deviation[c]);
    }
  }

  /// An 8-bit image of the input's size, or the inner one. Grey stays grey, which is a third of the
  /// work.
  Image fit(const Image& image) const {
    check();
    Image::check_size(image.width(), image.height());
    if (image.bits() == 16) return fit(to_8_bits(image));
    if (inner_width > 0)
      return Preprocessing{inner_width, inner_height, fit_mode, crop_fraction, interpolation}.fit(
          image);
    if (fit_mode == Fit::stretch) return resize(image, width, height, interpolation);
    return fit_mode == Fit::pad ? fit_inside(image) : fit_centre(image);
  }

  /// Writes (sample / 255 - mean) / deviation for a fitted image, as [height, width, 3].
  void normalise(const Image& fitted, std::span<float> input) const {
    if (fitted.width() == inner_width && fitted.height() == inner_height &&
        inner_width * inner_height < width * height) {
      return normalise(pad(fitted, width, height), input);
    }
    require(fitted.width() == width && fitted.height() == height, "preprocessing: expected a ",
            width, "x", height, " image, got ", fitted.width(), "x", fitted.height());
    require(std::ssize(input) == height * width * 3, "preprocessing: expected room for ",
            height * width * 3, " values, got ", input.size());
    std::array<std::array<float, 3>, 256> value_of{};
    for (int level = 0; level < 256; ++level) {
      for (int c = 0; c < 3; ++c) {
        value_of[level][c] = (static_cast<float>(level) / 255 - mean[c]) / deviation[c];
      }
    }
    const auto samples = fitted.samples();
    if (fitted.channels() == 1) {
      for (std::size_t i = 0; i < samples.size(); ++i) {
        std::ranges::copy(value_of[samples[i]], &input[3 * i]);
      }
    } else {
      for (std::size_t i = 0; i < samples.size(); i += 3) {
        for (int c = 0; c < 3; ++c) input[i + c] = value_of[samples[i + c]][c];
      }
    }
  }

 private:
  static double ratio(Index a, Index b) { return static_cast<double>(a) / static_cast<double>(b); }

  // Halves round to even, as in Python.
  static Index divide_rounded(Index size, double divisor) {
    return std::llrint(static_cast<double>(size) / divisor);
  }

  Image fit_inside(const Image& image) const {
    const double shrink = std::max(ratio(image.width(), width), ratio(image.height(), height));
    const Index kept_width = std::max<Index>(divide_rounded(image.width(), shrink), 1);
    const Index kept_height = std::max<Index>(divide_rounded(image.height(), shrink), 1);
    return pad(resize(image, kept_width, kept_height, interpolation), width, height);
  }

  // Scales the image to cover a frame a little larger than the input, and keeps the centre. Each
  // rounding is timm's, which differs between square and other inputs.
  Image fit_centre(const Image& image) const {
    const auto frame_width = static_cast<Index>(static_cast<double>(width) / crop_fraction);
    const auto frame_height = static_cast<Index>(static_cast<double>(height) / crop_fraction);
    const auto scaled = [&](Index side) {
      if (frame_width == frame_height) {
        return side * frame_width / std::min(image.width(), image.height());
      }
      return divide_rounded(
          side, std::min(ratio(image.width(), frame_width), ratio(image.height(), frame_height)));
    };
    const Index full_width = scaled(image.width());
    const Index full_height = scaled(image.height());
    const Box centre{divide_rounded(full_width - width, 2), divide_rounded(full_height - height, 2),
                     width, height};
    return resize_and_crop(image, full_width, full_height, centre, interpolation);
  }
};

}  // namespace tiny_ortho
