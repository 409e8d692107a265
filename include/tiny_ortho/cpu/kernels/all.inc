// Every tuned kernel. A target includes this inside its own region and namespace, having defined
// `Vec` and its intrinsics. There, `min` and `max` give their second argument if either is NaN.
//
// It has also defined `Value`: the type in which its tensors lie in memory, float or BFloat16.
// Sums, statistics and all that is in a register are floats for either.

// Each builds on those before it.
// clang-format off
#include "tiny_ortho/cpu/simd/math.inc"
#include "tiny_ortho/core/formulas.inc"
#include "tiny_ortho/cpu/simd/loops.inc"
#include "tiny_ortho/cpu/simd/words.inc"
#include "tiny_ortho/cpu/simd/winograd_transforms.inc"
#include "tiny_ortho/cpu/kernels/copy.inc"
#include "tiny_ortho/cpu/kernels/elementwise.inc"
#include "tiny_ortho/cpu/kernels/reduce.inc"
#include "tiny_ortho/cpu/kernels/epilogue.inc"
#include "tiny_ortho/cpu/kernels/tile.inc"
#include "tiny_ortho/cpu/kernels/pack.inc"
#include "tiny_ortho/cpu/kernels/product.inc"
#include "tiny_ortho/cpu/kernels/matmul.inc"
#include "tiny_ortho/cpu/kernels/winograd.inc"
#include "tiny_ortho/cpu/kernels/narrow_groups.inc"
#include "tiny_ortho/cpu/kernels/conv.inc"
#include "tiny_ortho/cpu/kernels/int8.inc"
#include "tiny_ortho/cpu/kernels/attention.inc"
#include "tiny_ortho/cpu/kernels/attention_backward.inc"
#include "tiny_ortho/cpu/kernels/norm.inc"
#include "tiny_ortho/cpu/kernels/pool.inc"
#include "tiny_ortho/cpu/kernels/mix.inc"
#include "tiny_ortho/cpu/kernels/optimizer.inc"
// clang-format on

inline constexpr Backend kernels{
    .copy = copy,
    .elementwise = elementwise,
    .reduce = reduce,
    .argmax = plain::argmax,
    .gather = plain::gather,
    .scatter_add = plain::scatter_add,
    .mix_rows = mix_rows,
    .random_uniform = plain::random_uniform,
    .matmul = matmul,
    .conv2d = conv2d,
    .max_pool = max_pool,
    .pool_at = pool_at,
    .layer_norm = layer_norm,
    .channel_moments = channel_moments,
    .batch_norm = batch_norm,
    .attention = attention,
    .conv2d_int8 = conv2d_int8,
};

inline constexpr TrainingBackend training_kernels{
    .conv2d_grad_input = conv2d_grad_input,
    .conv2d_grad_weight = conv2d_grad_weight,
    .unpool = unpool,
    .bias_activation_backward = bias_activation_backward,
    .layer_norm_backward = layer_norm_backward,
    .batch_norm_backward = batch_norm_backward,
    .attention_backward = attention_backward,
    .update_parameters = update_parameters,
};
