// Several runs on one split, in one folder: a comparison of models or of settings.
#pragma once

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include "tiny_ortho/models/summary.hpp"
#include "tiny_ortho/train/config.hpp"
#include "tiny_ortho/train/run.hpp"
#include "tiny_ortho/train/run_folder.hpp"

namespace tiny_ortho::train {

/// One run to make. Its dataset is inspected and split already.
struct Arm {
  std::string name;
  Settings settings;
  data::Dataset dataset;
};

/// The most accurate on a split, with the lower validation loss in a tie. A sound choice is made on
/// validation; some published ones were not.
inline const Trial& best_of(const std::vector<Trial>& trials,
                            data::Split split = data::Split::validation) {
  require(!trials.empty(), "every run diverged; try a lower learning rate");
  return *std::ranges::min_element(trials, {}, [&](const Trial& trial) {
    const Results& results = trial.results;
    const auto& metrics = split == data::Split::test ? results.test : results.validation;
    return std::pair(metrics ? -metrics->accuracy.value_or(0) : 0,
                     results.history.best().validation.loss);
  });
}

/// From the arms' multiply-adds, at the pace of one ResNet-50 step on `device`. Stopping early
/// shortens it.
inline double estimate_seconds(const std::vector<Arm>& arms, Device device) {
  const DeviceScope scope(device);
  const models::Options small{.width = 128, .height = 128};
  const Index batch = device == Device::cpu ? 4 : 32;
  const auto model = models::resnet50.create(small);
  std::chrono::duration<double> step{};
  for (int attempt = 0; attempt < 2; ++attempt) {  // the first warms up
    const auto start = std::chrono::steady_clock::now();
    sum(model->forward(uniform(models::resnet50.input_shape(batch, small)))).backward();
    synchronize(device);
    step = std::chrono::steady_clock::now() - start;
  }
  const double seconds_each =
      step.count() /
      static_cast<double>(3 * batch * summarise(models::resnet50, small).multiply_adds);

  double seconds = 0;
  for (const auto& [name, settings, dataset] : arms) {
    std::vector<Index> labels;
    const std::vector<Index> members = dataset.members(data::Split::train);
    for (const Index i : members) labels.push_back(dataset.samples[i].label);
    const Index learned = std::ssize(rebalanced(members, labels, settings.balance, Random(0)));
    const Index passes =
        (3 - static_cast<Index>(settings.trainable != models::Trainable::all)) * learned +
        std::ssize(dataset.samples) - std::ssize(members);
    const Index work = summarise(models::find(settings.model),
                                 {.width = settings.size.width, .height = settings.size.height})
                           .multiply_adds;
    seconds += seconds_each * static_cast<double>(work) *
               static_cast<double>(passes * settings.training.epochs);
  }
  return seconds;
}

class Experiment {
 public:
  /// `config` says what decides the results, in the form of config.toml. With `options.resume`, a
  /// folder with the same is taken up again, and its finished runs are not repeated.
  Experiment(const std::filesystem::path& folder, const std::string& config, RunOptions options)
      : folder_(folder, config, options.resume), options_(std::move(options)) {}

  const RunFolder& folder() const { return folder_; }

  /// Fetches every arm's weights and tries its size, so that hours of work cannot end at a typing
  /// error.
  void prepare(const std::vector<Arm>& arms) const {
    for (const Arm& arm : arms) {
      const Settings& settings = arm.settings;
      const DeviceScope shapes_only(Device::meta);
      models::find(settings.model)
          .create({.width = settings.size.width, .height = settings.size.height});
      if (settings.weights != "none" && options_.locate) options_.locate(settings.weights);
    }
  }

  /// Its files go in runs/, under its number and name. It gives nothing if the loss diverges.
  std::optional<Trial> run(const Arm& arm, bool records_test = false) try {
    folder_.claim();
    ++runs_;
    const std::string name = join_text(runs_ < 10 ? "0" : "", runs_, "-", text::slug(arm.name));
    RunOptions options = options_;
    options.resume = options.recalls_finished = true;
    options.records_test = records_test;
    options.read = [&](const std::filesystem::path&, const data::ReadOptions&) {
      return arm.dataset;
    };
    const std::filesystem::path path = folder_.path() / "runs" / name;
    std::optional<Results> results = train::run(arm.settings, path, options);
    if (!results) throw Error(path.string(), " was taken by another run");
    return Trial{arm.name, arm.settings, std::move(*results), path};
  } catch (const Diverged&) {
    return std::nullopt;
  }

  /// Makes the chosen run's model and results the folder's own. Write any report first.
  void finish(const std::vector<Trial>& trials, const Trial& chosen) const {
    for (const char* file : {"model.safetensors", "history.csv", "predictions.csv"}) {
      write_file(folder_.path() / file, map_file(chosen.folder / file).bytes);
    }
    write_file(folder_.metrics(), comparison_json(trials, chosen));
  }

 private:
  RunFolder folder_;
  RunOptions options_;
  Index runs_ = 0;
};

}  // namespace tiny_ortho::train
