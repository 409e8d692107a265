#pragma once

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "tiny_ortho/train/checkpoint.hpp"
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
    found_.start = found_.policy = policy_.hardened();
  }

  const PolicySearch& found() const { return found_; }

  void run_epoch(const PolicySearchHooks& hooks) {
    Progress progress{.epoch = std::ssize(found_.epochs) + 1,
                      .epochs = found_.options.epochs,
                      .steps = sampler_.batch_count()};
    const Random random = data::random_for(data::Purpose::searching, seed_).fork(progress.epoch);
    GameLosses means;
    for (const std::vector<Index>& batch : sampler_.next_epoch()) {
      ++progress.step;
      if (batch.size() >= 4) {  // only the last can have fewer
        const GameLosses losses = play(batch, random.fork(progress.step));
        for (const auto field : fields) {
          means.*field += (losses.*field - means.*field) / static_cast<double>(progress.step);
          if (!std::isfinite(means.*field))
            throw Diverged("the policy search's losses are no longer finite in epoch ",
                           progress.epoch, "; try a critic-lr below ", found_.options.critic_lr);
        }
      }
      progress.loss = means.augmented_class;
      if (hooks.on_step) hooks.on_step(progress);
    }
    found_.epochs.push_back(means);
    found_.policy = policy_.hardened();
  }

  void save(const std::filesystem::path& path) {
    std::vector<double> figures;
    for (const GameLosses& epoch : found_.epochs) {
      for (const auto field : fields) figures.push_back(epoch.*field);
    }
    write_checkpoint(path, {.parts = {{"policy", policy_.state_dict()},
                                      {"critic", critic_.state_dict()},
                                      {"policy_optimizer", game_.policy_optimizer().state_dict()},
                                      {"critic_optimizer", game_.critic_optimizer().state_dict()},
                                      {"sampler", sampler_.state_dict()},
                                      {"epochs", {{"figures", Tensor::from(figures)}}}},
                            .epochs = {},
                            .record = record()});
  }

  void resume(const std::filesystem::path& path) {
    Checkpoint checkpoint = read_checkpoint(path, record());
    policy_.load_state_dict(checkpoint.parts["policy"]);
    critic_.load_state_dict(checkpoint.parts["critic"]);
    game_.policy_optimizer().load_state_dict(checkpoint.parts["policy_optimizer"]);
    game_.critic_optimizer().load_state_dict(checkpoint.parts["critic_optimizer"]);
    sampler_.load_state_dict(checkpoint.parts["sampler"]);
    const std::vector<double> figures = checkpoint.parts["epochs"]["figures"].to_vector<double>();
    for (std::span left = figures; left.size() >= 4; left = left.subspan(4))
      found_.epochs.push_back({left[0], left[1], left[2], left[3]});
    found_.policy = policy_.hardened();
  }

 private:
  static constexpr double GameLosses::*fields[] = {&GameLosses::distance, &GameLosses::penalty,
                                                   &GameLosses::real_class,
                                                   &GameLosses::augmented_class};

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
};

}  // namespace detail

TINY_ORTHO_API PolicySearch search_policy(const data::FittedImages& images,
                                          const PolicySearchOptions& options, std::uint64_t seed,
                                          Device device, const PolicySearchHooks& hooks) {
  options.check();
  const PrecisionScope precision(DType::fp32);
  const DeviceScope on_the_host(Device::cpu);
  manual_seed(data::random_for(data::Purpose::searching, seed).bits());
  detail::PolicySearcher searcher(images, options, seed, device);
  if (exists(hooks.checkpoint)) searcher.resume(hooks.checkpoint);
  while (std::ssize(searcher.found().epochs) < options.epochs) {
    searcher.run_epoch(hooks);
    if (!hooks.checkpoint.empty()) searcher.save(hooks.checkpoint);
  }
  return searcher.found();
}

}  // namespace tiny_ortho::train
