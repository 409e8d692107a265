// Drives the table in op_cases.hpp.
#include <functional>
#include <vector>

#include "op_cases.hpp"
#include "tensor_checks.hpp"

namespace op_cases {
namespace {

void check_close(const std::vector<Tensor>& actual, const std::vector<Tensor>& expected,
                 double tolerance) {
  REQUIRE(actual.size() == expected.size());
  for (std::size_t result = 0; result < actual.size(); ++result) {
    CAPTURE(result);
    CHECK(relative_error(actual[result], expected[result], 0.1) < tolerance);
  }
}

void for_each_case(const std::vector<std::vector<Case>>& tables,
                   const std::function<void(const Case&, const std::vector<Tensor>&)>& check) {
  for (const std::vector<Case>& table : tables) {
    for (const Case& op_case : table) {
      CAPTURE(describe(op_case));
      check(op_case, inputs_for(op_case));
    }
  }
}

void check_every_target(const Case& op_case, const std::vector<Tensor>& inputs, int order) {
  const CpuSettingsGuard guard;
  const std::vector<Tensor> expected = results_in(DType::fp64, op_case, inputs, order);
  for (const cpu::InstructionSet set : cpu::supported_instruction_sets()) {
    for (const int threads : {1, 3}) {
      const std::string target = join_text(set, " on ", threads, " threads");
      CAPTURE(target);
      cpu::set_instruction_set(set);
      set_thread_count(threads);
      check_close(results_in(DType::fp32, op_case, inputs, order), expected, 1e-5);
    }
  }
}

TEST_CASE("op table: values and gradients agree with the reference on every instruction set") {
  for_each_case({small(), large(), drawn(Random(1), 40)},
                [](const Case& op_case, In inputs) { check_every_target(op_case, inputs, 1); });
}

TEST_CASE("op table: second-order gradients agree with the reference on every instruction set") {
  for_each_case({small()},
                [](const Case& op_case, In inputs) { check_every_target(op_case, inputs, 2); });
}

TEST_CASE("op table: first- and second-order gradients agree with finite differences") {
  for_each_case({small()}, [](const Case& op_case, In inputs) {
    CHECK_NOTHROW(gradcheck(op_case.function, inputs, {.order = 2}));
  });
}

TEST_CASE("op table: bf16 is as close as its 8 bits allow") {
  for_each_case({small()}, [](const Case& op_case, std::vector<Tensor> inputs) {
    for (Tensor& x : inputs) x = to(x, DType::bf16);
    check_close(results_in(DType::bf16, op_case, inputs, 1),
                results_in(DType::fp64, op_case, inputs, 1), 0x1p-4);
  });
}

TEST_CASE("op table: each input gets its gradient when it alone wants one") {
  for_each_case({small()}, [](const Case& op_case, In inputs) {
    const std::vector<Tensor> together = results_in(DType::fp32, op_case, inputs, 1);
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      std::vector<Tensor> frozen = inputs;
      frozen[i] = inputs[i].detach().set_requires_grad();
      const Tensor output = op_case.function(frozen);
      backward(output, {.seed = weights_like(output)});
      CHECK(relative_error(frozen[i].grad(), together[i + 1]) < 1e-6);
    }
  });
}

TEST_CASE("op table: the same threads give the same bits, and no tape gives the same output") {
  const CpuSettingsGuard guard;
  set_thread_count(3);
  for_each_case({large()}, [](const Case& op_case, In inputs) {
    const std::vector<Tensor> first = results_in(DType::fp32, op_case, inputs, 1);
    check_close(results_in(DType::fp32, op_case, inputs, 1), first, 1e-300);
    CHECK(relative_error(op_case.function(inputs), first[0]) == 0);
  });
}

TEST_CASE("op table: the meta device gives the shapes with no memory") {
  for_each_case({small()}, [](const Case& op_case, std::vector<Tensor> inputs) {
    const Shape expected = op_case.function(inputs).shape();
    const DeviceScope shapes_only(Device::meta);
    for (Tensor& x : inputs) x = to(x, Device::meta).set_requires_grad();
    const Tensor output = op_case.function(inputs);
    CHECK(output.device() == Device::meta);
    CHECK(output.shape() == expected);
    sum(output).backward();
    for (const Tensor& x : inputs) CHECK(x.grad().shape() == x.shape());
  });
}

}  // namespace
}  // namespace op_cases
