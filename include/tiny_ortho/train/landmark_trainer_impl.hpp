// The training loop of a landmark detector.
#pragma once

#include "tiny_ortho/train/checkpointer.hpp"
#include "tiny_ortho/train/fitted_landmarks.hpp"
#include "tiny_ortho/train/landmark_run.hpp"
#include "tiny_ortho/train/learner.hpp"

namespace tiny_ortho::train::detail {

// A checkpoint and history.csv both hold each epoch as its five losses and its error.
inline constexpr std::size_t figures_in_an_epoch = 6;

inline std::vector<double> figures_of(const std::vector<LandmarkEpoch>& epochs) {
  std::vector<double> figures;
  for (const auto& [losses, error] : epochs) {
    figures.insert(figures.end(), losses.begin(), losses.end());
    figures.push_back(error);
  }
  return figures;
}

inline std::vector<LandmarkEpoch> epochs_in(std::span<const double> figures) {
  std::vector<LandmarkEpoch> epochs;
  for (auto left = figures; left.size() >= figures_in_an_epoch;
       left = left.subspan(figures_in_an_epoch))
    epochs.push_back({{left[0], left[1], left[2], left[3], left[4]}, left[5]});
  return epochs;
}

class LandmarkTrainer {
 public:
  // It goes on from the `checkpoint`, if that exists.
  LandmarkTrainer(LandmarkDetector& detector, const FittedLandmarks& data,
                  const LandmarkSettings& settings, const std::filesystem::path& checkpoint,
                  double save_every)
      : detector_(detector),
        network_(detector.network()),
        data_(data),
        settings_(settings),
        sampler_(data.set.images.members(data::Split::train),
                 {.batch = settings.batch, .seed = settings.training.seed}),
        options_(with_epochs(settings, sampler_.sample_count())),
        record_(record_settings(options_) + data.record()),
        learner_(network_, options_, sampler_.batch_count()),
        checkpointer_(checkpoint, save_every, [this] { return state(); }) {
    if (exists(checkpoint)) resume(read_checkpoint(checkpoint, record_));
  }

  const std::vector<LandmarkEpoch>& epochs() const { return epochs_; }
  Index all_epochs() const { return options_.epochs; }

  // It leaves the detector ready to save.
  void run_epoch(const std::function<void(const Progress&)>& on_step) {
    const Index number = std::ssize(epochs_) + 1;
    const Random random = data::random_for(data::Purpose::augmenting, options_.seed).fork(number);
    const std::vector<std::vector<Index>> batches = sampler_.next_epoch();
    network_.train();
    while (step_ < std::ssize(batches)) {
      const LandmarkEpoch seen = learn(batches[step_], random.fork(step_));
      ++step_;
      for (std::size_t i = 0; i < seen.losses.size(); ++i)
        means_.losses[i] += (seen.losses[i] - means_.losses[i]) / static_cast<double>(step_);
      if (!std::isfinite(means_.loss()))
        throw Diverged("the training loss is no longer finite in epoch ", number,
                       "; try a learning rate below ", options_.lr);
      if (on_step) on_step({number, options_.epochs, step_, std::ssize(batches), means_.loss()});
      checkpointer_.after_step();
    }
    learner_.optimizer->zero_grad();
    network_.eval();
    means_.validation_error = validate();
    epochs_.push_back(std::exchange(means_, {}));
    step_ = 0;
  }

  void save() { checkpointer_.save(); }

 private:
  static FitOptions with_epochs(const LandmarkSettings& settings, Index images) {
    FitOptions options = settings.training;
    options.epochs = settings.epochs_for(images);
    return options;
  }

  Checkpoint state() const {
    Checkpoint checkpoint{.parts = {{"model", network_.state_dict()},
                                    {"sampler", sampler_.state_dict()},
                                    {"epochs", {{"figures", Tensor::from(figures_of(epochs_))}}}},
                          .epochs = {},
                          .record = record_,
                          .step = step_,
                          .tally = figures_of({means_})};
    learner_.save_in(checkpoint);
    return checkpoint;
  }

