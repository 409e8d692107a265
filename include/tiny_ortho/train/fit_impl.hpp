#pragma once

#include <array>
#include <cmath>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tiny_ortho/autograd/backward.hpp"
#include "tiny_ortho/nn/loss.hpp"
#include "tiny_ortho/ops/replay.hpp"
#include "tiny_ortho/optim/clip.hpp"
#include "tiny_ortho/optim/optimizer.hpp"
#include "tiny_ortho/optim/schedule.hpp"
#include "tiny_ortho/train/checkpoint.hpp"
#include "tiny_ortho/train/fit.hpp"
#include "tiny_ortho/train/gradient_buckets.hpp"
#include "tiny_ortho/train/record.hpp"

namespace tiny_ortho::train {
namespace detail {

// The score of the batches so far.
class Tally {
 public:
  void add(const Tensor& logits, const Tensor& labels) {
    if (labels.count() == 0) return;
    const NoGrad no_grad;
    const std::vector<Index> truth = labels.to_vector<Index>();
    const std::vector<Index> predicted = argmax(logits, -1).to_vector<Index>();
    for (std::size_t i = 0; i < truth.size(); ++i) correct_ += predicted[i] == truth[i] ? 1 : 0;
    loss_ += cross_entropy(logits, labels).item() * static_cast<double>(truth.size());
    count_ += static_cast<double>(truth.size());
  }

  Score score(Team& team) const {
    std::array sums{loss_, correct_, count_};
    team.sum(sums);
    return {.loss = sums[0] / sums[2], .accuracy = sums[1] / sums[2]};
  }

 private:
  double loss_ = 0;
  double correct_ = 0;
  double count_ = 0;
};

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

inline StateDict copy_of(StateDict state) {
  for (auto& [name, tensor] : state) tensor = clone(tensor);
  return state;
}

class Trainer {
 public:
  Trainer(nn::Module& model, data::Loader& training, data::Loader& validation,
          const FitOptions& options, Team& team)
      : model_(model),
        team_(team),
        training_(training),
        validation_(validation),
        options_(options),
        parameters_(model.parameters()),
        device_(parameters_.at(0).device()),
        optimizer_(make_optimizer(parameters_, options)),
        schedule_(*optimizer_, schedule_for(options, training.batch_count())),
        history_{.criterion = options.keep},
        best_(copy_of(model.state_dict())) {
    if (team.size() > 1) buckets_.emplace(parameters_, team);
    loss_.smoothing = options.smoothing;
    if (options.smooth_over == "others") loss_.smooth_over = SmoothOver::other_classes;
    if (training.options().balance == data::Balance::weights) {
      const std::vector<Index> counts =
          training.inputs().dataset().class_counts(data::Split::train);
      loss_.class_weights = to(Tensor::from(data::class_weights(counts)), device_);
    }
  }

  const History& history() const { return history_; }

  bool is_done() const {
    if (history_.epochs.empty()) return false;
    const bool stalled = options_.patience > 0 && history_.epochs_since_best() >= options_.patience;
    return stalled || std::ssize(history_.epochs) >= options_.epochs;
  }

  void run_epoch(const FitHooks& hooks) {
    Epoch epoch;
    epoch.number = std::ssize(history_.epochs) + 1;
    // Seeding each epoch spares the checkpoint the state of the generator.
    manual_seed(data::random_for(data::Purpose::dropout, options_.seed).fork(epoch.number).bits());
    learn(epoch, hooks);
    if (buckets_) take_leaders_buffers();
    validate(epoch);
    history_.epochs.push_back(epoch);
    if (history_.epochs_since_best() == 0) best_ = copy_of(model_.state_dict());
  }

  void restore_best() {
    optimizer_->zero_grad();
    model_.load_state_dict(best_);
    model_.eval();
  }

  void save(const std::filesystem::path& path) const {
    Checkpoint checkpoint{.parts = {}, .epochs = history_.epochs, .record = record()};
    checkpoint.parts["model"] = model_.state_dict();
    checkpoint.parts["best"] = best_;
    checkpoint.parts["optimizer"] = optimizer_->state_dict();
    checkpoint.parts["schedule"] = schedule_.state_dict();
    checkpoint.parts["sampler"] = training_.sampler().state_dict();
    write_checkpoint(path, checkpoint);
  }

  void resume(const std::filesystem::path& path) {
    Checkpoint checkpoint = read_checkpoint(path, record());
    history_.epochs = checkpoint.epochs;
    model_.load_state_dict(checkpoint.parts["best"]);  // checks it, and brings it to the device
    best_ = copy_of(model_.state_dict());
    model_.load_state_dict(checkpoint.parts["model"]);
    optimizer_->load_state_dict(checkpoint.parts["optimizer"]);
    schedule_.load_state_dict(checkpoint.parts["schedule"]);
    training_.sampler().load_state_dict(checkpoint.parts["sampler"]);
  }

  // Ranks that differ would wait for each other for ever, or learn nonsense.
  void check_team() const {
    if (!buckets_) return;
    const std::string own =
        record() + record_line("the epoch to resume from", history_.epochs.size());
    const std::string change = first_change(team_.leaders_text(own), own);
    require(change.empty(), "rank ", team_.rank(),
            " does not see the files that rank 0 sees: ", change);
  }

 private:
  // One step, which reads nothing back, so that a GPU can replay it. It gives the logits.
  Tensor update(const Tensor& images, const Tensor& labels) {
    optimizer_->zero_grad();
    const Tensor logits = model_.forward(images);
    cross_entropy(logits, labels, loss_).backward();
    follow_gradients();
    return logits.detach();
  }

