// Resizing, cropping and padding. On 8-bit images, resizing equals Pillow's bit for bit: networks
// are trained on Pillow's output, and one grey level can move their logits by 2%.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <limits>
#include <string>
#include <type_traits>
#include <vector>

#include "tiny_ortho/io/pixels.hpp"

namespace tiny_ortho {

enum class Interpolation { bilinear, bicubic };

inline std::string to_string(Interpolation interpolation) {
  return interpolation == Interpolation::bilinear ? "bilinear" : "bicubic";
}

/// A rectangle of pixels.
struct Box {
  Index left = 0;
  Index top = 0;
  Index width = 0;
  Index height = 0;
};

/// One resized value: the weighted sum of the source values from `first` on.
struct Taps {
  Index first = 0;
  std::vector<double> weights;
};

/// The taps of value `position`, when an axis of `from` values is resized to `to` values.
inline Taps resampling_taps(Index from, Index to, Index position, Interpolation interpolation) {
  const bool cubic = interpolation == Interpolation::bicubic;
  const auto kernel = [cubic](double x) {
    if (!cubic) return std::max(1 - x, 0.0);
    // Keys' cubic, with a = -1/2.
    if (x < 1) return (1.5 * x - 2.5) * x * x + 1;
    return x < 2 ? (((x - 5) * x + 8) * x - 4) * -0.5 : 0.0;
  };
  const double step = static_cast<double>(from) / static_cast<double>(to);
  const double spread = std::max(step, 1.0);  // shrinking widens the kernel, against aliasing
  const double reach = (cubic ? 2 : 1) * spread;
  const double centre = (static_cast<double>(position) + 0.5) * step;

  const Index first = std::max<Index>(static_cast<Index>(centre - reach + 0.5), 0);
  const Index end = std::min(static_cast<Index>(centre + reach + 0.5), from);
  Taps taps{first, std::vector<double>(end - first)};
  double total = 0;
  for (Index i = first; i < end; ++i) {
    const double distance = std::abs(static_cast<double>(i) - centre + 0.5);
    total += taps.weights[i - first] = kernel(distance * (1 / spread));
  }
  for (double& weight : taps.weights) weight /= total;
  return taps;
}

namespace detail {

inline constexpr int weight_bits = 22;  // leaves 8 bits for a sample, and 2 for sign and overshoot
inline constexpr Index resize_lanes = 16;

struct FixedTaps {
  Index first = 0;
  std::vector<std::int32_t> weights;
};

inline std::vector<FixedTaps> fixed_taps(Index from, Index to, Index begin, Index count,
                                         Interpolation interpolation) {
  std::vector<FixedTaps> all;
  for (Index position = begin; position < begin + count; ++position) {
    const Taps taps = resampling_taps(from, to, position, interpolation);
    FixedTaps& fixed = all.emplace_back(FixedTaps{taps.first, {}});
    for (const double weight : taps.weights) {
      fixed.weights.push_back(static_cast<std::int32_t>(std::lround(weight * (1 << weight_bits))));
    }
  }
  return all;
}

template <class Sample>
using Lanes = std::array<Sample, resize_lanes>;

template <class Sample>
Lanes<Sample> blend(const Sample* first, Index stride, const std::vector<std::int32_t>& weights) {
  using Sum = std::conditional_t<sizeof(Sample) == 1, std::int32_t, std::int64_t>;
  Lanes<Sum> sums;
  sums.fill(1 << (weight_bits - 1));
  for (const Sum weight : weights) {
    for (Index lane = 0; lane < resize_lanes; ++lane) sums[lane] += first[lane] * weight;
    first += stride;
  }
  Lanes<Sample> result;
  for (Index lane = 0; lane < resize_lanes; ++lane) {
    constexpr Sum white = std::numeric_limits<Sample>::max();
    result[lane] = static_cast<Sample>(std::clamp<Sum>(sums[lane] >> weight_bits, 0, white));
  }
  return result;
}

// Resizes each row of `rows` rows. A band of rows is transposed first, so that the lanes run down
// a column, where every sample takes the same weights.
template <class Sample>
void resize_rows(const Image& image, Index top, Index rows, const std::vector<FixedTaps>& columns,
                 Sample* output, Index output_stride) {
  const Index channels = image.channels();
  const Index length = image.row_length();
  std::vector<Sample> band(length * resize_lanes);
  for (Index y = 0; y < rows; y += resize_lanes) {
    const Index lanes = std::min(resize_lanes, rows - y);
    for (Index lane = 0; lane < lanes; ++lane) {
      const Sample* row = &image.samples<Sample>()[(top + y + lane) * length];
      for (Index i = 0; i < length; ++i) band[i * resize_lanes + lane] = row[i];
    }
    Sample* column = output + y * output_stride;
    for (const FixedTaps& taps : columns) {
      for (Index c = 0; c < channels; ++c, ++column) {
        const Lanes<Sample> blended = blend(&band[(taps.first * channels + c) * resize_lanes],
                                            channels * resize_lanes, taps.weights);
        for (Index lane = 0; lane < lanes; ++lane) column[lane * output_stride] = blended[lane];
      }
    }
  }
}

inline void check_inside(const Box& box, Index width, Index height) {
  require(box.left >= 0 && box.top >= 0 && box.width > 0 && box.height > 0 &&
              box.width <= width - box.left && box.height <= height - box.top,
          "crop: ", box.width, "x", box.height, " at (", box.left, ", ", box.top,
          ") is not inside the ", width, "x", height, " image");
}

// Copies `box` of `source` to (left, top) in `target`.
inline void copy_box(const Image& source, const Box& box, Image& target, Index left, Index top) {
  source.with_sample_type([&]<class Sample>(Sample) {
    const Index channels = source.channels();
    for (Index y = 0; y < box.height; ++y) {
      std::copy_n(&source.samples<Sample>()[((box.top + y) * source.width() + box.left) * channels],
                  box.width * channels,
                  &target.samples<Sample>()[((top + y) * target.width() + left) * channels]);
    }
  });
}

}  // namespace detail

inline Image crop(const Image& image, const Box& box) {
  detail::check_inside(box, image.width(), image.height());
  Image result(box.width, box.height, image.channels(), image.bits());
  detail::copy_box(image, box, result, 0, 0);
  return result;
}

/// Centres the image on a black one of `width` x `height`.
inline Image pad(const Image& image, Index width, Index height) {
  require(width >= image.width() && height >= image.height(), "pad: the ", image.width(), "x",
          image.height(), " image does not fit in ", width, "x", height);
  Image result(width, height, image.channels(), image.bits());
  detail::copy_box(image, {0, 0, image.width(), image.height()}, result,
                   (width - image.width()) / 2, (height - image.height()) / 2);
  return result;
}

/// Equals `crop(resize(image, width, height), box)`, but computes only what the box keeps.
inline Image resize_and_crop(const Image& image, Index width, Index height, const Box& box,
                             Interpolation interpolation = Interpolation::bicubic) {
  using detail::resize_lanes;
  Image::check_size(image.width(), image.height());
  detail::check_inside(box, width, height);
  if (width == image.width() && height == image.height()) return crop(image, box);
  Image result(box.width, box.height, image.channels(), image.bits());
  const auto columns = detail::fixed_taps(image.width(), width, box.left, box.width, interpolation);
  const auto rows = detail::fixed_taps(image.height(), height, box.top, box.height, interpolation);
  const Index top = rows.front().first;
  const Index bottom = rows.back().first + std::ssize(rows.back().weights);

  // Across, then down. Both passes round to whole samples, so their order matters.
  image.with_sample_type([&]<class Sample>(Sample) {
    const Index length = result.row_length();
    const Index stride = round_up(length, resize_lanes);
    std::vector<Sample> narrowed((bottom - top) * stride);
    detail::resize_rows(image, top, bottom - top, columns, narrowed.data(), stride);
    Sample* output = result.samples<Sample>().data();
    for (const detail::FixedTaps& taps : rows) {
      for (Index i = 0; i < length; i += resize_lanes) {
        const auto blended =
            detail::blend(&narrowed[(taps.first - top) * stride + i], stride, taps.weights);
        output = std::copy_n(blended.begin(), std::min(resize_lanes, length - i), output);
      }
    }
  });
  return result;
}

inline Image resize(const Image& image, Index width, Index height,
                    Interpolation interpolation = Interpolation::bicubic) {
  Image::check_size(width, height);
  return resize_and_crop(image, width, height, {0, 0, width, height}, interpolation);
}

}  // namespace tiny_ortho
