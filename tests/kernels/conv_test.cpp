// Convolution's kernels: each case runs forward and both gradients.
#include "gpu_checks.hpp"
#include "tensor_checks.hpp"

using namespace gpu_checks;
using op_cases::Case;
using op_cases::In;

namespace {

constexpr DType both_dtypes[] = {DType::fp32, DType::bf16};

Case conv_case(const Shape& images, const Shape& weight, const ConvOptions& options = {}) {
  return {join_text("conv2d, stride ", options.stride, ", padding ", options.padding),
          {images, weight},
          [options](In x) { return conv2d(x[0], x[1], {}, options); }};
}

// Values of -1, 0 and 1, on the CPU.
Tensor signs(const Shape& shape, Random& random) {
  std::vector<float> values(shape.count());
  for (float& value : values) value = static_cast<float>(random.below(3) - 1);
  return Tensor::from(values, shape);
}

// Rounding to bf16 could hide one wrong term in a long sum. Small integers leave nothing to round.
void check_exact(const Case& op_case, DType dtype) {
  const std::string description = join_text(describe(op_case), " in ", dtype);
  CAPTURE(description);
  const auto results = [&](DType type, Device device) {
    const DeviceScope scope(device);
    Random random(5);
    std::vector<Tensor> inputs;
    for (const Shape& shape : op_case.inputs) {
      inputs.push_back(op_cases::guarded_leaf(signs(shape, random), type, 64));
    }
    const Tensor output = op_case.function(inputs);
    const Tensor seed = to(to(signs(output.shape(), random), type), device);
    std::vector<Tensor> all = grad(output, inputs, {.seed = seed});
    all.push_back(output);
    return all;
  };
  const std::vector<Tensor> expected = results(DType::fp64, Device::cpu);
  in_both_orders([&] {
    const std::vector<Tensor> found = results(dtype, Device::cuda);
    for (std::size_t result = 0; result < expected.size(); ++result) {
      CAPTURE(result);
      CHECK(relative_error(found[result], expected[result]) == 0);
    }
  });
}

void check_exact(const std::vector<Case>& cases) {
  for (const Case& op_case : cases) {
    for (const DType dtype : both_dtypes) check_exact(op_case, dtype);
  }
}

// One multiprocessor gets the tile that best fits the shape. Many get small tiles and split sums.
struct PretendMultiprocessors {
  explicit PretendMultiprocessors(int count) { cuda::device_facts().multiprocessors = count; }
  PretendCard restores_the_facts{90, 227};
};

// The whole epilogue, through the op that has no gradient.
void check_scaled(const Shape& images, const Shape& weight, const ConvOptions& options, DType dtype,
                  Index guard = 64) {
  const std::string description = join_text(images, " with ", weight, " in ", dtype);
  CAPTURE(description);
  for (const Activation act : {Activation::relu, Activation::gelu}) {
    const auto result = [&](DType type, Device device) {
      const DeviceScope scope(device);
      Random random(6);
      const auto input = [&](const Shape& shape, DType as) {
        return op_cases::guarded_leaf(signs(shape, random), as, guard).detach();
      };
      const Tensor x = input(images, type);
      const Tensor filters = input(weight, type);
      const Tensor scale = input({weight[0]}, accumulator_of(type)) * 0.125 + 0.0625;
      const Tensor shift = input({weight[0]}, accumulator_of(type));
      const Tensor residual = input(conv2d(x, filters, {}, options).shape(), type);
      return conv2d_scaled(x, filters, scale, shift, options, {act, residual});
    };
    const Tensor expected = result(DType::fp64, Device::cpu);
    const double one_rounding = dtype == DType::bf16 ? 0x1p-8 : 1e-6;
    in_both_orders(
        [&] { CHECK(relative_error(result(dtype, Device::cuda), expected) < one_rounding); });
  }
}

}  // namespace

TEST_CASE("cuda conv: every tile, with ragged edges and several turns of the ring") {
  const PretendMultiprocessors one(1);
  check_exact({conv_case({2, 11, 11, 120}, {120, 3, 3, 120}, {.padding = 1}),  // 128×128
               conv_case({2, 11, 11, 56}, {56, 3, 3, 56}, {.padding = 1}),     // oblong
               conv_case({1, 17, 18, 32}, {40, 3, 3, 32}, {.padding = 1}),     // 64×64
               conv_case({2, 11, 11, 248}, {232, 1, 1, 248})});                // tiles both ways
}

TEST_CASE("cuda conv: split sums") {
  const PretendMultiprocessors many(132);
  check_exact(
      {conv_case({1, 5, 4, 168}, {152, 3, 3, 168}, {.padding = 1}),
       conv_case({1, 6, 5, 16}, {640, 3, 3, 16}, {2, 1}),  // some parts of a phase are empty
       conv_case({3, 23, 21, 16}, {16, 2, 2, 8}, {.groups = 2})});
}

TEST_CASE("cuda conv: strides, padding and groups") {
  check_exact({conv_case({2, 9, 12, 16}, {24, 3, 3, 16}, {2, 1}),
               conv_case({2, 9, 8, 16}, {24, 1, 1, 16}, {.stride = 2}),      // phases with no taps
               conv_case({1, 11, 13, 8}, {8, 5, 2, 8}, {{3, 4}, {2, 0}}),    // pixels never read
               conv_case({1, 2, 3, 8}, {8, 2, 3, 8}, {5, 4}),                // windows of padding
               conv_case({1, 6, 9, 8}, {16, 1, 7, 8}, {.padding = {0, 3}}),  // as in Inception
               conv_case({2, 7, 6, 24}, {48, 3, 3, 8}, {2, 1, 3})});
}

