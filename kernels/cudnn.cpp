// Chooses between our convolution kernels and cuDNN's, once for each shape.
#include "cudnn.hpp"

#include <algorithm>
#include <chrono>
#include <map>
#include <mutex>
#include <string>

#include "cudnn_plan.hpp"
#include "kernels.hpp"
#include "tiny_ortho/core/system.hpp"

namespace tiny_ortho::cuda {
namespace {

using Pass = ConvProblem::Pass;
using Clock = std::chrono::steady_clock;

// The best of a few bursts, since the first also loads the kernel.
Clock::duration time_of(const std::function<void()>& work) {
  auto best = Clock::duration::max();
  synchronize();
  for (int burst = 0; burst < 3; ++burst) {
    const auto start = Clock::now();
    for (int i = 0; i < 4; ++i) work();
    synchronize();
    best = std::min(best, Clock::now() - start);
  }
  return best;
}

// One call, which either provider can make any number of times.
struct Call {
  ConvProblem problem;
  Tensor& out;
  const Tensor& first;
  const Tensor& second;
  Epilogue epilogue;
  std::function<void()> run_ours;

  bool has_epilogue() const {
    return epilogue.scale.defined() || epilogue.bias.defined() || epilogue.residual.defined() ||
           epilogue.act != Activation::none;
  }

  void run(const CudnnPlan& plan) const {
    if (!plan) return run_ours();
    plan(out.mutable_bytes(), first.bytes(), second.bytes());
    Tensor unwanted;
    if (has_epilogue()) apply_epilogue(out, unwanted, out, epilogue);
  }

  std::string key() const {
    const auto& [pass, dtype, x, weight, y, window] = problem;
    return join_text(static_cast<int>(cudnn_use()), static_cast<int>(pass), has_epilogue(), dtype,
                     x, weight, y, window.stride, window.padding);
  }
};

// An empty plan stands for our kernel.
CudnnPlan choose(const Call& call) {
  CudnnPlan plan = plan_with_cudnn(call.problem);
  if (!plan || cudnn_use() == CudnnUse::always) return plan;
  return time_of([&] { call.run(plan); }) < time_of(call.run_ours) ? plan : CudnnPlan();
}

void run_fastest(const Call& call) {
  if (cudnn_use() == CudnnUse::never || !all_aligned({call.out, call.first, call.second})) {
    return call.run_ours();
  }
  static std::mutex mutex;  // a cuDNN handle serves one thread at a time
  static auto& choices = *new std::map<std::string, CudnnPlan>;  // cuDNN may end before a static
  const std::lock_guard lock(mutex);
  const std::string key = call.key();
  if (!choices.contains(key)) {
    if (is_recording()) return call.run_ours();  // nothing runs now, so nothing can be timed
    choices.emplace(key, choose(call));
  }
  call.run(choices.at(key));
}

}  // namespace

CudnnUse& cudnn_use() {
  static CudnnUse use = [] {
    const std::string name = os::environment("TINY_ORTHO_CUDNN");
    if (name.empty() || name == "never") return CudnnUse::never;
    require(name == "faster" || name == "always",
            "TINY_ORTHO_CUDNN: expected never, faster or always, got '", name, "'");
    return name == "faster" ? CudnnUse::faster : CudnnUse::always;
  }();
  return use;
}

void fastest_conv2d(Tensor& out, const Tensor& x, const Tensor& weight, const Window& window,
                    const Epilogue& epilogue) {
  run_fastest({{Pass::forward, out.dtype(), x.shape(), weight.shape(), out.shape(), window},
               out,
               x,
               weight,
               epilogue,
               [&] { conv2d(out, x, weight, window, epilogue); }});
}

void fastest_conv2d_grad_input(Tensor& out, const Tensor& grad, const Tensor& weight,
                               const Window& window) {
  run_fastest({{Pass::grad_input, out.dtype(), out.shape(), weight.shape(), grad.shape(), window},
               out,
               weight,
               grad,
               {},
               [&] { conv2d_grad_input(out, grad, weight, window); }});
}

void fastest_conv2d_grad_weight(Tensor& out, const Tensor& grad, const Tensor& x,
                                const Window& window) {
  run_fastest({{Pass::grad_weight, out.dtype(), x.shape(), out.shape(), grad.shape(), window},
               out,
               x,
               grad,
               {},
               [&] { conv2d_grad_weight(out, grad, x, window); }});
}

}  // namespace tiny_ortho::cuda