  void resume(Checkpoint checkpoint) {
    network_.load_state_dict(checkpoint.parts["model"]);
    learner_.resume_from(checkpoint);
    sampler_.load_state_dict(checkpoint.parts["sampler"]);
    epochs_ = epochs_in(checkpoint.parts["epochs"]["figures"].to_vector<double>());
    step_ = checkpoint.step;
    if (step_ == 0) return;
    means_ = epochs_in(checkpoint.tally_of(figures_in_an_epoch)).front();
    sampler_.repeat_epoch();
  }

  // An image that has no points teaches that it shows no object.
  static detection::Scene scene_of(const data::MarkedImage& marked) {
    const Place size = size_of(marked.image);
    detection::Scene scene{{marked.image.height(), marked.image.width()}};
    if (const auto box = data::box_round(marked.points, std::min(size.real(), size.imag()) / 4))
      scene.objects.push_back({box->clipped(size.real(), size.imag()), marked.points});
    return scene;
  }

  LandmarkEpoch learn(const std::vector<Index>& batch, Random random) {
    std::vector<Image> images(batch.size());
    std::vector<detection::Scene> scenes(batch.size(), {0});
    const Index side = settings_.size - 32 * random.below(settings_.size_spread / 32 + 1);
    parallel_for(std::ssize(batch), [&](Index i) {
      data::MarkedImage marked =
          augment(data_.marked(batch[i]), settings_.augmentation, random.fork(i));
      if (side != settings_.size) marked = marked.on(LandmarkDetector::fit(marked.image, side));
      scenes[i] = scene_of(marked);
      images[i] = std::move(marked.image);
    });
    learner_.optimizer->zero_grad();
    LandmarkEpoch seen;
    for (const auto& [first, count] : options_.micro_batch.pieces_of(std::ssize(batch))) {
      const detection::Losses losses =
          network_.losses(detector_.input_for(std::span(images).subspan(first, count)),
                          {scenes.begin() + first, scenes.begin() + first + count}, &random);
      const double share = static_cast<double>(count) / static_cast<double>(batch.size());
      ((losses[0] + losses[1] + losses[2] + losses[3] + losses[4]) * share).backward();
      for (std::size_t i = 0; i < losses.size(); ++i) seen.losses[i] += losses[i].item() * share;
    }
    learner_.follow_gradients();
    learner_.schedule.step();
    return seen;
  }

  // It also sets how unsure a finding may be: well below what these images get.
  double validate() {
    detector_.least_confidence = 0;
    std::vector<double> confidences;
    double total = 0;
    double count = 0;
    for (const Index i : data_.set.images.members(data::Split::validation)) {
      checkpointer_.stop_if_requested();
      const std::optional<LandmarkFinding> finding = data_.find(detector_, i);
      const auto errors = eval::point_errors(
          data_.set.annotations[i], finding ? finding->points : Landmarks(detector_.names.size()));
      if (finding && !errors.empty()) confidences.push_back(finding->mean_confidence());
      for (const eval::PointError& error : errors) total += std::min(error.of_diagonal, 1.0);
      count += static_cast<double>(errors.size());
    }
    std::ranges::sort(confidences);
    if (!confidences.empty())
      detector_.least_confidence = 0.8 * confidences[confidences.size() / 2];
    return total / std::max(count, 1.0);
  }

  LandmarkDetector& detector_;
  detection::KeypointRcnn& network_;
  const FittedLandmarks& data_;
  LandmarkSettings settings_;
  data::Sampler sampler_;
  FitOptions options_;
  std::string record_;
  Learner learner_;
  std::vector<LandmarkEpoch> epochs_;
  Index step_ = 0;  // of the present epoch
  LandmarkEpoch means_;
  Checkpointer checkpointer_;
};

}  // namespace tiny_ortho::train::detail
