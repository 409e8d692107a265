#include "small_models.hpp"
#include "tensor_checks.hpp"

using namespace tiny_ortho;

TEST_CASE("quantised weights keep the rule, and follow inputs whose channels differ in size") {
  const NoGrad no_grad;
  manual_seed(3);
  const Tensor sizes = exp(uniform({64}, -4.6, 4.6));  // 0.01 to 100
  for (const bool is_rectified : {false, true}) {
    const Tensor weight = randn({32, 3, 3, 64}) / sizes;
    const Tensor noise = randn({4, 12, 12, 64}) + 0.5;
    const Tensor x = (is_rectified ? relu(noise) : noise) * sizes;
    nn::InputRecord record;
    for (Index i = 0; i < 4; ++i) record.add(select(x, 0, i));
    const Int8Weights int8 = nn::quantise(weight, record);

    const Tensor fours = reshape(to(int8.levels, DType::fp32) - 128, {-1, 2, 2, 2});
    CHECK(max(sum(relu(fours), {1, 3})).item() <= 128);
    CHECK(max(sum(relu(-fours), {1, 3})).item() <= 128);
    CHECK(relative_error(conv2d_int8(x, int8, {.padding = 1}),
                         conv2d(x, weight, {}, {.padding = 1})) < 0.03);
  }
}

TEST_CASE("dead channels and empty filters quantise to finite numbers") {
  nn::InputRecord record;
  record.add(zeros({5, 8}));
  const Int8Weights int8 = nn::quantise(zeros({2, 1, 1, 8}), record);
  CHECK(holds(linear_int8(ones({1, 8}), int8), {0, 0}));
  CHECK_ERROR(nn::quantise(zeros({2, 1, 1, 8}) / 0, record), "not finite");
}

TEST_CASE("a layer whose weight is also read from outside it stays as it is") {
  struct Tied : nn::Module {
    nn::Linear& shared = add<nn::Linear>("shared", 16, 16);
    nn::Linear& plain = add<nn::Linear>("plain", 16, 16);
    Tensor forward(const Tensor& x) override { return matmul(plain(shared(x)), shared.weight); }
  } model;
  model.eval();
  const Tensor x = randn({4, 16});
  const Tensor expected = model.forward(x).detach();
  CHECK(nn::quantise(model, [&] { model.forward(x); }) == 1);
  CHECK(model.plain.is_int8());
  CHECK(relative_error(model.forward(x), expected) < 0.05);
}

TEST_CASE("every family runs in int8, close to its fp32 self") {
  for (const small_models::Family& family : small_models::all()) {
    CAPTURE(family.name);
    manual_seed(4);
    const auto model = family.create();
    const Tensor x = randn(family.input.inserting(0, 4));
    CHECK_ERROR(nn::quantise(*model, [] {}), "eval()");
    model->eval();
    const Tensor expected = model->forward(x).detach();
    const Index layers = nn::quantise(*model, [&] { model->forward(x); });
    const Tensor logits = model->forward(x);
    CHECK(relative_error(logits, expected) < 0.05);
    CHECK((layers > 0) == (relative_error(logits, expected) > 1e-5));
    CHECK(holds(model->forward(slice(x, 0, 1, 2)), select(logits, 0, 1).to_vector<double>()));
    if (layers > 0) CHECK_ERROR(nn::quantise(*model, [] {}), "already");
  }
}
