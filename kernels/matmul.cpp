// Matrix products, through cuBLASLt.
//
// cuBLASLt is column-major, and refuses a bias on row-major output. A row-major matrix is its own
// transpose in column-major, so this computes Cᵀ = Bᵀ Aᵀ and moves nothing.
#include <cublasLt.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>

#include "kernels.hpp"

#define TINY_ORTHO_TEXT(value) #value
#define TINY_ORTHO_CUBLAS_FILE(major) "libcublasLt.so." TINY_ORTHO_TEXT(major)
#define TINY_ORTHO_CUBLAS(function, ...)                                                           \
  check_cublas(TINY_ORTHO_IMPORT(TINY_ORTHO_CUBLAS_FILE(CUBLAS_VER_MAJOR), function)(__VA_ARGS__), \
               #function)

namespace tiny_ortho::cuda {
namespace {

constexpr std::size_t workspace_bytes = std::size_t{32} << 20U;  // what NVIDIA advises for Hopper

void check_cublas(cublasStatus_t status, const char* function) {
  require(status == CUBLAS_STATUS_SUCCESS, "matmul: ", function, " failed with status ",
          static_cast<int>(status));
}

// A batch of column-major matrices, as they lie in memory.
struct Operand {
  Index rows, columns;
  Index leading;  // from one column to the next
  Index batch_stride;
  bool transposed;  // whether the product takes its transpose
  std::uint32_t alignment;

  auto operator<=>(const Operand&) const = default;
};

// The heuristic assumes 256 bytes unless it is told less.
std::uint32_t alignment_of(const Tensor& x, Index leading, Index batch_stride) {
  const auto bytes = static_cast<std::uintptr_t>((leading | batch_stride) * size_of(x.dtype()));
  const std::uintptr_t bits = reinterpret_cast<std::uintptr_t>(x.bytes()) | bytes;
  return bits % 16 == 0 ? 16 : static_cast<std::uint32_t>(bits & -bits);
}

// Describes the transpose of `x`, which is [batch, rows, columns]. cuBLASLt does not check leading
// dimensions, so anything unusual, such as an expanded view, is replaced by a plain copy.
Operand transpose_of(Tensor& x) {
  const Index batch_stride = x.size(0) > 1 ? x.stride(0) : 0;
  for (const int inner : {2, 1}) {
    const int outer = 3 - inner;
    const Index leading = x.size(outer) > 1 ? x.stride(outer) : x.size(inner);
    if ((x.stride(inner) == 1 || x.size(inner) == 1) && leading >= x.size(inner)) {
      return {x.size(inner), x.size(outer), leading,
              batch_stride,  inner == 1,    alignment_of(x, leading, batch_stride)};
    }
  }
  x = converted(x, x.dtype());
  return transpose_of(x);
}

struct Problem {
  std::array<Operand, 3> operands;  // Bᵀ, Aᵀ and Cᵀ
  Index batch;
  DType dtype;
  bool has_bias;

  auto operator<=>(const Problem&) const = default;
};

// Finding an algorithm takes longer than running a small one, so each problem's is kept for good.
struct Plan {
  cublasLtMatmulDesc_t product = nullptr;
  std::array<cublasLtMatrixLayout_t, 3> layouts{};
  cublasLtMatmulHeuristicResult_t choice{};

  template <class Value>
  void set(cublasLtMatmulDescAttributes_t attribute, const Value& value) const {
    TINY_ORTHO_CUBLAS(cublasLtMatmulDescSetAttribute, product, attribute, &value, sizeof value);
  }
};

cublasLtMatrixLayout_t layout_of(const Operand& x, const Problem& problem) {
  cublasLtMatrixLayout_t layout = nullptr;
  TINY_ORTHO_CUBLAS(cublasLtMatrixLayoutCreate, &layout,
                    problem.dtype == DType::bf16 ? CUDA_R_16BF : CUDA_R_32F, x.rows, x.columns,
                    x.leading);
  const auto batch = static_cast<std::int32_t>(problem.batch);
  TINY_ORTHO_CUBLAS(cublasLtMatrixLayoutSetAttribute, layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT,
                    &batch, sizeof batch);
  TINY_ORTHO_CUBLAS(cublasLtMatrixLayoutSetAttribute, layout,
                    CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, &x.batch_stride,
                    sizeof x.batch_stride);
  return layout;
}

Plan make_plan(cublasLtHandle_t handle, const Problem& problem, const void* bias) {
  const auto& [b, a, c] = problem.operands;
  Plan plan;
  // Plain 32F, so fp32 inputs are never rounded to TF32.
  TINY_ORTHO_CUBLAS(cublasLtMatmulDescCreate, &plan.product, CUBLAS_COMPUTE_32F, CUDA_R_32F);
  plan.set(CUBLASLT_MATMUL_DESC_TRANSA, b.transposed ? CUBLAS_OP_T : CUBLAS_OP_N);
  plan.set(CUBLASLT_MATMUL_DESC_TRANSB, a.transposed ? CUBLAS_OP_T : CUBLAS_OP_N);
  if (problem.has_bias) {
    plan.set(CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_BIAS);
    plan.set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, bias);
  }
  plan.layouts = {layout_of(b, problem), layout_of(a, problem), layout_of(c, problem)};

  cublasLtMatmulPreference_t wishes = nullptr;
  TINY_ORTHO_CUBLAS(cublasLtMatmulPreferenceCreate, &wishes);
  const auto wish = [&](cublasLtMatmulPreferenceAttributes_t attribute, const auto& value) {
    TINY_ORTHO_CUBLAS(cublasLtMatmulPreferenceSetAttribute, wishes, attribute, &value,
                      sizeof value);
  };
  wish(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, std::uint64_t{workspace_bytes});
  wish(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, b.alignment);
  wish(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, a.alignment);
  wish(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, c.alignment);
  wish(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, c.alignment);
  // A split sum must stay in fp32.
  wish(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
       std::uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE});
  int found = 0;
  TINY_ORTHO_CUBLAS(cublasLtMatmulAlgoGetHeuristic, handle, plan.product, plan.layouts[0],
                    plan.layouts[1], plan.layouts[2], plan.layouts[2], wishes, 1, &plan.choice,
                    &found);
  TINY_ORTHO_CUBLAS(cublasLtMatmulPreferenceDestroy, wishes);
  require(found > 0, "matmul: cuBLASLt has no ", problem.dtype, " algorithm for a result of ",
          Shape{problem.batch, c.columns, c.rows});
  return plan;
}

// out = a b + bias + residual
void multiply(Tensor& out, Tensor a, Tensor b, const Tensor& bias, const Tensor& residual) {
  const Index m = a.size(1);
  const Index n = b.size(2);
  Tensor c = out.as_strided({a.size(0), m, n}, {m * n, n, 1});
  const Problem problem{
      {transpose_of(b), transpose_of(a), transpose_of(c)}, a.size(0), out.dtype(), bias.defined()};
  const void* bias_values = bias.defined() ? bias.bytes() : nullptr;

  static std::mutex mutex;
  static cublasLtHandle_t handle = nullptr;
  static auto& plans = *new std::map<Problem, Plan>;
  const std::lock_guard lock(mutex);
  if (handle == nullptr) TINY_ORTHO_CUBLAS(cublasLtCreate, &handle);
  if (!plans.contains(problem)) plans.emplace(problem, make_plan(handle, problem, bias_values));
  const Plan& plan = plans.at(problem);
  if (problem.has_bias) plan.set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, bias_values);

  const std::size_t needed = plan.choice.workspaceSize;
  const std::shared_ptr<void> workspace = allocate(static_cast<Index>(needed));
  const float one = 1;  // a float, even for bf16
  const float keep = residual.defined() ? 1 : 0;
  void* result = out.mutable_bytes();
  TINY_ORTHO_CUBLAS(cublasLtMatmul, handle, plan.product, &one, b.bytes(), plan.layouts[0],
                    a.bytes(), plan.layouts[1], &keep,
                    residual.defined() ? residual.bytes() : result, plan.layouts[2], result,
                    plan.layouts[2], &plan.choice.algo, workspace.get(), needed, stream());
}

}  // namespace

