// A policy whose random choices are softened, so that gradients can reach them: Hataya et al.,
// "Faster AutoAugment", 2020.
#pragma once

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "tiny_ortho/data/operations.hpp"
#include "tiny_ortho/data/policy.hpp"
#include "tiny_ortho/nn/module.hpp"
#include "tiny_ortho/ops/in_place.hpp"
#include "tiny_ortho/ops/reduce.hpp"
#include "tiny_ortho/train/policy_options.hpp"

namespace tiny_ortho::train {

class RelaxedSubPolicy : public nn::Module {
 public:
  RelaxedSubPolicy(std::vector<data::Operation> operations, const PolicySearchOptions& options)
      : operations_(std::move(operations)),
        temperature_(options.temperature),
        is_wide_(options.is_wide()),
        weights_(add_parameter("weights", uniform({options.stages, std::ssize(operations_)}))),
        chances_(add_parameter("chances", uniform(weights_.shape()))),
        magnitudes_(add_parameter("magnitudes", uniform(weights_.shape()))) {}

  Tensor forward(const Tensor& images) override { return augment(images, Random(0)); }

  /// Each stage mixes every operation's result, by the softmax of their weights.
  Tensor augment(Tensor images, Random random) const {
    const Tensor shares = softmax(weights_ / temperature_);
    const Tensor gates = draw_gates(images.size(0), random);
    for (Index stage = 0; stage < weights_.size(0); ++stage) {
      const auto entry = [&](const Tensor& table, Index i) {
        return select(select(table, 0, stage), 0, i);
      };
      Tensor mixed;
      for (Index i = 0; i < std::ssize(operations_); ++i) {
        const data::Operation& operation = operations_[i];
        const auto [low, high] = operation.range(is_wide_);
        const Tensor amount = low + (high - low) * entry(magnitudes_, i);
        const Tensor changed = operation.apply(images, amount, Random(random.bits()));
        Tensor gated = images + entry(gates, i) * (changed - images);
        if (operation.kind != data::Operation::Kind::bounded) gated = clamp(gated, 0, 1);
        mixed = i == 0 ? entry(shares, i) * gated : mixed + entry(shares, i) * gated;
      }
      images = mixed;
    }
    return images;
  }

  /// After each update.
  void keep_in_range() const {
    const NoGrad no_grad;
    // A gate that is always open gets no gradient, so a harmful operation could never leave.
    assign(chances_, clamp(chances_, 0, is_wide_ ? 1 : 0.8));
    assign(magnitudes_, clamp(magnitudes_, 0, 1));
  }

  /// With hard choices, each as likely as its soft one was strong.
  data::Policy::SubPolicy hardened() const {
    const NoGrad no_grad;
    const std::vector<double> chances =
        (softmax(weights_ / temperature_) * chances_).to_vector<double>();
    const std::vector<double> magnitudes = magnitudes_.to_vector<double>();
    data::Policy::SubPolicy stages(weights_.size(0));
    for (std::size_t i = 0; i < chances.size(); ++i) {
      const data::Operation& operation = operations_[i % operations_.size()];
      const auto [low, high] = operation.range(is_wide_);
      stages[i / operations_.size()].push_back(
          {operation.name, std::lerp(low, high, magnitudes[i]), chances[i]});
    }
    return stages;
  }

 private:
  static Tensor logit(const Tensor& chance) {
    const Tensor inside = clamp(chance, 1e-6, 1 - 1e-6);
    return log(inside) - log(1 - inside);
  }

  // Relaxed Bernoulli draws, [stages, operations, images, 1, 1, 1]: nearly 1 with an operation's
  // chance, and otherwise nearly 0.
  Tensor draw_gates(Index images, Random& random) const {
    std::vector<double> lots(chances_.count() * images);
    for (double& lot : lots) lot = random.uniform();
    const Shape shape{chances_.size(0), chances_.size(1), images, 1, 1, 1};
    const Tensor noise = tiny_ortho::to(logit(Tensor::from(lots, shape)), chances_.dtype());
    return sigmoid((reshape(logit(chances_), shape.with(2, 1)) + noise) / temperature_);
  }

  std::vector<data::Operation> operations_;
  double temperature_;
  bool is_wide_;
  Tensor weights_;  // [stages, operations], as are the other two
  Tensor chances_;
  Tensor magnitudes_;  // from 0 to 1, over the range of the operation's amount
};

/// It lives on the CPU, wherever its critic does.
class RelaxedPolicy : public nn::Module {
 public:
  RelaxedPolicy(const PolicySearchOptions& options, bool is_grey) : chunks_(options.chunks) {
    std::vector<data::Operation> operations;
    for (const std::string& name : options.operations)
      operations.push_back(data::find_operation(name));
    for (const data::Operation& operation : data::operations) {
      if (options.operations.empty() &&
          (!is_grey || operation.kind != data::Operation::Kind::colour))
        operations.push_back(operation);
    }
    for (Index i = 0; i < options.sub_policies; ++i)
      sub_policies_.push_back(&add<RelaxedSubPolicy>(join_text(i), operations, options));
  }

  Tensor forward(const Tensor& images) override { return augment(images, Random(0)); }

  /// Each chunk of the batch goes through one sub-policy.
  Tensor augment(const Tensor& images, Random random) const {
    const Index count = images.size(0);
    const Index chunks = std::min(chunks_, count);
    std::vector<Tensor> parts;
    for (Index i = 0; i < chunks; ++i) {
      const RelaxedSubPolicy& chosen = *sub_policies_[random.below(std::ssize(sub_policies_))];
      parts.push_back(chosen.augment(slice(images, 0, count * i / chunks, count * (i + 1) / chunks),
                                     random.fork(i)));
    }
    return cat(parts);
  }

  void keep_in_range() const {
    for (const RelaxedSubPolicy* sub_policy : sub_policies_) sub_policy->keep_in_range();
  }

  data::Policy hardened() const {
    data::Policy policy;
    for (const RelaxedSubPolicy* sub_policy : sub_policies_)
      policy.sub_policies.push_back(sub_policy->hardened());
    return policy;
  }

 private:
  Index chunks_;
  std::vector<RelaxedSubPolicy*> sub_policies_;
};

}  // namespace tiny_ortho::train
