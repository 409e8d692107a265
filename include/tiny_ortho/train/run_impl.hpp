#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <system_error>
#include <vector>

#include "tiny_ortho/data/folders.hpp"
#include "tiny_ortho/data/run_mark.hpp"
#include "tiny_ortho/data/split.hpp"
#include "tiny_ortho/models/classifier.hpp"
#include "tiny_ortho/train/record.hpp"
#include "tiny_ortho/train/run.hpp"
#include "tiny_ortho/train/run_folder.hpp"

namespace tiny_ortho::train {
namespace detail {

// Paths are absolute, so that the file works from any folder.
inline std::string config_toml(Settings settings) {
  const auto absolute_if_path = [](const std::string& name) {
    std::error_code is_no_path;
    const std::string path = std::filesystem::canonical(name, is_no_path).string();
    return is_no_path ? name : path;
  };
  settings.data = absolute_if_path(settings.data);
  if (settings.weights != "none") settings.weights = absolute_if_path(settings.weights);
  return join_text(data::run_mark, " --config config.toml --out NEW_FOLDER\n",
                   record_settings(settings));
}

inline data::Dataset split_dataset(const Settings& settings) {
  data::Dataset dataset = data::read_class_folders(settings.data, settings.classes);
  for (const data::Split split : {data::Split::validation, data::Split::test}) {
    if (!dataset.members(split).empty()) continue;
    dataset.notes.push_back(join_text("no ", split,
                                      " images were given, so some of each class are set aside, "
                                      "image by image and not by patient"));
  }
  complete_splits(dataset, settings.training.seed);
  require(!dataset.members(data::Split::validation).empty(), settings.data,
          " has one training image of each class, which leaves none for validation");
  for (std::string& name : dataset.classes.names) name = as_utf8(name);
  return dataset;
}

inline Classifier starting_point(const Settings& settings, const data::Classes& classes,
                                 const RunOptions& options) {
  const models::Architecture& architecture = models::find(settings.model);
  const Task task{classes.names, settings.size.width,  settings.size.height,
                  settings.fit,  settings.head_hidden, settings.trainable};
  manual_seed(settings.training.seed);
  if (settings.weights == "none") return Classifier::create(architecture, task);
  const std::filesystem::path path =
      options.locate ? options.locate(settings.weights) : std::filesystem::path(settings.weights);
  return Classifier::create(architecture, task, models::read_weights(path));
}

// From the first epoch on, the folder holds the best model so far.
inline History fit_in_folder(const Classifier& classifier, const data::FittedImages& images,
                             const Settings& settings, const RunFolder& folder,
                             const RunOptions& options) {
  const data::LoaderOptions loading{settings.batch, settings.training.seed, settings.augmentation};
  data::Loader training(images, data::Split::train, loading);
  data::Loader validation(images, data::Split::validation, loading);
  const auto save_epoch = [&](const History& history) {
    if (history.epochs_since_best() == 0) classifier.save(folder.model());
    write_file(folder.history(), history_csv(history));
    if (options.on_epoch) options.on_epoch(history);
  };

  try {
    const PrecisionScope precision(settings.precision);
    History history = fit(classifier.model(), training, validation, settings.training,
                          {folder.checkpoint(), options.on_step, save_epoch});
    classifier.save(folder.model());
    return history;
  } catch (const Diverged& error) {
    classifier.save(folder.model());
    folder.tidy();
    throw Diverged(
        error.what(), "; ", folder.model().string(), " holds ",
        exists(folder.history()) ? "the best epoch before that" : "only the starting weights");
  }
}

// From the saved file and in fp32, so that `predict` gives these very bits.
inline std::vector<eval::Outcome> predict_all(const data::FittedImages& images,
                                              const RunFolder& folder, const RunOptions& options) {
  const PrecisionScope precision(DType::fp32);
  const Classifier classifier = Classifier::load(folder.model());
  classifier.model().to(options.device);
  const data::Dataset& dataset = images.dataset();
  // Fitting a fitted image changes nothing, except that a crop would cut it again.
  const bool crops = images.preprocessing().fit_mode == Fit::crop;

  std::vector<eval::Outcome> outcomes;
  for (Index i = 0; i < std::ssize(dataset.samples); ++i) {
    const auto shares = classifier.predict(crops ? dataset.read(i) : images[i]).probabilities;
    outcomes.push_back({dataset.samples[i].label, {shares.begin(), shares.end()}});
    if (options.on_predicting) options.on_predicting(i + 1, std::ssize(dataset.samples));
  }
  return outcomes;
}

inline Results measure_splits(const data::Dataset& dataset, History history,
                              std::vector<eval::Outcome> outcomes) {
  const auto in_split = [&](data::Split split) {
    std::vector<eval::Outcome> chosen;
    for (const Index i : dataset.members(split)) chosen.push_back(outcomes[i]);
    return chosen;
  };
  const std::vector<eval::Outcome> validation = in_split(data::Split::validation);
  const std::vector<eval::Outcome> test = in_split(data::Split::test);
  return {std::move(history), std::move(outcomes), measure(validation, dataset.classes),
          test.empty() ? std::nullopt : std::optional(measure(test, dataset.classes))};
}

}  // namespace detail

TINY_ORTHO_API std::optional<Results> run(const Settings& settings,
                                          const std::filesystem::path& folder,
                                          const RunOptions& options) {
  settings.check();
  require_device(options.device);
  RunFolder files(folder, detail::config_toml(settings), options.resume);
  if (files.is_finished()) {
    files.tidy();
    return std::nullopt;
  }

  const data::Dataset dataset = detail::split_dataset(settings);
  const Classifier classifier = detail::starting_point(settings, dataset.classes, options);
  classifier.model().to(options.device);
  const data::FittedImages images(dataset, classifier.preprocessing(),
                                  {.on_progress = options.on_reading});
  if (options.on_dataset) options.on_dataset(dataset);

  files.claim();
  if (files.is_finished()) return std::nullopt;  // by a twin, while this run read its images
  History history = detail::fit_in_folder(classifier, images, settings, files, options);
  Results results = detail::measure_splits(dataset, std::move(history),
                                           detail::predict_all(images, files, options));
  write_file(files.predictions(), predictions_csv(dataset, results));
  write_file(files.metrics(), metrics_json(dataset.classes, results));
  files.tidy();
  return results;
}

}  // namespace tiny_ortho::train
