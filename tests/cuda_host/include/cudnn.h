// Stands in for cuDNN's header, with only what kernels/cudnn_plan.cpp uses.
#pragma once

#include <cuda_runtime.h>

#include <chrono>
#include <cstddef>

namespace cuda_host {

/// What a test may set and see of the model.
struct CudnnModel {
  bool refuses = false;
  std::chrono::milliseconds delay{0};  ///< of each convolution
  int convolutions = 0;                ///< that have run
};
inline CudnnModel cudnn;

}  // namespace cuda_host

// NOLINTBEGIN(readability-identifier-naming, modernize-macro-to-enum)

#define CUDNN_MAJOR 0

enum cudnnStatus_t { CUDNN_STATUS_SUCCESS, CUDNN_STATUS_BAD_PARAM, CUDNN_STATUS_NOT_SUPPORTED };
enum cudnnDataType_t { CUDNN_DATA_FLOAT, CUDNN_DATA_BFLOAT16 };
enum cudnnTensorFormat_t { CUDNN_TENSOR_NHWC };
enum cudnnConvolutionMode_t { CUDNN_CROSS_CORRELATION };
enum cudnnMathType_t { CUDNN_DEFAULT_MATH, CUDNN_TENSOR_OP_MATH, CUDNN_FMA_MATH };
enum cudnnConvolutionFwdAlgo_t { CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM };
enum cudnnConvolutionBwdDataAlgo_t { CUDNN_CONVOLUTION_BWD_DATA_ALGO_1 };
enum cudnnConvolutionBwdFilterAlgo_t { CUDNN_CONVOLUTION_BWD_FILTER_ALGO_1 };

using cudnnHandle_t = struct ModelContext*;
struct ModelArray;  // images or a weight
struct ModelWindow;

// The two functions of a pass.
#define CUDNN_MODEL_WORKSPACE(Pass, Algorithm)                                     \
  cudnnStatus_t cudnnGetConvolution##Pass##WorkspaceSize(                          \
      cudnnHandle_t /*handle*/, ModelArray* a, ModelArray* b, ModelWindow* window, \
      ModelArray* result, Algorithm /*algorithm*/, std::size_t* bytes)
#define CUDNN_MODEL_CONVOLUTION(Pass, Algorithm)                                                   \
  cudnnStatus_t cudnnConvolution##Pass(                                                            \
      cudnnHandle_t handle, const void* alpha, ModelArray* a, const void* a_values, ModelArray* b, \
      const void* b_values, ModelWindow* window, Algorithm /*algorithm*/, void* workspace,         \
      std::size_t bytes, const void* beta, ModelArray* result, void* result_values)

extern "C" {
const char* cudnnGetErrorString(cudnnStatus_t status);
cudnnStatus_t cudnnCreate(cudnnHandle_t* handle);
cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream);

cudnnStatus_t cudnnCreateTensorDescriptor(ModelArray** images);
cudnnStatus_t cudnnDestroyTensorDescriptor(ModelArray* images);
cudnnStatus_t cudnnSetTensor4dDescriptor(ModelArray* images, cudnnTensorFormat_t format,
                                         cudnnDataType_t type, int n, int c, int h, int w);
cudnnStatus_t cudnnCreateFilterDescriptor(ModelArray** weight);
cudnnStatus_t cudnnDestroyFilterDescriptor(ModelArray* weight);
cudnnStatus_t cudnnSetFilter4dDescriptor(ModelArray* weight, cudnnDataType_t type,
                                         cudnnTensorFormat_t format, int k, int c, int h, int w);
cudnnStatus_t cudnnCreateConvolutionDescriptor(ModelWindow** window);
cudnnStatus_t cudnnDestroyConvolutionDescriptor(ModelWindow* window);
cudnnStatus_t cudnnSetConvolution2dDescriptor(ModelWindow* window, int pad_h, int pad_w, int u,
                                              int v, int dilation_h, int dilation_w,
                                              cudnnConvolutionMode_t mode, cudnnDataType_t compute);
cudnnStatus_t cudnnSetConvolutionGroupCount(ModelWindow* window, int groups);
cudnnStatus_t cudnnSetConvolutionMathType(ModelWindow* window, cudnnMathType_t math);

CUDNN_MODEL_WORKSPACE(Forward, cudnnConvolutionFwdAlgo_t);
CUDNN_MODEL_WORKSPACE(BackwardData, cudnnConvolutionBwdDataAlgo_t);
CUDNN_MODEL_WORKSPACE(BackwardFilter, cudnnConvolutionBwdFilterAlgo_t);
CUDNN_MODEL_CONVOLUTION(Forward, cudnnConvolutionFwdAlgo_t);
CUDNN_MODEL_CONVOLUTION(BackwardData, cudnnConvolutionBwdDataAlgo_t);
CUDNN_MODEL_CONVOLUTION(BackwardFilter, cudnnConvolutionBwdFilterAlgo_t);
}

// NOLINTEND(readability-identifier-naming, modernize-macro-to-enum)
