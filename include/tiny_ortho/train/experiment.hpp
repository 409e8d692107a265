// Several runs on one split, in one folder: a comparison of models or of settings.
#pragma once

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <functional>
#include <limits>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "tiny_ortho/models/summary.hpp"
#include "tiny_ortho/train/config.hpp"
#include "tiny_ortho/train/memory.hpp"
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

/// So that folders list in their order.
inline std::string two_digits(Index number) { return join_text(number < 10 ? "0" : "", number); }

/// For one of an experiment's runs, which one rank makes by itself.
inline RunOptions one_rank_on(const data::Dataset& dataset, RunOptions options) {
  options.resume = true;
  options.team = &alone();
  options.read = [&dataset](const std::filesystem::path&, const data::ReadOptions&) {
    return dataset;
  };
  return options;
}

/// In a team, every rank makes the same calls, and gets the same trials.
class Experiment {
 public:
  /// `config` says what decides the results, in the form of config.toml. With `options.resume`, a
  /// folder with the same is taken up again, and its finished runs are not repeated.
  Experiment(const std::filesystem::path& folder, const std::string& config, RunOptions options)
      : folder_(folder, config, options.resume, *options.team), options_(std::move(options)) {}

  const RunFolder& folder() const { return folder_; }
  const RunOptions& options() const { return options_; }

  /// Every rank writes in the folder, so each must see it.
  void claim() {
    folder_.claim();
    require(exists(folder_.config()), "rank ", options_.team->rank(), " cannot see ",
            folder_.path().string(), "; the ranks need a shared file system");
  }

  /// Fetches every arm's weights and tries its size and its memory, so that hours of work cannot
  /// end at a typing error. `samples` is the most that an arm trains on.
  void prepare(const std::vector<Arm>& arms,
               Index samples = std::numeric_limits<Index>::max()) const {
    const Index processes = std::min<Index>(options_.team->size_on_host(), std::ssize(arms));
    std::set<std::string> tried;
    for (const Arm& arm : arms) {
      const Settings& settings = arm.settings;
      const std::string cost = join_text(settings.model, " ", settings.size, " ", settings.batch,
                                         " ", settings.training.micro_batch, " ",
                                         settings.trainable, " ", settings.precision);
      if (tried.insert(cost).second)
        require_memory(settings, settings.size, samples, options_.device, 1, processes);
      read_policy(settings);
      fetch_weights(settings, options_);
    }
  }

  /// Each arm's files go in runs/, under its number and name. One whose loss diverges gives
  /// nothing. A rank takes the next arm whenever it is free, and rank 0 hears `on_start` for each.
  std::vector<std::optional<Trial>> run_all(const std::vector<Arm>& arms,
                                            const std::function<void(const Arm&)>& on_start = {},
                                            bool records_test = false) {
    claim();
    Team& team = *options_.team;
    const Index first = std::exchange(runs_, runs_ + std::ssize(arms)) + 1;
    Index started = 0;
    const auto hand_out = [&](const std::string& /*question*/) {
      if (started < std::ssize(arms) && on_start) on_start(arms[started]);
      return join_text(started++);
    };
    std::vector<std::string> own(arms.size());
    team.consult(hand_out, [&](const Team::Desk& ask) {
      for (Index i = 0; (i = std::stol(ask(""))) < std::ssize(arms);)
        own[i] = packed_results(arms[i], path_of(arms[i], first + i), records_test);
    });

    std::vector<std::optional<Trial>> trials(arms.size());
    for (Index i = 0; i < std::ssize(arms); ++i) {
      const auto& [name, settings, dataset] = arms[i];
      const std::string packed = text::listed(team.gather(own[i]), "");
      if (!packed.empty())
        trials[i] = {name, settings, unpack(packed, dataset, settings.training.keep),
                     path_of(arms[i], first + i)};
    }
    return trials;
  }

  std::optional<Trial> run(const Arm& arm, bool records_test = false) {
    return run_all({arm}, {}, records_test).front();
  }

  /// Makes the chosen run's model and results the folder's own. Write any report first.
  void finish(const std::vector<Trial>& trials, const Trial& chosen) const {
    if (!options_.team->leads()) return;
    for (const char* file : {"model.safetensors", "history.csv", "predictions.csv"}) {
      write_file(folder_.path() / file, map_file(chosen.folder / file).bytes);
    }
    folder_.finish(comparison_json(trials, chosen));
  }

 private:
  std::filesystem::path path_of(const Arm& arm, Index number) const {
    return folder_.path() / "runs" / join_text(two_digits(number), "-", text::slug(arm.name));
  }

  // Empty if the loss diverges. That leaves a note, so that a resumed job does not try again.
  std::string packed_results(const Arm& arm, const std::filesystem::path& path,
                             bool records_test) const {
    const std::filesystem::path note = path / "diverged.txt";
    if (exists(note)) return "";
    RunOptions options = one_rank_on(arm.dataset, options_);
    options.recalls_finished = true;
    options.records_test = records_test;
    try {
      const std::optional<Results> results = train::run(arm.settings, path, options);
      if (!results) throw Error(path.string(), " was taken by another run");
      return pack(*results);
    } catch (const Diverged& error) {
      write_file(note, join_text(error.what(), "\n"));
      return "";
    }
  }

  RunFolder folder_;
  RunOptions options_;
  Index runs_ = 0;
};

}  // namespace tiny_ortho::train
