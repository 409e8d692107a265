// A CBCT volume, and the axial slices in which the midpalatal suture is staged.
#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "tiny_ortho/core/text.hpp"
#include "tiny_ortho/io/scan.hpp"

namespace tiny_ortho::ortho {

/// Seen from below, with the face at the top of each slice, as radiologists view it.
class Volume {
 public:
  /// The slices of one series, in any order. A scan may hold many.
  explicit Volume(std::vector<Scan> scans) : scans_(std::move(scans)) {
    require(!scans_.empty(), "volume: there are no slices");
    const Scan& first = scans_.front();
    const auto& [a, b] = std::pair(first.across, first.down);
    Scan::Vector up{a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2],
                    a[0] * b[1] - a[1] * b[0]};
    require(std::abs(a[0]) > 0.8 && std::abs(b[1]) > 0.8,
            "the slices are not axial; export the volume as axial slices");
    const double frame_step = up[2] > 0 ? 1 : -1;
    for (double& part : up) part *= frame_step;
    for (const Scan& scan : scans_) {
      require(scan.channels == 1 && scan.width == first.width && scan.height == first.height,
              "the slices are not all grey and of one size");
      for (Index frame = 0; frame < scan.frames; ++frame) {
        const bool has_own = !scan.frame_origins.empty();
        const Scan::Vector& origin = has_own ? scan.frame_origins.at(frame) : scan.origin;
        const double along =
            has_own ? 0 : frame_step * scan.spacing[2] * static_cast<double>(frame);
        slices_.emplace_back(origin[0] * up[0] + origin[1] * up[1] + origin[2] * up[2] + along,
                             &scan.values[frame * scan.width * scan.height]);
      }
    }
    std::ranges::sort(slices_, {}, &Slice::first);
    const double lowest = slices_.front().first;
    for (Slice& slice : slices_) slice.first -= lowest;
    const auto twin = std::ranges::adjacent_find(
        slices_, [](const Slice& x, const Slice& y) { return y.first - x.first < 1e-4; });
    require(twin == slices_.end(), "two slices have the same position, or the files give none");
    require(std::min(first.spacing[0], first.spacing[1]) > 0, "the slices have no pixel spacing");
    std::vector<double> steps;
    for (Index i = 1; i < count(); ++i) steps.push_back(height_of(i) - height_of(i - 1));
    std::ranges::sort(steps);
    if (!steps.empty()) widest_step_ = 2.5 * steps[steps.size() / 2];
  }
  Volume(const Volume&) = delete;
  Volume& operator=(const Volume&) = delete;
  ~Volume() = default;

  Index count() const { return std::ssize(slices_); }
  /// In mm above the lowest slice, as are all heights here.
  double height_of(Index slice) const { return slices_.at(slice).first; }
  double top() const { return slices_.back().first; }

  /// The files' own, or else one that leaves out the darkest and brightest half percent.
  GreyWindow window() const {
    if (const std::optional<GreyWindow>& own = scans_[scans_.size() / 2].window) return *own;
    const Index pixels = scans_[0].width * scans_[0].height;
    std::vector<float> values;
    for (const Slice& slice : slices_) {
      for (Index i = 0; i < pixels; i += 1 + pixels / 4001) values.push_back(slice.second[i]);
    }
    std::ranges::sort(values);
    return GreyWindow::between(values[values.size() / 200],
                               values[values.size() - 1 - values.size() / 200]);
  }

  /// The plane through `height` at the middle of the slice, with square pixels. A positive tilt, in
  /// degrees, raises its front edge.
  Image slice(double height, double tilt, const GreyWindow& window) const {
    require(height >= 0 && height <= top() + 1e-6, "slice: ", height,
            " mm is outside the volume, which is ", text::fixed(top(), 2), " mm high");
    require(std::abs(tilt) <= 45, "slice: expected a tilt from -45 to 45 degrees, got ", tilt);
    const Scan& scan = scans_.front();
    const double pixel = std::min(scan.spacing[0], scan.spacing[1]);
    const auto side = [&](Index count, double spacing) {
      return std::llround(std::min(static_cast<double>(count) * spacing / pixel, 1e9));
    };
    Image image(side(scan.width, scan.spacing[0]), side(scan.height, scan.spacing[1]), 1);
    const auto from_middle = [](Index i, Index count) {
      return static_cast<double>(2 * i - count + 1) / 2;
    };
    const double angle = tilt * std::numbers::pi / 180;
    auto level = image.samples().begin();
    for (Index row = 0; row < image.height(); ++row) {
      const double back = from_middle(row, image.height()) * pixel;
      for (Index column = 0; column < image.width(); ++column) {
        const std::optional<double> value =
            at(from_middle(column, image.width()) * pixel, back * std::cos(angle),
               height - back * std::sin(angle));
        const double shade = !value ? 0 : scan.is_inverted ? 1 - window(*value) : window(*value);
        *level++ = static_cast<std::uint8_t>(std::lround(255 * shade));
      }
    }
    return image;
  }

 private:
  using Slice = std::pair<double, const float*>;  // its height and its values

  // Trilinear, in mm from the middle of the lowest slice. Nothing above or below the volume.
  std::optional<double> at(double left, double back, double height) const {
    if (height < -1e-6 || height > top() + 1e-6) return std::nullopt;
    const Scan& scan = scans_.front();
    const auto place = [](double pixels, Index count) {
      const auto last = static_cast<double>(count - 1);
      return std::clamp(pixels + last / 2, 0.0, last);
    };
    const double x = place(left / std::copysign(scan.spacing[0], scan.across[0]), scan.width);
    const double y = place(back / std::copysign(scan.spacing[1], scan.down[1]), scan.height);
    const auto in_slice = [&](const Slice& slice) {
      const auto in_row = [&](double row) {
        const float* line = slice.second + static_cast<Index>(row) * scan.width;
        return std::lerp(double{line[static_cast<Index>(x)]},
                         double{line[static_cast<Index>(std::ceil(x))]}, x - std::floor(x));
      };
      return std::lerp(in_row(y), in_row(std::ceil(y)), y - std::floor(y));
    };
    const auto above =
        std::min(std::ranges::lower_bound(slices_, height, {}, &Slice::first), slices_.end() - 1);
    if (above == slices_.begin()) return in_slice(*above);
    const Slice& below = above[-1];
    const bool is_between = height > below.first + 1e-6 && height < above->first - 1e-6;
    if (is_between && above->first - below.first > widest_step_) {
      throw Error("slice: the series lacks the slices between ", text::fixed(below.first, 2),
                  " and ", text::fixed(above->first, 2), " mm");
    }
    return std::lerp(in_slice(below), in_slice(*above),
                     (height - below.first) / (above->first - below.first));
  }

  std::vector<Scan> scans_;
  std::vector<Slice> slices_;
  double widest_step_ = 0;  // that may be interpolated across
};

/// A curved palate has its front in one slice and its back in another. `share` is the second's.
inline Image fuse(Image first, const Image& second, double share = 0.5) {
  require(share >= 0 && share <= 1, "fuse: expected a weight from 0 to 1, got ", share);
  require(first.width() == second.width() && first.samples().size() == second.samples().size(),
          "fuse: the slices differ in size");
  std::ranges::transform(first.samples(), second.samples(), first.samples().begin(),
                         [&](double a, double b) {
                           return static_cast<std::uint8_t>(std::lround(std::lerp(a, b, share)));
                         });
  return first;
}

}  // namespace tiny_ortho::ortho
