// The training loop of a landmark detector.
#pragma once

#include <bit>

#include "tiny_ortho/data/inspect.hpp"
#include "tiny_ortho/data/marked_image.hpp"
#include "tiny_ortho/train/fit_impl.hpp"
#include "tiny_ortho/train/landmark_run.hpp"

namespace tiny_ortho::train::detail {

// The images at the detector's size.
class FittedLandmarks {
 public:
  // It reads every image, checks its points, and refuses a split that leaks.
  FittedLandmarks(data::LandmarkSet annotated, Index side, const data::OnProgress& on_progress)
      : set(std::move(annotated)),
        sizes(set.annotations.size()),
        side_(side),
        kept_(std::ssize(sizes)) {
    data::Inspector inspector(set.images);
    const auto keep = [&](Index i, const Image& image) {
      set.check_points_inside(i, &image);
      if (!set.images.is_inspected) inspector.see(i, image);
      sizes[i] = size_of(image);
      kept_.keep(i, LandmarkDetector::fit(image, side));
    };
    require_readable(for_each_image(set.images, keep, on_progress), set.images);
    if (!set.images.is_inspected) accept(inspector.conclude(set.images), set.images);
  }

  Image image(Index i) const {
    return kept_.get(i, [&] { return LandmarkDetector::fit(set.images.read(i), side_); });
  }

  data::MarkedImage marked(Index i) const {
    const Image fitted = image(i);
    return {fitted, resized(set.annotations[i].points, sizes[i], size_of(fitted))};
  }

  std::uint64_t fingerprint(Index i) const {
    std::uint64_t hash = kept_.fingerprint(i);
    for (const auto& point : set.annotations[i].points) {
      const Place known = point.value_or(-1);
      for (const double x : {known.real(), known.imag()})
        hash = random_bits(hash, std::bit_cast<std::uint64_t>(x));
    }
    return hash;
  }

  std::optional<LandmarkFinding> find(const LandmarkDetector& detector, Index i) const {
    return detector.find_in_fitted(image(i), sizes[i]);
  }

  data::LandmarkSet set;
  std::vector<Place> sizes;

 private:
  Index side_;
  data::KeptImages kept_;
};

class LandmarkTrainer {
 public:
  LandmarkTrainer(LandmarkDetector& detector, const FittedLandmarks& data,
                  const LandmarkSettings& settings)
      : detector_(detector),
        network_(detector.network()),
        data_(data),
        settings_(settings),
        sampler_(data.set.images.members(data::Split::train),
                 {.batch = settings.batch, .seed = settings.training.seed}),
        options_(with_epochs(settings, sampler_.sample_count())),
        parameters_(network_.parameters()),
        optimizer_(make_optimizer(parameters_, options_)),
        schedule_(*optimizer_, schedule_for(options_, sampler_.batch_count())) {}

  const std::vector<LandmarkEpoch>& epochs() const { return epochs_; }
  Index all_epochs() const { return options_.epochs; }

  // It leaves the detector ready to save.
  void run_epoch(const std::function<void(const Progress&)>& on_step) {
    LandmarkEpoch epoch;
    Progress progress{.epoch = std::ssize(epochs_) + 1,
                      .epochs = options_.epochs,
                      .steps = sampler_.batch_count()};
    network_.train();
    for (const std::vector<Index>& batch : sampler_.next_epoch()) {
      const Random random = data::random_for(data::Purpose::augmenting, options_.seed)
                                .fork(progress.epoch)
                                .fork(progress.step);
      const detection::Losses losses = learn(batch, random);
      ++progress.step;
      for (std::size_t i = 0; i < losses.size(); ++i)
        epoch.losses[i] +=
            (losses[i].item() - epoch.losses[i]) / static_cast<double>(progress.step);
      progress.loss = epoch.loss();
      if (!std::isfinite(progress.loss))
        throw Diverged("the training loss is no longer finite in epoch ", progress.epoch,
                       "; try a learning rate below ", options_.lr);
      if (on_step) on_step(progress);
    }
    optimizer_->zero_grad();
    network_.eval();
    epoch.validation_error = validate();
    epochs_.push_back(epoch);
  }

