// Convolutions handed to cuDNN, or on the emulator to its model. No two sizes of a case are the
// same, so that a descriptor with two of them swapped cannot pass.
#include "cudnn.hpp"

#include <doctest/doctest.h>

#include "gpu_checks.hpp"

namespace gpu_checks {
namespace {

using op_cases::In;

// clang-format off
std::vector<op_cases::Case> cudnn_cases() { return {
  {"stride, padding", {{2, 9, 11, 8}, {16, 3, 4, 8}}, [](In x) { return conv2d(x[0], x[1], {}, {{2, 3}, {1, 2}}); }},
  {"groups", {{3, 5, 7, 16}, {24, 2, 4, 8}}, [](In x) { return conv2d(x[0], x[1], {}, {.groups = 2}); }},
  {"three channels", {{2, 9, 8, 3}, {5, 7, 4, 3}}, [](In x) { return conv2d(x[0], x[1], {}, {2, 3}); }},
  {"bias, residual", {{2, 5, 6, 8}, {16, 1, 3, 8}, {16}, {2, 5, 4, 16}}, [](In x) { return conv2d(x[0], x[1], x[2], {}, {.residual = x[3]}); }},
}; }
// clang-format on

TEST_CASE("cuDNN's three passes agree with the CPU, and fp32 stays fp32") {
  try {
    cuda::require_cudnn();
  } catch (const Error& missing) {
    MESSAGE("skipped: ", std::string(missing.what()));
    return;
  }
  const detail::Scoped use(cuda::cudnn_use(), cuda::CudnnUse::always);
  for (const op_cases::Case& op_case : cudnn_cases()) {
    for (const DType dtype : {DType::fp32, DType::bf16}) check_agreement(op_case, {dtype});
  }
}

}  // namespace
}  // namespace gpu_checks
