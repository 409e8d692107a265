// A model of cuDNN's convolution, as plain loops over its descriptors. Like the library, it rounds
// fp32 to TF32 unless it is told not to.
#include <cudnn.h>

#include <bit>
#include <cstring>
#include <thread>
#include <vector>

#include "emulator.hpp"
#include "tiny_ortho/core/dtype.hpp"

using tiny_ortho::BFloat16;

struct ModelContext {
  cudaStream_t stream = nullptr;
};

struct ModelArray {
  cudnnDataType_t type;
  int n, c, h, w;

  int count() const { return n * c * h * w; }
  int at(int item, int channel, int row, int column) const {
    return ((item * h + row) * w + column) * c + channel;
  }
  float read(const void* values, int i, cudnnMathType_t math) const {
    if (type == CUDNN_DATA_BFLOAT16) return static_cast<const BFloat16*>(values)[i];
    const unsigned kept_bits = math == CUDNN_FMA_MATH ? ~0U : ~0U << 13U;
    return std::bit_cast<float>(static_cast<const unsigned*>(values)[i] & kept_bits);
  }
  void write(void* values, int i, float value) const {
    if (type == CUDNN_DATA_FLOAT) return void(static_cast<float*>(values)[i] = value);
    static_cast<BFloat16*>(values)[i] = BFloat16(value);
  }
};

struct ModelWindow {
  int pad_h, pad_w, u, v;
  int groups = 1;
  cudnnMathType_t math = CUDNN_DEFAULT_MATH;
};

namespace {

constexpr std::size_t workspace_bytes = 100;

// Which of x, the weight and y a pass makes. It is given the other two, in that order.
enum Made { makes_x, makes_weight, makes_y };

struct Convolution {
  Made made;
  ModelArray a, b, result;
  ModelWindow window;
  ModelArray x = made == makes_x ? result : a;
  ModelArray weight = made == makes_x ? a : made == makes_y ? b : result;
  ModelArray y = made == makes_y ? result : b;

  cudnnStatus_t ask_workspace(std::size_t* bytes) const {
    *bytes = workspace_bytes;
    const bool fits = x.n == y.n && x.c == weight.c * window.groups && y.c == weight.n &&
                      y.h == (x.h + 2 * window.pad_h - weight.h) / window.u + 1 &&
                      y.w == (x.w + 2 * window.pad_w - weight.w) / window.v + 1;
    if (!fits) return CUDNN_STATUS_BAD_PARAM;
    return cuda_host::cudnn.refuses ? CUDNN_STATUS_NOT_SUPPORTED : CUDNN_STATUS_SUCCESS;
  }

  // Calls `term` with the places in x, the weight and y of each product of the forward pass.
  void for_each_term(const auto& term) const {
    for (int in_y = 0; in_y < y.count(); ++in_y) {
      const int filter = in_y % y.c;
      const int pixel = in_y / y.c;
      const int first_channel = filter / (y.c / window.groups) * weight.c;
      for (int i = 0; i < weight.h * weight.w * weight.c; ++i) {
        const int down = i / weight.c / weight.w;
        const int across = i / weight.c % weight.w;
        const int row = pixel / y.w % y.h * window.u - window.pad_h + down;
        const int column = pixel % y.w * window.v - window.pad_w + across;
        if (row < 0 || row >= x.h || column < 0 || column >= x.w) continue;
        term(x.at(pixel / y.w / y.h, first_channel + i % weight.c, row, column),
             weight.at(filter, i % weight.c, down, across), in_y);
      }
    }
  }

  void run(const void* a_values, const void* b_values, void* result_values) const {
    std::vector<double> sums(result.count());
    for_each_term([&](int in_x, int in_weight, int in_y) {
      const int places[] = {in_x, in_weight, in_y};
      sums[places[made]] += a.read(a_values, made == makes_x ? in_weight : in_x, window.math) *
                            b.read(b_values, made == makes_y ? in_weight : in_y, window.math);
    });
    for (int i = 0; i < result.count(); ++i) result.write(result_values, i, sums[i]);
    std::this_thread::sleep_for(cuda_host::cudnn.delay);
    ++cuda_host::cudnn.convolutions;
  }
};

bool is(const void* scalar, float value) { return *static_cast<const float*>(scalar) == value; }

// For a call that does its work in its argument.
cudnnStatus_t done(const auto& /*work*/) { return CUDNN_STATUS_SUCCESS; }

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)

