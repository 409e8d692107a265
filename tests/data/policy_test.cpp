#include "tiny_ortho/data/policy.hpp"

#include <doctest/doctest.h>

#include "sample_images.hpp"
#include "tensor_checks.hpp"
#include "tiny_ortho/data/augment.hpp"
#include "tiny_ortho/data/operations.hpp"

using namespace tiny_ortho;

namespace {

data::Policy always(const std::string& operation, double amount) {
  return {{{{{operation, amount, 1}}}}};
}

}  // namespace

TEST_CASE("a warp's gradients agree with differences, beyond the edges too") {
  manual_seed(0);
  gradcheck([](const std::vector<Tensor>& x) { return warp_affine(x[0], x[1]); },
            {uniform({2, 4, 5, 2}),
             Tensor::from<float>({1.31F, 0.47F, 2.13F, -0.73F, 2.29F, -7.61F}, {2, 3})});
  CHECK_ERROR(warp_affine(zeros({1, 2, 2, 1}), full({2, 3}, HUGE_VAL)), "holds inf");
  CHECK_ERROR(warp_affine(zeros({2, 2}), zeros({2, 3})), "[2, 2]");
}

TEST_CASE("a shift mirrors the image at the centre of its edge pixel") {
  const Tensor row = Tensor::from<float>({1, 2, 3, 4}, {1, 1, 4, 1});
  CHECK(holds(data::find_operation("shift-x").apply(row, full({}, 0.5), Random(0)), {3, 2, 1, 2}));
  CHECK(holds(data::find_operation("horizontal-flip").apply(row, {}, Random(0)), {4, 3, 2, 1}));
}

TEST_CASE("every operation is replayed from its file as it was searched, in colour and in grey") {
  Random random(0);
  for (const data::Operation& operation : data::operations) {
    for (const int channels : {1, 3}) {
      const double amount = random.uniform(operation.wide.low, operation.wide.high);
      CAPTURE(operation.name);
      CAPTURE(amount);
      const Image image = noise_image(40, 33, channels);
      const data::Policy policy = always(operation.name, amount);
      const Image replayed = replay(
          data::parse_policy(policy_json(policy, {.width = 40, .height = 33})), image, Random(1));
      CHECK(replayed == replay(policy, image, Random(1)));
      if (std::string(operation.name).starts_with("hole")) continue;
      const Tensor searched =
          clamp(operation.apply(data::levels_of(image), full({}, amount), random), 0, 1);
      CHECK(max(abs(data::levels_of(replayed) - searched)).item() < 0.501 / 255);
    }
  }
}

TEST_CASE("a stage's steps happen as often as their chances say, and follow the other changes") {
  data::Augmentation augmentation = data::Augmentation::none();
  augmentation.policy = std::make_shared<data::Policy>(data::parse_policy(
      data::policy_json({{{{{"brightness", 0.2, 0.5}, {"brightness", 1, 0.1}}}}}, {})));
  std::map<int, int> levels;
  for (int i = 0; i < 2000; ++i)
    ++levels[augment(Image(1, 1, 1), augmentation, Random(i)).samples()[0]];
  CHECK(levels.size() == 3);
  CHECK(std::abs(levels[51] - 1000) < 70);
  CHECK(std::abs(levels[255] - 200) < 45);
}

TEST_CASE("a policy of format 1 opens, and one that would not be replayed truly is refused") {
  const std::string file = R"({"tiny_ortho": {"format_version": 1, "short_side": 8}, "transform":
    {"__class_fullname__": "Compose", "p": 1, "transforms": [{"__class_fullname__": "OneOf", "p": 1, "transforms": [
    {"__class_fullname__": "Sequential", "p": 1, "transforms": [{"__class_fullname__": "OneOf", "p": 1, "transforms": [
    {"__class_fullname__": "RandomBrightnessContrast", "p": 0.3, "brightness_limit": [0, 0], "contrast_limit": [1.5, 1.5]},
    {"__class_fullname__": "NoOp", "p": 0.2}]}]}]}]}})";
  const data::Policy::Step step = data::parse_policy(file).sub_policies.at(0).at(0).at(0);
  CHECK(step.operation == "contrast");
  CHECK(step.amount == 2.5);
  CHECK(step.chance == 0.6);
  const auto changed = [&](const char* old, const char* with) {
    return data::parse_policy(text::replaced(file, old, with), "p.json");
  };
  CHECK_ERROR(changed("version\": 1", "version\": 2"),
              "cannot read p.json: it has format version 2");
  CHECK_ERROR(changed("[1.5, 1.5]", "[1, 2]"), "none of the 14 operations");
  CHECK_ERROR(changed("[1.5, 1.5]", "[50, 50]"), "from 0 to 10");
  CHECK_ERROR(changed("0.3", "-1"), "expected a p");
  CHECK_ERROR(changed("tiny_ortho", "other"), "not a policy that");
  CHECK_ERROR(changed("}]}]}]}]}}", ""), "cannot read p.json");
}

TEST_CASE("a policy may be as long as the limits, and no longer") {
  const auto reread = [](Index sub_policies, Index stages, Index steps) {
    const data::Policy::Stage stage(steps, {"horizontal-flip", 0, 0.001});
    data::Policy policy;
    policy.sub_policies.assign(sub_policies, data::Policy::SubPolicy(stages, stage));
    return data::parse_policy(policy_json(policy, {}));
  };
  CHECK(reread(1000, 1, 1).sub_policies.size() == 1000);
  CHECK(reread(1, 64, 1).sub_policies[0].size() == 64);
  CHECK(reread(1, 1, 99).sub_policies[0][0].size() == 99);  // and one choice of doing nothing
  CHECK_ERROR(reread(1001, 1, 1), "1001 sub-policies");
  CHECK_ERROR(reread(1, 65, 1), "65 stages");
  CHECK_ERROR(reread(1, 1, 100), "101 choices");
}
