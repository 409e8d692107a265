// What the phantoms share: soft shapes to draw with, and a dataset of imaginary patients.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "tiny_ortho/data/dataset.hpp"
#include "tiny_ortho/data/filters.hpp"

namespace tiny_ortho::ortho {
namespace detail {

// From 0 to 1 as `inside` passes zero, over about `blur`.
inline double step(double inside, double blur) { return 0.5 + 0.5 * std::tanh(inside / blur); }

inline double in_ellipse(double x, double y, double half_width, double half_height,
                         double blur = 0.02) {
  return step((1 - std::hypot(x / half_width, y / half_height)) * std::min(half_width, half_height),
              blur);
}

// `shades_at(x, y)` gives a pixel's channels from 0 to 1, row by row. x runs right and y down, both
// from -1 to 1 across the picture.
template <int Channels, class Shades>
Image draw_square(Index size, const Shades& shades_at) {
  const auto place = [size](Index pixel) {
    return static_cast<double>(2 * pixel + 1) / static_cast<double>(size) - 1;
  };
  Image image(size, size, Channels);
  auto level = image.samples().begin();
  for (Index i = 0; i < size * size; ++i) {
    const std::array<double, Channels> shades = shades_at(place(i % size), place(i / size));
    for (const double shade : shades) *level++ = data::to_level(255 * shade);
  }
  return image;
}

}  // namespace detail

/// `counts[c]` samples of class c, the n-th of which `draw(c, n)` makes when it is read.
inline data::Dataset phantom_dataset(data::Classes classes, const std::vector<Index>& counts,
                                     const std::function<Image(Index label, Index number)>& draw) {
  data::Dataset dataset;
  dataset.classes = std::move(classes);
  dataset.is_synthetic = true;
  std::vector<std::pair<Index, Index>> drawn;
  for (Index number = 0; number < std::ranges::max(counts); ++number) {
    for (Index label = 0; label < std::ssize(counts); ++label) {
      if (number >= counts[label]) continue;
      dataset.samples.push_back(
          {join_text(dataset.classes.names.at(label), "/phantom-", drawn.size(), ".png"), label});
      drawn.emplace_back(label, number);
    }
  }
  dataset.read = [draw, drawn](Index i) { return draw(drawn.at(i).first, drawn[i].second); };
  return dataset;
}

/// Adds an age that rises with the stage, a sex, and raters who are one stage out at this rate.
inline data::Dataset with_simulated_clinic(data::Dataset dataset, Index raters, double error_rate,
                                           std::uint64_t seed) {
  Random random = Random(seed).fork(raters);
  for (Index rater = 1; rater <= raters; ++rater)
    dataset.raters.push_back(join_text(rater, " (simulated)"));
  dataset.shown_facts = {"age", "sex"};
  for (data::Sample& sample : dataset.samples) {
    sample.facts["age"] =
        join_text(std::lround(random.normal(9 + 1.6 * static_cast<double>(sample.label), 1.5)));
    sample.facts["sex"] = random.chance(0.5) ? "female" : "male";
    for (Index rater = 0; rater < raters; ++rater) {
      const Index slip = random.chance(error_rate) ? 2 * random.below(2) - 1 : 0;
      sample.ratings.push_back(
          std::clamp<Index>(sample.label + slip, 0, std::ssize(dataset.classes.names) - 1));
    }
  }
  return dataset;
}

}  // namespace tiny_ortho::ortho
