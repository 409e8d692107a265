// The steps of a run, which a search takes too: setting up, training and concluding.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "tiny_ortho/data/folders.hpp"
#include "tiny_ortho/data/split.hpp"
#include "tiny_ortho/eval/calibrate.hpp"
#include "tiny_ortho/train/assess.hpp"
#include "tiny_ortho/train/config.hpp"
#include "tiny_ortho/train/policy_search.hpp"
#include "tiny_ortho/train/run.hpp"
#include "tiny_ortho/train/run_folder.hpp"

namespace tiny_ortho::train::detail {

// A model and its data, both ready for training.
struct Setup {
  Classifier classifier;
  std::unique_ptr<data::Inputs> inputs;
  std::shared_ptr<const data::Policy> policy{};  // from a file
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
  const auto policy = read_policy(settings);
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
  if (dataset.is_inspected) fitting.cache = options.cache;
  if (!dataset.is_inspected)
    fitting.on_image = [&](Index i, const Image& image) { inspector.see(i, image); };
  auto images = std::make_unique<data::FittedImages>(dataset, classifier.preprocessing(), fitting);
  split(images->dataset());
  if (settings.normalise == "data") images->z_score();
  classifier.set_normalisation(images->preprocessing());
  return {classifier, std::move(images), policy};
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

// Rank 0 searches. All then replay the policy's text, as they would its file.
inline std::shared_ptr<const data::Policy> learn_policy(const Setup& setup,
                                                        const Settings& settings,
                                                        const RunFolder& folder,
                                                        const RunOptions& options) {
  std::string policy;
  if (options.team->leads()) {
    const auto& images = dynamic_cast<const data::FittedImages&>(*setup.inputs);
    const PolicySearch search = search_policy(
        images, policy_search_from(parse_choices(settings.policy_search)), settings.training.seed,
        options.device, {folder.policy_checkpoint(), options.on_policy_step, options.save_every});
    policy = policy_json(search.policy, images.preprocessing());
    write_file(folder.policy(), policy);
  }
  return std::make_shared<data::Policy>(data::parse_policy(options.team->leaders_text(policy)));
}

// From the first epoch on, the folder holds the best model so far.
inline History fit_in_folder(const Setup& setup, const Settings& settings, const RunFolder& folder,
                             const RunOptions& options,
                             const std::function<bool(const History&)>& goes_on = {}) {
  Team& team = *options.team;
  const Classifier& classifier = setup.classifier;
  classifier.model().to(options.device);
  data::LoaderOptions loading{settings.batch,        settings.training.seed,
                              settings.augmentation, settings.balance,
                              team.rank(),           team.size()};
  loading.augmentation.policy =
      settings.policy == "search" ? learn_policy(setup, settings, folder, options) : setup.policy;
  data::Loader training(*setup.inputs, data::Split::train, loading);
  data::Loader validation(*setup.inputs, data::Split::validation, loading);
  const auto save_epoch = [&](const History& history) {
    if (!team.leads()) return;
    if (history.epochs_since_best() == 0) classifier.save(folder.model());
    write_file(folder.history(), history_csv(history));
    if (options.records_test) record_test_accuracy(setup, folder, std::ssize(history.epochs));
    if (options.on_epoch) options.on_epoch(history);
  };

  try {
    const PrecisionScope precision(settings.precision);
    History history =
        fit(classifier.model(), training, validation, settings.training,
            {folder.checkpoint(), options.on_step, save_epoch, goes_on, &team, options.save_every});
    if (team.leads()) classifier.save(folder.model());
    return history;
  } catch (const Diverged& error) {
    if (team.leads()) classifier.save(folder.model());
    folder.tidy();
    team.wait_for_all();
    throw Diverged(
        error.what(), "; ", folder.model().string(), " holds ",
        exists(folder.history()) ? "the best epoch before that" : "only the starting weights");
  }
}

// From the saved file and in fp32, so that `predict` gives these very bits.
inline std::pair<Classifier, Results> calibrate_and_score(const data::Inputs& inputs,
                                                          const History& history,
                                                          const RunFolder& folder,
                                                          const RunOptions& options) {
  const PrecisionScope precision(DType::fp32);
  Classifier classifier = Classifier::load(folder.model());
  classifier.model().to(options.device);
  std::vector<Prediction> predictions = predict_all(classifier, inputs, options.on_predicting);
  classifier.set_confidence(eval::calibrate(inputs.dataset(), predictions));
  for (Prediction& prediction : predictions)
    prediction = classifier.interpret(prediction.logits, prediction.traits);
  Results results = assess(classifier, inputs.dataset(), predictions);
  results.history = history;
  results.test_accuracies = read_test_accuracies(folder);
  return {classifier, results};
}

inline Results conclude(const data::Inputs& inputs, const Settings& settings,
                        const History& history, const RunFolder& folder,
                        const RunOptions& options) {
  const PrecisionScope precision(DType::fp32);
  const auto [classifier, results] = calibrate_and_score(inputs, history, folder, options);
  classifier.save(folder.model());
  write_file(folder.predictions(), predictions_csv(results));
  if (options.on_results) options.on_results(folder.path(), settings, classifier, results);
  folder.finish(metrics_json(results));
  return results;
}

}  // namespace tiny_ortho::train::detail
