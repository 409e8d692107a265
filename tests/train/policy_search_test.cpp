#include "tiny_ortho/train/policy_search.hpp"

#include <doctest/doctest.h>

#include "scratch_folder.hpp"
#include "tensor_checks.hpp"
#include "tiny_ortho/ortho/angle_phantom.hpp"
#include "tiny_ortho/ortho/suture_phantom.hpp"

using namespace tiny_ortho;

namespace {

const train::PolicySearchOptions small_search{
    .epochs = 2, .batch = 8, .sub_policies = 3, .stages = 2, .critic_width = 4};

std::string searched(const data::Dataset& dataset, const train::PolicySearchHooks& hooks = {}) {
  return policy_json(search_policy(data::FittedImages(dataset, {.width = 24, .height = 16}),
                                   small_search, 0, Device::cpu, hooks)
                         .policy,
                     {});
}

}  // namespace

TEST_CASE("a policy search sees only training images, and resumes to the same bits") {
  data::Dataset dataset = ortho::angle_phantoms({6, 6, 6}, 16, 0);
  const std::string expected = searched(dataset);
  dataset = ortho::angle_phantoms({8, 8, 8}, 16, 0);
  for (std::size_t i = 18; i < 24; ++i)
    dataset.samples[i].split = i % 2 == 0 ? data::Split::test : data::Split::validation;

  const ScratchFolder scratch;
  const auto stop_in_second_epoch = [](const train::Progress& at) {
    require(at.epoch == 1, "stopped");
  };
  CHECK_ERROR(searched(dataset, {scratch / "state", stop_in_second_epoch}), "stopped");
  CHECK(searched(dataset, {scratch / "state",
                           [](const train::Progress& at) { CHECK(at.epoch == 2); }}) == expected);
  dataset.samples[0].label = 1;
  CHECK_ERROR(searched(dataset, {scratch / "state"}), "phantom-0");
}

TEST_CASE("grey images are never tinted") {
  CHECK(searched(ortho::suture_phantoms({.per_stage = 2, .size = 24})).find("RGBShift") ==
        std::string::npos);
  CHECK(searched(ortho::angle_phantoms({3, 3, 3}, 16, 0)).find("RGBShift") != std::string::npos);
}
