#include "sample_images.hpp"
#include "scratch_folder.hpp"
#include "tensor_checks.hpp"
#include "tiny_ortho/io/safetensors.hpp"
#include "tiny_ortho/models/landmark_detector.hpp"

using namespace tiny_ortho;

namespace {

detection::Config small_detector(Index keypoints) {
  detection::Config config = detection::light_config(keypoints);
  config.frozen_start = false;
  config.pyramid_width = config.keypoint_width = config.box_width = 8;
  config.keypoint_side = 6;
  return config;
}

}  // namespace

TEST_CASE("the standard Keypoint R-CNN has torchvision's parameter counts") {
  const DeviceScope shapes_only(Device::meta);
  for (const auto& [keypoints, expected] : {std::pair(17, 59137258), {13, 59104486}}) {
    Index count = 0;
    for (const auto& [name, parameter] : detection::KeypointRcnn({keypoints}).named_parameters()) {
      const bool is_of_a_fixed_norm = name.starts_with("backbone.body") && parameter.rank() == 1;
      count += is_of_a_fixed_norm ? 0 : parameter.count();
    }
    CHECK(count == expected);
  }
}

TEST_CASE("a box's code decodes to it, and suppression keeps the best of each cluster") {
  Random random(1);
  const auto any_box = [&] {
    const double x = random.uniform(0, 50), y = random.uniform(0, 50);
    return Rect{x, y, x + random.uniform(2, 40), y + random.uniform(2, 40)};
  };
  std::vector<detection::Candidate> candidates;
  for (int i = 0; i < 200; ++i) {
    const Rect from = any_box(), to = any_box();
    const auto [a, b, c, d] = detection::BoxCode{10, 5}.encode(from, to);
    const std::array code{static_cast<float>(a), static_cast<float>(b), static_cast<float>(c),
                          static_cast<float>(d)};
    CHECK(detection::overlap(detection::BoxCode{10, 5}.decode(from, code.data(), 100), to) >
          0.9999);
    candidates.push_back({to, random.uniform()});
  }
  const auto kept = detection::suppress(candidates, 0.3);
  for (const detection::Candidate& one : candidates) {
    const auto hides = [&](const auto& other) {
      return other.score > one.score && detection::overlap(other.box, one.box) > 0.3;
    };
    CHECK((std::ranges::count(kept, one.score, &detection::Candidate::score) == 1) ==
          std::ranges::none_of(kept, hides));
  }
}

TEST_CASE("a heat map's target reads back as its point, to a small part of a cell") {
  Random random(2);
  const Rect box{10, 20, 410, 220};  // cells of 10 by 5 pixels
  for (int round = 0; round < 50; ++round) {
    const Place point{random.uniform(70, 350), random.uniform(50, 190)};
    std::vector<float> cells(1600);
    const detection::HeatMap map(cells.data(), 40, 1, box);
    REQUIRE(map.draw_target(point, 1.5));
    for (float& cell : cells) cell = std::log(cell + 1e-12F);
    CHECK(std::abs(map.centre_of_mass(1.5).place - point) < 0.1);
    CHECK(map.centre_of_mass(1.5).confidence > 0.999);
    CHECK_FALSE(map.draw_target(point + 400.0, 1.5));
  }
}

TEST_CASE("the losses stay finite with no object, no known point, or one keypoint") {
  manual_seed(0);
  detection::KeypointRcnn network(small_detector(1));
  const Tensor images = randn({2, 64, 64, 3});
  const Rect box{5, 8, 50, 60};
  for (const std::vector<detection::Object>& objects : std::vector<std::vector<detection::Object>>{
           {}, {{box, Landmarks(1)}}, {{box, {Place(20, 30)}}}}) {
    Random random(0);
    const detection::Losses losses = network.losses(images, {{64, objects}, {{40, 64}}}, &random);
    const Tensor total = losses[0] + losses[1] + losses[2] + losses[3] + losses[4];
    total.backward();
    CHECK(std::isfinite(total.item()));
    CHECK((losses[4].item() > 0) == (!objects.empty() && objects[0].points[0].has_value()));
    for (const auto& [name, gradient] : network.grad_dict())
      CHECK(std::isfinite(sum(gradient).item()));
  }
  CHECK_ERROR(network.losses(images, {{64, {{box, Landmarks(2)}}}, {64}}, nullptr), "1 points");
}

TEST_CASE("a detector comes back whole from its file, and an unsure one finds nothing") {
  const ScratchFolder folder;
  manual_seed(0);
  LandmarkDetector detector({"A", "Pog'"}, small_detector(2), 64);
  detector.mean = {0.5, 0.4, 0.3};
  save_detector(folder / "model.safetensors", detector);
  LandmarkDetector loaded = load_detector(folder.path());
  const Image image = noise_image(90, 70, 1);
  CHECK(loaded.names == detector.names);
  CHECK(loaded.find(image).value_or(LandmarkFinding()).points.size() == 2);
  CHECK(loaded.find(image).value_or(LandmarkFinding()).points ==
        detector.find(image).value_or(LandmarkFinding()).points);
  const std::vector<double> sure = loaded.find(image).value_or(LandmarkFinding()).confidences;
  loaded.least_confidence = 0.99 * (sure[0] + sure[1]) / 2;
  CHECK(loaded.find(image).has_value());
  loaded.least_confidence = 0.9;
  CHECK_FALSE(loaded.find(image).has_value());

  const TensorFile file = read_safetensors(folder / "model.safetensors");
  const auto load_with = [&](const char* old, const char* with) {
    const std::string changed = text::replaced(file.metadata.at("landmark_detector"), old, with);
    write_safetensors(folder / "changed", {}, {{"landmark_detector", changed}});
    return load_detector(folder / "changed");
  };
  CHECK_ERROR(load_with("\"proposals\":20", "\"proposals\":1e300"), "expected a whole number");
  CHECK_ERROR(load_with("\"proposals\":20", "\"proposals\":10001"), "expected 1 to 10000");
  CHECK_ERROR(load_with("\"version\":1", "\"version\":2"), "use a newer tiny_ortho");
}

TEST_CASE("a detector's sizes, each within its range, may not ask for too much together") {
  CHECK_NOTHROW(detection::Config{.keypoints = 1000}.check());
  CHECK_ERROR((detection::Config{.detections = 1000, .keypoint_side = 128}.check()),
              "values in the keypoint head");
}
