// Random changes to training images that leave their labels true.
#pragma once

#include <algorithm>
#include <cmath>
#include <memory>
#include <string>

#include "tiny_ortho/core/text.hpp"
#include "tiny_ortho/data/filters.hpp"
#include "tiny_ortho/data/policy.hpp"
#include "tiny_ortho/io/resize.hpp"

namespace tiny_ortho::data {

/// The range of a multiplier. One number x stands for 1 - x to 1 + x.
struct Factor {
  double low;
  double high;

  constexpr Factor(double spread) : Factor(1 - spread, 1 + spread) {}
  constexpr Factor(double least, double most) : low(least), high(most) {}
  bool operator==(const Factor&) const = default;
  double draw(Random& random) const { return random.uniform(low, high); }
  friend std::string to_string(const Factor& factor) {
    return join_text(factor.low, ":", factor.high);
  }
};

/// "0.1", or "0.8:1.1".
inline Factor parse_factor(const std::string& written) {
  const std::vector<std::string> parts = text::split(written, ':');
  const std::optional<double> first = text::number(parts.front());
  const std::optional<double> last = text::number(parts.back());
  if (!first || !last || parts.size() > 2)
    throw Error("expected a share such as 0.1, or a range such as 0.8:1.1, got '", written, "'");
  return parts.size() == 1 ? Factor(*first) : Factor(*first, *last);
}

/// The most that each change may be. The defaults mimic how patients are positioned and exposed.
/// They never flip, since left and right can be the label.
struct Augmentation {
  double rotation = 10;  ///< in degrees, either way
  Factor zoom = 0.1;
  double shift = 0.05;  ///< as a share of the width and height
  Factor brightness = 0.15;
  Factor contrast = 0.15;  ///< multiplies the distances from mid-grey
  Factor gamma = 0.2;      ///< the power that levels in [0, 1] are raised to
  double shear = 0;
  Factor saturation = 0;
  double hue = 0;          ///< in whole turns
  double crop = 0;         ///< the share of the area that is cut away, before enlarging the rest
  double trim_width = 0;   ///< the share of the width that is cut away, leaving black
  double trim_height = 0;  ///< likewise
  double noise = 0;        ///< its deviation, as a share of white
  double blur = 0;         ///< its sigma in pixels, for half of the images
  double median = 0;       ///< the chance of a 3×3 median filter
  double flip = 0;         ///< the chance of swapping left and right
  double chance = 1;       ///< of each of: cropping, moving, changing colours, and noise
  std::shared_ptr<const Policy> policy{};  ///< learned changes, which follow all of these

  static Augmentation none() { return {0, 0, 0, 0, 0, 0}; }
  bool operator==(const Augmentation&) const = default;

  Warp draw_warp(Index width, Index height, Random& random) const {
    return {.degrees = random.uniform(-rotation, rotation),
            .scale = zoom.draw(random),
            .right = random.uniform(-shift, shift) * static_cast<double>(width),
            .down = random.uniform(-shift, shift) * static_cast<double>(height)};
  }
  Tone draw_tone(Random& random) const {
    return {brightness.draw(random), contrast.draw(random), gamma.draw(random)};
  }

  void check() const {
    require_within("rotation", rotation, 0, 180);
    require_within("shift", shift, 0, 0.9);
    require_within("shear", shear, 0, 1);
    require_within("hue", hue, 0, 0.5);
    require_within("crop", crop, 0, 0.9);
    require_within("trim-width", trim_width, 0, 0.9);
    require_within("trim-height", trim_height, 0, 0.9);
    require_within("noise", noise, 0, 1);
    require_within("blur", blur, 0, 100);
    require_within("median", median, 0, 1);
    require_within("flip", flip, 0, 1);
    require_within("chance", chance, 0, 1);
    for (const auto& [name, factor] : {std::pair("zoom", zoom),
                                       {"brightness", brightness},
                                       {"contrast", contrast},
                                       {"gamma", gamma},
                                       {"saturation", saturation}}) {
      require(factor.low > 0 && factor.low <= factor.high && factor.high <= 10, name,
              ": expected a share from 0 to below 1, or a rising range above 0 and up to 10, got ",
              factor);
    }
  }
};

namespace detail {

// Anywhere in the image, with these shares of its sides.
inline Image random_part(const Image& image, double across, double down, Random& random) {
  const Index width = std::max<Index>(std::llround(across * static_cast<double>(image.width())), 1);
  const Index height = std::max<Index>(std::llround(down * static_cast<double>(image.height())), 1);
  return crop(image, {random.below(image.width() - width + 1),
                      random.below(image.height() - height + 1), width, height});
}

}  // namespace detail

/// One random variant of an 8-bit image, of the same size. The same `random` gives the same
/// variant.
inline Image augment(Image image, Augmentation most, Random random) {
  if (const std::shared_ptr<const Policy> policy = std::exchange(most.policy, nullptr))
    return replay(*policy, augment(std::move(image), most, random), random.fork(2));
  if (most == Augmentation::none()) return image;
  most.check();
  const Index width = image.width();
  const Index height = image.height();
  Random choices = random.fork(0);
  const auto happens = [&] { return choices.chance(most.chance); };

  if (choices.chance(most.flip)) image = mirror(image);
  if (choices.chance(most.median)) image = median_filter(image);
  if (most.blur > 0 && choices.chance(0.5)) image = blur(image, most.blur);
  if (most.crop > 0 && happens()) {
    const double side = std::sqrt(choices.uniform(1 - most.crop, 1));
    image = resize(detail::random_part(image, side, side, choices), width, height,
                   Interpolation::bilinear);
  }
  if (most.trim_width + most.trim_height > 0 && happens()) {
    image = detail::random_part(image, 1 - most.trim_width, 1 - most.trim_height, choices);
  }
  if (happens()) {
    Warp by = most.draw_warp(width, height, random);
    by.shear = choices.uniform(-most.shear, most.shear);
    image = warp(image, by);
  }
  if (happens()) {
    image = retone(image, most.draw_tone(random));
    const double saturation = most.saturation.draw(random);
    if (saturation != 1 || most.hue > 0)
      image = recolour(image, saturation, random.uniform(-most.hue, most.hue));
  }
  if (most.noise > 0 && happens()) image = add_noise(image, most.noise, random.fork(1));
  return image.width() == width && image.height() == height ? image : pad(image, width, height);
}

}  // namespace tiny_ortho::data
