// Which provider a convolution goes to, seen from the model of cuDNN, whose speed a test can set.
#include <cudnn.h>

#include "cudnn.hpp"
#include "kernels/gpu_checks.hpp"
#include "tensor_checks.hpp"
#include "tiny_ortho/ops/replay.hpp"

namespace gpu_checks {
namespace {

using cuda::CudnnUse;
using cuda_host::cudnn;

// A choice is kept for the whole program, so each test has a width of its own.
struct Layer {
  Layer(Index width, CudnnUse chosen)
      : x(uniform({1, 2, width, 8})), use(cuda::cudnn_use(), chosen) {
    cudnn = {};
  }

  Tensor forward(const Tensor& images) const { return conv2d(images, weight); }

  bool goes_to_cudnn() const {
    const int before = cudnn.convolutions;
    const Tensor y = forward(x);
    CHECK(relative_error(y, conv2d(to(x, Device::cpu), to(weight, Device::cpu))) < 1e-5);
    return cudnn.convolutions > before;
  }

  DeviceScope on_gpu{Device::cuda};
  Tensor x;
  Tensor weight = uniform({8, 2, 2, 8});
  detail::Scoped<CudnnUse> use;
};

TEST_CASE("cuDNN is left alone unless it is asked for") {
  CHECK_FALSE(Layer(2, cuda::cudnn_use()).goes_to_cudnn());
}

TEST_CASE("when asked, cuDNN does all three passes") {
  Layer layer(3, CudnnUse::always);
  layer.weight.set_requires_grad();
  sum(layer.forward(layer.x.set_requires_grad())).backward();
  CHECK(cudnn.convolutions == 3);
}

TEST_CASE("cuDNN is timed once, and kept where it is faster") {
  const Layer layer(4, CudnnUse::faster);  // plain loops are far quicker than an emulated kernel
  layer.forward(layer.x);
  CHECK(cudnn.convolutions > 1);
  cudnn.convolutions = 0;
  CHECK(layer.goes_to_cudnn());
  CHECK(cudnn.convolutions == 1);
}

TEST_CASE("our kernel is kept where cuDNN is slower") {
  const Layer layer(5, CudnnUse::faster);
  cudnn.delay = std::chrono::milliseconds(100);
  CHECK(layer.goes_to_cudnn());
  CHECK_FALSE(layer.goes_to_cudnn());
}

TEST_CASE("our kernel takes what cuDNN refuses, and what is not aligned") {
  Layer layer(6, CudnnUse::always);
  const Tensor aligned = layer.x;
  layer.x =
      reshape(slice(uniform({aligned.count() + 1}), 0, 1, aligned.count() + 1), aligned.shape());
  CHECK_FALSE(layer.goes_to_cudnn());
  layer.x = aligned;
  cudnn.refuses = true;
  CHECK_FALSE(layer.goes_to_cudnn());
}

TEST_CASE("a recording measures nothing, and leaves the choice open") {
  const Layer layer(7, CudnnUse::faster);
  gpu->record([&] { layer.forward(layer.x); })();
  CHECK(cudnn.convolutions == 0);
  CHECK(layer.goes_to_cudnn());
}

TEST_CASE("a graph replays cuDNN's kernel, on new inputs") {
  const Layer layer(8, CudnnUse::always);
  Replayable step([&](op_cases::In in) { return std::vector{layer.forward(in[0])}; });
  for (int call = 0; call < 3; ++call) {
    const Tensor x = uniform(layer.x.shape());
    CHECK(relative_error(step({x})[0], layer.forward(x)) == 0);
  }
  CHECK(cudnn.convolutions == 6);
}

}  // namespace
}  // namespace gpu_checks
