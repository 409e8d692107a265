#include "tensor_checks.hpp"
#include "tiny_ortho/cpu/int8_tiles.hpp"

using namespace tiny_ortho;

namespace {

Tensor whole_numbers(const Shape& shape, double end) {
  return to(to(uniform(shape, 0, end), DType::int64), DType::fp32);
}

// Some filters are at the very edge of the rule, where a sum that saturates or wraps would show.
Int8Weights some_int8_weights(const Shape& shape) {
  Tensor levels = to(whole_numbers(shape, 65) + 96, DType::uint8);
  assign(select(levels, 0, 0), 160);
  assign(select(levels, 0, -1), 96);
  return {levels, uniform({shape[0]}, 0.5, 1), randn({shape[0]}), 1 + whole_numbers({shape[3]}, 4),
          whole_numbers({shape[3]}, 256)};
}

}  // namespace

TEST_CASE("int8: every micro-kernel gives the exact sums") {
  manual_seed(1);
  for (const auto& [pixels, depth, filters] :
       {std::array<Index, 3>{1, 8, 2}, {7, 40, 19}, {23, 264, 130}}) {
    const Int8Weights weights = some_int8_weights({filters, 1, 1, depth});
    const Tensor levels = whole_numbers({pixels, depth}, 256);
    assign(select(levels, 0, 0), 255);
    const Tensor expected = matmul(to(levels - weights.input_zero, DType::fp64),
                                   transpose(to(flatten(weights.levels, 1), DType::fp64) - 128));
    for (const cpu::Int8Tile& tile : cpu::int8_tiles(cpu::supported_instruction_sets().back())) {
      INFO(std::string(tile.name), " at a depth of ", depth);
      std::vector<double> sums(expected.count());
      cpu::Int8Product(reshape(to(levels, DType::uint8), {1, 1, -1, 1, 1, depth}), weights, {},
                       tile)
          .run([&](std::span<const Index> rows, cpu::Range columns, const float* found,
                   const Index* found_rows) {
            for (std::size_t i = 0; i < rows.size(); ++i)
              std::copy_n(found + found_rows[i], columns.size(), &sums[rows[i] + columns.begin]);
          });
      CHECK(holds(expected, sums));
    }
  }
}

TEST_CASE("int8: a convolution rounds its input, and then equals its twin") {
  const CpuSettingsGuard guard;
  Random random(2);
  manual_seed(2);
  for (int round = 0; round < 24; ++round) {
    const Extent size = round % 3 == 0 ? 1 : Extent(1 + random.below(3), 1 + random.below(3));
    const Index channels = 8 + 8 * random.below(5);
    const Int8Weights weights =
        some_int8_weights({2 + random.below(70), size.height, size.width, channels});
    const ConvOptions options{.stride = {1 + random.below(2), 1 + random.below(3)},
                              .padding = round % 2 == 0 ? 0 : random.below(3),
                              .same = round % 4 == 0};
    // Levels from -20 to 279, each up to 0.4 from a whole one.
    const Shape shape{1 + random.below(2), 3 + random.below(9), 3 + random.below(9), channels};
    const Tensor levels = whole_numbers(shape, 300) - 20;
    const auto as_input = [&](const Tensor& x) {
      return (x - weights.input_zero) / weights.input_gain;
    };
    const Tensor x = as_input(levels + uniform(shape, -0.4, 0.4));
    const Tensor rounded = to(as_input(clamp(levels, 0, 255)), DType::fp64);
    const Tensor plain = conv2d_int8(rounded, weights, options);
    const Epilogue epilogue{randn({plain.size(3)}), randn({plain.size(3)}),
                            100 * randn(plain.shape()), static_cast<Activation>(round % 2)};
    const Tensor expected = conv2d_int8(rounded, weights, options, epilogue);
    for (const cpu::InstructionSet set : cpu::supported_instruction_sets()) {
      INFO("round ", round, " with ", to_string(set));
      cpu::set_instruction_set(set);
      set_thread_count(1 + round % 3);
      CHECK(relative_error(conv2d_int8(x, weights, options), plain) < 1e-6);
      CHECK(relative_error(conv2d_int8(x, weights, options, epilogue), expected) < 1e-6);
    }
  }
}

TEST_CASE("int8: the twin gives gradients, and shapes are checked") {
  const Int8Weights weights = some_int8_weights({3, 1, 1, 8});
  gradcheck([&](const auto& in) { return linear_int8(in[0], weights, in[1]); },
            {randn({2, 2, 8}), randn({3})});
  CHECK(linear_int8(zeros({0, 8}), weights).shape() == Shape{0, 3});
  CHECK_ERROR(linear_int8(randn({2, 9}), weights), "8");
  CHECK_ERROR(conv2d_int8(randn({1, 2, 2, 4}), some_int8_weights({3, 1, 1, 4})), "in eights");
}
