// The bf16 kernels on any processor: as wide as AVX-512 BF16's, with its instructions spelt out.
#include "ops/op_cases.hpp"
#include "tensor_checks.hpp"
#include "tiny_ortho/cpu/int8_tiles.hpp"
#include "tiny_ortho/cpu/targets/region.hpp"

#pragma GCC diagnostic ignored "-Wpsabi"  // no vector leaves this file

namespace tiny_ortho::cpu::stand_in {

using Value = BFloat16;
inline constexpr int lanes = 16;
inline constexpr int tile_vectors = 4;

#include "tiny_ortho/cpu/simd/portable.inc"
// Then:
#include "tiny_ortho/cpu/kernels/all.inc"

}  // namespace tiny_ortho::cpu::stand_in

namespace op_cases {
namespace {

// Runs `check` with bf16 on the stand-in, and then on the real target if the processor has it.
void on_bf16_kernels(const std::function<void()>& check) {
  const CpuSettingsGuard guard;
  const detail::Scoped<const Backend*> forward(cpu::bf16_stand_in, &cpu::stand_in::kernels);
  const detail::Scoped<const TrainingBackend*> backward(cpu::bf16_training_stand_in,
                                                        &cpu::stand_in::training_kernels);
  for (const cpu::InstructionSet set : cpu::supported_instruction_sets()) {
    if (set != cpu::InstructionSet::portable && set != cpu::InstructionSet::avx512_bf16) continue;
    CAPTURE(to_string(set));
    cpu::set_instruction_set(set);
    check();
  }
}

void check_table(const std::vector<Case>& table, double tolerance) {
  for (const Case& op_case : table) {
    if (op_case.name == "max, long") continue;  // its subtraction makes ties in bf16
    CAPTURE(describe(op_case));
    std::vector<Tensor> inputs = inputs_for(op_case);
    for (Tensor& x : inputs) x = to(x, DType::bf16);
    const std::vector<Tensor> expected = results_in(DType::fp64, op_case, inputs, 1);
    on_bf16_kernels([&] {
      for (const int threads : {1, 3}) {
        set_thread_count(threads);
        const std::vector<Tensor> actual = results_in(DType::bf16, op_case, inputs, 1);
        for (std::size_t result = 0; result < actual.size(); ++result) {
          CAPTURE(result);
          CHECK(relative_error(actual[result], expected[result], 0.1) < tolerance);
        }
      }
    });
  }
}

TEST_CASE("bf16 kernels: small cases, some of many steps, are as close as 8 bits allow") {
  check_table(small(), 0x1p-4);
}

TEST_CASE("bf16 kernels: long sums lose no more than a few roundings") {
  check_table(large(), 0x1p-6);
  check_table(drawn(Random(3), 25), 0x1p-6);
}

TEST_CASE("bf16 kernels: a product is rounded once, however deep") {
  manual_seed(5);
  const Tensor x = uniform({29, 5002}, 0, 1, DType::bf16);
  const Tensor weight = uniform({70, 5002}, 0, 1, DType::bf16);
  const Tensor exact = linear(to(x, DType::fp64), to(weight, DType::fp64));
  on_bf16_kernels([&] {
    const Tensor y = linear(x, weight);
    CHECK(max(abs(to(y, DType::fp64) / exact - 1)).item() <= 0x1p-8);
    CHECK(relative_error(linear(slice(x, 0, 3, 4), weight), slice(y, 0, 3, 4)) == 0);
  });
}

TEST_CASE("bf16 kernels: models with kept weights are near their fp32 selves") {
  const NoGrad no_grad;
  for (const char* name : {"resnet18", "mobilenetv2_100", "vit_tiny_patch16_224"}) {
    CAPTURE(name);
    const auto model = models::create(name, {.classes = 50, .width = 48, .height = 32});
    const Tensor images = randn({2, 32, 48, 3});
    model->eval();
    const Tensor expected = model->forward(images);
    on_bf16_kernels([&] {
      const PrecisionScope narrow(DType::bf16);
      const Tensor first = model->forward(images);
      CHECK(relative_error(first, expected) < 0x1p-4);
      CHECK(relative_error(model->forward(images), first) == 0);
    });
  }
}

}  // namespace
}  // namespace op_cases
