// How closely a converted model follows its original.
#pragma once

#include <algorithm>
#include <cmath>
#include <span>

#include "tiny_ortho/models/classifier.hpp"

namespace tiny_ortho::eval {

/// A sample's shift is the probability that has gone to other classes, from 0 to 1.
struct ModelAgreement {
  double same_label = 0;        ///< as a share of the samples
  double same_familiarity = 0;  ///< whether the status is `unfamiliar`
  double mean_shift = 0;
  double greatest_shift = 0;

  /// Labels alone would pass any damage that spares a class which nearly always wins.
  bool reaches(double least) const {
    return std::min({same_label, same_familiarity, 1 - mean_shift}) >= least;
  }
};

/// From their predictions for the same samples.
inline ModelAgreement compare_models(std::span<const Prediction> original,
                                     std::span<const Prediction> converted) {
  require(!original.empty() && original.size() == converted.size(), "agreement: cannot compare ",
          original.size(), " predictions with ", converted.size());
  ModelAgreement found;
  for (std::size_t i = 0; i < original.size(); ++i) {
    found.same_label += original[i].index == converted[i].index ? 1 : 0;
    const bool was_strange = original[i].status == Status::unfamiliar;
    found.same_familiarity += was_strange == (converted[i].status == Status::unfamiliar) ? 1 : 0;
    double shift = 0;
    for (std::size_t c = 0; c < original[i].probabilities.size(); ++c)
      shift += std::abs(original[i].probabilities[c] - converted[i].probabilities.at(c)) / 2;
    found.mean_shift += shift;
    found.greatest_shift = std::max(found.greatest_shift, shift);
  }
  for (double* total : {&found.same_label, &found.same_familiarity, &found.mean_shift})
    *total /= static_cast<double>(original.size());
  return found;
}

}  // namespace tiny_ortho::eval
