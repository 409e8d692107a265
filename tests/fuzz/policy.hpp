// Augmentation policies.
#pragma once

#include "target.hpp"
#include "tiny_ortho/data/policy_impl.hpp"

namespace fuzz::policy {

inline Seeds seeds() {
  Seeds files{stored_file("policy-1.json")};
  for (const data::Operation& operation : data::operations) {
    const data::Policy policy{{{{{operation.name, operation.mild.high, 0.5}}}}};
    files.push_back(data::albumentations::file_of(policy, {}).dump());
  }
  return files;
}

inline void parse(std::string_view input) {
  const data::Policy policy = data::parse_policy(input);
  expect(!policy.sub_policies.empty(), "there is a sub-policy to draw");
  for (const data::Policy::SubPolicy& sub_policy : policy.sub_policies) {
    for (const data::Policy::Stage& stage : sub_policy) {
      double total = 0;
      for (const auto& [operation, amount, chance] : stage) {
        expect(std::isfinite(amount) && chance >= 0, "a step can be replayed");
        total += chance;
      }
      expect(total < 1 + 1e-9, "a stage's chances add up to 1 at most");
    }
  }
  data::policy_json(policy, {});
}

}  // namespace fuzz::policy