const char* cudnnGetErrorString(cudnnStatus_t /*status*/) { return "a bad parameter"; }

cudnnStatus_t cudnnCreate(cudnnHandle_t* handle) {
  static ModelContext context;
  return done(*handle = &context);
}

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream) {
  return done(handle->stream = stream);
}

cudnnStatus_t cudnnCreateTensorDescriptor(ModelArray** images) {
  return done(*images = new ModelArray);
}
cudnnStatus_t cudnnCreateFilterDescriptor(ModelArray** weight) {
  return done(*weight = new ModelArray);
}
cudnnStatus_t cudnnCreateConvolutionDescriptor(ModelWindow** window) {
  return done(*window = new ModelWindow);
}
cudnnStatus_t cudnnDestroyTensorDescriptor(ModelArray* images) {
  return delete images, CUDNN_STATUS_SUCCESS;
}
cudnnStatus_t cudnnDestroyFilterDescriptor(ModelArray* weight) {
  return delete weight, CUDNN_STATUS_SUCCESS;
}
cudnnStatus_t cudnnDestroyConvolutionDescriptor(ModelWindow* window) {
  return delete window, CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetTensor4dDescriptor(ModelArray* images, cudnnTensorFormat_t /*format*/,
                                         cudnnDataType_t type, int n, int c, int h, int w) {
  return done(*images = {type, n, c, h, w});
}

cudnnStatus_t cudnnSetFilter4dDescriptor(ModelArray* weight, cudnnDataType_t type,
                                         cudnnTensorFormat_t /*format*/, int k, int c, int h,
                                         int w) {
  return done(*weight = {type, k, c, h, w});
}

cudnnStatus_t cudnnSetConvolution2dDescriptor(ModelWindow* window, int pad_h, int pad_w, int u,
                                              int v, int dilation_h, int dilation_w,
                                              cudnnConvolutionMode_t /*mode*/,
                                              cudnnDataType_t compute) {
  if (dilation_h != 1 || dilation_w != 1 || compute != CUDNN_DATA_FLOAT)
    return CUDNN_STATUS_BAD_PARAM;
  return done(*window = {pad_h, pad_w, u, v});
}

cudnnStatus_t cudnnSetConvolutionGroupCount(ModelWindow* window, int groups) {
  return done(window->groups = groups);
}

cudnnStatus_t cudnnSetConvolutionMathType(ModelWindow* window, cudnnMathType_t math) {
  return done(window->math = math);
}

#define DEFINE_PASS(Pass, Algorithm, made)                                                       \
  CUDNN_MODEL_WORKSPACE(Pass, Algorithm) {                                                       \
    return Convolution{made, *a, *b, *result, *window}.ask_workspace(bytes);                     \
  }                                                                                              \
  CUDNN_MODEL_CONVOLUTION(Pass, Algorithm) {                                                     \
    if (!is(alpha, 1) || !is(beta, 0) || bytes < workspace_bytes) return CUDNN_STATUS_BAD_PARAM; \
    cuda_host::enqueue(handle->stream, [=, all = Convolution{made, *a, *b, *result, *window}] {  \
      std::memset(workspace, 0xFF, bytes);                                                       \
      all.run(a_values, b_values, result_values);                                                \
    });                                                                                          \
    return CUDNN_STATUS_SUCCESS;                                                                 \
  }

DEFINE_PASS(Forward, cudnnConvolutionFwdAlgo_t, makes_y)
DEFINE_PASS(BackwardData, cudnnConvolutionBwdDataAlgo_t, makes_x)
DEFINE_PASS(BackwardFilter, cudnnConvolutionBwdFilterAlgo_t, makes_weight)

// NOLINTEND(readability-identifier-naming)
