// A reduced model of each family, on the CUDA back end and on the CPU.
#include "gpu_checks.hpp"
#include "small_models.hpp"
#include "tensor_checks.hpp"
#include "tiny_ortho/train/gradient_buckets.hpp"
#include "tiny_ortho/train/policy_game.hpp"

using namespace gpu_checks;

namespace {

// The logits and gradients in and out of training, and the logits of plain inference.
StateDict results_on(Device device, const small_models::Family& family, DType precision) {
  manual_seed(3);  // one with no ReLU input within rounding of zero, where the two could part
  const auto model = family.create();
  const Tensor inputs = to(randn(family.input.inserting(0, 2)), device);
  const Tensor labels = to(arange(2), device);
  model->to(device);
  const PrecisionScope scope(precision);
  StateDict results;
  for (const bool training : {false, true}) {
    // Norms over so few values amplify rounding, and Inception has 47 in a row.
    if (training && (family.name == "Inception" || precision == DType::bf16)) continue;
    manual_seed(2);  // both devices draw the same numbers for dropout
    model->train(training);
    for (Tensor& parameter : model->parameters()) parameter.clear_grad();
    const Tensor logits = model->forward(inputs);
    cross_entropy(logits, labels).backward();
    results[join_text("logits, ", training)] = logits;
    if (precision == DType::bf16) continue;
    for (const auto& [name, gradient] : model->grad_dict()) {
      results[join_text(name, ", ", training)] = gradient;
    }
  }
  const NoGrad no_grad;
  model->eval();
  results["inference"] = model->forward(inputs);
  return results;
}

TEST_CASE("cuda: each family agrees with the CPU") {
  for (const small_models::Family& family : small_models::all()) {
    CAPTURE(family.name);
    for (const DType precision : {DType::fp32, DType::bf16}) {
      CAPTURE(to_string(precision));
      const StateDict expected = results_on(Device::cpu, family, precision);
      const StateDict actual = results_on(Device::cuda, family, precision);
      for (const auto& entry : expected) {
        CAPTURE(entry.first);
        // Some gradients are zero but for rounding, such as that of a bias before a norm.
        CHECK(relative_error(actual.at(entry.first), entry.second, 0.01) <
              (precision == DType::bf16 ? 0x1p-5 : 1e-3));
      }
    }
  }
}

TEST_CASE("cuda: each family's training step can be replayed") {
  for (const small_models::Family& family : small_models::all()) {
    if (family.name == "Inception") continue;  // it has no op of its own, and is slow to emulate
    CAPTURE(family.name);
    const auto model = family.create();
    model->to(Device::cuda);
    const Tensor labels = to(arange(2), Device::cuda);
    Replayable step([&](const std::vector<Tensor>& in) {
      const Tensor loss = cross_entropy(model->forward(in[0]), labels);
      return grad(loss, {model->parameters().front()});
    });
    const Tensor inputs = to(randn(family.input.inserting(0, 2)), Device::cuda);
    manual_seed(3);
    const Tensor eager = step({inputs})[0];
    manual_seed(3);
    CHECK(relative_error(step({inputs})[0], eager) == 0);
  }
}

TEST_CASE("cuda: a critic on the GPU plays with a policy on the CPU") {
  const auto losses_on = [](Device device) {
    manual_seed(0);
    const train::PolicySearchOptions options{.lr = 1e-3, .critic_lr = 1e-6, .sub_policies = 1};
    train::RelaxedPolicy policy(options, false);
    train::Critic critic(4, 4);
    critic.to(device);
    const auto [distance, penalty, real_class, augmented_class] =
        train::PolicyGame(policy, critic, {}, options)
            .step(uniform({4, 40, 40, 3}), arange(4), Random(0));
    CHECK(policy.grad_dict().size() == 3);
    return Tensor::from<double>({distance, penalty, real_class, augmented_class});
  };
  CHECK(relative_error(losses_on(Device::cuda), losses_on(Device::cpu)) < 1e-3);
}

TEST_CASE("cuda: a rank's gradients pass through the host, with the whole batch's dropout") {
  const Tensor weights = to(ones({2, 50}), Device::cuda).set_requires_grad();
  manual_seed(0);
  const Tensor whole = dropout(ones({5, 50}), 0.5);
  manual_seed(0);
  const BatchPartScope scope({.first = 2, .count = 2, .total = 5});
  train::GradientBuckets({weights}, train::alone()).backward(sum(dropout(weights, 0.5)));
  CHECK(weights.grad().device() == Device::cuda);
  CHECK(relative_error(weights.grad(), slice(whole, 0, 2, 4)) == 0);
}

}  // namespace
