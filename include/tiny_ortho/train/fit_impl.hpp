#pragma once

#include <array>
#include <cmath>
#include <filesystem>
#include <string>
#include <vector>

#include "tiny_ortho/ops/replay.hpp"
#include "tiny_ortho/train/checkpointer.hpp"
#include "tiny_ortho/train/fit.hpp"
#include "tiny_ortho/train/gradient_step.hpp"
#include "tiny_ortho/train/learner.hpp"
#include "tiny_ortho/train/record.hpp"

namespace tiny_ortho::train {
namespace detail {

// The score of the batches so far, over all ranks.
struct Tally {
  double loss = 0;
  double correct = 0;
  double count = 0;

  void add(const Tensor& logits, const Tensor& labels, Team& team) {
    std::array<double, 3> sums{};
    if (labels.count() > 0) {
      const NoGrad no_grad;
      const std::vector<Index> truth = labels.to_vector<Index>();
      const std::vector<Index> predicted = argmax(logits, -1).to_vector<Index>();
      sums[2] = static_cast<double>(truth.size());
      sums[0] = cross_entropy(logits, labels).item() * sums[2];
      for (std::size_t i = 0; i < truth.size(); ++i) sums[1] += predicted[i] == truth[i] ? 1 : 0;
    }
    team.sum(sums);
    *this = {loss + sums[0], correct + sums[1], count + sums[2]};
  }

  Score score() const { return {.loss = loss / count, .accuracy = correct / count}; }
};

inline StateDict copy_of(StateDict state) {
  for (auto& [name, tensor] : state) tensor = clone(tensor);
  return state;
}

class Trainer {
 public:
  Trainer(nn::Module& model, data::Loader& training, data::Loader& validation,
          const FitOptions& options, const FitHooks& hooks)
      : model_(model),
        team_(*hooks.team),
        training_(training),
        validation_(validation),
        options_(options),
        hooks_(hooks),
        record_(record()),
        device_(model.parameters().at(0).device()),
        learner_(model, options, training.batch_count()),
        gradient_step_(model, loss_options(), options.micro_batch, team_),
        history_{.criterion = options.keep},
        best_(copy_of(model.state_dict())),
        checkpointer_(
            hooks.checkpoint, hooks.save_every, [this] { return state(); }, team_) {}

  History run() {
    if (exists(hooks_.checkpoint)) resume();
    if (team_.size() > 1) check_team();
    while (!is_done()) {
      run_epoch();
      // The hook comes first: whatever it writes is then never older than the checkpoint.
      if (hooks_.on_epoch) hooks_.on_epoch(history_);
      if (hooks_.goes_on && !hooks_.goes_on(history_)) break;
      checkpointer_.save();
    }
    restore_best();
    return history_;
  }

 private:
  // How far the present epoch has come.
  struct UnderWay {
    Index step = 0;
    double lr = 0;
    Tally tally;
  };

  Index epoch_number() const { return std::ssize(history_.epochs) + 1; }

  bool is_done() const {
    if (history_.epochs.empty()) return false;
    const bool stalled = options_.patience > 0 && history_.epochs_since_best() >= options_.patience;
    return stalled || std::ssize(history_.epochs) >= options_.epochs;
  }

  void run_epoch() {
    if (under_way_.step == 0)
      manual_seed(
          data::random_for(data::Purpose::dropout, options_.seed).fork(epoch_number()).bits());
    learn();
    if (team_.size() > 1) take_leaders_buffers();
    history_.epochs.push_back(
        {epoch_number(), under_way_.lr, under_way_.tally.score(), validate()});
    under_way_ = {};
    if (history_.epochs_since_best() == 0) copy_state(best_, model_.state_dict(), "fit");
  }

  void learn() {
    model_.train();
    Tensor logits;
    Tensor labels;
    const auto finish_step = [&] {
      if (!logits.defined()) return;
      under_way_.tally.add(logits, labels, team_);
      const Progress progress{epoch_number(), options_.epochs, ++under_way_.step,
                              training_.batch_count(), under_way_.tally.score().loss};
      stop_unless_finite(progress.loss, "training");
      if (hooks_.on_step) hooks_.on_step(progress);
      checkpointer_.after_step();
    };
    for (auto batch = training_.begin(under_way_.step); batch != data::Loader::end(); ++batch) {
      // Reading a step's results waits for it, so the next batch is sent on its way first.
      const std::vector next{to((*batch).images, device_), to((*batch).labels, device_)};
      finish_step();
      under_way_.lr = learner_.schedule.lr();
      logits = team_.size() > 1 ? update(next) : replayed_update_(next)[0];
      labels = next[1];
      learner_.schedule.step();
    }
    finish_step();
  }

