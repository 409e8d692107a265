#pragma once

#include <algorithm>
#include <cmath>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "tiny_ortho/train/checkpointer.hpp"
#include "tiny_ortho/train/memory.hpp"
#include "tiny_ortho/train/policy_game.hpp"
#include "tiny_ortho/train/policy_search.hpp"
#include "tiny_ortho/train/record.hpp"

namespace tiny_ortho::train {
namespace detail {

inline bool is_grey(const Image& image) {
  const auto levels = image.samples();
  for (std::size_t i = 0; i < levels.size(); ++i) {
    if (levels[i] != levels[i - i % image.channels()]) return false;
  }
  return true;
}

class PolicySearcher {
 public:
  PolicySearcher(const data::FittedImages& images, const PolicySearchOptions& options,
                 std::uint64_t seed, Device device)
      : images_(images),
        seed_(seed),
        sampler_(images.dataset().members(data::Split::train),
                 {.batch = options.batch, .seed = seed}),
        is_grey_(
            std::ranges::all_of(sampler_.samples(), [&](Index i) { return is_grey(images[i]); })),
        found_{.options = with_rate(options), .start = {}, .policy = {}, .epochs = {}},
        policy_(options, is_grey_),
        critic_(std::ssize(images.dataset().classes.names), options.critic_width),
        game_(policy_, (critic_.to(device), critic_), images.preprocessing(), found_.options) {
    require(sampler_.sample_count() >= 4, "autoaugment: it needs 4 training images, but has ",
            sampler_.sample_count());
    found_.start = policy_.hardened();
  }

  PolicySearch run(const PolicySearchHooks& hooks) {
    Checkpointer checkpointer(hooks.checkpoint, hooks.save_every, [this] { return state(); });
    if (exists(hooks.checkpoint)) resume(read_checkpoint(hooks.checkpoint, record()));
    while (std::ssize(found_.epochs) < found_.options.epochs) {
      const std::vector<std::vector<Index>> batches = sampler_.next_epoch();
      while (step_ < std::ssize(batches)) {
        const Progress progress = take_step(batches[step_]);
        if (hooks.on_step) hooks.on_step(progress);
        checkpointer.after_step();
      }
      found_.epochs.push_back(std::exchange(means_, {}));
      step_ = 0;
      checkpointer.save();
    }
    found_.policy = policy_.hardened();
    return found_;
  }

 private:
  static constexpr double GameLosses::*fields[] = {&GameLosses::distance, &GameLosses::penalty,
                                                   &GameLosses::real_class,
                                                   &GameLosses::augmented_class};

  Progress take_step(const std::vector<Index>& batch) {
    const Index epoch = std::ssize(found_.epochs) + 1;
    ++step_;
    if (batch.size() >= 4) {  // only the last can have fewer
      const GameLosses losses =
          play(batch, data::random_for(data::Purpose::searching, seed_).fork(epoch).fork(step_));
      for (const auto field : fields) {
        means_.*field += (losses.*field - means_.*field) / static_cast<double>(step_);
        if (!std::isfinite(means_.*field))
          throw Diverged("the policy search's losses are no longer finite in epoch ", epoch,
                         "; try a critic-lr below ", found_.options.critic_lr);
      }
    }
    return {epoch, found_.options.epochs, step_, sampler_.batch_count(), means_.augmented_class};
  }

  static std::vector<double> figures_of(const std::vector<GameLosses>& epochs) {
    std::vector<double> figures;
    for (const GameLosses& epoch : epochs) {
      for (const auto field : fields) figures.push_back(epoch.*field);
    }
    return figures;
  }

  static GameLosses losses_in(std::span<const double> figures) {
    return {figures[0], figures[1], figures[2], figures[3]};
  }

  Checkpoint state() {
    return {.parts = {{"policy", policy_.state_dict()},
                      {"critic", critic_.state_dict()},
                      {"policy_optimizer", game_.policy_optimizer().state_dict()},
                      {"critic_optimizer", game_.critic_optimizer().state_dict()},
                      {"sampler", sampler_.state_dict()},
                      {"epochs", {{"figures", Tensor::from(figures_of(found_.epochs))}}}},
            .epochs = {},
            .record = record(),
            .step = step_,
            .tally = figures_of({means_})};
  }

