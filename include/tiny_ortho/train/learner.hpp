// One step of learning: an optimiser and its schedule, as `FitOptions` describes them.
#pragma once

#include <cmath>
#include <memory>
#include <vector>

#include "tiny_ortho/nn/module.hpp"
#include "tiny_ortho/optim/clip.hpp"
#include "tiny_ortho/optim/optimizer.hpp"
#include "tiny_ortho/optim/schedule.hpp"
#include "tiny_ortho/train/checkpoint.hpp"
#include "tiny_ortho/train/options.hpp"

namespace tiny_ortho::train::detail {

inline std::unique_ptr<optim::Optimizer> make_optimizer(const std::vector<Tensor>& parameters,
                                                        const FitOptions& options) {
  if (options.optimizer == "sgd") {
    return std::make_unique<optim::Sgd>(parameters,
                                        optim::SgdOptions{.lr = options.lr,
                                                          .momentum = options.momentum,
                                                          .weight_decay = options.weight_decay,
                                                          .decay_vectors = false});
  }
  const optim::AdamOptions adam{
      .lr = options.lr, .weight_decay = options.weight_decay, .decay_vectors = false};
  if (options.optimizer == "adam") return std::make_unique<optim::Adam>(parameters, adam);
  return std::make_unique<optim::AdamW>(parameters, adam);
}

inline optim::ScheduleOptions schedule_for(const FitOptions& options, Index steps_per_epoch) {
  const Index steps = options.epochs * steps_per_epoch;
  return {.decay = options.schedule == "cosine" ? optim::Decay::cosine : optim::Decay::none,
          .steps = steps,
          .warmup_steps = std::llround(options.warmup * static_cast<double>(steps))};
}

struct Learner {
  Learner(const nn::Module& model, const FitOptions& options, Index steps_per_epoch)
      : parameters(model.parameters()),
        clip(options.clip),
        optimizer(make_optimizer(parameters, options)),
        schedule(*optimizer, schedule_for(options, steps_per_epoch)) {}

  void follow_gradients() const {
    if (clip > 0) optim::clip_grad_norm(parameters, clip);
    optimizer->step();
  }

  void save_in(Checkpoint& checkpoint) const {
    checkpoint.parts["optimizer"] = optimizer->state_dict();
    checkpoint.parts["schedule"] = schedule.state_dict();
  }

  void resume_from(Checkpoint& checkpoint) {
    optimizer->load_state_dict(checkpoint.parts["optimizer"]);
    schedule.load_state_dict(checkpoint.parts["schedule"]);
  }

  std::vector<Tensor> parameters;
  double clip;
  std::unique_ptr<optim::Optimizer> optimizer;
  optim::Schedule schedule;
};

}  // namespace tiny_ortho::train::detail
