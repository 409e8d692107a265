#include "tiny_ortho/data/landmarks.hpp"

#include <doctest/doctest.h>

#include "sample_images.hpp"
#include "scratch_folder.hpp"
#include "tiny_ortho/data/landmark_json.hpp"

using namespace tiny_ortho;

TEST_CASE("landmarks lie in the upright frame of a photograph that is stored on its side") {
  using namespace std::string_literals;
  const std::string quarter_turn =  // EXIF data with one entry: the orientation is 6
      "\xFF\xE1\0\x22"
      "Exif\0\0MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0"s;
  const ScratchFolder folder;
  write_file(folder / "a.jpg",
             encode_image(noise_image(40, 10, 1), ".jpg").insert(2, quarter_turn));
  const auto check = [&](const Image& frame, Place point) {
    write_file(folder / "a.json", data::labelme_json("a.jpg", frame, {"N"}, {{point}}));
    const data::LandmarkSet set = data::read_labelme(folder.path());
    const Image image = set.images.read(0);
    set.check_points_inside(0, &image);
  };
  CHECK_NOTHROW(check(Image(10, 40, 1), {5, 35}));
  CHECK_THROWS_WITH(check(Image(40, 10, 1), {35, 5}), doctest::Contains("10x40 one when upright"));
}