TEST_CASE("cuda conv: channels that are not whole chunks") {
  check_exact({conv_case({2, 21, 18, 3}, {64, 7, 7, 3}, {2, 3}),            // ResNet's stem
               conv_case({2, 32, 48, 3}, {40, 16, 16, 3}, {.stride = 16}),  // ViT's patches
               conv_case({1, 17, 35, 3}, {8, 16, 16, 3}, {.stride = 16}),   // with pixels to spare
               conv_case({1, 13, 12, 3}, {3, 7, 7, 3}, {.padding = 3}),     // the enhanced ViT's
               conv_case({1, 7, 6, 19}, {21, 3, 3, 19}, {2, 1}),            // only padded
               conv_case({1, 2, 14, 3}, {5, 1, 11, 3}),                     // too wide to join
               conv_case({1, 4, 8, 4}, {6, 2, 4, 2}, {4, 0, 2}),            // patches in groups
               conv_case({2, 6, 5, 3}, {6, 3, 3, 1}, {1, 1, 3})});          // two filters a channel
}

TEST_CASE("cuda conv: depthwise") {
  check_exact({conv_case({2, 9, 7, 24}, {24, 3, 3, 1}, {1, 1, 24}),
               conv_case({3, 12, 11, 16}, {16, 5, 3, 1}, {{2, 3}, {2, 0}, 16}),
               conv_case({1, 7, 7, 8}, {8, 1, 1, 1}, {2, 0, 8}),
               conv_case({2, 9, 10, 5}, {5, 3, 3, 1}, {2, 1, 5}),
               conv_case({1, 5, 5, 1}, {1, 3, 3, 1})});
}

TEST_CASE("cuda conv: the epilogue") {
  for (const DType dtype : both_dtypes) {
    check_scaled({2, 9, 7, 16}, {144, 3, 3, 8}, {1, 1, 2}, dtype);
    check_scaled({1, 9, 7, 6}, {6, 7, 7, 3}, {1, 3, 2}, dtype);
    check_scaled({2, 5, 7, 16}, {16, 3, 3, 1}, {1, 1, 16}, dtype);
    check_scaled({2, 5, 7, 3}, {3, 3, 3, 1}, {2, 1, 3}, dtype);
    const PretendMultiprocessors many(132);
    check_scaled({1, 3, 4, 336}, {48, 3, 3, 168}, {1, 1, 2}, dtype);
  }
}

TEST_CASE("cuda conv: misaligned views") {
  for (const DType dtype : both_dtypes) {
    for (const Index groups : {1, 16}) {
      const Shape images{1, 6, 5, 16};
      const Shape weight{16, 3, 3, 16 / groups};
      check_agreement(conv_case(images, weight, {2, 1, groups}),
                      {.dtype = dtype, .aligned = false});
      check_scaled(images, weight, {2, 1, groups}, dtype, 67);
    }
  }
}

TEST_CASE("cuda conv: lesser cards") {
  const Case wide = conv_case({1, 11, 11, 120}, {120, 2, 2, 120}, {.padding = {1, 0}});
  const PretendMultiprocessors one(1);
  {
    const PretendCard little_shared_memory(86, 64);
    check_exact(wide, DType::bf16);
  }
  const PretendCard turing(75, 64);
  check_exact({wide, conv_case({1, 13, 12, 3}, {3, 7, 7, 3}, {2, 3})});
  check_scaled({1, 9, 7, 8}, {10, 3, 3, 8}, {1, 1}, DType::bf16);
}

TEST_CASE("cuda conv: drawn geometries") {
  Random random(11);
  const auto up_to = [&](Index most) { return 1 + random.below(most); };
  const auto channel_count = [&] { return random.below(2) == 0 ? 8 * up_to(5) : up_to(20); };
  for (int round = 0; round < 40; ++round) {
    const bool depthwise = round % 4 == 0;
    const Extent size(up_to(5), up_to(5));
    const ConvOptions options{{up_to(4), up_to(4)},
                              {random.below(4), random.below(4)},
                              depthwise ? channel_count() : up_to(3)};
    const Index channels = depthwise ? 1 : channel_count();
    const Index filters = depthwise ? 1 : channel_count();
    const Shape images{up_to(3), size.height + random.below(9), size.width + random.below(9),
                       channels * options.groups};
    const Shape weight{filters * options.groups, size.height, size.width, channels};
    for (const DType dtype : both_dtypes) {
      check_agreement(conv_case(images, weight, options), {.dtype = dtype});
    }
  }
}

TEST_CASE("cuda conv: a stride beyond 32-bit indexing is refused") {
  const DeviceScope on_gpu(Device::cuda);
  const Tensor x = zeros({1, 1, 1, 8});
  CHECK_THROWS_WITH_AS(conv2d(x, zeros({8, 1, 1, 8}), {}, {.stride = Index{1} << 32}),
                       doctest::Contains("too long for CUDA"), Error);
}
