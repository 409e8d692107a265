#include "tiny_ortho/data/augment.hpp"

#include <doctest/doctest.h>

using namespace tiny_ortho;
using Bytes = std::vector<std::uint8_t>;

namespace {

Image image_of(Index width, int channels, const Bytes& levels) {
  Image image(width, std::ssize(levels) / width / channels, channels);
  std::ranges::copy(levels, image.samples().begin());
  return image;
}

}  // namespace

TEST_CASE("warp turns clockwise, shifts, scales and repeats the edge") {
  CHECK(data::warp(image_of(2, 1, {1, 2, 3, 4}), {.degrees = 90}) == image_of(2, 1, {3, 1, 4, 2}));
  CHECK(data::warp(image_of(3, 1, {0, 100, 200}), {.right = 0.5}) == image_of(3, 1, {0, 50, 150}));
  CHECK(data::warp(image_of(1, 1, {0, 100, 200}), {.scale = 2}) == image_of(1, 1, {50, 100, 150}));
  CHECK(data::warp(image_of(1, 3, {1, 2, 3, 4, 5, 6}), {.down = -1}) ==
        image_of(1, 3, {4, 5, 6, 4, 5, 6}));
}

TEST_CASE("retone follows its formulas, and clips") {
  const Image ramp = image_of(3, 1, {0, 51, 255});
  CHECK(data::retone(ramp, {.brightness = 2}) == image_of(3, 1, {0, 102, 255}));
  CHECK(data::retone(ramp, {.contrast = 0.5}) == image_of(3, 1, {64, 89, 191}));
  CHECK(data::retone(ramp, {.gamma = 2}) == image_of(3, 1, {0, 10, 255}));
}

TEST_CASE("no augmentation changes nothing") {
  Image image(16, 16, 1);
  for (int level = 0; level < 256; ++level) image.samples()[level] = level;
  CHECK(augment(image, data::Augmentation::none(), Random(1)) == image);
}

TEST_CASE("the default augmentation changes an image but never flips it") {
  Image image(16, 16, 1);
  for (Index i = 0; i < 256; ++i) image.samples()[i] = i % 16 < 8 && i / 16 < 8 ? 200 : 20;
  for (std::uint64_t seed = 0; seed < 200; ++seed) {
    const Image variant = data::augment(image, {}, Random(seed));
    CHECK(variant != image);
    CHECK(variant.samples()[3 * 16 + 3] > 128);
  }
}

TEST_CASE("strengths out of range are refused") {
  CHECK_THROWS_AS(data::Augmentation{.zoom = 1}.check(), Error);
  CHECK_THROWS_AS(data::Augmentation{.rotation = -1}.check(), Error);
}
