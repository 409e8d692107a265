// Fits a classifier's Confidence to its training and validation samples.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <numeric>
#include <vector>

#include "tiny_ortho/data/dataset.hpp"
#include "tiny_ortho/data/groups.hpp"
#include "tiny_ortho/models/classifier.hpp"

namespace tiny_ortho::eval {

/// The temperature with the least cross-entropy. As in Platt's method, each label is trusted a
/// little less than wholly, or a few samples that are all right would make every answer certain.
inline double fit_temperature(const std::vector<std::vector<float>>& logits,
                              const std::vector<Index>& labels) {
  const double doubt = 1 / static_cast<double>(labels.size() + 2);
  // The loss is convex in 1 / temperature, with this slope: expected logit - target's logit.
  const auto slope = [&](double temperature) {
    double sum = 0;
    for (std::size_t i = 0; i < labels.size(); ++i) {
      const std::vector<double> shares = tempered(logits[i], temperature);
      for (Index c = 0; c < std::ssize(shares); ++c) {
        const double target =
            c == labels[i] ? 1 - doubt : doubt / static_cast<double>(shares.size() - 1);
        sum += (shares[c] - target) * logits[i][c];
      }
    }
    return sum;
  };
  double low = 0.05;
  double high = 20;
  for (int halving = 0; halving < 40; ++halving)
    (slope(std::sqrt(low * high)) > 0 ? low : high) = std::sqrt(low * high);
  return std::sqrt(low * high);
}

namespace detail {

using FloatRows = std::vector<std::vector<float>>;

// Cholesky's L, from the lower triangle of L Lᵀ.
inline FloatRows cholesky(const std::vector<std::vector<double>>& matrix) {
  FloatRows factor(matrix.size());
  for (std::size_t i = 0; i < matrix.size(); ++i) {
    for (std::size_t j = 0; j <= i; ++j) {
      const double rest = matrix[i][j] - std::inner_product(factor[i].begin(), factor[i].end(),
                                                            factor[j].begin(), 0.0);
      factor[i].push_back(static_cast<float>(j < i ? rest / factor[j][j] : std::sqrt(rest)));
    }
  }
  return factor;
}

// With no limit yet. `traits` has one for each sample of the dataset.
inline Territory territory_of(const std::vector<Index>& members, const data::Dataset& dataset,
                              const FloatRows& traits) {
  const std::size_t length = traits[0].size();
  std::map<Index, std::vector<Index>> classes;
  for (const Index sample : members) classes[dataset.samples[sample].label].push_back(sample);
  Territory territory;
  std::vector covariance(length, std::vector<double>(length));
  for (const auto& [label, samples] : classes) {
    std::vector<float>& centre = territory.centres.emplace_back(length);
    for (const Index sample : samples) {
      for (std::size_t i = 0; i < length; ++i)
        centre[i] += traits[sample][i] / static_cast<float>(samples.size());
    }
    for (const Index sample : samples) {
      for (std::size_t i = 0; i < length; ++i) {
        const double share = (traits[sample][i] - centre[i]) / static_cast<double>(members.size());
        for (std::size_t j = 0; j <= i; ++j)
          covariance[i][j] += share * (traits[sample][j] - centre[j]);
      }
    }
  }
  // A direction in which training hardly varied must not decide everything.
  double usual = 1e-10;
  for (std::size_t i = 0; i < length; ++i) usual += covariance[i][i] / static_cast<double>(length);
  for (std::size_t i = 0; i < length; ++i) covariance[i][i] += 0.1 * usual;
  territory.spread = cholesky(covariance);
  return territory;
}

// Three deviations above the mean, in logarithms.
inline double usual_limit(const std::vector<double>& distances) {
  double mean = 0;
  double square = 0;
  for (const double distance : distances) {
    const double logarithm = std::log(distance + 1e-3);
    mean += logarithm / static_cast<double>(distances.size());
    square += logarithm * logarithm / static_cast<double>(distances.size());
  }
  return std::exp(mean + 3 * std::sqrt(std::max(square - mean * mean, 0.0)));
}

// Samples lie too close to a territory that they helped to map, and validation samples may be few.
// So each fifth of the training patients is also measured against the rest.
inline Territory map_territory(const data::Dataset& dataset, const FloatRows& traits) {
  const std::vector<Index> training = dataset.members(data::Split::train);
  std::vector<double> held_out;
  for (Index fifth = 0; fifth < 5; ++fifth) {
    std::vector<Index> inside;
    std::vector<Index> outside;
    data::GroupNumbers numbers;
    for (const Index sample : training)
      (numbers.next(dataset.samples[sample].group) % 5 == fifth ? outside : inside)
          .push_back(sample);
    if (inside.size() <= dataset.classes.names.size()) continue;
    const Territory rest = territory_of(inside, dataset, traits);
    for (const Index sample : outside) held_out.push_back(rest.distance(traits[sample]));
  }
  Territory territory = territory_of(training, dataset, traits);
  std::vector<double> validation;
  for (const Index sample : dataset.members(data::Split::validation))
    validation.push_back(territory.distance(traits[sample]));
  territory.limit = std::max(usual_limit(held_out), usual_limit(validation));
  return territory;
}

}  // namespace detail

/// `predictions` has one for each sample. Those of the test split are not looked at.
inline Confidence calibrate(const data::Dataset& dataset,
                            const std::vector<Prediction>& predictions) {
  std::vector<std::vector<float>> logits;
  std::vector<Index> labels;
  for (const Index sample : dataset.members(data::Split::validation)) {
    logits.push_back(predictions.at(sample).logits);
    labels.push_back(dataset.samples[sample].label);
  }
  require(!labels.empty(), "calibrate: there are no validation samples");
  Confidence confidence{fit_temperature(logits, labels)};
  for (const int kind : {0, 1}) {
    detail::FloatRows traits;
    for (const Prediction& prediction : predictions) traits.push_back(prediction.traits[kind]);
    confidence.territories[kind] = detail::map_territory(dataset, traits);
  }
  return confidence;
}

}  // namespace tiny_ortho::eval
