#include "tiny_ortho/ortho/suture_phantom.hpp"

#include <doctest/doctest.h>

using namespace tiny_ortho;
using ortho::SutureStage;

namespace {

// The greatest difference between two 64x64 images within a box.
int greatest_difference(const Image& a, const Image& b, Index left, Index top, Index right,
                        Index bottom) {
  int greatest = 0;
  for (Index y = top; y < bottom; ++y) {
    for (Index x = left; x < right; ++x) {
      greatest = std::max(greatest, std::abs(a.samples()[y * 64 + x] - b.samples()[y * 64 + x]));
    }
  }
  return greatest;
}

}  // namespace

TEST_CASE("phantoms follow from their seed, and no two are alike") {
  const data::Dataset dataset = ortho::suture_phantoms({.per_stage = 4, .size = 48, .seed = 1});
  CHECK(dataset.class_counts(data::Split::train) == std::vector<Index>(5, 4));
  CHECK(dataset.read(7).width() == 48);
  CHECK(dataset.read(7) == ortho::suture_phantoms({.size = 48, .seed = 1}).read(7));
  CHECK(dataset.read(7) != ortho::suture_phantoms({.size = 48, .seed = 2}).read(7));
  CHECK(dataset.read(7) != dataset.read(12));
}

TEST_CASE("stages differ along the suture and nowhere else") {
  for (std::uint64_t seed = 0; seed < 10; ++seed) {
    const auto draw = [&](SutureStage stage) { return suture_phantom(stage, 64, Random(seed)); };
    const Image a = draw(SutureStage::a);
    const Image b = draw(SutureStage::b);
    const Image c = draw(SutureStage::c);
    const Image d = draw(SutureStage::d);
    const Image e = draw(SutureStage::e);
    CHECK(greatest_difference(a, b, 24, 16, 40, 56) > 40);
    CHECK(greatest_difference(b, c, 24, 16, 40, 56) > 40);
    CHECK(greatest_difference(a, e, 0, 0, 6, 64) <= 1);

    // Fusion starts at the back: D is still C in front, and already E behind.
    CHECK(greatest_difference(c, d, 0, 0, 64, 28) <= 1);
    CHECK(greatest_difference(c, d, 0, 50, 64, 64) > 40);
    CHECK(greatest_difference(d, e, 0, 0, 64, 28) > 40);
    CHECK(greatest_difference(d, e, 0, 52, 64, 64) <= 1);
  }
}
