#include <limits>

#include "tensor_checks.hpp"

using namespace tiny_ortho;

namespace {

struct Rooted : nn::Module {
  nn::Linear& layer = add<nn::Linear>("layer", 2, 2);
  nn::Linear& layer2 = add<nn::Linear>("layer2", 2, 2);
  nn::Function& root = add<nn::Function>("root", [](const Tensor& x) { return sqrt(x); });

  Tensor forward(const Tensor& x) override { return root(layer2(layer(x)) * 0 + x); }
};

}  // namespace

TEST_CASE("a gradient hook sees the whole gradient once, at a leaf or within the tape") {
  const Tensor x = floats({1, 2}).set_requires_grad();
  const Tensor y = 3 * x;
  std::vector<Tensor> seen;
  for (const Tensor& place : {x, y})
    on_gradient(place, [&](const Tensor& gradient) { seen.push_back(gradient); });
  sum(y * y + y).backward();
  REQUIRE(seen.size() == 2);
  CHECK(holds(seen[0], {7, 13}));
  CHECK(holds(seen[1], {21, 39}));
  CHECK_ERROR(on_gradient(ones({1}), {}), "not on the tape");
}

TEST_CASE("an activation hook sees its own part's forward ops") {
  Rooted model;
  std::vector<Tensor> seen;
  const ActivationHook hook("layer", [&](const OpEvent&, const Tensor& y) { seen.push_back(y); });
  sum(model.forward(ones({1, 2}))).backward();
  REQUIRE(seen.size() == 1);
  CHECK(relative_error(seen[0], linear(ones({1, 2}), model.layer.weight, model.layer.bias)) == 0);
}

TEST_CASE("NanCheck names the op and the module, forward or backward") {
  Rooted model;
  const Tensor bad = full({1, 2}, std::numeric_limits<double>::quiet_NaN());
  const NanCheck check;
  CHECK_ERROR(model.forward(-ones({1, 2})), "in sqrt, in root, whose inputs have none");
  CHECK_ERROR(model.forward(bad),
              "in linear, in layer, whose input 0, of the shape [1, 2], has one");
  CHECK_ERROR(sum(0 * model.forward(zeros({1, 2}))).backward(), "the backward of sqrt, in root");
  CHECK_NOTHROW(sum(model.forward(ones({1, 2}))).backward());
}

TEST_CASE("the tape is drawn with names, modules and shapes") {
  Rooted model;
  const std::string dot = tape_as_dot(model.layer(ones({3, 2})), {{"a \"w\"", model.layer.weight}});
  CHECK(dot == R"(digraph tape {
  node [fontname=Helvetica, shape=box];
  0 [label="a \"w\"\nfp32 [2, 2]", shape=ellipse];
  1 [label="leaf\nfp32 [2]", shape=ellipse];
  2 [label="linear\nlayer\nfp32 [3, 2]"];
  0 -> 2;
  1 -> 2;
}
)");
}

TEST_CASE("attention maps are the weights that the kernel used") {
  const Tensor q = randn({2, 3, 2, 4});
  const Tensor k = randn({2, 5, 2, 4});
  const Tensor v = randn({2, 5, 2, 4});
  const nn::AttentionMaps maps;
  const Tensor mixed = attention(q, k, v, {.bias = randn({3, 5}), .scale = 0.7});
  REQUIRE(maps.all.size() == 1);
  CHECK(relative_error(transpose(matmul(maps.of(""), transpose(v, 1, 2)), 1, 2), mixed) < 1e-5);

  const auto vit = models::create("vit_mini_patch8_48");
  vit->forward(randn({1, 48, 48, 3}));
  CHECK(maps.of("blocks.0.attn").shape() == Shape{1, 4, 37, 37});
  CHECK(maps.of("blocks.2.attn").shape() == Shape{1, 4, 1, 37});
  CHECK_ERROR(maps.of("blocks.3.attn"), "no attention");
}
