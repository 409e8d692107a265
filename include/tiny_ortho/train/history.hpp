// What happened in each epoch, and which epoch was best.
#pragma once

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "tiny_ortho/core/error.hpp"
#include "tiny_ortho/core/shape.hpp"

namespace tiny_ortho::train {

struct Score {
  double loss = 0;  ///< the mean cross-entropy, without smoothing, so that splits compare fairly
  double accuracy = 0;
  bool operator==(const Score&) const = default;
};

struct Epoch {
  Index number = 0;  ///< from 1
  double lr = 0;     ///< at its last step
  Score training;    ///< on augmented images, while the weights were changing
  Score validation;
  bool operator==(const Epoch&) const = default;
};

/// The validation figure that picks the best epoch. The loss breaks ties in accuracy.
enum class Criterion { loss, accuracy };

inline std::string to_string(Criterion criterion) {
  return criterion == Criterion::loss ? "loss" : "accuracy";
}

inline Criterion parse_criterion(const std::string& name) {
  require(name == "loss" || name == "accuracy", "keep: expected loss or accuracy, got '", name,
          "'");
  return name == "loss" ? Criterion::loss : Criterion::accuracy;
}

struct History {
  Criterion criterion = Criterion::loss;
  std::vector<Epoch> epochs = {};

  /// The earliest of the best.
  const Epoch& best() const {
    require(!epochs.empty(), "history: no epoch has finished");
    return *std::ranges::min_element(epochs, {},
                                     [this](const Epoch& epoch) { return badness(epoch); });
  }

  std::pair<double, double> badness(const Epoch& epoch) const {
    const Score& score = epoch.validation;
    return {criterion == Criterion::accuracy ? -score.accuracy : 0, score.loss};
  }

  Index epochs_since_best() const { return std::ssize(epochs) - best().number; }
};

}  // namespace tiny_ortho::train