  void save(const std::filesystem::path& path) const {
    write_checkpoint(path, {.parts = {{"model", network_.state_dict()},
                                      {"optimizer", optimizer_->state_dict()},
                                      {"schedule", schedule_.state_dict()},
                                      {"sampler", sampler_.state_dict()},
                                      {"epochs", {{"figures", as_tensor(epochs_)}}}},
                            .epochs = {},
                            .record = record()});
  }

  void resume(const std::filesystem::path& path) {
    Checkpoint checkpoint = read_checkpoint(path, record());
    network_.load_state_dict(checkpoint.parts["model"]);
    optimizer_->load_state_dict(checkpoint.parts["optimizer"]);
    schedule_.load_state_dict(checkpoint.parts["schedule"]);
    sampler_.load_state_dict(checkpoint.parts["sampler"]);
    const std::vector<double> figures = checkpoint.parts["epochs"]["figures"].to_vector<double>();
    for (std::span left = figures; left.size() >= 6; left = left.subspan(6))
      epochs_.push_back({{left[0], left[1], left[2], left[3], left[4]}, left[5]});
  }

 private:
  static FitOptions with_epochs(const LandmarkSettings& settings, Index images) {
    FitOptions options = settings.training;
    options.epochs = settings.epochs_for(images);
    return options;
  }

  static Tensor as_tensor(const std::vector<LandmarkEpoch>& epochs) {
    std::vector<double> figures;
    for (const auto& [losses, error] : epochs) {
      figures.insert(figures.end(), losses.begin(), losses.end());
      figures.push_back(error);
    }
    return Tensor::from(figures);
  }

  // An image that has no points teaches that it shows no object.
  static detection::Scene scene_of(const data::MarkedImage& marked) {
    const Place size = size_of(marked.image);
    detection::Scene scene{{marked.image.height(), marked.image.width()}};
    if (const auto box = data::box_round(marked.points, std::min(size.real(), size.imag()) / 4))
      scene.objects.push_back({box->clipped(size.real(), size.imag()), marked.points});
    return scene;
  }

  detection::Losses learn(const std::vector<Index>& batch, Random random) {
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
    optimizer_->zero_grad();
    detection::Losses losses = network_.losses(detector_.input_for(images), scenes, &random);
    (losses[0] + losses[1] + losses[2] + losses[3] + losses[4]).backward();
    if (options_.clip > 0) optim::clip_grad_norm(parameters_, options_.clip);
    optimizer_->step();
    schedule_.step();
    return losses;
  }

  // It also sets how unsure a finding may be: well below what these images get.
  double validate() {
    detector_.least_confidence = 0;
    std::vector<double> confidences;
    double total = 0;
    double count = 0;
    for (const Index i : data_.set.images.members(data::Split::validation)) {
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

  std::string record() const {
    std::string lines = record_settings(options_);
    for (Index i = 0; i < std::ssize(data_.sizes); ++i) {
      const data::Sample& sample = data_.set.images.samples[i];
      lines += record_line("image " + toml_string(sample.file),
                           join_text(sample.split, ": pixels and points ", data_.fingerprint(i)));
    }
    return lines;
  }

  LandmarkDetector& detector_;
  detection::KeypointRcnn& network_;
  const FittedLandmarks& data_;
  LandmarkSettings settings_;
  data::Sampler sampler_;
  FitOptions options_;
  std::vector<Tensor> parameters_;
  std::unique_ptr<optim::Optimizer> optimizer_;
  optim::Schedule schedule_;
  std::vector<LandmarkEpoch> epochs_;
};

}  // namespace tiny_ortho::train::detail
