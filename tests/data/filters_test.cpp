#include "tiny_ortho/data/filters.hpp"

#include <doctest/doctest.h>

#include "sample_images.hpp"
#include "tiny_ortho/data/augment.hpp"
#include "tiny_ortho/data/fitted_images.hpp"
#include "tiny_ortho/ortho/suture_phantom.hpp"
#include "tiny_ortho/tiny_ortho.hpp"

using namespace tiny_ortho;

TEST_CASE("the filters give known values") {
  const Image speck = grey_image(3, {0, 0, 0, 0, 255, 0, 0, 0, 0});
  CHECK(levels_of(data::median_filter(speck)) == Levels(9, 0));
  CHECK(levels_of(data::blur(speck, 1)) == Levels{15, 25, 15, 25, 41, 25, 15, 25, 15});
  CHECK(levels_of(data::mirror(grey_image(3, {1, 2, 3}))) == Levels{3, 2, 1});
  CHECK(levels_of(data::warp(grey_image(3, {0, 9, 0, 0, 9, 0, 0, 9, 0}), {.shear = 1})) ==
        Levels{9, 0, 0, 0, 9, 0, 0, 0, 9});

  Image red(1, 1, 3);
  red.samples()[0] = 90;
  CHECK(levels_of(data::recolour(red, 0, 0)) == Levels{30, 30, 30});
  CHECK(levels_of(data::recolour(red, 1, 1.0 / 3)) == Levels{0, 90, 0});
}

TEST_CASE("each augmentation changes an image, keeps its size, and follows from its seed") {
  const Image image = noise_image(24, 30, 3);
  using data::Augmentation;
  for (const auto field :
       {&Augmentation::rotation, &Augmentation::shift, &Augmentation::shear, &Augmentation::hue,
        &Augmentation::crop, &Augmentation::trim_width, &Augmentation::trim_height,
        &Augmentation::noise, &Augmentation::blur, &Augmentation::median, &Augmentation::flip}) {
    Augmentation most = Augmentation::none();
    most.*field = 0.5;
    Index changed = 0;
    for (std::uint64_t seed = 0; seed < 8; ++seed) {
      const Image variant = augment(image, most, Random(seed));
      CHECK(variant.samples().size() == image.samples().size());
      CHECK(variant == augment(image, most, Random(seed)));
      changed += variant != image ? 1 : 0;
    }
    CHECK(changed > 0);
  }
}

TEST_CASE("z-scores come from the training images alone") {
  data::Dataset dataset = ortho::suture_phantoms({.per_stage = 1, .size = 16});
  dataset.samples[4].split = data::Split::test;
  data::FittedImages images(dataset, {.width = 16, .height = 16, .fit_mode = Fit::stretch});
  images.z_score();
  const Tensor training = images.batch_of(dataset.members(data::Split::train));
  CHECK(std::abs(mean(training).item()) < 1e-5);
  CHECK(mean(training * training).item() == doctest::Approx(1));
}