  // It gives the logits.
  Tensor update(const std::vector<Tensor>& batch) {
    learner_.optimizer->zero_grad();
    Tensor logits = gradient_step_(batch[0], batch[1], training_.part(under_way_.step));
    learner_.follow_gradients();
    return logits;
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

  Score validate() {
    const NoGrad no_grad;
    learner_.optimizer->zero_grad();  // the packed weights of evaluation mode take their place
    model_.eval();
    Tally tally;
    for (const auto& [images, labels] : validation_) {
      const Tensor logits = labels.count() > 0 ? infer_({to(images, device_)})[0] : Tensor();
      tally.add(logits, to(labels, device_), team_);
      checkpointer_.stop_if_requested();
    }
    stop_unless_finite(tally.score().loss, "validation");
    return tally.score();
  }

  void stop_unless_finite(double loss, const char* split) {
    if (std::isfinite(loss)) return;
    restore_best();
    throw Diverged("the ", split, " loss became ", std::isnan(loss) ? "NaN" : "infinite",
                   " in epoch ", epoch_number(), "; try a learning rate below ", options_.lr);
  }

  void restore_best() {
    learner_.optimizer->zero_grad();
    model_.load_state_dict(best_);
    model_.eval();
  }

  Checkpoint state() const {
    const auto& [step, lr, tally] = under_way_;
    Checkpoint checkpoint{.parts = {{"model", model_.state_dict()},
                                    {"best", best_},
                                    {"sampler", training_.sampler().state_dict()}},
                          .epochs = history_.epochs,
                          .record = record_,
                          .step = step,
                          .tally = {lr, tally.loss, tally.correct, tally.count}};
    learner_.save_in(checkpoint);
    // Between epochs there is no need, since each is seeded afresh.
    if (step > 0) checkpoint.parts["dropout"] = {{"state", dropout_state(device_)}};
    return checkpoint;
  }

  void resume() {
    Checkpoint checkpoint = read_checkpoint(hooks_.checkpoint, record_);
    history_.epochs = checkpoint.epochs;
    model_.load_state_dict(checkpoint.parts["best"]);  // checks it, and brings it to the device
    best_ = copy_of(model_.state_dict());
    model_.load_state_dict(checkpoint.parts["model"]);
    learner_.resume_from(checkpoint);
    training_.sampler().load_state_dict(checkpoint.parts["sampler"]);
    if (checkpoint.step == 0) return;
    const std::vector<double>& sums = checkpoint.tally_of(4);
    under_way_ = {checkpoint.step, sums[0], {sums[1], sums[2], sums[3]}};
    copy_state({{"state", dropout_state(device_)}}, checkpoint.parts["dropout"], "dropout");
    training_.sampler().repeat_epoch();
  }

  // Ranks that differ would wait for each other for ever, or learn nonsense.
  void check_team() const {
    const std::string own = record_ + record_line("the epoch to resume from", epoch_number()) +
                            record_line("the step to resume from", under_way_.step);
    const std::string change = first_change(team_.leaders_text(own), own);
    require(change.empty(), "rank ", team_.rank(),
            " does not see the files that rank 0 sees: ", change);
  }

  CrossEntropyOptions loss_options() const {
    CrossEntropyOptions loss{.smoothing = options_.smoothing};
    if (options_.smooth_over == "others") loss.smooth_over = SmoothOver::other_classes;
    if (training_.options().balance == data::Balance::weights) {
      const std::vector<Index> counts =
          training_.inputs().dataset().class_counts(data::Split::train);
      loss.class_weights = to(Tensor::from(data::class_weights(counts)), device_);
    }
    return loss;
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
  const FitHooks& hooks_;
  std::string record_;
  Device device_;
  Learner learner_;
  GradientStep gradient_step_;
  Replayable replayed_update_{[this](const auto& in) { return std::vector{update(in)}; }};
  Replayable infer_{[this](const auto& in) { return std::vector{model_.forward(in[0])}; }};
  History history_;
  UnderWay under_way_;
  StateDict best_;  // the starting weights, until an epoch ends
  Checkpointer checkpointer_;
};

}  // namespace detail

TINY_ORTHO_API History fit(nn::Module& model, data::Loader& training, data::Loader& validation,
                           const FitOptions& options, const FitHooks& hooks) {
  options.check();
  require(training.split() == data::Split::train && validation.split() == data::Split::validation,
          "fit: expected loaders of the train and validation splits, got ", training.split(),
          " and ", validation.split());

  const Team& team = *hooks.team;
  for (const data::LoaderOptions& loading : {training.options(), validation.options()}) {
    require(loading.rank == team.rank() && loading.ranks == team.size(),
            "fit: a loader is for rank ", loading.rank, " of ", loading.ranks,
            ", but this is rank ", team.rank(), " of ", team.size());
  }

  return detail::Trainer(model, training, validation, options, hooks).run();
}

}  // namespace tiny_ortho::train
