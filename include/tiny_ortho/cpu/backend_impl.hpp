// The CPU back end. It sends fp64 to the reference loops and fp32 to the chosen target's kernels.
// Without kernels of its own, bf16 uses those too: widened on the way in, and rounded on the way
// out.
#pragma once

#include <type_traits>

#include "tiny_ortho/core/backend.hpp"
#include "tiny_ortho/core/derived.hpp"
#include "tiny_ortho/core/linkage.hpp"
#include "tiny_ortho/cpu/dispatch.hpp"
#include "tiny_ortho/cpu/plain.hpp"
#include "tiny_ortho/cpu/reference.hpp"

namespace tiny_ortho::cpu::inline TINY_ORTHO_FLAGS {

template <class Kernel>
Kernel tuned(Kernel Backend::*slot) {
#ifdef __x86_64__
  if (instruction_set() >= InstructionSet::avx512) return avx512_kernels().*slot;
  if (instruction_set() == InstructionSet::avx2) return avx2_kernels().*slot;
#elif defined(__aarch64__)
  if (instruction_set() == InstructionSet::neon) return neon_kernels().*slot;
#endif
  return portable_kernels().*slot;
}

template <class Kernel>
Kernel tuned(Kernel TrainingBackend::*slot) {
#ifdef __x86_64__
  if (instruction_set() >= InstructionSet::avx512) return avx512_training_kernels().*slot;
  if (instruction_set() == InstructionSet::avx2) return avx2_training_kernels().*slot;
#elif defined(__aarch64__)
  if (instruction_set() == InstructionSet::neon) return neon_training_kernels().*slot;
#endif
  return portable_training_kernels().*slot;
}

// Null, where the processor has no bf16 instructions.
template <class Kernel>
Kernel tuned_for_bf16(Kernel Backend::*slot) {
#ifdef __x86_64__
  if (instruction_set() == InstructionSet::avx512_bf16) return avx512_bf16_kernels().*slot;
#endif
  return bf16_stand_in != nullptr ? bf16_stand_in->*slot : nullptr;
}

template <class Kernel>
Kernel tuned_for_bf16(Kernel TrainingBackend::*slot) {
#ifdef __x86_64__
  if (instruction_set() == InstructionSet::avx512_bf16) return avx512_bf16_training_kernels().*slot;
#endif
  return bf16_training_stand_in != nullptr ? bf16_training_stand_in->*slot : nullptr;
}

inline void tuned_copy(Tensor& out, const Tensor& x) { tuned (&Backend::copy)(out, x); }

template <class Argument>
bool is_bf16(const Argument& /*argument*/) {
  return false;
}
inline bool is_bf16(const Tensor& x) { return x.defined() && x.dtype() == DType::bf16; }

// A kernel's input with any bf16 in it widened.
template <class Input>
const Input& as_fp32(const Input& input) {
  return input;
}
inline Tensor as_fp32(const Tensor& x) {
  if (!is_bf16(x)) return x;
  return derived(x, Derivation::conversion, {}, [&] {
    // A transposed matrix stays so, since reordering it here would be slow.
    const bool is_turned = x.rank() == 3 && x.stride(1) == 1 && x.stride(2) != 1;
    const auto in_memory_order = [&](const Tensor& y) {
      return !is_turned ? y
                        : y.as_strided({y.size(0), y.size(2), y.size(1)},
                                       {y.stride(0), y.stride(2), y.stride(1)});
    };
    const Tensor rows = in_memory_order(x);
    Tensor wide = Tensor::empty(rows.shape(), DType::fp32, Device::cpu);
    tuned_copy(wide, rows);
    return in_memory_order(wide);
  });
}
inline Epilogue as_fp32(const Epilogue& epilogue) {
  return {epilogue.scale, epilogue.bias, as_fp32(epilogue.residual), epilogue.act};
}
inline AttentionInputs as_fp32(const AttentionInputs& in) {
  return {as_fp32(in.q), as_fp32(in.k), as_fp32(in.v), in.bias, in.mask, in.scale};
}

// A kernel's argument in the form that the fp32 kernels take.
template <class Argument>
struct Widened {
  std::decay_t<Argument> value;

