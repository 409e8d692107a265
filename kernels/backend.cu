// Compiles every kernel but attention and convolution, fills in the Backend, and registers it.
#include "batch_norm.cuh"
#include "cudnn.hpp"
#include "elementwise.cuh"
#include "gelu.cuh"
#include "index.cuh"
#include "kernels.hpp"
#include "layer_norm.cuh"
#include "optimizer.cuh"
#include "pool.cuh"
#include "reduce.cuh"

namespace tiny_ortho::cuda {

void copy(Tensor& out, const Tensor& x) {
  if (out.count() == 0) return;
  const Index bytes = out.count() * size_of(out.dtype());
  if (out.device() == Device::cpu) return download(out.mutable_bytes(), x.bytes(), bytes);
  if (x.device() == Device::cpu) {
    // One value goes as a kernel's argument, which a graph can record.
    const bool is_one_value = std::ranges::count(x.strides(), 0) == x.rank();
    return is_one_value ? fill(out, x.bytes()) : upload(out.mutable_bytes(), x.bytes(), bytes);
  }
  with_element_type(out.dtype(), [&]<class To>(To) {
    with_element_type(x.dtype(), [&]<class From>(From) { copy_on_device<To, From>(out, x); });
  });
}

const void* some_kernel() { return reinterpret_cast<const void*>(advance_kernel); }

Tensor converted(const Tensor& x, DType dtype) {
  Tensor out = new_tensor(x.shape(), dtype);
  copy(out, x);
  return out;
}

void clear(Tensor& out) {
  alignas(double) constexpr std::byte zeros[sizeof(double)] = {};
  fill(out, zeros);
}

void sum_partials(Tensor& out, const Tensor& partials) {
  with_float_type("sum", out.dtype(), [&]<class T>(T) {
    fold<Elementwise::add>(output<T>(out), input<float>(partials), 1,
                           partials.count() / out.count(), out.count());
  });
}

void apply_epilogue(Tensor& out, Tensor& pre_activation, const Tensor& x,
                    const Epilogue& epilogue) {
  activate_tensor(out, pre_activation, x, epilogue);
}

namespace {

void elementwise(Tensor& out, Elementwise function, const Tensor& a, const Tensor& b) {
  // Integer arithmetic comes as fp64.
  if (out.dtype() == DType::fp64) return elementwise_as<double>(out, function, a, b);
  if (a.is_contiguous() && b.is_contiguous()) {
    const auto flat = [](const Tensor& x) { return x.as_strided({x.count()}, {1}); };
    Tensor result = flat(out);
    Tensor none;
    if (function == Elementwise::gelu)
      return activate_tensor(result, none, flat(a), {.act = Activation::gelu});
    if (function == Elementwise::gelu_backward) {
      return bias_activation_backward(result, none, flat(a), flat(b), Activation::gelu);
    }
  }
  with_float_type("elementwise", out.dtype(),
                  [&]<class T>(T) { elementwise_as<T>(out, function, a, b); });
}

// Ops widen bf16 before they reduce it.
void reduce(Tensor& out, Reduction reduction, const Tensor& x) {
  const auto run = [&]<class T>(T) {
    const auto fold_it = reduction == Reduction::sum ? fold<Elementwise::add, T, T>
                                                     : fold<Elementwise::maximum, T, T>;
    fold_it(output<T>(out), input<T>(x), x.size(0), x.size(1), x.size(2));
  };
  return x.dtype() == DType::fp64 ? run(double{}) : run(float{});
}

std::string describe() {
  try {
    return join_text(device_facts().name, ", sm_", device_facts().capability);
  } catch (const Error& error) {
    return join_text("built, but unusable (", error.what(), ")");
  }
}

constexpr Gpu back_end{
    .backend{
        .copy = copy,
        .elementwise = elementwise,
        .reduce = reduce,
        .argmax = argmax,
        .gather = gather,
        .scatter_add = scatter_add,
        .mix_rows = mix_rows,
        .random_uniform = random_uniform,
        .matmul = matmul,
        .conv2d = fastest_conv2d,
        .max_pool = max_pool,
        .pool_at = pool_at,
        .layer_norm = layer_norm,
        .channel_moments = channel_moments,
        .batch_norm = batch_norm,
        .attention = attention,
    },
    .training{
        .conv2d_grad_input = fastest_conv2d_grad_input,
        .conv2d_grad_weight = fastest_conv2d_grad_weight,
        .unpool = unpool,
        .bias_activation_backward = bias_activation_backward,
        .layer_norm_backward = layer_norm_backward,
        .batch_norm_backward = batch_norm_backward,
        .attention_backward = attention_backward,
        .update_parameters = update_parameters,
    },
    .synchronize = synchronize,
    .record = record,
    .describe = describe,
    .choose = choose_gpu,
    .room = room_on_gpu,
};

bool register_back_end() {
  allocate_on_gpu = allocate;
  gpu = &back_end;
  return true;
}

}  // namespace
}  // namespace tiny_ortho::cuda

extern "C" {
bool tiny_ortho_cuda_is_registered = tiny_ortho::cuda::register_back_end();
}
