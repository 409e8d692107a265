// Landmarks in COCO's and LabelMe's JSON.
#pragma once

#include "target.hpp"
#include "tiny_ortho/data/landmark_json.hpp"

namespace fuzz::annotations {

inline Seeds seeds() {
  scratch_file("images/a.png", "");
  return {R"({"categories": [{"id": 1}, {"keypoints": ["ANS", "Pog"]}],
    "images": [{"id": 1, "file_name": "A.png", "width": 64, "height": 48},
               {"id": "b", "file_name": "C:/scans/images/a.png"}],
    "annotations": [{"id": 7, "image_id": 1, "keypoints": [5, 6.5, 2, 0, 0, 0]},
                    {"image_id": "b", "keypoints": [1, 2, 1, 3, 4, 2]}]})",
          R"({"imagePath": "images/a.png", "imageWidth": 64, "imageHeight": 48,
    "spacing": [0.1, 0.2], "shapes": [{"label": "ANS", "points": [[5, 6.5]]},
      {"label": "Pog", "points": [[7, 8]]}, {"label": "line", "points": [[1, 2], [3, 4]]}]})"};
}

inline void use(const data::LandmarkSet& set) {
  expect(set.annotations.size() == set.images.samples.size(), "each image has an annotation");
  for (const data::Annotation& annotation : set.annotations)
    expect(annotation.points.size() == set.names.size(), "each annotation has every landmark");
  set.check_points_apart();
  for (Index i = 0; i < std::ssize(set.annotations); ++i) set.check_points_inside(i);
}

inline void parse(std::string_view input) {
  if (may_name_other_folders(input)) return;
  const std::filesystem::path file = scratch_file("points.json", input);
  attempt([&] { use(data::read_coco(file)); });
  use(data::read_labelme(file.parent_path()));
}

}  // namespace fuzz::annotations
