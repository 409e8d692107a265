// The CUDA back end as a whole: transfers, errors, graphs and training.
#include <memory>

#include "gpu_checks.hpp"
#include "tensor_checks.hpp"
#include "tiny_ortho/data/split.hpp"
#include "tiny_ortho/ortho/suture_phantom.hpp"
#include "tiny_ortho/train/fit.hpp"

using namespace gpu_checks;

namespace {

Tensor on_gpu(const Tensor& x) { return to(x, Device::cuda); }

// The same random weights each time.
std::shared_ptr<nn::Module> tiny_model(bool is_vit, Device device, double dropout = 0) {
  manual_seed(1);
  std::shared_ptr<nn::Module> model;
  if (is_vit) {
    const models::VitConfig config{
        .patch = 8, .width = 32, .depth = 2, .heads = 1, .enhanced = true, .dropout = dropout};
    model = std::make_shared<models::Vit>(config,
                                          models::Options{.classes = 5, .width = 16, .height = 16});
  } else {
    model = std::make_shared<models::ResNet>(
        models::ResNetConfig{.depths = {1, 1, 0, 0}, .width = 8}, models::Options{.classes = 5});
  }
  model->to(device);
  return model;
}

// The losses of four steps on changing images and at changing rates, and then the model's state.
StateDict trained(nn::Module& model, bool replays) {
  const Device device = model.parameters()[0].device();
  optim::Sgd optimizer(model.parameters(), {.lr = 0.01, .momentum = 0.9, .weight_decay = 0.01});
  optim::Schedule schedule(optimizer, {.steps = 5});
  const Replayable::Step step = [&](const std::vector<Tensor>& batch) {
    optimizer.zero_grad();
    const Tensor loss = cross_entropy(model.forward(batch[0]), batch[1], {.smoothing = 0.1});
    loss.backward();
    optimizer.step();
    return std::vector{loss.detach()};
  };
  Replayable replayable(step);
  manual_seed(2);
  std::vector<Tensor> losses;
  for (int i = 0; i < 4; ++i, schedule.step()) {
    const std::vector batch{to(uniform({4, 16, 16, 3}, -1, 1), device),
                            to(arange(4) + i % 2, device)};
    losses.push_back((replays ? replayable(batch) : step(batch))[0]);
  }
  StateDict results = model.state_dict();
  results["losses"] = stack(losses);
  return results;
}

void check_same(const StateDict& actual, const StateDict& expected, double tolerance) {
  for (const auto& entry : expected) {
    CAPTURE(entry.first);
    CHECK(relative_error(actual.at(entry.first), entry.second, 1e-3) <= tolerance);
  }
}

TEST_CASE("cuda: values cross both ways with any strides and dtypes") {
  const Tensor x = reshape(arange(12, DType::fp32), {3, 4});
  CHECK(relative_error(on_gpu(transpose(x)), transpose(x)) == 0);
  CHECK(relative_error(transpose(on_gpu(x)), transpose(x)) == 0);
  const Tensor target = on_gpu(zeros({4, 3}, DType::bf16));
  assign(transpose(target), x);
  assign(select(target, 1, 0), 7);
  CHECK(holds(select(target, 0, 1), {7, 5, 9}));
  CHECK(holds(argmax(on_gpu(floats({1, 7, 7, 2}))), {1}));
  CHECK(holds(sum(on_gpu(Tensor::from<Index>({Index{1} << 40, 1})) + 1), {0x1p40 + 3}));

  const Tensor large = arange(Index{9} << 19);  // more than all the upload slots hold
  CHECK(to(on_gpu(large), Device::cpu).to_vector<Index>() == large.to_vector<Index>());
}

TEST_CASE("cuda: random numbers are the CPU's, and move on") {
  manual_seed(3);
  const Tensor expected = uniform({1000});
  const DeviceScope scope(Device::cuda);
  const Tensor first = uniform({300});
  CHECK(relative_error(cat({first, uniform({700})}), expected) == 0);
}

TEST_CASE("cuda: faults are errors that say what to do, and the GPU carries on") {
  const Tensor logits = on_gpu(zeros({2, 3}));
  CHECK_ERROR(cross_entropy(logits, on_gpu(arange(2) + 2)).item(), "label 3 is outside 0 to 2");
  CHECK_ERROR(Tensor::empty({250'000'000'000}, DType::fp32, Device::cuda),
              "out of GPU memory: asked for 1000001 MB");
  CHECK_ERROR(Tensor::empty({250'000'000'000}, DType::fp32, Device::cuda), "smaller batch");
  const Tensor wide = to(logits, DType::fp64);
  CHECK_ERROR(matmul(wide, transpose(wide)), "on CUDA it takes fp32 or bf16");
  CHECK_ERROR(logits + zeros({3}), "both cuda and cpu");

  Replayable reads_back(
      [](const std::vector<Tensor>& in) { return std::vector{in[0] * sum(in[0]).item()}; });
  reads_back({logits});
  CHECK_ERROR(reads_back({logits}), "cannot read values back");
  CHECK(holds(sum(logits + 1), {6}));
}

TEST_CASE("cuda: Adam and clipping follow the CPU, over more parameters than one launch takes") {
  const auto after_steps = [](Device device) {
    manual_seed(4);
    std::vector<Tensor> parameters;
    for (int i = 0; i < 60; ++i)
      parameters.push_back(to(uniform({i == 7 ? 9000 : i + 1}, 1, 2), device).set_requires_grad());
    optim::AdamW optimizer(parameters, {.lr = 0.1, .weight_decay = 0.1});
    for (int step = 0; step < 3; ++step) {
      optimizer.zero_grad();
      sum(square(cat(parameters))).backward();
      optim::clip_grad_norm(parameters, 1);
      optimizer.step();
    }
    return cat(parameters);
  };
  CHECK(relative_error(after_steps(Device::cuda), after_steps(Device::cpu)) < 1e-6);
}

TEST_CASE("cuda: a tiny ViT and a tiny ResNet train as on the CPU") {
  for (const bool is_vit : {true, false}) {
    const auto reference = tiny_model(is_vit, Device::cpu);
    const auto model = tiny_model(is_vit, Device::cuda);
    const StateDict expected = trained(*reference, false);
    check_same(trained(*model, false), expected, 1e-4);
    {
      const PrecisionScope narrow(DType::bf16);
      const StateDict rounded = trained(*tiny_model(is_vit, Device::cuda), true);
      CHECK(relative_error(rounded.at("losses"), expected.at("losses")) < 0x1p-5);
    }
    const NoGrad no_grad;
    reference->eval();
    model->eval();
    const Tensor images = uniform({2, 16, 16, 3});
    CHECK(relative_error(model->forward(on_gpu(images)), reference->forward(images)) < 1e-4);
  }
}

TEST_CASE("cuda: a replayed step gives the eager one's bits, with new inputs, rates and dropout") {
  for (const bool is_vit : {true, false}) {
    check_same(trained(*tiny_model(is_vit, Device::cuda, 0.2), true),
               trained(*tiny_model(is_vit, Device::cuda, 0.2), false), 0);
  }
}

TEST_CASE("cuda: a recorded step goes on from an optimiser's loaded state") {
  const Tensor weight = on_gpu(zeros({3})).set_requires_grad();
  optim::Sgd optimizer({weight}, {.lr = 1, .momentum = 0.5});
  Replayable step([&](const std::vector<Tensor>& in) {
    optimizer.zero_grad();
    sum(weight * in[0]).backward();
    optimizer.step();
    return std::vector{weight.detach()};
  });
  const Tensor slope = on_gpu(ones({3}));
  step({slope});
  StateDict state = optimizer.state_dict();
  for (auto& [name, tensor] : state) tensor = clone(tensor);
  CHECK(holds(step({slope})[0], {-2.5, -2.5, -2.5}));
  optimizer.load_state_dict(state);
  CHECK(holds(step({slope})[0], {-4, -4, -4}));
}

TEST_CASE("cuda: the trainer's history is the CPU's") {
  data::Dataset dataset = ortho::suture_phantoms({.per_stage = 4, .size = 32});
  complete_splits(dataset, 0);
  const data::FittedImages images(dataset, {.width = 16, .height = 16});
  const auto last_loss = [&](Device device, Index piece) {
    data::Loader training(images, data::Split::train, {.batch = 4});
    data::Loader validation(images, data::Split::validation);
    const train::FitOptions options{
        .epochs = 3, .optimizer = "sgd", .lr = 0.01, .micro_batch = {piece}};
    return train::fit(*tiny_model(true, device), training, validation, options)
        .epochs.back()
        .validation.loss;
  };
  for (const Index piece : {0, 2})
    CHECK(last_loss(Device::cuda, piece) ==
          doctest::Approx(last_loss(Device::cpu, piece)).epsilon(1e-5));
}

}  // namespace
