#include "cudnn_plan.hpp"

#include "cudnn.hpp"

#if __has_include(<cudnn.h>)
#include <cudnn.h>

#include <algorithm>
#include <limits>
#include <memory>

#include "runtime.hpp"

#define CUDNN(function) TINY_ORTHO_IMPORT(join_text("libcudnn.so.", CUDNN_MAJOR).c_str(), function)

namespace tiny_ortho::cuda {
namespace {

void check(cudnnStatus_t status, const char* what) {
  if (status == CUDNN_STATUS_SUCCESS) return;
  throw Error("cuDNN: ", what, " failed: ", CUDNN(cudnnGetErrorString)(status));
}

cudnnHandle_t handle() {
  static auto* const instance = [] {
    cudnnHandle_t made = nullptr;
    check(CUDNN(cudnnCreate)(&made), "starting");
    return made;
  }();
  return instance;
}

template <class Descriptor>
std::shared_ptr<Descriptor> make(cudnnStatus_t (*create)(Descriptor**),
                                 cudnnStatus_t (*destroy)(Descriptor*)) {
  Descriptor* descriptor = nullptr;
  check(create(&descriptor), "making a descriptor");
  return {descriptor, destroy};
}

cudnnDataType_t data_type(DType dtype) {
  return dtype == DType::bf16 ? CUDNN_DATA_BFLOAT16 : CUDNN_DATA_FLOAT;
}

// cuDNN takes the sizes as N, C, H, W whatever the layout.
auto describe_images(const Shape& n, DType dtype) {
  auto images = make(CUDNN(cudnnCreateTensorDescriptor), CUDNN(cudnnDestroyTensorDescriptor));
  check(CUDNN(cudnnSetTensor4dDescriptor)(images.get(), CUDNN_TENSOR_NHWC, data_type(dtype), n[0],
                                          n[3], n[1], n[2]),
        "describing images");
  return images;
}

auto describe_weight(const Shape& n, DType dtype) {
  auto weight = make(CUDNN(cudnnCreateFilterDescriptor), CUDNN(cudnnDestroyFilterDescriptor));
  check(CUDNN(cudnnSetFilter4dDescriptor)(weight.get(), data_type(dtype), CUDNN_TENSOR_NHWC, n[0],
                                          n[3], n[1], n[2]),
        "describing a weight");
  return weight;
}

auto describe_window(const Window& window, DType dtype) {
  auto conv =
      make(CUDNN(cudnnCreateConvolutionDescriptor), CUDNN(cudnnDestroyConvolutionDescriptor));
  check(CUDNN(cudnnSetConvolution2dDescriptor)(
            conv.get(), window.padding.height, window.padding.width, window.stride.height,
            window.stride.width, 1, 1, CUDNN_CROSS_CORRELATION, CUDNN_DATA_FLOAT),
        "describing a window");
  check(CUDNN(cudnnSetConvolutionGroupCount)(conv.get(), window.groups), "setting the groups");
  // The default would round fp32 inputs to TF32.
  const auto math = dtype == DType::bf16 ? CUDNN_TENSOR_OP_MATH : CUDNN_FMA_MATH;
  check(CUDNN(cudnnSetConvolutionMathType)(conv.get(), math), "setting the arithmetic");
  return conv;
}

// cuDNN counts in ints, and pads opposite sides alike.
bool is_describable(const ConvProblem& problem) {
  const auto& [pass, dtype, x, weight, y, window] = problem;
  return (dtype == DType::fp32 || dtype == DType::bf16) && x.count() > 0 &&
         std::max({x.count(), weight.count(), y.count()}) <= std::numeric_limits<int>::max() &&
         y[1] == (x[1] + 2 * window.padding.height - weight[1]) / window.stride.height + 1 &&
         y[2] == (x[2] + 2 * window.padding.width - weight[2]) / window.stride.width + 1;
}

// The three passes' functions have one form, and differ in which descriptor goes where.
CudnnPlan plan_pass(auto* ask_workspace, auto* convolve, auto algorithm, const auto& first,
                    const auto& second, const auto& window, const auto& result) {
  std::size_t bytes = 0;
  const cudnnStatus_t status = ask_workspace(handle(), first.get(), second.get(), window.get(),
                                             result.get(), algorithm, &bytes);
  if (status != CUDNN_STATUS_SUCCESS) return {};
  return [=](void* out, const void* first_values, const void* second_values) {
    const float one = 1;
    const float zero = 0;
    Tensor workspace = new_tensor({static_cast<Index>(bytes)}, DType::uint8);
    check(CUDNN(cudnnSetStream)(handle(), stream()), "setting the stream");  // a graph has its own
    check(convolve(handle(), &one, first.get(), first_values, second.get(), second_values,
                   window.get(), algorithm, workspace.mutable_bytes(), bytes, &zero, result.get(),
                   out),
          "a convolution");
  };
}

}  // namespace

void require_cudnn() { handle(); }

// Each algorithm is its pass's deterministic implicit GEMM. The ALGO_0 ones add with atomics.
CudnnPlan plan_with_cudnn(const ConvProblem& problem) {
  if (!is_describable(problem)) return {};
  const auto x = describe_images(problem.x, problem.dtype);
  const auto weight = describe_weight(problem.weight, problem.dtype);
  const auto y = describe_images(problem.y, problem.dtype);
  const auto window = describe_window(problem.window, problem.dtype);
  switch (problem.pass) {
    case ConvProblem::Pass::forward:
      return plan_pass(CUDNN(cudnnGetConvolutionForwardWorkspaceSize),
                       CUDNN(cudnnConvolutionForward),
                       CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM, x, weight, window, y);
    case ConvProblem::Pass::grad_input:
      return plan_pass(CUDNN(cudnnGetConvolutionBackwardDataWorkspaceSize),
                       CUDNN(cudnnConvolutionBackwardData), CUDNN_CONVOLUTION_BWD_DATA_ALGO_1,
                       weight, y, window, x);
    default:
      return plan_pass(CUDNN(cudnnGetConvolutionBackwardFilterWorkspaceSize),
                       CUDNN(cudnnConvolutionBackwardFilter), CUDNN_CONVOLUTION_BWD_FILTER_ALGO_1,
                       x, y, window, weight);
  }
}

}  // namespace tiny_ortho::cuda

#else

namespace tiny_ortho::cuda {

void require_cudnn() {
  throw Error("cuDNN: this program was built without cudnn.h; unset TINY_ORTHO_CUDNN");
}

CudnnPlan plan_with_cudnn(const ConvProblem& /*problem*/) { return require_cudnn(), CudnnPlan(); }

}  // namespace tiny_ortho::cuda

#endif
