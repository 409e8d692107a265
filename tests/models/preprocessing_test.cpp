#include "tiny_ortho/models/preprocessing.hpp"

#include <doctest/doctest.h>

#include <vector>

#include "sample_images.hpp"

#include "tiny_ortho/models/scaler.hpp"

using namespace tiny_ortho;
using doctest::Contains;

TEST_CASE("by default, the whole image is kept with its shape") {
  const Preprocessing steps{.width = 4, .height = 4};
  CHECK(steps.fit(grey_image(8, Levels(32, 9))) ==
        grey_image(4, {0, 0, 0, 0, 9, 9, 9, 9, 9, 9, 9, 9, 0, 0, 0, 0}));
}

TEST_CASE("a centre crop rounds as timm's does") {
  // 224 / 0.95 is cut down to 235, and 235 * 500 / 375 to 313. The margins, 44.5 and 5.5, go to
  // the even 44 and 6.
  const Preprocessing steps{.fit_mode = Fit::crop, .crop_fraction = 0.95};
  const Image image = noise_image(500, 375, 1);
  CHECK(steps.fit(image) == crop(resize(image, 313, 235), {44, 6, 224, 224}));
}

TEST_CASE("every fit fills the input, from an image of any shape and depth") {
  for (const Fit fit : {Fit::pad, Fit::stretch, Fit::crop}) {
    CHECK(parse_fit(to_string(fit)) == fit);
    for (const Image& image :
         {noise_image(1, 1, 1), noise_image(1, 30000, 3), noise_image(30000, 1, 1, 16)}) {
      for (const Index width : {200, 224}) {
        const Image fitted = Preprocessing{.width = width, .fit_mode = fit}.fit(image);
        CHECK(fitted.width() == width);
        CHECK(fitted.height() == 224);
        CHECK(fitted.channels() == image.channels());
        CHECK(fitted.bits() == 8);
      }
    }
  }
}

TEST_CASE("normalising gives three channels, each with its own statistics") {
  const Preprocessing steps{
      .width = 2, .height = 1, .mean = {0, 0.5, 1}, .deviation = {1, 0.5, 0.25}};
  std::vector<float> input(6);
  steps.normalise(grey_image(2, {0, 255}), input);
  CHECK(input == std::vector<float>{0, -1, -4, 1, 1, 0});

  Image colour(2, 1, 3);
  colour.samples()[1] = colour.samples()[3] = 255;
  steps.normalise(colour, input);
  CHECK(input == std::vector<float>{0, 1, -4, 1, -1, -4});
}

TEST_CASE("preprocessing refuses what makes no sense") {
  const Image image(224, 224, 1);
  std::vector<float> input(5);
  CHECK_THROWS_WITH_AS(parse_fit("squash"), Contains("'squash'"), Error);
  CHECK_THROWS_WITH_AS(Preprocessing{.crop_fraction = 0}.fit(image), Contains("fraction"), Error);
  CHECK_THROWS_WITH_AS(Preprocessing{.deviation = {}}.fit(image), Contains("deviation 0"), Error);
  CHECK_THROWS_WITH_AS(Preprocessing().normalise(image, input), Contains("got 5"), Error);
  CHECK_THROWS_WITH_AS(Preprocessing().normalise(Image(3, 2, 1), input), Contains("3x2"), Error);
}

TEST_CASE("a scaler knows a word however its accents are encoded") {
  const Scaler scaler{{{.name = "site", .words = {"ly\u00F3n", "oslo"}}}};
  std::array<float, 2> input{};
  scaler.write({{"site", "Lyo\u0301n"}}, input);
  CHECK((input == std::array<float, 2>{1, 0}));
}
