// Values worked out by hand, so that the reference is checked too, and the edges of each op.
#include <cmath>
#include <limits>
#include <numbers>

#include "tensor_checks.hpp"

using namespace tiny_ortho;

namespace {

constexpr float infinity = std::numeric_limits<float>::infinity();
constexpr float not_a_number = std::numeric_limits<float>::quiet_NaN();

Tensor counting(const Shape& shape) { return reshape(arange(shape.count(), DType::fp32), shape); }

TEST_CASE("views share memory, and follow NumPy's rules") {
  const Tensor x = counting({2, 3});
  CHECK(holds(transpose(x), {0, 3, 1, 4, 2, 5}));
  CHECK(holds(select(x, 1, -1), {2, 5}));
  CHECK(holds(cat({x, slice(x, 1, 0, 1)}, 1), {0, 1, 2, 0, 3, 4, 5, 3}));
  CHECK(holds(x + counting({2, 1}), {0, 1, 2, 4, 5, 6}));
  assign(select(x, 1, 0), 9);
  CHECK(holds(x, {9, 1, 2, 9, 4, 5}));

  const Tensor square_matrix = counting({2, 2});
  assign(square_matrix, transpose(square_matrix));
  CHECK(holds(square_matrix, {0, 2, 1, 3}));
}

TEST_CASE("reductions, products and windows give known values") {
  const Tensor x = counting({2, 3});
  CHECK(holds(sum(x, 0), {3, 5, 7}));
  CHECK(holds(mean(x, 1), {1, 4}));
  CHECK(holds(max(x), {5}));
  CHECK(holds(argmax(floats({1, 7, 7, 2})), {1}));
  CHECK(holds(matmul(x, transpose(x)), {5, 14, 14, 50}));
  CHECK(holds(gather(x, 1, Tensor::from<Index>({2, 0}, {2, 1})), {2, 3}));

  for (const DType dtype : {DType::fp32, DType::fp64}) {
    const Tensor image = to(counting({1, 3, 3, 1}), dtype);
    const Tensor filter = to(counting({1, 2, 2, 1}), dtype);
    CHECK(holds(conv2d(image, filter), {19, 25, 37, 43}));
    CHECK(holds(conv2d(image, filter, {}, {.stride = 2, .padding = 1}), {0, 8, 21, 43}));
    CHECK(holds(max_pool2d(image, {.size = 2, .stride = 1}), {4, 5, 7, 8}));
    CHECK(holds(avg_pool2d(image, {.size = 2, .padding = 1}), {0, 0.75, 2.25, 6}));
  }
}

TEST_CASE("a reduction over an axis of size 1 is a copy") {
  const Tensor x = counting({1, 2});
  assign(sum(x, 0), 7);
  CHECK(holds(x, {0, 1}));
}

TEST_CASE("dtypes promote, and integers stay exact") {
  const Tensor big = Tensor::from<Index>({(Index{1} << 40) + 1});
  CHECK((big + 1).item<Index>() == (Index{1} << 40) + 2);
  CHECK((big + 1).dtype() == DType::int64);
  CHECK(holds(arange(3) / 2, {0, 0.5, 1}));
  CHECK(holds(arange(3) * 0.5, {0, 0.5, 1}));
  CHECK(holds(mean(equal(arange(4), 2)), {0.25}));
  CHECK(holds(sum(full({3}, 200, DType::uint8)), {600}));
  CHECK((ones({1}, DType::bf16) * 2).dtype() == DType::bf16);
  CHECK((ones({1}, DType::bf16) + ones({1})).dtype() == DType::fp32);
  CHECK(holds(to(floats({-1, 300, not_a_number}), DType::uint8), {0, 255, 0}));
}

TEST_CASE("empty tensors pass through") {
  CHECK((zeros({0, 3}) + ones({3})).shape() == Shape{0, 3});
  CHECK(holds(sum(zeros({0, 2}), 0), {0, 0}));
  CHECK(holds(matmul(zeros({1, 0}), zeros({0, 2})), {0, 0}));
  CHECK(linear(zeros({0, 3}), ones({2, 3})).shape() == Shape{0, 2});
}

TEST_CASE("the vector exp and GELU are accurate over their whole range") {
  const CpuSettingsGuard guard;
  const Tensor x = (arange(17501, DType::fp32) - 8700) / 100;
  const Tensor wide = to(x, DType::fp64);
  for (const cpu::InstructionSet set : cpu::supported_instruction_sets()) {
    CAPTURE(to_string(set));
    cpu::set_instruction_set(set);
    const Tensor error = abs(exp(x) / exp(wide) - 1);
    CHECK(max(error / maximum(abs(wide), 4)).item() < 1e-7);  // as if x were off by its last bit
    CHECK(max(abs(gelu(x) - composite::gelu(wide)) / maximum(abs(wide), 1)).item() < 3e-7);
    CHECK(
        holds(exp(floats({-infinity, -1e30F, 0, 1e30F, infinity})), {0, 0, 1, infinity, infinity}));
    CHECK(holds(sigmoid(floats({-200, 200})), {0, 1}));
  }
}

TEST_CASE("no op hides a NaN") {
  const CpuSettingsGuard guard;
  for (const cpu::InstructionSet set : cpu::supported_instruction_sets()) {
    for (const Index position : {0, 1, 3}) {
      cpu::set_instruction_set(set);
      const Tensor x = counting({4});
      assign(select(x, 0, position), not_a_number);
      const Tensor image = reshape(x, {1, 2, 2, 1});
      const Tensor tokens = reshape(x, {1, 4, 1, 1});
      for (const Tensor& y :
           {relu(x), gelu(x), exp(x), max(x), maximum(x, 9), minimum(0, x), max_pool2d(image),
            attention(ones({1, 1, 1, 1}), tokens, ones_like(tokens)),
            linear(x, ones({1, 4}), {}, {Activation::relu})}) {
        CHECK(std::isnan(sum(y).item()));
      }
    }
  }
}

TEST_CASE("attention reads no key past the last, however low the scores") {
  const CpuSettingsGuard guard;
  for (const cpu::InstructionSet set : cpu::supported_instruction_sets()) {
    cpu::set_instruction_set(set);
    for (const Index keys : {1, 17, 257}) {
      const Tensor values = ones({1, keys, 1, 5});
      const Tensor result = attention(full({1, 3, 1, 5}, -300), values, values);
      CHECK(relative_error(result, ones_like(result)) < 1e-6);
    }
  }
}

TEST_CASE("batch norm keeps its digits when the mean dwarfs the spread") {
  manual_seed(3);
  const Tensor x = randn({5000, 3}) + 1000;
  assign(select(x, 0, 0), 1100);
  const BatchNormOptions options{.running = {.variance = ones({3}), .momentum = 1}};
  batch_norm(x, ones({3}), zeros({3}), options);
  CHECK(relative_error(options.running.variance, variance(to(x, DType::fp64), 0) * 5000 / 4999) <
        1e-5);
}

TEST_CASE("random tensors repeat with their seed, whatever the threads") {
  const CpuSettingsGuard guard;
  manual_seed(5);
  const Tensor first = randn({100000});
  CHECK(std::abs(mean(first).item()) < 0.01);
  CHECK(variance(first).item() == doctest::Approx(1).epsilon(0.01));
  CHECK(relative_error(randn({100000}), first) > 0.5);
  set_thread_count(5);
  manual_seed(5);
  CHECK(relative_error(randn({100000}), first) == 0);

  const Tensor dropped = dropout(ones({100000}), 0.25);
  CHECK(mean(equal(dropped, 0)).item() == doctest::Approx(0.25).epsilon(0.01));
  CHECK(mean(dropped).item() == doctest::Approx(1).epsilon(0.01));
}

TEST_CASE("a tensor prints its values, dtype and shape") {
  CHECK(to_string(counting({2, 2}) / 3) == "[[0, 0.33333],\n [0.66667, 1]] fp32 [2, 2]");
  CHECK(to_string(arange(100)) == "[0, 1, 2, ..., 97, 98, 99] int64 [100]");
}

TEST_CASE("errors name the op and the offending values") {
  const Tensor x = zeros({2, 3});
  CHECK_ERROR(x + zeros({4}), "add: cannot broadcast [2, 3] with [4]");
  CHECK_ERROR(matmul(x, x), "matmul: cannot multiply [2, 3] by [2, 3]");
  CHECK_ERROR(reshape(x, {4, -1}), "reshape: cannot make [2, 3] into [4, -1]");
  CHECK_ERROR(permute(x, {0, 0}), "permute");
  CHECK_ERROR(slice(x, 1, 2, 5), "slice: 2 to 5");
  CHECK_ERROR(sum(x, 2), "sum: there is no axis 2 in [2, 3]");
  CHECK_ERROR(gather(x, 1, full({2, 1}, 3, DType::int64)), "3 is outside 0 to 2");
  CHECK_ERROR(conv2d(zeros({1, 3, 8, 8}), zeros({4, 3, 3, 3})), "NCHW");
  CHECK_ERROR(conv2d(zeros({1, 2, 2, 3}), zeros({4, 3, 3, 3})), "smaller than the window");
  CHECK_ERROR(batch_norm(zeros({1, 3}), ones({3}), ones({3})), "more than one value per channel");
  CHECK_ERROR(packed_attention(zeros({2, 4, 3, 1, 2}), {zeros({3, 4})}), "bias");
  CHECK_ERROR(assign(expand(zeros({1}), {3}), 1), "expanded view");
  CHECK_ERROR(x + to(x, Device::meta), "both cpu and meta");
  CHECK_ERROR(relu(Tensor()), "undefined");
}

}  // namespace
