// Scoring a model on a dataset.
#pragma once

#include <algorithm>
#include <numeric>
#include <span>
#include <vector>

#include "tiny_ortho/data/fitted_images.hpp"
#include "tiny_ortho/data/inspect.hpp"
#include "tiny_ortho/data/scaled_rows.hpp"
#include "tiny_ortho/models/classifier.hpp"
#include "tiny_ortho/models/summary.hpp"
#include "tiny_ortho/train/results.hpp"

namespace tiny_ortho::train {

inline std::vector<Prediction> predict_samples(const Classifier& classifier,
                                               const data::Inputs& inputs,
                                               const std::vector<Index>& samples,
                                               const data::OnProgress& on_progress = {}) {
  std::vector<Prediction> predictions;
  for (std::span<const Index> left = samples; !left.empty();) {
    const auto batch = left.first(std::min<std::size_t>(left.size(), 8));
    for (Prediction& prediction : classifier.predict_inputs(inputs.batch_of(batch)))
      predictions.push_back(std::move(prediction));
    left = left.subspan(batch.size());
    if (on_progress) on_progress(std::ssize(predictions), std::ssize(samples));
  }
  return predictions;
}

inline std::vector<Prediction> predict_all(const Classifier& classifier, const data::Inputs& inputs,
                                           const data::OnProgress& on_progress = {}) {
  std::vector<Index> samples(inputs.dataset().samples.size());
  std::iota(samples.begin(), samples.end(), 0);
  return predict_samples(classifier, inputs, samples, on_progress);
}

/// Everything but the history.
inline Results assess(const Classifier& classifier, const data::Dataset& dataset,
                      const std::vector<Prediction>& predictions) {
  Results results;
  results.dataset = dataset;
  for (std::size_t i = 0; i < predictions.size(); ++i) {
    const Prediction& prediction = predictions[i];
    results.outcomes.push_back({dataset.samples[i].label,
                                {prediction.probabilities.begin(), prediction.probabilities.end()},
                                dataset.samples[i].group});
    if (prediction.status) results.statuses.push_back(*prediction.status);
  }
  measure_outcomes(results);
  results.temperature = classifier.confidence().value_or(Confidence()).temperature;
  const models::Summary cost =
      summarise(models::find(classifier.architecture()), classifier.options());
  results.parameters = cost.parameters;
  results.multiply_adds = cost.multiply_adds;
  return results;
}

/// Scores a saved model on a dataset's test split, or on all of it if it has none. Read the dataset
/// with the model's classes, for `Use::scoring`.
inline Results evaluate(const Classifier& classifier, data::Dataset dataset,
                        const data::OnProgress& on_reading = {},
                        const data::OnProgress& on_predicting = {}) {
  require(dataset.classes.names == classifier.classes(),
          "evaluate: the dataset's classes are not the model's");
  dataset.classes.ordered = classifier.has_ordered_classes();
  if (const std::vector<Index> test = dataset.members(data::Split::test); !test.empty())
    dataset = dataset.subset(test);
  for (data::Sample& sample : dataset.samples) sample.split = data::Split::test;
  data::Inspector inspector(dataset);
  const auto score = [&](const data::Inputs& inputs) {
    accept(inspector.conclude(dataset), dataset);
    return assess(classifier, dataset, predict_all(classifier, inputs, on_predicting));
  };
  if (!classifier.reads_images()) return score(data::ScaledRows(dataset, classifier.scaler()));
  return score(data::FittedImages(
      dataset, classifier.preprocessing(),
      {.on_progress = on_reading,
       .on_image = [&](Index i, const Image& image) { inspector.see(i, image); }}));
}

}  // namespace tiny_ortho::train
