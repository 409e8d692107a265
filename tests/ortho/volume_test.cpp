#include "tiny_ortho/ortho/volume.hpp"

#include <doctest/doctest.h>

#include "sample_images.hpp"

using namespace tiny_ortho;

namespace {

// 3×5 pixels of 1 mm, whose value is ten times their height, plus their column.
std::vector<Scan> ramp_at(const std::vector<double>& heights) {
  std::vector<Scan> scans;
  for (const double height : heights) {
    Scan& scan = scans.emplace_back();
    scan.width = 3;
    scan.height = 5;
    scan.origin = {0, 0, height - 100};
    for (int i = 0; i < 15; ++i) scan.values.push_back(static_cast<float>(10 * height + i % 3));
  }
  return scans;
}

Levels slice_of(const ortho::Volume& volume, double height, double tilt = 0) {
  return levels_of(volume.slice(height, tilt, GreyWindow::between(0, 255)));
}

}  // namespace

TEST_CASE("slices are sorted by position, and a plane may lie between them or be tilted") {
  const ortho::Volume volume(ramp_at({4, 0, 9, 2}));
  CHECK(volume.top() == 9);
  CHECK(slice_of(volume, 5) == Levels{50, 51, 52, 50, 51, 52, 50, 51, 52, 50, 51, 52, 50, 51, 52});
  CHECK(slice_of(volume, 5, 30) ==
        Levels{60, 61, 62, 55, 56, 57, 50, 51, 52, 45, 46, 47, 40, 41, 42});
  CHECK_THROWS_WITH(slice_of(volume, 10), doctest::Contains("outside the volume"));
}

TEST_CASE("a series stored the other way round gives the same view") {
  std::vector<Scan> scans = ramp_at({0, 2, 4});
  for (Scan& scan : scans) {
    scan.across = {-1, 0, 0};
    std::ranges::reverse(scan.values);
  }
  CHECK(slice_of(ortho::Volume(scans), 1) == slice_of(ortho::Volume(ramp_at({0, 2, 4})), 1));
}

TEST_CASE("what is no whole axial series is refused") {
  CHECK_THROWS_WITH(slice_of(ortho::Volume(ramp_at({0, 1, 2, 9})), 5),
                    doctest::Contains("between 2.00 and 9.00"));
  CHECK_THROWS_WITH(ortho::Volume(ramp_at({1, 1})), doctest::Contains("same position"));
  std::vector<Scan> coronal = ramp_at({0, 1});
  coronal[0].down = {0, 0, -1};
  CHECK_THROWS_WITH(ortho::Volume{coronal}, doctest::Contains("not axial"));
  std::vector<Scan> without_spacing = ramp_at({0, 1});
  for (Scan& scan : without_spacing) scan.spacing[1] = 0;
  CHECK_THROWS_WITH(ortho::Volume{without_spacing}, doctest::Contains("no pixel spacing"));
}

TEST_CASE("two slices fuse to their weighted mean") {
  CHECK(levels_of(ortho::fuse(grey_image(2, {0, 100}), grey_image(2, {200, 0}), 0.25)) ==
        Levels{50, 75});
}
