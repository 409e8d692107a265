// The emulator can only be as right as its models of the instructions. Here a GPU checks them.
#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "kernels/gpu_checks.hpp"
#include "tiny_ortho/io/safetensors.hpp"
#include "wrapper_probes.hpp"

namespace gpu_checks {
namespace {

StateDict probe_results() {
  using Limits = std::numeric_limits<float>;
  // Ties in both directions, the ends of the range, and 2^x on each side of being flushed to zero.
  std::vector<float> reals{1 + 0x1p-8F,
                           1 + 0x3p-8F,
                           -1 - 0x1p-8F,
                           0,
                           -125.5F,
                           -126.5F,
                           127.5F,
                           128,
                           Limits::max(),
                           0x1p-130F,
                           Limits::infinity(),
                           -Limits::infinity(),
                           Limits::quiet_NaN()};
  // Small enough that an mma's sums are exact, in whatever order it adds.
  std::vector<float> integers;
  Random random(1);
  const Shape shape{probe_threads, probe_values};
  while (std::ssize(integers) < shape.count()) integers.push_back(random.below(256) - 128);
  while (std::ssize(reals) < shape.count()) reals.push_back(random.below(1 << 22) * 0x1p-16F - 32);

  StateDict results = run_probes(to(Tensor::from(integers, shape), Device::cuda),
                                 to(Tensor::from(reals, shape), Device::cuda));
  for (auto& [name, result] : results) result = to(result, Device::cpu);
  return results;
}

void check_same(const std::string& wrapper, const Tensor& result, const Tensor& model) {
  const float tolerance = wrapper == "fast_exp2" ? 3 * std::numeric_limits<float>::epsilon() : 0;
  const auto same = [=](float a, float b) {
    return a == b || (std::isnan(a) && std::isnan(b)) || std::abs(a / b - 1) < tolerance;
  };
  const std::vector<float> got = result.to_vector();
  const std::vector<float> wanted = model.to_vector();
  const auto [ours, models] = std::ranges::mismatch(got, wanted, same);
  const Index at = ours - got.begin();
  const std::string difference =
      ours == got.end() ? ""
                        : join_text("thread ", at / probe_values, ", value ", at % probe_values,
                                    " is ", *ours, ", but the model's is ", *models);
  CHECK_MESSAGE(difference.empty(), wrapper, ": ", difference);
}

TEST_CASE("wrappers: record what the models give") {
  const StateDict results = probe_results();
  for (const char* wrapper : {"mma", "copy_async", "load_matrices", "load_matrices_transposed"}) {
    CAPTURE(wrapper);
    CHECK(std::isfinite(sum(results.at(wrapper)).item()));  // the emulator's poison is NaN
  }
  write_safetensors(MODEL_RESULTS, results);
}

TEST_CASE("wrappers: each gives what its model gave") {
  const StateDict models = read_safetensors(MODEL_RESULTS).tensors;
  in_both_orders([&] {
    for (const auto& [wrapper, result] : probe_results())
      check_same(wrapper, result, models.at(wrapper));
  });
}

}  // namespace
}  // namespace gpu_checks
