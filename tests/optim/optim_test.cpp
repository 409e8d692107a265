#include <functional>
#include <memory>

#include "tensor_checks.hpp"

using namespace tiny_ortho;

namespace {

using Parameters = std::vector<Tensor>;
using Make = std::function<std::unique_ptr<optim::Optimizer>(const Parameters&)>;

template <class Kind, class Options>
Make maker(const Options& options) {
  return [=](const Parameters& parameters) { return std::make_unique<Kind>(parameters, options); };
}

std::vector<Make> every_optimizer() {
  return {
      maker<optim::Sgd>(optim::SgdOptions{}),
      maker<optim::Sgd>(optim::SgdOptions{.momentum = 0.9, .weight_decay = 0.1, .nesterov = true}),
      maker<optim::Adam>(optim::AdamOptions{.lr = 0.01, .weight_decay = 0.1}),
      maker<optim::AdamW>(optim::AdamOptions{.lr = 0.01, .weight_decay = 0.1})};
}

Tensor start(DType dtype) { return to(arange(40003) / 20000 + 1, dtype).set_requires_grad(); }

void descend(optim::Optimizer& optimizer, const Tensor& x, int steps) {
  for (int step = 0; step < steps; ++step) {
    optimizer.zero_grad();
    sum(x * x / 2).backward();
    optimizer.step();
  }
}

TEST_CASE("two steps on x²/2 give the values worked out by hand") {
  const auto after = [](const Make& make, int steps) {
    const Tensor x = ones({1}, DType::fp64).set_requires_grad();
    descend(*make({x}), x, steps);
    return x.item();
  };
  using doctest::Approx;
  CHECK(after(maker<optim::Sgd>(optim::SgdOptions{.lr = 0.1, .momentum = 0.9}), 2) == Approx(0.72));
  CHECK(after(maker<optim::Adam>(optim::AdamOptions{.lr = 0.1}), 2) == Approx(0.8004122));
  const optim::AdamOptions decayed{.lr = 0.1, .weight_decay = 0.5};
  CHECK(after(maker<optim::Adam>(decayed), 1) == Approx(0.9));
  CHECK(after(maker<optim::AdamW>(decayed), 1) == Approx(0.85));
  CHECK(after(maker<optim::AdamW>(
                  optim::AdamOptions{.lr = 0.1, .weight_decay = 0.5, .decay_vectors = false}),
              1) == Approx(0.9));
}

TEST_CASE("the fused steps follow the fp64 ones on every instruction set") {
  const CpuSettingsGuard guard;
  for (const Make& make : every_optimizer()) {
    const Tensor expected = start(DType::fp64);
    descend(*make({expected}), expected, 20);
    for (const cpu::InstructionSet set : cpu::supported_instruction_sets()) {
      cpu::set_instruction_set(set);
      const Tensor x = start(DType::fp32);
      descend(*make({x}), x, 20);
      // Rounding errors scale with the starting values, of up to 3, not with what is left of them.
      CHECK(relative_error(x, expected, 3) < 1e-6);
    }
  }
}

TEST_CASE("an optimiser restored from its state dict carries on to the same bits") {
  for (const Make& make : every_optimizer()) {
    const Tensor x = start(DType::fp32);
    const auto original = make({x});
    original->set_lr(0.02);
    descend(*original, x, 3);
    const Tensor copy = clone(x.detach()).set_requires_grad();
    const auto restored = make({copy});
    restored->load_state_dict(original->state_dict());
    descend(*original, x, 3);
    descend(*restored, copy, 3);
    CHECK(relative_error(copy, x) == 0);
  }
}

TEST_CASE("schedules warm up, decay and resume") {
  const auto rates = [](const optim::ScheduleOptions& options) {
    optim::Sgd optimizer({start(DType::fp32)}, {.lr = 4});
    optim::Schedule schedule(optimizer, options);
    std::vector<float> seen;
    for (; seen.size() < 6; schedule.step()) seen.push_back(static_cast<float>(optimizer.lr()));
    optim::Schedule resumed(optimizer, options);
    resumed.load_state_dict(schedule.state_dict());
    CHECK(resumed.lr() == schedule.lr());
    return floats(seen);
  };
  using optim::Decay;
  CHECK(holds(rates({.decay = Decay::none, .warmup_steps = 3}), {1, 2, 3, 4, 4, 4}));
  CHECK(holds(rates({.steps = 4, .warmup_steps = 1}), {2, 4, 3, 1, 0, 0}));
  CHECK(holds(rates({.decay = Decay::linear, .steps = 3, .floor = 0.25}), {4, 3, 2, 1, 1, 1}));
  CHECK(holds(rates({.decay = Decay::milestones, .milestones = {2, 5}, .factor = 0.5}),
              {4, 4, 2, 2, 2, 1}));
}

TEST_CASE("clipping scales all gradients together, and only down") {
  const Tensor a = floats({3}).set_requires_grad();
  const Tensor b = floats({4}).set_requires_grad();
  ((a * a + b * b) / 2).backward();
  CHECK(optim::clip_grad_norm({a, b}, 10).item() == 5);
  CHECK(holds(a.grad(), {3}));
  optim::clip_grad_norm({a, b}, 1);
  CHECK(relative_error(cat({a.grad(), b.grad()}), floats({0.6, 0.8})) < 1e-6);
}

TEST_CASE("bad settings are refused") {
  const Tensor x = start(DType::fp32);
  CHECK_ERROR(optim::Sgd({x}, {.lr = -1}), "learning rate");
  CHECK_ERROR(optim::Adam({x}, {.beta2 = 1}), "beta");
  CHECK_ERROR(optim::Adam({x * 2}), "leaf");
}

}  // namespace
