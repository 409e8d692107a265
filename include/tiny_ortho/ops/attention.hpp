// Scaled dot-product attention: as a composite twin, and then as a fused op.
#pragma once

#include <array>
#include <cmath>
#include <limits>
#include <optional>
#include <vector>

#include "tiny_ortho/autograd/twin.hpp"
#include "tiny_ortho/ops/matmul.hpp"
#include "tiny_ortho/ops/reduce.hpp"

namespace tiny_ortho {

struct AttentionOptions {
  /// Added to the scores. It broadcasts to [batch, heads, queries, keys], except that its first
  /// axis may be any divisor of the batch, and then repeats in turn.
  Tensor bias{};
  /// The same, but with no gradient: 0 to attend, and minus infinity not to. A query with every
  /// key masked gets zeros.
  Tensor mask{};
  /// By default 1 / sqrt(dim).
  std::optional<double> scale{};
};

namespace composite {

/// [batch, heads, tokens, dim], in floats that are wide enough for sums.
inline Tensor by_head(const Tensor& x) { return transpose(to(x, accumulator_of(x.dtype())), 1, 2); }

/// How much each query takes from each key: [batch, heads, queries, keys].
inline Tensor attention_weights(const AttentionInputs& in) {
  const PrecisionScope scores_stay_wide(DType::fp32);
  Tensor scores = matmul(by_head(in.q), transpose(by_head(in.k))) * in.scale;
  const Shape shape = scores.shape();
  for (const Tensor& extra : {in.bias, in.mask}) {
    if (!extra.defined()) continue;
    scores = reshape(reshape(scores, extra.shape().inserting(0, -1)) + extra, shape);
  }
  // This is a softmax, with two guards that only a wholly masked query meets.
  const Tensor top = maximum(max(scores.detach(), -1, true), std::numeric_limits<float>::lowest());
  const Tensor weights = exp(scores - top);
  const Tensor total = sum(weights, -1, true);
  return weights / (total + equal(total, 0));
}

inline Tensor attention(const AttentionInputs& in) {
  const PrecisionScope sums_stay_wide(DType::fp32);
  const Tensor mixed = matmul(attention_weights(in), by_head(in.v));
  return to(transpose(mixed, 1, 2), in.q.dtype());
}

}  // namespace composite

namespace detail {

// A bias or mask as [n, heads, queries, keys].
inline Tensor spread_over_scores(const char* name, const Tensor& x, const Shape& scores,
                                 DType dtype) {
  if (!x.defined()) return x;
  const Index period = x.rank() == 4 ? x.size(0) : 1;
  bool fits = x.rank() <= 4 && period >= 1 && scores[0] % period == 0 && is_floating(x.dtype());
  for (int axis = -1; axis >= -std::min(x.rank(), 3); --axis) {
    fits = fits && (x.size(axis) == 1 || x.size(axis) == scores[axis]);
  }
  require(fits, "attention: expected a ", name, " of floats that fits the scores, ", scores,
          ", got ", x.dtype(), " ", x.shape());
  return expand(to(x, accumulator_of(dtype)), scores.with(0, period));
}

inline AttentionInputs attention_inputs(const Tensor& q, const Tensor& k, const Tensor& v,
                                        const AttentionOptions& options) {
  require(q.rank() == 4 && k.rank() == 4 && q.count() > 0 && k.count() > 0 &&
              k.shape() == v.shape() && q.shape().without(1) == k.shape().without(1),
          "attention: expected q, k and v as [batch, tokens, heads, dim], got ", q.shape(), ", ",
          k.shape(), " and ", v.shape());
  require(!options.mask.requires_grad(), "attention: a mask has no gradient; pass it as the bias");
  const Shape scores{q.size(0), q.size(2), q.size(1), k.size(1)};
  return {q,
          k,
          v,
          spread_over_scores("bias", options.bias, scores, q.dtype()),
          spread_over_scores("mask", options.mask, scores, q.dtype()),
          options.scale.value_or(1 / std::sqrt(static_cast<double>(q.size(3))))};
}

inline AttentionInputs with_contiguous_rows(AttentionInputs in) {
  for (Tensor* x : {&in.q, &in.k, &in.v, &in.bias, &in.mask}) {
    if (x->defined() && x->stride(-1) != 1) *x = raw::dense(*x, x->dtype());
  }
  return in;
}

// Finds q, k and v in an op's sources, or their gradients in tensors shaped like those.
using SplitSources = std::function<std::array<Tensor, 3>(const std::vector<Tensor>& sources)>;

inline Tensor fused_attention(std::vector<Tensor> sources, const SplitSources& split,
                              const AttentionOptions& options) {
  const DType dtype = product_dtype("attention", sources.front(), sources.back());
  for (Tensor& source : sources) source = to(source, dtype);
  const auto [q, k, v] = split(sources);
  const AttentionInputs inputs = attention_inputs(q, k, v, options);
  OpHook::notify([&](OpHook& hook) { hook.attending(current_module, inputs); });
  if (dtype == DType::fp64) return composite::attention(inputs);

  sources.push_back(inputs.bias);
  sources.push_back(inputs.mask);
  const Op op("attention", sources, 2 * q.count() * k.size(1));
  Tensor y = op.empty(q.shape(), dtype);
  Tensor log_sum =
      op.records() ? op.empty({q.size(0), q.size(2), q.size(1)}, DType::fp32) : Tensor();
  launch(&Backend::attention, y, log_sum, with_contiguous_rows(inputs));

  std::vector<Saved> saved;
  for (const Tensor& source : sources) saved.push_back(op.save(source));
  const auto unpack = [split, scale = inputs.scale](const std::vector<Tensor>& all) {
    const auto [queries, keys, values] = split(all);
    return AttentionInputs{queries, keys, values, all.end()[-2], all.end()[-1], scale};
  };
  return op.finish(
      y, [unpack, saved, log_sum, out = op.save_output(y)](const Tensor& grad, const Needs& needs) {
        std::vector<Tensor> all;
        for (const Saved& source : saved) all.push_back(*source);
        if (grad_enabled()) {
          const auto twin = [&](const std::vector<Tensor>& in) {
            return composite::attention(unpack(in));
          };
          return differentiate(twin, all, grad, needs);
        }
        Gradients grads(all.size());
        const std::size_t bias = all.size() - 2;
        for (std::size_t i = 0; i < bias + (needs[bias] ? 1 : 0); ++i) {
          grads[i] = Tensor::empty(all[i].shape(), all[i].dtype(), grad.device());
        }
        AttentionInputs to = unpack(grads);
        const Op counted("attention_backward", {grad}, 5 * grad.count() * to.k.size(1));
        if (bias == 1 && to.q.size(1) < to.k.size(1))
          raw::fill(select(grads[0], 2, 0), 0);  // unused queries
        launch(grad.device(), &TrainingBackend::attention_backward, to.q, to.k, to.v, to.bias,
               raw::dense(grad, grad.dtype()), *out, log_sum, with_contiguous_rows(unpack(all)));
        counted.finish_without_gradient(grads[0]);
        return grads;
      });
}

}  // namespace detail

/// softmax(scale q kᵀ + bias + mask) v for each head, without ever storing the scores.
/// q is [batch, queries, heads, dim], as is the result; k and v are [batch, keys, heads, dim].
inline Tensor attention(const Tensor& q, const Tensor& k, const Tensor& v,
                        const AttentionOptions& options = {}) {
  const auto split = [](const std::vector<Tensor>& in) { return std::array{in[0], in[1], in[2]}; };
  return detail::fused_attention({q, k, v}, split, options);
}

/// Self-attention on [batch, tokens, 3, heads, dim], as one linear layer gives it. Nothing is
/// copied apart, forward or backward. If `queries` is given, only that many first tokens ask.
inline Tensor packed_attention(const Tensor& qkv, const AttentionOptions& options = {},
                               std::optional<Index> queries = {}) {
  require(qkv.rank() == 5 && qkv.size(2) == 3,
          "attention: expected packed QKV as [batch, tokens, 3, heads, dim], got ", qkv.shape());
  const auto split = [count = queries.value_or(qkv.size(1))](const std::vector<Tensor>& in) {
    return std::array{slice(select(in[0], 2, 0), 1, 0, count), select(in[0], 2, 1),
                      select(in[0], 2, 2)};
  };
  return detail::fused_attention({qkv}, split, options);
}

}  // namespace tiny_ortho
