// Checks for the CUDA back end, which run alike on the emulator and on a GPU.
#pragma once

#include <functional>
#include <vector>

#include "device.hpp"
#include "ops/op_case.hpp"

namespace gpu_checks {

using namespace tiny_ortho;

/// Runs `test` twice. The emulator runs its threads first to last, and then last to first.
void in_both_orders(const std::function<void()>& test);

struct Agreement {
  DType dtype = DType::fp32;
  /// A share of each result's largest value. By default 1e-5 for fp32, and 2^-6 for bf16.
  double tolerance = 0;
  std::vector<Tensor> inputs{};  ///< on the CPU; by default random
  int order = 1;
  bool aligned = true;  ///< whether the inputs start on a multiple of 16 bytes
};

/// The case's output and gradients on the GPU must agree with fp64 on the CPU, and have the same
/// bits in both orders. Its inputs lie between stretches of NaN.
void check_agreement(const op_cases::Case& op_case, Agreement how = {});

/// Makes the back end take the GPU for a lesser one, until the end of the block.
class PretendCard {
 public:
  PretendCard(int capability, int shared_kilobytes) {
    cuda::device_facts().capability = std::min(real_.capability, capability);
    cuda::device_facts().shared_bytes = std::min(real_.shared_bytes, shared_kilobytes * 1024);
  }
  PretendCard(const PretendCard&) = delete;
  PretendCard& operator=(const PretendCard&) = delete;
  ~PretendCard() { cuda::device_facts() = real_; }

 private:
  cuda::DeviceFacts real_ = cuda::device_facts();
};

}  // namespace gpu_checks
