#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tiny_ortho/data/folders.hpp"
#include "tiny_ortho/data/split.hpp"
#include "tiny_ortho/eval/calibrate.hpp"
#include "tiny_ortho/train/assess.hpp"
#include "tiny_ortho/train/config.hpp"
#include "tiny_ortho/train/run.hpp"
#include "tiny_ortho/train/run_folder.hpp"

namespace tiny_ortho::train {
namespace detail {

// A model and its data, both ready for training.
struct Setup {
  Classifier classifier;
  std::unique_ptr<data::Inputs> inputs;
};

inline Classifier starting_point(const Settings& settings, const data::Classes& classes,
                                 const Scaler& scaler, const RunOptions& options) {
  const models::Architecture& architecture = models::find(settings.model);
  const Task task{classes.names,   settings.size.width,       settings.size.height,
                  settings.fit,    settings.head_hidden,      settings.trainable,
                  classes.ordered, settings.inner_size.width, settings.inner_size.height,
                  scaler};
  manual_seed(settings.training.seed);
  if (settings.weights == "none") return Classifier::create(architecture, task);
  const std::filesystem::path path =
      options.locate ? options.locate(settings.weights) : std::filesystem::path(settings.weights);
  return Classifier::create(architecture, task, models::read_weights(path));
}

inline Setup set_up(const Settings& settings, const RunOptions& options) {
  const data::ReadOptions reading = read_options(settings);
  data::Dataset dataset = options.read ? options.read(settings.data, reading)
                                       : data::read_class_folders(settings.data, reading);
  for (std::string& name : dataset.classes.names) name = as_utf8(name);
  data::Inspector inspector(dataset);
  const auto split = [&](data::Dataset& samples) {
    if (!samples.is_inspected) accept(inspector.conclude(samples), samples);
    make_splits(samples, settings.training.seed);
  };

  if (!reading.has_images) {
    split(dataset);
    const Scaler scaler = fit_scaler(dataset);
    return {starting_point(settings, dataset.classes, scaler, options),
            std::make_unique<data::ScaledRows>(dataset, scaler)};
  }
  Classifier classifier = starting_point(settings, dataset.classes, {}, options);
  data::FittedImagesOptions fitting{.on_progress = options.on_reading};
  if (!dataset.is_inspected)
    fitting.on_image = [&](Index i, const Image& image) { inspector.see(i, image); };
  auto images = std::make_unique<data::FittedImages>(dataset, classifier.preprocessing(), fitting);
  split(images->dataset());
  if (settings.normalise == "data") images->z_score();
  classifier.set_normalisation(images->preprocessing());
  return {classifier, std::move(images)};
}

inline std::vector<double> read_test_accuracies(const RunFolder& folder) {
  std::vector<double> accuracies;
  for (const std::string& line :
       text::split(exists(folder.test_history()) ? read_file(folder.test_history()) : "", '\n')) {
    if (const std::optional<double> accuracy = text::number(line)) accuracies.push_back(*accuracy);
  }
  return accuracies;
}

// Nothing reads this back until training has ended.
inline void record_test_accuracy(const Setup& setup, const RunFolder& folder, Index epoch) {
  const NoGrad no_grad;
  const Device device = setup.classifier.model().parameters()[0].device();
  data::Loader test(*setup.inputs, data::Split::test);
  Index right = 0;
  for (const auto& [images, labels] : test) {
    right +=
        sum(equal(to(argmax(setup.classifier.model().forward(to(images, device))), Device::cpu),
                  labels))
            .item<Index>();
  }
  std::vector<double> accuracies = read_test_accuracies(folder);
  accuracies.resize(epoch);
  accuracies.back() =
      static_cast<double>(right) / static_cast<double>(test.sampler().sample_count());
  std::string table = "test_accuracy\n";
  for (const double accuracy : accuracies) table += join_text(accuracy, "\n");
  write_file(folder.test_history(), table);
}

// From the first epoch on, the folder holds the best model so far.
inline History fit_in_folder(const Setup& setup, const Settings& settings, const RunFolder& folder,
                             const RunOptions& options) {
  const Classifier& classifier = setup.classifier;
  classifier.model().to(options.device);
  const data::LoaderOptions loading{settings.batch, settings.training.seed, settings.augmentation,
                                    settings.balance};
  data::Loader training(*setup.inputs, data::Split::train, loading);
  data::Loader validation(*setup.inputs, data::Split::validation, loading);
  const auto save_epoch = [&](const History& history) {
    if (history.epochs_since_best() == 0) classifier.save(folder.model());
    write_file(folder.history(), history_csv(history));
    if (options.records_test) record_test_accuracy(setup, folder, std::ssize(history.epochs));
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

}  // namespace detail

TINY_ORTHO_API void make_splits(data::Dataset& dataset, std::uint64_t seed,
                                const data::SplitShares& shares) {
  for (const data::Split split : {data::Split::validation, data::Split::test}) {
    if (!dataset.members(split).empty() || dataset.is_synthetic) continue;
    dataset.notes.push_back(join_text(
        "no ", split, " samples were given, so some of each class are set aside, ",
        dataset.knows_patients()
            ? "patient by patient"
            : "one by one; a table with a patient column would keep each patient in one split"));
  }
  complete_splits(dataset, seed, shares);
  require(!dataset.members(data::Split::validation).empty(),
          "no samples are left for validation: each class has one training image, or one patient, "
          "or copies of one picture");
}

TINY_ORTHO_API std::optional<Results> run(const Settings& settings,
                                          const std::filesystem::path& folder,
                                          const RunOptions& options) {
  settings.check();
  require_device(options.device);
  RunFolder files(folder, config_toml(settings), options.resume);
  if (files.is_finished() && !options.recalls_finished) {
    files.tidy();
    return std::nullopt;
  }
  const detail::Setup setup = detail::set_up(settings, options);
  const data::Dataset& dataset = setup.inputs->dataset();
  if (options.on_dataset) options.on_dataset(dataset);

  files.claim();
  const bool was_finished =
      files.is_finished();  // perhaps by a twin, while this run read its images
  if (was_finished && !options.recalls_finished) return std::nullopt;
  const History history =
      was_finished ? History{settings.training.keep, parse_history_csv(read_file(files.history()))}
                   : detail::fit_in_folder(setup, settings, files, options);

  // From the saved file and in fp32, so that `predict` gives these very bits.
  const PrecisionScope precision(DType::fp32);
  Classifier classifier = Classifier::load(files.model());
  classifier.model().to(options.device);
  std::vector<Prediction> predictions =
      predict_all(classifier, *setup.inputs, options.on_predicting);
  classifier.set_confidence(eval::calibrate(dataset, predictions));
  for (Prediction& prediction : predictions)
    prediction = classifier.interpret(prediction.logits, prediction.traits);
  Results results = assess(classifier, dataset, predictions);
  results.history = history;
  results.test_accuracies = detail::read_test_accuracies(files);
  if (was_finished) {
    require(
        predictions_csv(results) == read_file(files.predictions()) || options.device != Device::cpu,
        "cannot resume ", folder.string(), ": its data has changed since it finished");
    return results;
  }

  classifier.save(files.model());
  write_file(files.predictions(), predictions_csv(results));
  if (options.on_results) options.on_results(folder, settings, classifier, results);
  write_file(files.metrics(), metrics_json(results));
  files.tidy();
  return results;
}

}  // namespace tiny_ortho::train
