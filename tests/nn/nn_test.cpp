#include "tensor_checks.hpp"

using namespace tiny_ortho;

namespace {

struct ConvUnit : nn::Module {
  nn::Conv2d& conv = add<nn::Conv2d>("conv", 3, 20, nn::Conv2dOptions{.size = {3, 2}});
  nn::BatchNorm& norm = add<nn::BatchNorm>("norm", 20);

  Tensor forward(const Tensor& x) override {
    return conv_norm_act(x, conv, norm, {Activation::relu, full({2, 3, 4, 20}, 0.25, x.dtype())});
  }
};

TEST_CASE("cross-entropy gives known values, with both forms of smoothing and with weights") {
  const Tensor logits = Tensor::from<double>({2, 1, 0, -1, -2}, {1, 5});
  const auto loss = [&](const CrossEntropyOptions& options) {
    return doctest::Approx(cross_entropy(logits, arange(1), options).item()).epsilon(1e-6);
  };
  CHECK(0.451914 == loss({}));
  CHECK(0.651914 == loss({.smoothing = 0.1}));
  CHECK(0.701914 == loss({.smoothing = 0.1, .smooth_over = SmoothOver::other_classes}));

  const Tensor weighted =
      cross_entropy(cat({logits, logits}), arange(2), {.class_weights = floats({1, 3, 9, 9, 9})});
  CHECK(weighted.item() == doctest::Approx((0.451914 + 3 * 1.451914) / 4).epsilon(1e-6));
  CHECK(cross_entropy(reshape(floats({-1e4, 1e4}), {1, 2}), arange(1)).item() == 2e4);
  CHECK_ERROR(cross_entropy(logits, arange(1) + 5), "label 5 is outside 0 to 4");
}

TEST_CASE("a state dict has PyTorch's names and layouts, and loads whole or not at all") {
  ConvUnit source;
  ConvUnit target;
  StateDict state = source.state_dict();
  CHECK(state.size() == 7);
  CHECK(state.at("conv.weight").shape() == Shape{20, 3, 3, 2});
  CHECK(source.norm.state_dict().contains("running_var"));

  state["norm.weight"] = zeros({4});
  CHECK_ERROR(target.load_state_dict(state), "'norm.weight' should be [20], but is [4]");
  CHECK(relative_error(target.conv.weight, source.conv.weight) > 0);
  state.erase("norm.weight");
  CHECK_ERROR(target.load_state_dict(state), "'norm.weight' is missing");
  state = source.state_dict();
  state["extra"] = zeros({});
  CHECK_ERROR(target.load_state_dict(state), "'extra' is not expected");

  target.load_state_dict(source.state_dict());
  CHECK(relative_error(target.conv.weight, source.conv.weight) == 0);
}

TEST_CASE("batch norm learns only in training, and folds into the convolution for inference") {
  for (const DType dtype : {DType::fp32, DType::fp64}) {
    ConvUnit unit;
    unit.to(dtype);
    for (const Tensor& parameter : unit.parameters())
      assign(parameter.detach(), randn(parameter.shape()));
    const Tensor x = randn({2, 5, 5, 3}, dtype);
    unit.forward(x);
    CHECK(relative_error(unit.norm.running_mean, mean(unit.conv(x), {0, 1, 2}) * 0.1) < 1e-5);

    unit.eval();
    const Tensor on_tape = unit.forward(x);
    CHECK(on_tape.requires_grad());
    const NoGrad no_grad;
    CHECK(relative_error(unit.forward(x), on_tape) < 1e-6);
    CHECK(unit.state_dict().at("norm.num_batches_tracked").item() == 1);
  }
}

TEST_CASE("frozen parameters get no gradient, and no step") {
  nn::Sequential net;
  const nn::Linear& first = net.append<nn::Linear>(3, 4);
  net.append<nn::Function>(relu);
  const nn::Linear& last = net.append<nn::Linear>(4, 2);
  optim::AdamW optimizer(net.parameters(), {.weight_decay = 0.5});
  net.part("0").freeze();
  const Tensor before = clone(first.weight);
  sum(net.forward(randn({5, 3}))).backward();
  optimizer.step();
  CHECK(relative_error(first.weight, before) == 0);
  CHECK(last.weight.grad().defined());
  CHECK(!optimizer.state_dict().contains("0.momentum"));
  CHECK_ERROR(net.part("7"), "no part named '7'");
}

TEST_CASE("a frozen batch norm keeps its running moments, even in training") {
  nn::BatchNorm norm(2, 0);
  norm.freeze();
  const Tensor x = randn({5, 2}) + 3;
  CHECK(relative_error(norm(x), x) == 0);
  CHECK(holds(norm.running_mean, {0, 0}));
}

TEST_CASE("two tensors of one name are an error, and not a lost layer") {
  struct Twice : ConvUnit {
    nn::BatchNorm& again = add<nn::BatchNorm>("norm", 20);
  };
  CHECK_ERROR(Twice().state_dict(), "two tensors are named 'norm.weight'");
}

TEST_CASE("dropout acts only in training") {
  nn::Dropout layer(0.5);
  CHECK(min(layer(ones({100}))).item() == 0);
  layer.eval();
  CHECK(min(layer(ones({100}))).item() == 1);
}

TEST_CASE("in bf16, activations are bf16 while weights and their gradients stay fp32") {
  nn::MultiHeadAttention layer(16, 2);
  const Tensor x = randn({2, 5, 16});
  const Tensor exact = layer(x);
  const PrecisionScope narrow(DType::bf16);
  const Tensor rounded = layer(x);
  CHECK(rounded.dtype() == DType::bf16);
  CHECK(relative_error(rounded, exact) < 0.02);
  sum(rounded).backward();
  for (const Tensor& parameter : layer.parameters()) CHECK(parameter.grad().dtype() == DType::fp32);
}

TEST_CASE("both convolution layers refuse channels that their groups do not divide") {
  CHECK_ERROR(nn::Conv2d(3, 4, {.groups = 2}), "Conv2d: cannot map 3 channels to 4 in 2 groups");
  CHECK_ERROR(nn::ConvTranspose2d(3, 4, {.groups = 2}), "ConvTranspose2d: cannot map 3 channels");
}

}  // namespace
