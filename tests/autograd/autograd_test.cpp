#include <string>
#include <vector>

#include "tensor_checks.hpp"

using namespace tiny_ortho;

namespace {

Tensor leaf(const std::vector<float>& values) { return floats(values).set_requires_grad(); }

struct OpLog : OpHook {
  void after(const OpEvent& event, std::span<const Tensor> /*outputs*/) override {
    lines.push_back(join_text(event.module, ":", event.op, event.backward ? "'" : ""));
    multiply_adds += event.multiply_adds;
  }
  Index count(const std::string& line) const { return std::ranges::count(lines, line); }

  std::vector<std::string> lines;
  Index multiply_adds = 0;
};

TEST_CASE("each gradient is announced once, when it is whole, and the later layer's first") {
  const Tensor first = full({}, 2).set_requires_grad();
  const Tensor second = full({}, 3).set_requires_grad();
  std::vector<double> heard;
  backward(first * first * second, {.on_gradient = [&](const Node& /*of*/, const Tensor& grad) {
             heard.push_back(grad.item());
           }});
  CHECK(heard == std::vector<double>{4, 12});
}

TEST_CASE("gradients add up over paths and over passes") {
  Tensor x = leaf({1, 2});
  sum(x * x + x).backward();
  CHECK(holds(x.grad(), {3, 5}));
  const Tensor first = x.grad();
  sum(x).backward();
  CHECK(holds(x.grad(), {4, 6}));
  CHECK(holds(first, {3, 5}));
  x.clear_grad();
  CHECK(!x.grad().defined());
}

TEST_CASE("two leaves never share a gradient's memory, nor take the seed's") {
  const Tensor a = leaf({1, 2});
  const Tensor b = leaf({3, 4});
  const Tensor seed = floats({1, 1});
  backward(a + b, {.seed = seed});
  assign(a.grad(), 0);
  CHECK(holds(b.grad(), {1, 1}));
  CHECK(holds(seed, {1, 1}));
}

TEST_CASE("running backward twice is an error that changes nothing") {
  const Tensor x = leaf({1, 2});
  const Tensor loss = sum(x * x);
  backward(loss, {.retain_graph = true});
  loss.backward();
  CHECK_ERROR(loss.backward(), "twice");
  CHECK_ERROR((loss + sum(x)).backward(), "twice");
  CHECK(holds(x.grad(), {4, 8}));
}

TEST_CASE("changing a saved tensor in place is an error, even through a view") {
  const Tensor x = leaf({1, 2});
  const Tensor factor = floats({3, 4});
  const Tensor loss = sum(x * factor) + sum(x);
  assign(slice(factor, 0, 0, 1), 0);
  CHECK_ERROR(loss.backward(), "mul saved has been changed in place");
  CHECK(!x.grad().defined());

  const Tensor y = exp(x);
  assign(y.detach(), 0);
  CHECK_ERROR(sum(y).backward(), "exp saved has been changed in place");
}

TEST_CASE("a change in place that would lose a gradient is refused") {
  Tensor x = leaf({1});
  Tensor plain = floats({1});
  CHECK_ERROR(x += 1, "not on the tape");
  CHECK_ERROR(plain += x, "not on the tape");
  const NoGrad no_grad;
  x -= 3;
  CHECK(holds(x, {-2}));
  CHECK(!(x * 2).requires_grad());
}

TEST_CASE("misuse of backward says what is wrong") {
  CHECK_ERROR(sum(floats({1})).backward(), "nothing that requires a gradient");
  CHECK_ERROR((leaf({1, 2}) * 2).backward(), "expected a scalar");
  CHECK_ERROR(arange(2).set_requires_grad(), "int64");
  CHECK_ERROR((leaf({1}) * 2).set_requires_grad(false), "not a leaf");
}

TEST_CASE("grad gives any order, at any tensor, and leaves the leaves alone") {
  const Tensor x = leaf({2});
  const Tensor unused = leaf({1});
  const Tensor middle = x * x;
  const Gradients first = grad(middle * middle, {x, middle, unused}, {.create_graph = true});
  CHECK(holds(cat(first), {32, 8, 0}));
  const Tensor second = grad(first[0], {x}, {.create_graph = true})[0];
  CHECK(holds(second, {48}));
  CHECK(holds(grad(second, {x})[0], {48}));
  CHECK(!x.grad().defined());
}

TEST_CASE("a very long tape runs and frees without recursion") {
  const Tensor x = leaf({1});
  for (const bool runs : {false, true}) {
    Tensor y = x;
    for (int i = 0; i < 150000; ++i) y = relu(y);
    if (runs) y.backward();
  }
  CHECK(holds(x.grad(), {1}));
}

TEST_CASE("the tape frees what it saved, whether or not backward runs") {
  const Tensor x = ones({1000}).set_requires_grad();
  const Index before = host_memory().stats().used;
  sum(exp(exp(x)));
  CHECK(host_memory().stats().used == before);
  const Tensor loss = sum(exp(exp(x)));
  grad(loss, {x});
  CHECK(host_memory().stats().used < before + 1000);
}

TEST_CASE("hooks see each op with its module, and nothing computes an unwanted gradient") {
  const DeviceScope shapes_only(Device::meta);
  const auto model = models::create("resnet18");
  model->part("layer4.1.conv2").freeze();
  OpLog log;
  const Tensor logits = model->forward(zeros({1, 224, 224, 3}));
  CHECK(log.multiply_adds == 1814073344);
  sum(logits).backward();
  CHECK(log.count("layer2.0.bn1:batch_norm") == 1);
  CHECK(log.count("layer2.0.bn1:batch_norm'") == 1);
  CHECK(log.count("conv1:conv2d_grad_weight") == 1);
  CHECK(log.count("conv1:conv2d_grad_input") == 0);
  CHECK(log.count("layer4.1.conv2:conv2d_grad_input") == 1);
  CHECK(log.count("layer4.1.conv2:conv2d_grad_weight") == 0);
}

TEST_CASE("gradcheck catches a wrong, missing or NaN gradient, and a cut second order") {
  const auto square_with = [](const std::function<Tensor(const Tensor&, const Tensor&)>& chain) {
    return [=](const std::vector<Tensor>& in) {
      const Op op("my_square", in);
      return op.finish(square(in[0].detach()),
                       [=, x = op.save(in[0])](const Tensor& grad, const Needs&) -> Gradients {
                         return {chain(grad, *x)};
                       });
    };
  };
  using T = const Tensor&;
  const std::vector<Tensor> inputs{floats({0.5, -2})};
  CHECK_NOTHROW(gradcheck(square_with([](T g, T x) { return 2 * g * x; }), inputs, {.order = 2}));
  CHECK_ERROR(gradcheck(square_with([](T g, T x) { return 2.001 * g * x; }), inputs), "element 0");
  CHECK_ERROR(gradcheck(square_with([](T g, T) { return g * 0 / 0; }), inputs), "nan");
  CHECK_ERROR(gradcheck(square_with([](T, T) { return Tensor(); }), inputs), "gave no gradient");
  CHECK_ERROR(
      gradcheck(square_with([](T g, T x) { return 2 * g * x.detach(); }), inputs, {.order = 2}),
      "second-order");
}

}  // namespace
