// What lets a trained classifier say how far it can be trusted.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numeric>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "tiny_ortho/ops/reduce.hpp"

namespace tiny_ortho {

enum class Status {
  ok,
  uncertain,   ///< no class is probable enough
  unfamiliar,  ///< the input is unlike those of training, so its probabilities mean little
};

inline std::string to_string(Status status) {
  constexpr const char* names[] = {"ok", "uncertain", "unfamiliar"};
  return names[static_cast<int>(status)];
}

/// How an input looked to a network: the mean of each channel of its first layer, which shows
/// colour and texture, and the features that its head reads, which show content.
using Traits = std::array<std::vector<float>, 2>;

/// Where one kind of trait lay for the training samples. What gives a stranger away is seldom one
/// odd value, but values that do not go together, so this keeps their whole covariance.
struct Territory {
  std::vector<std::vector<float>> centres;  ///< of each class
  /// L, where L Lᵀ is the covariance round those centres. Row i has i + 1 values.
  std::vector<std::vector<float>> spread;
  double limit = 0;  ///< the greatest distance that is still usual

  /// Mahalanobis's, from the nearest centre: the length of L⁻¹ (trait - centre).
  double distance(const std::vector<float>& trait) const {
    require(trait.size() == spread.size(),
            "predict: the model's record of its training images does not fit it");
    double least = std::numeric_limits<double>::infinity();
    std::vector<double> steps(trait.size());
    for (const std::vector<float>& centre : centres) {
      for (std::size_t i = 0; i < trait.size(); ++i) {
        const double explained =
            std::inner_product(spread[i].begin(), spread[i].end() - 1, steps.begin(), 0.0);
        steps[i] = (trait[i] - centre[i] - explained) / spread[i][i];
      }
      least = std::min(least, std::inner_product(steps.begin(), steps.end(), steps.begin(), 0.0));
    }
    return std::sqrt(least / static_cast<double>(trait.size()));
  }
};

struct Confidence {
  static constexpr double least_sure = 0.7;

  double temperature = 1;  ///< divides the logits
  std::array<Territory, 2> territories{};

  /// Above 1, an input is unfamiliar.
  double strangeness(const Traits& traits) const {
    return std::max(territories[0].distance(traits[0]) / territories[0].limit,
                    territories[1].distance(traits[1]) / territories[1].limit);
  }

  Status status(const Traits& traits, double top_probability) const {
    if (!(strangeness(traits) <= 1)) return Status::unfamiliar;
    return top_probability >= least_sure ? Status::ok : Status::uncertain;
  }
};

/// Picks up the traits of the batch that passes through a model while it exists.
class TraitCatcher : public OpHook {
 public:
  explicit TraitCatcher(std::string head) : head_(std::move(head)) {}

  void after(const OpEvent& event, std::span<const Tensor> outputs) override {
    if (event.multiply_adds == 0) return;
    if (!caught_[0].defined()) {
      const Tensor& first = outputs[0];
      caught_[0] = mean(reshape(first, {first.size(0), -1, first.size(-1)}), 1);
    }
    const bool in_head = event.module == head_ || event.module == head_ + ".hidden";
    if (in_head && !caught_[1].defined()) caught_[1] = flatten(event.inputs[0], 1);
  }

  /// Long ones are folded, to keep model files small.
  Traits of(Index row) const {
    constexpr std::size_t longest = 64;
    require(caught_[1].defined(), "predict: no linear layer ran in the model's head, which its ",
            "architecture calls '", head_, "'; call a part as part(x), and not part.forward(x)");
    Traits traits;
    for (std::size_t kind = 0; kind < traits.size(); ++kind) {
      std::vector<float>& trait = traits[kind] = select(caught_[kind], 0, row).to_vector();
      for (std::size_t i = longest; i < trait.size(); ++i) trait[i % longest] += trait[i];
      trait.resize(std::min(trait.size(), longest));
    }
    return traits;
  }

 private:
  std::string head_;
  std::array<Tensor, 2> caught_;
};

/// softmax(logits / temperature)
inline std::vector<double> tempered(const std::vector<float>& logits, double temperature) {
  const double top = std::ranges::max(logits);
  std::vector<double> shares;
  double total = 0;
  for (const float logit : logits)
    total += shares.emplace_back(std::exp((logit - top) / temperature));
  for (double& share : shares) share /= total;
  return shares;
}

}  // namespace tiny_ortho
