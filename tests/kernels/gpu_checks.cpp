#include "gpu_checks.hpp"

#include "tensor_checks.hpp"

namespace gpu_checks {

void check_agreement(const op_cases::Case& op_case, Agreement how) {
  const std::string description = join_text(describe(op_case), " in ", how.dtype);
  CAPTURE(description);
  if (how.inputs.empty()) how.inputs = inputs_for(op_case);
  for (Tensor& x : how.inputs) x = to(x, how.dtype);
  if (how.tolerance == 0) how.tolerance = how.dtype == DType::bf16 ? 0x1p-6 : 1e-5;
  const std::vector<Tensor> expected = results_in(DType::fp64, op_case, how.inputs, how.order);

  std::vector<std::vector<Tensor>> runs;
  in_both_orders([&] {
    const DeviceScope on_gpu(Device::cuda);
    runs.push_back(results_in(how.dtype, op_case, how.inputs, how.order, how.aligned ? 64 : 67));
  });
  for (std::size_t result = 0; result < expected.size(); ++result) {
    CAPTURE(result);
    CHECK(runs[0][result].device() == Device::cuda);
    CHECK(relative_error(runs[0][result], expected[result], 0.1) < how.tolerance);
    CHECK(relative_error(runs[1][result], runs[0][result]) == 0);
  }
}

}  // namespace gpu_checks
