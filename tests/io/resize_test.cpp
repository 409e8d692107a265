#include "tiny_ortho/io/resize.hpp"

#include <doctest/doctest.h>

#include <algorithm>

#include "sample_images.hpp"

using namespace tiny_ortho;
using doctest::Contains;

TEST_CASE("resizing gives Pillow's samples") {
  const Image image = grey_image(
      5, {0, 255, 30, 200, 90, 255, 0, 180, 10, 60, 20, 40, 250, 130, 5, 99, 7, 201, 77, 255});
  using enum Interpolation;
  CHECK(resize(image, 3, 2, bilinear) == grey_image(3, {113, 120, 84, 59, 146, 108}));
  CHECK(resize(image, 3, 2, bicubic) == grey_image(3, {119, 119, 80, 53, 149, 111}));
  CHECK(resize(image, 4, 1, bicubic) == grey_image(4, {89, 111, 133, 90}));
  CHECK(levels_of(resize(image, 7, 3, bilinear)) == Levels{76,  135, 149, 75,  124, 116, 81,
                                                           138, 71,  76,  215, 111, 54,  33,
                                                           75,  42,  74,  216, 128, 130, 180});
  CHECK(levels_of(resize(image, 7, 3, bicubic)) == Levels{69,  148, 165, 63,  127, 125, 83,
                                                          152, 56,  58,  222, 112, 36,  21,
                                                          69,  25,  65,  217, 125, 130, 195});
  CHECK(resize(image, 5, 4) == image);
}

TEST_CASE("each channel resizes as a grey image would") {
  const auto green_of = [](const Image& colour) {
    Image green(colour.width(), colour.height(), 1);
    for (std::size_t i = 0; i < green.samples().size(); ++i) {
      green.samples()[i] = colour.samples()[3 * i + 1];
    }
    return green;
  };
  const Image image = noise_image(53, 37, 3);
  for (const Index width : {1, 15, 16, 17, 120}) {
    CHECK(green_of(resize(image, width, 21)) == resize(green_of(image), width, 21));
  }
}

TEST_CASE("16 bits resize in 16 bits, and overshoot does not wrap round") {
  CHECK(resize(grey_image(2, {1000, 1004}, 16), 4, 1, Interpolation::bilinear) ==
        grey_image(4, {1000, 1001, 1003, 1004}, 16));
  const Levels edge = levels_of(resize(grey_image(4, {0, 0, 65535, 65535}, 16), 40, 1));
  CHECK(std::ranges::is_sorted(edge));
  CHECK(edge.back() == 65535);
}

TEST_CASE("resizing a part equals that part of the whole") {
  for (const Image& image : {noise_image(90, 40, 3), noise_image(20, 170, 1, 16)}) {
    for (const Box& box : {Box{0, 0, 50, 60}, Box{7, 11, 33, 19}, Box{49, 59, 1, 1}}) {
      CHECK(resize_and_crop(image, 50, 60, box) == crop(resize(image, 50, 60), box));
    }
  }
}

TEST_CASE("crop and pad move samples unchanged") {
  const Image image = grey_image(3, {1, 2, 3, 4, 5, 6});
  CHECK(crop(image, {1, 0, 2, 2}) == grey_image(2, {2, 3, 5, 6}));
  CHECK(pad(image, 5, 3) == grey_image(5, {0, 1, 2, 3, 0, 0, 4, 5, 6, 0, 0, 0, 0, 0, 0}));
}

TEST_CASE("impossible sizes are errors") {
  const Image image(3, 2, 1);
  CHECK_THROWS_WITH_AS(crop(image, {2, 0, 2, 2}), Contains("not inside the 3x2 image"), Error);
  CHECK_THROWS_WITH_AS(pad(image, 2, 5), Contains("does not fit in 2x5"), Error);
  CHECK_THROWS_WITH_AS(resize(image, 0, 5), Contains("no pixels"), Error);
  CHECK_THROWS_WITH_AS(resize(image, 100000, 100000), Contains("over the limit"), Error);
  CHECK_THROWS_WITH_AS(resize(Image(), 5, 5), Contains("no pixels"), Error);
}
