// One step of Faster AutoAugment. A critic learns to tell augmented images from real ones, and to
// classify the real ones. The policy then learns to fool it, while each image keeps its class.
#pragma once

#include <vector>

#include "tiny_ortho/models/resnet.hpp"
#include "tiny_ortho/nn/loss.hpp"
#include "tiny_ortho/optim/optimizer.hpp"
#include "tiny_ortho/train/relaxed_policy.hpp"

namespace tiny_ortho::train {

/// A ResNet-18 with two heads.
class Critic : public nn::Module {
 public:
  struct Verdict {
    Tensor logits;
    Tensor realness;  ///< [batch, 1], on no fixed scale
  };

  Critic(Index classes, Index width)
      : body_(add<models::ResNetBody>(
            "", models::ResNetConfig{.depths = {2, 2, 2, 2}, .width = width}, 1e-5)),
        classes_(add<nn::Linear>("fc", body_.channels(), classes)),
        hidden_(add<nn::Linear>("hidden", body_.channels(), body_.channels())),
        realness_(add<nn::Linear>("realness", body_.channels(), 1)) {}

  Verdict judge(const Tensor& images) {
    const Tensor features = global_avg_pool(body_(images));
    return {classes_(features), realness_(linear(features, hidden_, {Activation::relu}))};
  }
  Tensor forward(const Tensor& images) override { return judge(images).realness; }

 private:
  models::ResNetBody& body_;
  nn::Linear& classes_;
  nn::Linear& hidden_;
  nn::Linear& realness_;
};

/// The mean of (‖∂critic/∂pixel‖ - 1)², somewhere between each real image and an augmented one:
/// Gulrajani et al., "Improved Training of Wasserstein GANs", 2017. As in Faster AutoAugment, the
/// norm is over one pixel's channels. Its own gradient is a gradient of a gradient.
inline Tensor gradient_penalty(nn::Module& critic, const Tensor& real, const Tensor& augmented,
                               Random random) {
  std::vector<double> lots(real.size(0));
  for (double& lot : lots) lot = random.uniform();
  const Tensor share =
      to(to(Tensor::from(lots, {real.size(0), 1, 1, 1}), real.dtype()), real.device());
  const Tensor between = (augmented + share * (real - augmented)).detach().set_requires_grad();
  const Tensor slope = grad(sum(critic.forward(between)), {between}, {.create_graph = true})[0];
  const Tensor length = sqrt(sum(square(slope), -1) + 1e-24);  // the root has no slope at 0
  return mean(square(length - 1));
}

class PolicyGame {
 public:
  /// The policy's rate must be given.
  PolicyGame(RelaxedPolicy& policy, Critic& critic, const Preprocessing& input,
             const PolicySearchOptions& options)
      : policy_(policy),
        critic_(critic),
        options_(options),
        device_(critic.parameters()[0].device()),
        mean_(Tensor::from<float>({input.mean.begin(), input.mean.end()})),
        deviation_(Tensor::from<float>({input.deviation.begin(), input.deviation.end()})),
        policy_optimizer_(policy.parameters(), {.lr = options.lr, .beta1 = 0}),
        critic_optimizer_(critic.parameters(), {.lr = options.critic_lr, .beta1 = 0}) {}

  /// For CPU images with levels from 0 to 1. The first half is augmented, and the second stays
  /// real.
  GameLosses step(const Tensor& images, const Tensor& labels, const Random& random) {
    const Index half = images.size(0) / 2;
    const auto part = [&](const Tensor& x, Index which) {
      return slice(x, 0, which * half, (which + 1) * half);
    };
    const Tensor classes = to(labels, device_);
    GameLosses losses = teach_critic(part(images, 0), part(images, 1), part(classes, 1), random);
    losses.augmented_class = teach_policy(part(images, 0), part(classes, 0), random.fork(2));
    return losses;
  }

  optim::Adam& policy_optimizer() { return policy_optimizer_; }
  optim::Adam& critic_optimizer() { return critic_optimizer_; }

 private:
  // Grey becomes three channels here.
  Tensor as_input(const Tensor& levels) const { return to((levels - mean_) / deviation_, device_); }

  GameLosses teach_critic(const Tensor& to_augment, const Tensor& to_keep, const Tensor& labels,
                          const Random& random) {
    const Tensor real = as_input(to_keep);
    const Tensor augmented = [&] {
      const NoGrad no_grad;
      return as_input(policy_.augment(to_augment, random.fork(0)));
    }();
    const auto [logits, realness] = critic_.judge(real);
    const Tensor task = cross_entropy(logits, labels);
    const Tensor distance = mean(realness) - mean(critic_.forward(augmented));
    const Tensor penalty = gradient_penalty(critic_, real, augmented, random.fork(1));
    critic_optimizer_.zero_grad();
    (options_.task_weight * task - distance + options_.penalty_weight * penalty).backward();
    critic_optimizer_.step();
    return {.distance = distance.item(), .penalty = penalty.item(), .real_class = task.item()};
  }

  double teach_policy(const Tensor& to_augment, const Tensor& labels, const Random& random) {
    const Tensor augmented = as_input(policy_.augment(to_augment, random));
    const auto [logits, realness] = critic_.judge(augmented);
    const Tensor task = cross_entropy(logits, labels);
    // In two stages, so that the critic's weights get no gradient.
    const Tensor at_images = grad(options_.task_weight * task - mean(realness), {augmented})[0];
    policy_optimizer_.zero_grad();
    backward(augmented, {.seed = at_images});
    policy_optimizer_.step();
    policy_.keep_in_range();
    return task.item();
  }

  RelaxedPolicy& policy_;
  Critic& critic_;
  PolicySearchOptions options_;
  Device device_;
  Tensor mean_;
  Tensor deviation_;
  optim::Adam policy_optimizer_;
  optim::Adam critic_optimizer_;
};

}  // namespace tiny_ortho::train