  // The same for a rank's part of the batch. Each part's mean loss counts by its share of the
  // weight.
  Tensor update_with_team(const Tensor& images, const Tensor& labels, BatchPart part) {
    const Tensor& weights = loss_.class_weights;
    const double own = weights.defined() && part.count > 0 ? sum(gather(weights, 0, labels)).item()
                                                           : static_cast<double>(part.count);
    std::array all{own};
    team_.sum(all);
    optimizer_->zero_grad();
    const BatchPartScope scope(part);
    const Tensor logits = part.count > 0 ? model_.forward(images) : images.detach();
    buckets_->backward(part.count > 0 ? cross_entropy(logits, labels, loss_) * (own / all[0])
                                      : Tensor());
    follow_gradients();
    return logits.detach();
  }

  void follow_gradients() {
    if (options_.clip > 0) optim::clip_grad_norm(parameters_, options_.clip);
    optimizer_->step();
  }

  // Each rank's batch norms have kept moments of their own. Adding zeros to rank 0's keeps their
  // bits.
  void take_leaders_buffers() {
    StateDict buffers = model_.state_dict();
    for (const auto& [name, parameter] : model_.named_parameters()) buffers.erase(name);
    for (const auto& [name, buffer] : buffers) {
      std::vector<double> values =
          team_.leads() ? buffer.to_vector<double>() : std::vector<double>(buffer.count());
      team_.sum(values);
      copy_values(buffer, Tensor::from(values, buffer.shape()));
    }
  }

  void learn(Epoch& epoch, const FitHooks& hooks) {
    model_.train();
    Tally tally;
    Progress progress{
        .epoch = epoch.number, .epochs = options_.epochs, .steps = training_.batch_count()};
    Tensor logits;
    Tensor labels;
    const auto finish_step = [&] {
      tally.add(logits, labels);
      progress.loss = tally.score(team_).loss;
      ++progress.step;
      stop_unless_finite(progress.loss, "training", epoch);
      if (hooks.on_step) hooks.on_step(progress);
    };
    for (const data::Batch& batch : training_) {
      // Reading a step's results waits for it, so the next batch is sent on its way first.
      const std::vector next{to(batch.images, device_), to(batch.labels, device_)};
      if (logits.defined()) finish_step();
      epoch.lr = schedule_.lr();
      logits = buckets_ ? update_with_team(next[0], next[1], training_.part(progress.step))
                        : update_(next)[0];
      labels = next[1];
      schedule_.step();
    }
    finish_step();
    epoch.training = tally.score(team_);
  }

  void validate(Epoch& epoch) {
    const NoGrad no_grad;
    model_.eval();
    Tally tally;
    for (const data::Batch& batch : validation_) {
      if (batch.labels.count() > 0)
        tally.add(infer_({to(batch.images, device_)})[0], to(batch.labels, device_));
    }
    epoch.validation = tally.score(team_);
    stop_unless_finite(epoch.validation.loss, "validation", epoch);
  }

  void stop_unless_finite(double loss, const char* split, const Epoch& epoch) {
    if (std::isfinite(loss)) return;
    restore_best();
    throw Diverged("the ", split, " loss became ", std::isnan(loss) ? "NaN" : "infinite",
                   " in epoch ", epoch.number, "; try a learning rate below ", options_.lr);
  }

  std::string record() const {
    const data::LoaderOptions& loading = training_.options();
    return record_settings(options_) + record_settings(loading.augmentation) +
           record_line("batch", loading.batch) + record_line("balance", loading.balance) +
           record_line("loader's seed", loading.seed) + record_line("precision", precision()) +
           record_policy(loading.augmentation.policy.get()) + record_data(training_.inputs());
  }

  nn::Module& model_;
  Team& team_;
  data::Loader& training_;
  data::Loader& validation_;
  FitOptions options_;
  std::vector<Tensor> parameters_;
  Device device_;
  std::unique_ptr<optim::Optimizer> optimizer_;
  optim::Schedule schedule_;
  Replayable update_{[this](const auto& in) { return std::vector{update(in[0], in[1])}; }};
  Replayable infer_{[this](const auto& in) { return std::vector{model_.forward(in[0])}; }};
  std::optional<GradientBuckets> buckets_;  // only in a team
  CrossEntropyOptions loss_;
  History history_;
  StateDict best_;  // the starting weights, until an epoch ends
};

}  // namespace detail

TINY_ORTHO_API History fit(nn::Module& model, data::Loader& training, data::Loader& validation,
                           const FitOptions& options, const FitHooks& hooks) {
  options.check();
  require(training.split() == data::Split::train && validation.split() == data::Split::validation,
          "fit: expected loaders of the train and validation splits, got ", training.split(),
          " and ", validation.split());

  Team& team = *hooks.team;
  for (const data::LoaderOptions& loading : {training.options(), validation.options()}) {
    require(loading.rank == team.rank() && loading.ranks == team.size(),
            "fit: a loader is for rank ", loading.rank, " of ", loading.ranks,
            ", but this is rank ", team.rank(), " of ", team.size());
  }

  detail::Trainer trainer(model, training, validation, options, team);
  if (exists(hooks.checkpoint)) trainer.resume(hooks.checkpoint);
  trainer.check_team();
  while (!trainer.is_done()) {
    trainer.run_epoch(hooks);
    // The hook comes first: whatever it writes is then never older than the checkpoint.
    if (hooks.on_epoch) hooks.on_epoch(trainer.history());
    if (hooks.goes_on && !hooks.goes_on(trainer.history())) break;
    if (!hooks.checkpoint.empty() && team.leads()) trainer.save(hooks.checkpoint);
  }
  trainer.restore_best();
  return trainer.history();
}

}  // namespace tiny_ortho::train
