// Synthetic axial slices of the palate, showing the midpalatal suture at each of Angelieri's
// stages. They are drawings, for demos and tests: a result on them says nothing about patients.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <numbers>

#include "tiny_ortho/core/error.hpp"
#include "tiny_ortho/core/random.hpp"
#include "tiny_ortho/ortho/phantom_parts.hpp"

namespace tiny_ortho::ortho {

enum class SutureStage {
  a,  ///< one dense line, nearly straight
  b,  ///< one serrated line
  c,  ///< two serrated lines side by side
  d,  ///< as C in the maxilla, but fused in the palatine bone behind it
  e,  ///< fused all along
};

namespace detail {

// One imaginary patient. x runs to the image's right and y to the back of the mouth, both from -1
// to 1 across the picture. Densities run from 0 (air) to 1 (enamel).
class Palate {
 public:
  Palate(SutureStage stage, Random random) : stage_(stage), random_(random) {}

  // What the scanner records at a point of the picture, before noise.
  double density(double right, double down) const {
    const double x = (std::cos(tilt_) * right + std::sin(tilt_) * down) / zoom_ - centre_x_;
    const double y = (std::cos(tilt_) * down - std::sin(tilt_) * right) / zoom_ - centre_y_;
    const double in_bone = step(1 - arch_radius(x, y), 0.06) * step(0.85 - y, 0.05);
    const double bone = bone_ + trabeculae(x, y) + sutures(x, y) - incisive_canal(x, y);
    return exposure_ * (std::lerp(soft_tissue_, bone, in_bone) + teeth(x, y));
  }

  double noise() const { return noise_; }

 private:
  static double bump(double distance, double width) {
    return std::exp(-distance * distance / (width * width));
  }

  // 1 on the outline of the upper jaw: half an ellipse in front, with straight sides behind.
  double arch_radius(double x, double y) const {
    return std::hypot(x / half_width_, std::min(y - 0.1, 0.0) / 1.05);
  }

  // Bright roots, evenly spaced along the arch.
  double teeth(double x, double y) const {
    const double along = std::atan2(x / half_width_, 0.1 - y);
    const double from_root = std::remainder(along - tooth_spacing_ / 2, tooth_spacing_);
    return 0.4 * bump(arch_radius(x, y) - 0.86, 0.09) * bump(from_root, 0.1) * step(0.55 - y, 0.05);
  }

  static double incisive_canal(double x, double y) {
    return 0.25 * bump(std::hypot(x, y + 0.68), 0.07);
  }

  // Spongy bone: random values on a grid, blended in between.
  double trabeculae(double x, double y) const {
    const double u = x / grain_ + 100;
    const double v = y / grain_ + 100;
    const auto at = [&](double column, double row) {
      return random_.fork(static_cast<Index>(row) * 1000 + static_cast<Index>(column))
          .uniform(-0.06, 0.06);
    };
    const double across = u - std::floor(u);
    return std::lerp(std::lerp(at(u, v), at(u + 1, v), across),
                     std::lerp(at(u, v + 1), at(u + 1, v + 1), across), v - std::floor(v));
  }

  double sutures(double x, double y) const {
    // The transverse suture divides the maxilla from the palatine bone, which gets denser on
    // fusing.
    const double behind = y - palatine_start_ - 0.3 * x * x;
    const double palatine = step(behind, 0.04);
    const double fused = stage_ == SutureStage::e ? 1 : stage_ == SutureStage::d ? palatine : 0;
    const double off_middle = x - bow_ * y * y;
    return 0.07 * bump(behind, 0.03) + 0.08 * fused * bump(off_middle, 0.25) +
           line_density_ * (1 - fused) * step(y + 0.6, 0.04) * open_suture(off_middle, y);
  }

  double open_suture(double off_middle, double y) const {
    const double angle = 2 * std::numbers::pi * y / serration_length_ + serration_phase_;
    const double wave = std::sin(angle) + 0.25 * std::sin(0.6 * angle + 2 * serration_phase_);
    const double off_line = off_middle - serration_ * wave * (stage_ == SutureStage::a ? 0.08 : 1);
    if (stage_ <= SutureStage::b) return bump(off_line, line_width_);
    return bump(std::abs(off_line) - gap_ / 2, line_width_) - 0.4 * bump(off_line, line_width_);
  }

  SutureStage stage_;
  Random random_;

  // Drawn in this order, from the same ranges at every stage: only the suture shows the label.
  double tilt_ = random_.uniform(-0.1, 0.1);
  double zoom_ = random_.uniform(0.92, 1.1);
  double centre_x_ = random_.uniform(-0.07, 0.07);
  double centre_y_ = random_.uniform(-0.07, 0.07);
  double exposure_ = random_.uniform(0.85, 1.15);
  double noise_ = random_.uniform(0.01, 0.035);
  double soft_tissue_ = random_.uniform(0.1, 0.2);
  double bone_ = random_.uniform(0.36, 0.46);
  double grain_ = random_.uniform(0.07, 0.12);
  double half_width_ = random_.uniform(0.72, 0.9);
  double tooth_spacing_ = random_.uniform(0.3, 0.36);
  double palatine_start_ = random_.uniform(0.15, 0.3);
  double bow_ = random_.uniform(-0.06, 0.06);
  double line_density_ = random_.uniform(0.3, 0.42);
  double line_width_ = random_.uniform(0.028, 0.04);
  double gap_ = random_.uniform(0.13, 0.18);
  double serration_ = random_.uniform(0.05, 0.075);
  double serration_length_ = random_.uniform(0.24, 0.34);
  double serration_phase_ = random_.uniform(0, 2 * std::numbers::pi);
};

}  // namespace detail

/// A grey square with the incisors at the top. The serrations need a `size` of 48 pixels or more.
inline Image suture_phantom(SutureStage stage, Index size, const Random& random) {
  const detail::Palate palate(stage, random.fork(0));
  Random scanner = random.fork(1);
  return detail::draw_square<1>(size, [&](double x, double y) {
    return std::array{scanner.normal(palate.density(x, y), palate.noise())};
  });
}

struct PhantomOptions {
  Index per_stage = 100;
  Index size = 64;
  std::uint64_t seed = 0;
  std::vector<Index> counts{};  ///< of stages A to E, in place of `per_stage`
};

/// Stages A to E, each image of a different patient and drawn when it is read. Every sample is in
/// Split::train, for `complete_splits` to divide.
inline data::Dataset suture_phantoms(const PhantomOptions& options = {}) {
  require(options.per_stage >= 1, "phantoms: expected at least 1 per stage, got ",
          options.per_stage);
  const std::vector<Index> counts =
      options.counts.empty() ? std::vector(5, options.per_stage) : options.counts;
  return phantom_dataset({{"A", "B", "C", "D", "E"}, true}, counts,
                         [options](Index stage, Index number) {
                           return suture_phantom(static_cast<SutureStage>(stage), options.size,
                                                 Random(options.seed).fork(~(5 * number + stage)));
                         });
}

}  // namespace tiny_ortho::ortho
