// Reading images between their pixels. Each new pixel is a weighted sum of a few old ones, so every
// op here is one `mix_rows`, which brings its backward.
#pragma once

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "tiny_ortho/core/rect.hpp"
#include "tiny_ortho/ops/mix_rows.hpp"
#include "tiny_ortho/ops/window.hpp"

namespace tiny_ortho {

namespace detail {

// The old pixels that one new pixel reads, along one axis.
class AxisMix {
 public:
  // `position` counts from the first pixel's centre. The edge pixels reach beyond the ends.
  void add_between(double position, Index size, double weight) {
    position = std::clamp(position, 0.0, static_cast<double>(size - 1));
    const auto below = static_cast<Index>(position);
    const double share = position - static_cast<double>(below);
    add(below, weight * (1 - share));
    if (share > 0) add(below + 1, weight * share);
  }

  void add(Index pixel, double weight) {
    const auto known = std::ranges::find(terms, pixel, &std::pair<Index, double>::first);
    if (known == terms.end()) return terms.emplace_back(pixel, weight), void();
    known->second += weight;
  }

  std::vector<std::pair<Index, double>> terms;
};

// Adds the rows of one new image, which reads image number `image` of `x`.
inline void add_image(RowMix& mix, const Shape& x, Index image, const std::vector<AxisMix>& down,
                      const std::vector<AxisMix>& across) {
  const Index first_line = image * x[1];
  const Index width = x[2];
  for (const AxisMix& lines : down) {
    for (const AxisMix& columns : across) {
      for (const auto& [line, vertical] : lines.terms) {
        for (const auto& [column, horizontal] : columns.terms)
          mix.add((first_line + line) * width + column, vertical * horizontal);
      }
      mix.end_row();
    }
  }
}

inline Tensor mix_pixels(const Tensor& x, RowMix mix, Index images, Extent size) {
  return reshape(mix_rows(reshape(x, {-1, x.size(3)}), std::move(mix)),
                 {images, size.height, size.width, x.size(3)});
}

}  // namespace detail

enum class Sampling { nearest, bilinear };

/// Images of another size, as by PyTorch's `interpolate` with no aligned corners or antialiasing.
inline Tensor interpolate(const Tensor& x, Extent size, Sampling sampling) {
  detail::check_resampling("interpolate", x, size);
  const auto along = [&](Index from, Index to) {
    std::vector<detail::AxisMix> axis(to);
    const double step = static_cast<double>(from) / static_cast<double>(to);
    for (Index i = 0; i < to; ++i) {
      if (sampling == Sampling::nearest) axis[i].add(i * from / to, 1);
      if (sampling == Sampling::bilinear)
        axis[i].add_between((static_cast<double>(i) + 0.5) * step - 0.5, from, 1);
    }
    return axis;
  };
  const auto down = along(x.size(1), size.height);
  const auto across = along(x.size(2), size.width);
  RowMix mix;
  for (Index image = 0; image < x.size(0); ++image)
    detail::add_image(mix, x.shape(), image, down, across);
  return detail::mix_pixels(x, std::move(mix), x.size(0), size);
}

/// A box in one image of a batch.
struct Region {
  Index image;
  Rect box;
};

struct RoiAlignOptions {
  Extent size = 7;
  double scale = 1;   ///< from the boxes' pixels to those of `x`
  Index samples = 2;  ///< along each side of a cell; 0 takes one for each pixel that it spans
  /// Whether a pixel's centre lies at a half, as in Detectron2, or at a whole number.
  bool aligned = false;
};

/// Cuts each region into a grid, and gives each cell the mean of a few bilinear samples: He et al.,
/// "Mask R-CNN", 2017. The result is [regions, height, width, channels].
inline Tensor roi_align(const Tensor& x, const std::vector<Region>& regions,
                        const RoiAlignOptions& options = {}) {
  detail::check_resampling("roi_align", x, options.size);
  const auto along = [&](double low, double high, Index cells, Index pixels) {
    const double start = low * options.scale - (options.aligned ? 0.5 : 0);
    const double length = (high - low) * options.scale;
    require(std::isfinite(start) && length >= 0 && length < 1e6,
            "roi_align: a box cannot run from ", low, " to ", high);
    const double cell =
        (options.aligned ? length : std::max(length, 1.0)) / static_cast<double>(cells);
    const Index samples =
        options.samples > 0 ? options.samples : static_cast<Index>(std::ceil(cell));
    std::vector<detail::AxisMix> axis(cells);
    for (Index i = 0; i < cells * samples; ++i) {
      const double position =
          start + (static_cast<double>(i) + 0.5) * cell / static_cast<double>(samples);
      if (position >= -1 && position <= static_cast<double>(pixels))  // further out, it reads zero
        axis[i / samples].add_between(position, pixels, 1 / static_cast<double>(samples));
    }
    return axis;
  };
  RowMix mix;
  for (const auto& [image, box] : regions) {
    require(image >= 0 && image < x.size(0), "roi_align: there is no image ", image, " in ",
            x.shape());
    detail::add_image(mix, x.shape(), image,
                      along(box.top, box.bottom, options.size.height, x.size(1)),
                      along(box.left, box.right, options.size.width, x.size(2)));
  }
  return detail::mix_pixels(x, std::move(mix), std::ssize(regions), options.size);
}

}  // namespace tiny_ortho