  void resume(Checkpoint checkpoint) {
    policy_.load_state_dict(checkpoint.parts["policy"]);
    critic_.load_state_dict(checkpoint.parts["critic"]);
    game_.policy_optimizer().load_state_dict(checkpoint.parts["policy_optimizer"]);
    game_.critic_optimizer().load_state_dict(checkpoint.parts["critic_optimizer"]);
    sampler_.load_state_dict(checkpoint.parts["sampler"]);
    const std::vector<double> figures = checkpoint.parts["epochs"]["figures"].to_vector<double>();
    for (std::span left = figures; left.size() >= 4; left = left.subspan(4))
      found_.epochs.push_back(losses_in(left));
    step_ = checkpoint.step;
    if (step_ == 0) return;
    means_ = losses_in(checkpoint.tally_of(4));
    sampler_.repeat_epoch();
  }

  // Adam moves a parameter by about its rate, and only in the steps that try its sub-policy. At
  // 0.001, a small dataset's policy would stay the random one that it started as.
  PolicySearchOptions with_rate(PolicySearchOptions options) const {
    const auto tries = static_cast<double>(options.epochs * sampler_.batch_count() *
                                           std::min(options.chunks, options.batch / 2));
    if (options.lr == 0)
      options.lr = std::clamp(8 * static_cast<double>(options.sub_policies) / tries, 1e-3, 0.1);
    return options;
  }

  GameLosses play(const std::vector<Index>& batch, const Random& random) {
    std::vector<Tensor> levels;
    std::vector<Index> labels;
    for (const Index sample : batch) {
      const Tensor own = data::levels_of(images_[sample]);
      levels.push_back(is_grey_ ? slice(own, 3, 0, 1) : expand(own, own.shape().with(3, 3)));
      labels.push_back(images_.dataset().samples[sample].label);
    }
    return game_.step(cat(levels), Tensor::from(labels), random);
  }

  std::string record() const {
    return record_settings(found_.options) + record_line("seed", seed_) + record_data(images_);
  }

  const data::FittedImages& images_;
  std::uint64_t seed_;
  data::Sampler sampler_;
  bool is_grey_;
  PolicySearch found_;
  RelaxedPolicy policy_;
  Critic critic_;
  PolicyGame game_;
  Index step_ = 0;  // of the present epoch
  GameLosses means_;
};

// The critic's step takes the most, since it keeps three passes and the tape of a gradient.
inline MemoryNeed memory_of_search(const data::FittedImages& images,
                                   const PolicySearchOptions& options) {
  const auto bytes_for = [options, shape = images.shape()](Index batch) {
    return models::peak_bytes([&] {
      Critic critic(2, options.critic_width);
      const Tensor half = zeros(shape.inserting(0, batch / 2));
      const Tensor distance = mean(critic.forward(half)) - mean(critic.forward(half));
      (distance + gradient_penalty(critic, half, half, Random(0))).backward();
    });
  };
  return {.job = join_text("a policy search in batches of ", options.batch),
          .bytes_for = bytes_for,
          .samples = std::clamp<Index>(std::ssize(images.dataset().members(data::Split::train)), 4,
                                       options.batch),
          .fewest = 4,
          .advice = [](Index batch) {
            return join_text("--batch ", batch,
                             " would fit, or in a training, --policy-search batch=", batch);
          }};
}

}  // namespace detail

TINY_ORTHO_API PolicySearch search_policy(const data::FittedImages& images,
                                          const PolicySearchOptions& options, std::uint64_t seed,
                                          Device device, const PolicySearchHooks& hooks) {
  options.check();
  const PrecisionScope precision(DType::fp32);
  const DeviceScope on_the_host(Device::cpu);
  detail::memory_of_search(images, options).check(room_for_tensors(device));
  manual_seed(data::random_for(data::Purpose::searching, seed).bits());
  return detail::PolicySearcher(images, options, seed, device).run(hooks);
}

}  // namespace tiny_ortho::train