void matmul(Tensor& out, Tensor& pre_activation, const Tensor& a, const Tensor& b,
            const Epilogue& epilogue) {
  with_float_type("matmul", out.dtype(), [](auto /*zero*/) {});
  if (out.dtype() == DType::bf16 &&
      !device_facts().has_tensor_cores()) {  // cuBLASLt has no bf16 there
    Tensor wide = new_tensor(out.shape());
    multiply(wide, converted(a, DType::fp32), converted(b, DType::fp32), {}, {});
    copy(out, wide);
    return apply_epilogue(out, pre_activation, out, epilogue);
  }
  // It may have no fused kernel for a vector or for ragged rows, such as a head's logits.
  const bool adds = epilogue.bias.defined() || epilogue.residual.defined();
  const bool is_odd =
      std::min(a.size(1), a.size(2)) == 1 || b.size(2) * size_of(out.dtype()) % 16 != 0;
  // Its own activations will not do: its GELU is the tanh form, and its ReLU turns NaN into 0.
  if (epilogue.act != Activation::none || epilogue.scale.defined() || (adds && is_odd) ||
      !all_aligned({epilogue.bias, epilogue.residual})) {
    multiply(out, a, b, {}, {});
    return apply_epilogue(out, pre_activation, out, epilogue);
  }
  const bool converts = epilogue.bias.defined() && epilogue.bias.dtype() != out.dtype();
  multiply(out, a, b, converts ? converted(epilogue.bias, out.dtype()) : epilogue.bias,
           epilogue.residual);
}

}  // namespace tiny_ortho::cuda
