#include "tiny_ortho/ortho/cvm.hpp"

#include <doctest/doctest.h>

#include "tiny_ortho/ortho/cvm_phantom.hpp"
#include "tiny_ortho/ortho/cvm_rater.hpp"

using namespace tiny_ortho;
using ortho::Place;

namespace {

// Bodies 100 wide, with these notches, and these heights at their rear and front.
ortho::CvmReading reading_of(std::array<double, 3> notches, std::array<double, 2> c3,
                             std::array<double, 2> c4) {
  return ortho::stage_cvm({Place(0, 0),
                           {50, -notches[0]},
                           {100, 0},
                           {0, 200},
                           {50, 200 - notches[1]},
                           {100, 200},
                           {0, 200 - c3[0]},
                           {100, 200 - c3[1]},
                           {0, 400},
                           {50, 400 - notches[2]},
                           {100, 400},
                           {0, 400 - c4[0]},
                           {100, 400 - c4[1]}});
}

}  // namespace

TEST_CASE("the notches give CS1 to CS3, and then the bodies' shapes give CS4 to CS6") {
  const ortho::CvmReading typical[] = {
      reading_of({0, 0, 0}, {70, 50}, {70, 50}), reading_of({9, 0, 0}, {70, 50}, {70, 50}),
      reading_of({9, 9, 0}, {70, 70}, {70, 50}), reading_of({9, 9, 9}, {80, 80}, {80, 80}),
      reading_of({9, 9, 9}, {90, 90}, {80, 80}), reading_of({9, 9, 9}, {110, 110}, {111, 111})};
  for (int i = 0; i < 6; ++i) {
    CHECK(typical[i].stage == i + 1);
    CHECK_FALSE(typical[i].is_atypical);
    CHECK_FALSE(typical[i].is_borderline);
  }
}

TEST_CASE("doubtful vertebrae are staged, and flagged") {
  const ortho::CvmReading on_the_limit = reading_of({7, 0, 0}, {70, 50}, {70, 50});
  CHECK(on_the_limit.stage == 2);
  CHECK(on_the_limit.is_borderline);
  const ortho::CvmReading out_of_order = reading_of({9, 0, 9}, {70, 50}, {70, 50});
  CHECK(out_of_order.stage == 2);
  CHECK(out_of_order.is_atypical);
  CHECK(reading_of({0, 0, 0}, {100, 100}, {100, 100}).is_atypical);
  CHECK(reading_of({-20, 0, 0}, {70, 50}, {70, 50}).stage == 1);  // a bulge is no notch
  CHECK_THROWS_AS(ortho::stage_cvm({}), Error);
  CHECK_THROWS_WITH(reading_of({9, 200, 9}, {70, 50}, {70, 50}), doctest::Contains("not between"));
}

TEST_CASE("the stage does not depend on turning, scaling or mirroring") {
  for (std::uint64_t seed = 0; seed < 60; ++seed) {
    Random random(seed);
    const int stage = 1 + static_cast<int>(seed % 6);
    ortho::CvmPoints points = ortho::cvm_phantom_points(stage, random.fork(0));
    const Place motion = std::polar(random.uniform(0.1, 30), random.uniform(0, 7));
    const bool is_mirrored = random.chance(0.5);
    for (Place& point : points) point = motion * (is_mirrored ? std::conj(point) : point);
    CHECK(ortho::stage_cvm(points).stage == stage);
  }
}

TEST_CASE("points in a table make the rule a rater") {
  data::Dataset dataset = ortho::cvm_phantoms({1, 1, 1, 1, 1, 1}, 0);
  dataset.samples[5].facts["c3m_y"] = "";
  dataset = ortho::with_cvm_rule(dataset);
  for (Index i = 0; i < 6; ++i) {
    CHECK(dataset.samples[i].ratings == std::vector{i < 5 ? i : data::unrated});
    CHECK(dataset.samples[i].facts.empty());
  }
}
