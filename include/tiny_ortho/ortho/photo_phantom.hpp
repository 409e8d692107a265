// Cartoons of the standard orthodontic photographs. A result on them says nothing about patients.
#pragma once

#include <array>
#include <cmath>
#include <string>
#include <vector>

#include "tiny_ortho/ortho/phantom_parts.hpp"

namespace tiny_ortho::ortho {

enum class PhotoKind { facial, intraoral };

inline std::vector<std::string> photo_views(PhotoKind kind) {
  if (kind == PhotoKind::facial) return {"front", "profile", "smile", "three-quarter"};
  return {"front", "left", "lower", "right", "upper"};
}

namespace detail {

// One imaginary patient. x runs right and y down, from -1 to 1.
class Sitter {
 public:
  using Colour = std::array<double, 3>;

  explicit Sitter(Random random) : random_(random) {}

  Colour face(const std::string& view, double x, double y) const {
    const double turn = view == "profile" ? 1 : view == "three-quarter" ? 0.5 : 0;
    const double middle = 0.95 * width_ * turn;  // where the nose and the mouth have gone
    const bool smiles = view == "smile";
    Colour colour{0.75 * backdrop_, 0.85 * backdrop_, backdrop_};
    paint(colour, skin_, in_ellipse(x + 0.2 * turn, y - 0.9, 0.3, 0.6));
    paint(colour, {0.2, 0.13, 0.1}, in_ellipse(x + 0.25 * turn, y + 0.45, width_ + 0.08, 0.6));
    paint(colour, skin_, in_ellipse(x, y + 0.15, width_, 0.85));
    paint(colour, {0.85 * skin_[0], 0.8 * skin_[1], 0.8 * skin_[2]},
          in_ellipse(x - 1.1 * middle, y + 0.2, 0.1 + 0.08 * turn, 0.18));
    paint(colour, {0.7, 0.25, 0.28},
          in_ellipse(x - 0.85 * middle, y - 0.25, (smiles ? 0.34 : 0.22) * (1 - turn / 2),
                     smiles ? 0.15 : 0.07));
    paint(colour, enamel_, smiles ? in_ellipse(x, y - 0.24, 0.27, 0.08) : 0);
    return colour;
  }

  Colour mouth(const std::string& view, double x, double y) const {
    Colour colour = gum_;
    if (view == "upper" || view == "lower") {
      const double back = view == "upper" ? y + 0.8 : 0.8 - y;  // from the incisors
      const double radius = std::hypot(x / (width_ + 0.15), (1.5 - back) / 1.35);
      if (view == "lower")
        paint(colour, {0.55, 0.2, 0.25}, step(0.75 - radius, 0.05));  // the tongue
      paint(
          colour, enamel_,
          step(0.14 - std::abs(radius - 1), 0.03) * between_teeth(std::atan2(x, 1.5 - back) * 4.5));
      return colour;
    }
    // Teeth look widest at the incisors, where the bite is also tallest.
    const double from_incisors = x - (view == "left" ? -0.75 : view == "right" ? 0.75 : 0);
    const double nearness = 1 / (1 + from_incisors * from_incisors);
    const double bite = y + 0.12 * (1 - nearness);
    paint(colour, {0.2, 0.05, 0.07},
          step(std::abs(from_incisors) - (view == "front" ? 0.8 : 1.5), 0.1));
    paint(colour, enamel_,
          step(0.5 * nearness - std::abs(bite), 0.03) * step(std::abs(bite) - 0.02, 0.015) *
              between_teeth(from_incisors * (4.5 - 1.5 * nearness)));
    return colour;
  }

 private:
  static void paint(Colour& colour, const Colour& with, double cover) {
    for (int c = 0; c < 3; ++c) colour[c] = std::lerp(colour[c], with[c], cover);
  }
  double between_teeth(double along) const {
    return step(std::abs(std::remainder(along * crowding_, 1)) - 0.06, 0.04);
  }

  Random random_;
  double width_ = random_.uniform(0.48, 0.6);
  double backdrop_ = random_.uniform(0.7, 1);
  double crowding_ = random_.uniform(0.9, 1.1);
  double tone_ = random_.uniform(0.55, 1);
  Colour skin_{0.95 * tone_, 0.75 * tone_, 0.62 * tone_};
  Colour gum_{random_.uniform(0.75, 0.9), random_.uniform(0.35, 0.5), random_.uniform(0.4, 0.5)};
  Colour enamel_{0.95, random_.uniform(0.88, 0.95), random_.uniform(0.72, 0.88)};
};

}  // namespace detail

/// A colour square. `patient` decides the looks, and `camera` the framing and the noise.
inline Image photo_phantom(PhotoKind kind, const std::string& view, Index size,
                           const Random& patient, Random camera) {
  const detail::Sitter sitter(patient);
  Image image = detail::draw_square<3>(size, [&](double x, double y) {
    return kind == PhotoKind::facial ? sitter.face(view, x, y) : sitter.mouth(view, x, y);
  });
  const double reach = 0.05 * static_cast<double>(size);
  image = data::warp(image, {camera.uniform(-6, 6), camera.uniform(0.9, 1.1),
                             camera.uniform(-reach, reach), camera.uniform(-reach, reach)});
  return data::add_noise(image, 0.03, camera);
}

/// Every view of each patient.
inline data::Dataset photo_phantoms(PhotoKind kind, Index patients, Index size,
                                    std::uint64_t seed) {
  const std::vector<std::string> views = photo_views(kind);
  data::Dataset dataset =
      phantom_dataset({views}, std::vector(views.size(), patients), [=](Index label, Index number) {
        const Random patient = Random(seed).fork(number);
        return photo_phantom(kind, views[label], size, patient, patient.fork(label));
      });
  for (std::size_t i = 0; i < dataset.samples.size(); ++i)
    dataset.samples[i].patient = join_text(i / views.size());
  return dataset;
}

}  // namespace tiny_ortho::ortho
