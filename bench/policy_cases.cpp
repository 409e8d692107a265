// One step of Faster AutoAugment, with the published policy and critic, on colour images.
#include "cases.hpp"
#include "tiny_ortho/train/policy_game.hpp"

namespace bench {

using namespace tiny_ortho;

Work policy_search_work(Index batch, Index side, DType precision) {
  require(precision == DType::fp32, "autoaugment: it runs only in fp32");
  train::PolicySearchOptions options = train::PolicySearchOptions::published();
  options.batch = batch;
  options.check();
  const auto critic = std::make_shared<train::Critic>(3, options.critic_width);
  const DeviceScope on_the_host(Device::cpu);
  const auto policy = std::make_shared<train::RelaxedPolicy>(options, false);
  const auto game = std::make_shared<train::PolicyGame>(*policy, *critic, Preprocessing(), options);
  return {[policy, critic, game, images = uniform({batch, side, side, 3}),
           labels = zeros({batch}, DType::int64), steps = 0]() mutable {
    const DeviceScope scope(Device::cpu);
    game->step(images, labels, Random(steps++));
  }};
}

}  // namespace bench
