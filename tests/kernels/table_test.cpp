// The op table of the CPU's tests, through the CUDA back end.
#include "gpu_checks.hpp"
#include "ops/op_cases.hpp"
#include "tensor_checks.hpp"

using namespace gpu_checks;
using op_cases::Case;

TEST_CASE("cuda op table: small cases, to second order") {
  for (const Case& op_case : op_cases::small()) {
    check_agreement(op_case);
    check_agreement(op_case, {.order = 2, .aligned = false});
    // As on the CPU: several of these cases are chains of ops, and each op rounds.
    check_agreement(op_case, {.dtype = DType::bf16, .tolerance = 0x1p-4});
  }
}

TEST_CASE("cuda op table: large and ragged cases") {
  for (const Case& op_case : op_cases::large()) check_agreement(op_case);
}

TEST_CASE("cuda op table: drawn sizes") {
  for (const Case& op_case : op_cases::drawn(Random(2), 8)) {
    check_agreement(op_case);
    check_agreement(op_case, {.dtype = DType::bf16});
  }
}

TEST_CASE("cuda op table: sizes that take the 16-byte paths") {
  using op_cases::In;
  constexpr Activation with_gelu = Activation::gelu;
  // clang-format off
  const std::vector<Case> cases{
    {"gelu", {{2056}}, [](In x) { return gelu(x[0] * 4); }},
    {"broadcasts", {{3, 5, 8}, {5, 1}, {8}}, [](In x) { return slice(x[0] * x[1] + x[2], 1, 1, 4); }},
    {"linear, gelu", {{75, 8}, {264, 8}, {264}, {75, 264}}, [](In x) { return linear(x[0], x[1], x[2], {with_gelu, x[3]}); }},
    {"linear, bias, residual", {{75, 16}, {24, 16}, {24}, {75, 24}}, [](In x) { return linear(x[0], x[1], x[2], {.residual = x[3]}); }},
    {"layer_norm", {{37, 264}, {264}, {264}}, [](In x) { return layer_norm(x[0], x[1], x[2]); }},
    {"batch_norm", {{1301, 24}, {24}, {24}}, [](In x) { return batch_norm(x[0], x[1], x[2], {}, {with_gelu}); }},
    {"batch_norm, residual", {{9, 16}, {16}, {16}, {9, 16}}, [](In x) { return batch_norm(x[0], x[1], x[2], {}, {Activation::relu, x[3]}); }},
  };
  // clang-format on
  for (const Case& op_case : cases) {
    for (const DType dtype : {DType::fp32, DType::bf16}) check_agreement(op_case, {.dtype = dtype});
    check_agreement(op_case, {.aligned = false});
    const PretendCard turing(75, 64);
    check_agreement(op_case, {.dtype = DType::bf16});
  }
}