  explicit Widened(Argument input) : value(as_fp32(input)) {}
  void write_back() {}
};

template <>
struct Widened<Tensor&> {
  Tensor& output;
  Tensor value;

  explicit Widened(Tensor& out)
      : output(out),
        value(is_bf16(out) ? Tensor::empty(out.shape(), DType::fp32, Device::cpu) : out) {}
  void write_back() {
    if (is_bf16(output)) tuned_copy(output, value);
  }
};

template <auto Slot, class... Arguments>
void run_tuned(Arguments... arguments) {
  if (!(is_bf16(arguments) || ...)) return tuned(Slot)(arguments...);
  if (const auto kernel = tuned_for_bf16(Slot)) return kernel(arguments...);
  [](Widened<Arguments>... widened) {
    tuned(Slot)(widened.value...);
    (widened.write_back(), ...);
  }(Widened<Arguments>(arguments)...);
}

template <auto Slot, auto Reference, class... Arguments>
void run_any_dtype(Tensor& out, Arguments... arguments) {
  if (out.dtype() == DType::fp64) return Reference(out, arguments...);
  run_tuned<Slot, Tensor&, Arguments...>(out, arguments...);
}

inline void update_parameters(std::span<ParameterUpdate> updates, const Tensor& lr,
                              const UpdateRule& rule) {
  for (ParameterUpdate& update : updates) {
    if (update.parameter.dtype() == DType::fp64) {
      reference::update_parameter(update, *lr.data<double>(), rule);
    } else {
      tuned (&TrainingBackend::update_parameters)({&update, 1}, lr, rule);
    }
  }
}

TINY_ORTHO_API const Backend& backend() {
  using B = Backend;
  static constexpr Backend table{
      .copy = tuned_copy,
      .elementwise = run_any_dtype<&B::elementwise, reference::elementwise>,
      .reduce = run_any_dtype<&B::reduce, reference::reduce>,
      .argmax = plain::argmax,
      .gather = plain::gather,
      .scatter_add = plain::scatter_add,
      .mix_rows = run_any_dtype<&B::mix_rows, reference::mix_rows>,
      .random_uniform = plain::random_uniform,
      .matmul = run_any_dtype<&B::matmul, reference::matmul>,
      .conv2d = run_any_dtype<&B::conv2d, reference::conv2d>,
      .max_pool = run_any_dtype<&B::max_pool, reference::max_pool>,
      .pool_at = run_any_dtype<&B::pool_at, reference::pool_at>,
      .layer_norm = run_tuned<&B::layer_norm>,
      .channel_moments = run_tuned<&B::channel_moments>,
      .batch_norm = run_tuned<&B::batch_norm>,
      .attention = run_tuned<&B::attention>,
      .conv2d_int8 = run_tuned<&B::conv2d_int8>,
  };
  return table;
}

TINY_ORTHO_API const TrainingBackend& training_backend() {
  using B = TrainingBackend;
  static constexpr TrainingBackend table{
      .conv2d_grad_input = run_any_dtype<&B::conv2d_grad_input, reference::conv2d_grad_input>,
      .conv2d_grad_weight = run_any_dtype<&B::conv2d_grad_weight, reference::conv2d_grad_weight>,
      .unpool = run_any_dtype<&B::unpool, reference::unpool>,
      .bias_activation_backward = run_tuned<&B::bias_activation_backward>,
      .layer_norm_backward = run_tuned<&B::layer_norm_backward>,
      .batch_norm_backward = run_tuned<&B::batch_norm_backward>,
      .attention_backward = run_tuned<&B::attention_backward>,
      .update_parameters = update_parameters,
  };
  return table;
}

}  // namespace tiny_ortho::cpu::inline TINY_ORTHO_FLAGS
