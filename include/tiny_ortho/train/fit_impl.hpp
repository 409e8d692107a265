#pragma once

#include <cmath>
#include <filesystem>
#include <memory>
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
#include "tiny_ortho/train/record.hpp"

namespace tiny_ortho::train {
namespace detail {

// The score of the batches so far.
class Tally {
 public:
  void add(const Tensor& logits, const Tensor& labels) {
    const NoGrad no_grad;
    const std::vector<Index> truth = labels.to_vector<Index>();
    const std::vector<Index> predicted = argmax(logits, -1).to_vector<Index>();
    for (std::size_t i = 0; i < truth.size(); ++i) correct_ += predicted[i] == truth[i] ? 1 : 0;
    loss_ += cross_entropy(logits, labels).item() * static_cast<double>(truth.size());
    count_ += static_cast<double>(truth.size());
  }

  Score score() const { return {.loss = loss_ / count_, .accuracy = correct_ / count_}; }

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

// A line for every image, so that a refusal to resume can name the one that changed.
inline std::string record_data(const data::Inputs& images) {
  const data::Dataset& dataset = images.dataset();
  std::string record;
  for (Index i = 0; i < std::ssize(dataset.samples); ++i) {
    const data::Sample& sample = dataset.samples[i];
    record += record_line(
        "image " + toml_string(sample.file),
        join_text(sample.split, ": class ", sample.label, ": pixels ", images.fingerprint(i)));
  }
  return record;
}

class Trainer {
 public:
  Trainer(nn::Module& model, data::Loader& training, data::Loader& validation,
          const FitOptions& options)
      : model_(model),
        training_(training),
        validation_(validation),
        options_(options),
        parameters_(model.parameters()),
        device_(parameters_.at(0).device()),
        optimizer_(make_optimizer(parameters_, options)),
        schedule_(*optimizer_, schedule_for(options, training.batch_count())),
        history_{.criterion = options.keep},
        best_(copy_of(model.state_dict())) {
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
    Checkpoint checkpoint = read_checkpoint(path);
    const std::string change = first_change(checkpoint.record, record());
    require(change.empty(), "cannot resume from ", path.string(), ": ", change);
    history_.epochs = checkpoint.epochs;
    model_.load_state_dict(checkpoint.parts["best"]);  // checks it, and brings it to the device
    best_ = copy_of(model_.state_dict());
    model_.load_state_dict(checkpoint.parts["model"]);
    optimizer_->load_state_dict(checkpoint.parts["optimizer"]);
    schedule_.load_state_dict(checkpoint.parts["schedule"]);
    training_.sampler().load_state_dict(checkpoint.parts["sampler"]);
  }

 private:
  // One step, which reads nothing back, so that a GPU can replay it. It gives the logits.
  Tensor update(const Tensor& images, const Tensor& labels) {
    optimizer_->zero_grad();
    const Tensor logits = model_.forward(images);
    cross_entropy(logits, labels, loss_).backward();
    if (options_.clip > 0) optim::clip_grad_norm(parameters_, options_.clip);
    optimizer_->step();
    return logits.detach();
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
      progress.loss = tally.score().loss;
      ++progress.step;
      stop_unless_finite(progress.loss, "training", epoch);
      if (hooks.on_step) hooks.on_step(progress);
    };
    for (const data::Batch& batch : training_) {
      // Reading a step's results waits for it, so the next batch is sent on its way first.
      const std::vector next{to(batch.images, device_), to(batch.labels, device_)};
      if (logits.defined()) finish_step();
      epoch.lr = schedule_.lr();
      logits = update_(next)[0];
      labels = next[1];
      schedule_.step();
    }
    finish_step();
    epoch.training = tally.score();
  }

  void validate(Epoch& epoch) {
    const NoGrad no_grad;
    model_.eval();
    Tally tally;
    for (const data::Batch& batch : validation_) {
      tally.add(infer_({to(batch.images, device_)})[0], to(batch.labels, device_));
    }
    epoch.validation = tally.score();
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
           record_data(training_.inputs());
  }

  nn::Module& model_;
  data::Loader& training_;
  data::Loader& validation_;
  FitOptions options_;
  std::vector<Tensor> parameters_;
  Device device_;
  std::unique_ptr<optim::Optimizer> optimizer_;
  optim::Schedule schedule_;
  Replayable update_{[this](const auto& in) { return std::vector{update(in[0], in[1])}; }};
  Replayable infer_{[this](const auto& in) { return std::vector{model_.forward(in[0])}; }};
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

  detail::Trainer trainer(model, training, validation, options);
  if (exists(hooks.checkpoint)) trainer.resume(hooks.checkpoint);
  while (!trainer.is_done()) {
    trainer.run_epoch(hooks);
    // The hook comes first: whatever it writes is then never older than the checkpoint.
    if (hooks.on_epoch) hooks.on_epoch(trainer.history());
    if (!hooks.checkpoint.empty()) trainer.save(hooks.checkpoint);
  }
  trainer.restore_best();
  return trainer.history();
}

}  // namespace tiny_ortho::train
