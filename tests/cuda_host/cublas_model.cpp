// A model of cuBLASLt: the plain column-major product, D = alpha op(A) op(B) + beta C + bias. It is
// stricter than the library, and refuses impossible leading dimensions and broken alignments.
#include <cublasLt.h>

#include <cstring>

#include "emulator.hpp"
#include "tiny_ortho/core/dtype.hpp"

// NOLINTBEGIN(readability-identifier-naming)

struct ModelProduct {
  cublasOperation_t operations[2] = {CUBLAS_OP_N, CUBLAS_OP_N};
  cublasLtEpilogue_t epilogue = CUBLASLT_EPILOGUE_DEFAULT;
  const void* bias = nullptr;
};

struct ModelLayout {
  cudaDataType type;
  std::int64_t rows, columns, leading;
  std::int32_t batch = 1;
  std::int64_t batch_stride = 0;

  float read(const void* values, std::int64_t at) const {
    if (type == CUDA_R_32F) return static_cast<const float*>(values)[at];
    return static_cast<const tiny_ortho::BFloat16*>(values)[at];
  }
  void write(void* values, std::int64_t at, float value) const {
    if (type == CUDA_R_32F) return void(static_cast<float*>(values)[at] = value);
    static_cast<tiny_ortho::BFloat16*>(values)[at] = tiny_ortho::BFloat16(value);
  }
  std::int64_t at(std::int64_t item, std::int64_t i, std::int64_t j,
                  bool transposed = false) const {
    return item * batch_stride + (transposed ? j + i * leading : i + j * leading);
  }
};

struct ModelPreference {
  cublasLtMatmulAlgo_t algorithm{{256, 256, 256, 256}};
  std::uint32_t reductions = 0;
  std::uint64_t workspace = 0;
};

namespace {

cublasStatus_t valid_if(bool condition) {
  return condition ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_INVALID_VALUE;
}

template <class Field>
cublasStatus_t set(Field& field, const void* value, std::size_t bytes) {
  if (bytes == sizeof field) std::memcpy(&field, value, bytes);
  return valid_if(bytes == sizeof field);
}

}  // namespace

cublasStatus_t cublasLtCreate(cublasLtHandle_t* handle) {
  static ModelPreference anything;
  *handle = reinterpret_cast<cublasLtHandle_t>(&anything);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t* product,
                                        cublasComputeType_t /*compute*/, cudaDataType scale) {
  *product = new ModelProduct;
  return valid_if(scale == CUDA_R_32F);
}

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t product,
                                              cublasLtMatmulDescAttributes_t attribute,
                                              const void* value, std::size_t bytes) {
  if (attribute == CUBLASLT_MATMUL_DESC_EPILOGUE) return set(product->epilogue, value, bytes);
  if (attribute == CUBLASLT_MATMUL_DESC_BIAS_POINTER) return set(product->bias, value, bytes);
  return set(product->operations[attribute], value, bytes);
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t* layout, cudaDataType type,
                                          std::uint64_t rows, std::uint64_t columns,
                                          std::int64_t leading) {
  *layout = new ModelLayout{type, static_cast<std::int64_t>(rows),
                            static_cast<std::int64_t>(columns), leading};
  return valid_if(leading >= (*layout)->rows);
}

cublasStatus_t cublasLtMatrixLayoutSetAttribute(cublasLtMatrixLayout_t layout,
                                                cublasLtMatrixLayoutAttribute_t attribute,
                                                const void* value, std::size_t bytes) {
  if (attribute == CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT) return set(layout->batch, value, bytes);
  return set(layout->batch_stride, value, bytes);
}

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t* wishes) {
  *wishes = new ModelPreference;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t wishes) {
  delete wishes;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t wishes,
                                                    cublasLtMatmulPreferenceAttributes_t attribute,
                                                    const void* value, std::size_t bytes) {
  if (attribute == CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES)
    return set(wishes->workspace, value, bytes);
  if (attribute == CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK)
    return set(wishes->reductions, value, bytes);
  return set(wishes->algorithm.alignments[attribute], value, bytes);
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(
    cublasLtHandle_t /*handle*/, cublasLtMatmulDesc_t product, cublasLtMatrixLayout_t a,
    cublasLtMatrixLayout_t b, cublasLtMatrixLayout_t /*c*/, cublasLtMatrixLayout_t d,
    cublasLtMatmulPreference_t wishes, int /*most*/, cublasLtMatmulHeuristicResult_t* results,
    int* found) {
  const bool flips_a = product->operations[0] == CUBLAS_OP_T;
  const bool flips_b = product->operations[1] == CUBLAS_OP_T;
  *results = {wishes->algorithm, 1024};
  *found = 1;
  return valid_if((flips_a ? a->columns : a->rows) == d->rows &&
                  (flips_b ? b->rows : b->columns) == d->columns &&
                  (flips_a ? a->rows : a->columns) == (flips_b ? b->columns : b->rows));
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t /*handle*/, cublasLtMatmulDesc_t product,
                              const void* alpha, const void* a, cublasLtMatrixLayout_t a_layout,
                              const void* b, cublasLtMatrixLayout_t b_layout, const void* beta,
                              const void* c, cublasLtMatrixLayout_t c_layout, void* d,
                              cublasLtMatrixLayout_t d_layout,
                              const cublasLtMatmulAlgo_t* algorithm, void* workspace,
                              std::size_t workspace_bytes, cudaStream_t stream) {
  const void* operands[] = {a, b, c, d};
  for (int i = 0; i < 4; ++i) {
    if (reinterpret_cast<std::uintptr_t>(operands[i]) % algorithm->alignments[i] != 0)
      return CUBLAS_STATUS_INVALID_VALUE;
  }
  const float scale = *static_cast<const float*>(alpha);
  const float keep = *static_cast<const float*>(beta);
  cuda_host::enqueue(stream, [=, how = *product] {
    std::memset(workspace, 0xFF, workspace_bytes);
    const bool flips_a = how.operations[0] == CUBLAS_OP_T;
    const bool flips_b = how.operations[1] == CUBLAS_OP_T;
    const std::int64_t depth = flips_a ? a_layout->rows : a_layout->columns;
    for (std::int64_t item = 0; item < d_layout->batch; ++item) {
      for (std::int64_t j = 0; j < d_layout->columns; ++j) {
        for (std::int64_t i = 0; i < d_layout->rows; ++i) {
          float sum = 0;
          for (std::int64_t k = 0; k < depth; ++k) {
            sum += a_layout->read(a, a_layout->at(item, i, k, flips_a)) *
                   b_layout->read(b, b_layout->at(item, k, j, flips_b));
          }
          sum *= scale;
          if (keep != 0) sum += keep * c_layout->read(c, c_layout->at(item, i, j));
          if (how.epilogue == CUBLASLT_EPILOGUE_BIAS) sum += d_layout->read(how.bias, i);
          d_layout->write(d, d_layout->at(item, i, j), sum);
        }
      }
    }
  });
  return CUBLAS_STATUS_SUCCESS;
}

// NOLINTEND(readability-identifier-naming)
