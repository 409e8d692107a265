// Learning an augmentation policy from a dataset's training images, by Faster AutoAugment.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <vector>

#include "tiny_ortho/data/fitted_images.hpp"
#include "tiny_ortho/train/fit.hpp"
#include "tiny_ortho/train/policy_options.hpp"

namespace tiny_ortho::train {

struct PolicySearch {
  PolicySearchOptions options;  ///< with the rate that was used
  data::Policy start;           ///< the random one
  data::Policy policy;
  std::vector<GameLosses> epochs;  ///< their means
};

struct PolicySearchHooks {
  std::filesystem::path checkpoint = {};  ///< as in `FitHooks`
  std::function<void(const Progress&)> on_step = {};
  double save_every = usual_save_interval;
};

/// It looks at no validation or test image. The critic runs on `device`, in fp32.
TINY_ORTHO_API PolicySearch search_policy(const data::FittedImages& images,
                                          const PolicySearchOptions& options, std::uint64_t seed,
                                          Device device = Device::cpu,
                                          const PolicySearchHooks& hooks = {});

}  // namespace tiny_ortho::train

#ifndef TINY_ORTHO_COMPILED
#include "tiny_ortho/train/policy_search_impl.hpp"
#endif
