// A learned augmentation policy, its file, and its replay in training.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tiny_ortho/core/linkage.hpp"
#include "tiny_ortho/core/random.hpp"
#include "tiny_ortho/models/preprocessing.hpp"

namespace tiny_ortho::data {

/// Each image goes through one sub-policy, and through at most one step of each of its stages.
struct Policy {
  struct Step {
    std::string operation;  ///< as named in operations.hpp
    double amount = 0;
    double chance = 0;  ///< those of a stage add up to 1 at most
  };
  using Stage = std::vector<Step>;
  using SubPolicy = std::vector<Stage>;

  std::vector<SubPolicy> sub_policies;
};

/// One random variant of an 8-bit image. The same `random` gives the same variant.
TINY_ORTHO_API Image replay(const Policy& policy, const Image& image, Random random);

/// In the format of Albumentations 2, between the steps that fit and normalise an image.
TINY_ORTHO_API std::string policy_json(const Policy& policy, const Preprocessing& preprocessing);
/// It refuses whatever it would not replay as Albumentations does. `name` is for error messages.
TINY_ORTHO_API Policy parse_policy(std::string_view json, const std::string& name = "a policy");

}  // namespace tiny_ortho::data

#ifndef TINY_ORTHO_COMPILED
#include "tiny_ortho/data/policy_impl.hpp"
#endif
