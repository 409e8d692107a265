#include "tiny_ortho/data/landmark_json.hpp"

#include <doctest/doctest.h>

#include "scratch_folder.hpp"

using namespace tiny_ortho;

namespace {

data::LandmarkSet coco_with(int landmarks, int images, const std::string& image_name = "a.png") {
  nlohmann::json file = {{"annotations", nlohmann::json::array()}};
  for (int i = 0; i < landmarks; ++i) file["categories"][0]["keypoints"][i] = join_text("p", i);
  for (int i = 0; i < images; ++i) file["images"][i] = {{"id", i}, {"file_name", image_name}};
  const ScratchFolder folder;
  write_file(folder / "points.json", file.dump());
  return data::read_coco(folder / "points.json");
}

}  // namespace

TEST_CASE("a small annotation file cannot ask for much memory") {
  CHECK(coco_with(1000, 2).annotations.at(1).points.size() == 1000);
  CHECK_THROWS_WITH_AS(coco_with(1001, 1), doctest::Contains("1001 landmarks"), Error);
  CHECK_THROWS_WITH_AS(coco_with(1000, 10001), doctest::Contains("10001000 points"), Error);
}

TEST_CASE("a path that no file could have gives an Error") {
  CHECK_THROWS_WITH_AS(coco_with(1, 1, std::string(300, 'a')), doctest::Contains("too long"),
                       Error);
  CHECK_THROWS_WITH_AS(coco_with(1, 1, {"a\0b", 3}), doctest::Contains("null character"), Error);
  CHECK_THROWS_WITH_AS(data::read_labelme(ScratchFolder() / "absent"),
                       doctest::Contains("cannot read"), Error);
}
