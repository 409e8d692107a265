#pragma once

#include <algorithm>
#include <string>

#include "tiny_ortho/data/albumentations_impl.hpp"
#include "tiny_ortho/data/filters.hpp"
#include "tiny_ortho/data/operations.hpp"
#include "tiny_ortho/data/policy.hpp"

namespace tiny_ortho::data {

TINY_ORTHO_API Image replay(const Policy& policy, const Image& image, Random random) {
  const DeviceScope on_the_host(Device::cpu);
  Tensor levels = levels_of(image);
  for (const Policy::Stage& stage :
       policy.sub_policies.at(random.below(std::ssize(policy.sub_policies)))) {
    double lot = random.uniform();
    const auto step = std::ranges::find_if(
        stage, [&](const Policy::Step& each) { return (lot -= each.chance) < 0; });
    if (step == stage.end()) continue;
    levels = clamp(find_operation(step->operation)
                       .apply(levels, full({}, step->amount), Random(random.bits())),
                   0, 1);
  }
  Image result(image.width(), image.height(), static_cast<int>(levels.size(3)));
  std::ranges::transform(levels.to_vector(), result.samples().begin(),
                         [](double level) { return to_level(255 * level); });
  return result;
}

TINY_ORTHO_API std::string policy_json(const Policy& policy, const Preprocessing& preprocessing) {
  return albumentations::file_of(policy, preprocessing).dump(1) + "\n";
}

TINY_ORTHO_API Policy parse_policy(std::string_view json, const std::string& name) {
  return tiny_ortho::detail::naming_file("read", name, [&] {
    return albumentations::policy_in(tiny_ortho::detail::parse_json(json));
  });
}

}  // namespace tiny_ortho::data
