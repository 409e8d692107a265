// Sizes and cards pick the kernels here, since the tests see only the public ops.
#include <doctest/doctest.h>

#include <cmath>
#include <limits>
#include <string>
#include <vector>

#include "gpu_checks.hpp"
#include "tensor_checks.hpp"

namespace {

using namespace tiny_ortho;
using gpu_checks::check_agreement;
using gpu_checks::PretendCard;
using op_cases::In;

// A card, and lengths that reach one family of kernels on it, forward and backward. No length is a
// multiple of 16, and each needs more than one block, warp or step.
struct Path {
  std::string name;
  DType dtype;
  int capability, shared_kilobytes;
  Index queries, keys;
  std::vector<Index> head_sizes;
};

// Calls test(path, head size) on each path's card.
template <class Test>
void on_every_path(const Test& test) {
  const std::vector<Path> paths{
      {"short", DType::bf16, 90, 227, 70, 83, {32, 48, 64, 128}},
      {"tiled", DType::bf16, 86, 72, 131, 215, {32, 48, 64, 128}},
      {"general, bf16", DType::bf16, 75, 64, 70, 83, {64}},
      {"general, fp32", DType::fp32, 90, 227, 70, 131, {5, 64, 130}},
  };
  for (const Path& path : paths) {
    const PretendCard card(path.capability, path.shared_kilobytes);
    for (const Index dim : path.head_sizes) {
      INFO(path.name, ", head size ", dim);
      test(path, dim);
    }
  }
}

// Random inputs score too evenly at the usual scale for a misplaced weight to matter.
double sharp_scale(Index dim) { return 4 / std::sqrt(static_cast<double>(dim)); }

// Query 1 sees nothing. Query 2 sees only the last key, so its softmax starts with no weight at
// all. The others miss every third key, in a pattern that differs from item to item.
Tensor edge_mask(Index period, Index queries, Index keys) {
  std::vector<float> values;
  for (Index item = 0; item < period; ++item) {
    for (Index query = 0; query < queries; ++query) {
      for (Index key = 0; key < keys; ++key) {
        const bool seen =
            query == 2 ? key == keys - 1 : query != 1 && (item + query + key) % 3 != 0;
        values.push_back(seen ? 0 : -std::numeric_limits<float>::infinity());
      }
    }
  }
  return to(Tensor::from(values, {period, 1, queries, keys}), default_device());
}

Tensor leaf_on_gpu(const Shape& shape, double value, DType dtype) {
  return full(shape, value, dtype, Device::cuda).set_requires_grad();
}

// The largest distance of any element from `value`; infinite if one is NaN.
double distance(const Tensor& x, double value) {
  return relative_error(to(to(x, Device::cpu), DType::fp64) - value,
                        full(x.shape(), 0, DType::fp64, Device::cpu), 1);
}

}  // namespace

TEST_CASE("attention agrees with the CPU on every path, at ragged lengths") {
  on_every_path([](const Path& path, Index dim) {
    const Shape keys{1, path.keys, 2, dim};
    const auto attend = [dim](In x) {
      return attention(x[0], x[1], x[2], {.scale = sharp_scale(dim)});
    };
    check_agreement({"plain", {keys.with(1, path.queries), keys, keys}, attend}, {path.dtype});
  });
}

TEST_CASE("attention takes a bias and a mask on every path") {
  on_every_path([](const Path& path, Index dim) {
    const Shape keys{2, path.keys, 1, dim};
    const auto attend = [&](In x) {
      const Tensor mask = edge_mask(2, path.queries, path.keys);
      return attention(x[0], x[1], x[2], {x[3] * 4, mask, sharp_scale(dim)});
    };
    const std::vector<Shape> shapes{keys.with(1, path.queries), keys, keys,
                                    Shape{path.queries, path.keys}};
    check_agreement({"bias and mask", shapes, attend}, {path.dtype});
  });
}

TEST_CASE("padding gets no weight, even when every real score is far below zero") {
  on_every_path([](const Path& path, Index dim) {
    const Tensor q = leaf_on_gpu({1, 17, 1, dim}, 1, path.dtype);
    const Tensor k = leaf_on_gpu({1, 2 * path.keys + 1, 1, dim}, -1, path.dtype);
    const Tensor v = leaf_on_gpu(k.shape(), 1, path.dtype);
    // Each score is -100, so one padded key would take all the weight, and overflow backward.
    const Tensor out = attention(q, k, v, {.scale = 100.0 / dim});
    sum(out).backward();
    const double share = 17.0 / k.size(1);
    CHECK(distance(out, 1) < 1e-5);
    CHECK(distance(v.grad(), share) < share / 64);
    CHECK(distance(q.grad(), 0) < 1e-3);
    CHECK(distance(k.grad(), 0) < 1e-3);
  });
}

TEST_CASE("a query with every key masked gets exact zeros, and passes no gradient") {
  on_every_path([](const Path& path, Index dim) {
    const Tensor q = leaf_on_gpu({1, 3, 1, dim}, 1, path.dtype);
    const Tensor kv = leaf_on_gpu({1, 2 * path.keys, 1, dim}, 1, path.dtype);
    const Tensor mask =
        full({kv.size(1)}, -std::numeric_limits<double>::infinity(), DType::fp32, Device::cuda);
    const Tensor out = attention(q, kv, kv, {.mask = mask});
    sum(out).backward();
    for (const Tensor& x : {out, q.grad(), kv.grad()}) CHECK(distance(x, 0) == 0);
  });
}

TEST_CASE("scores that climb by hundreds from first key to last do not overflow") {
  on_every_path([](const Path& path, Index dim) {
    if (dim != 64) return;
    const Shape keys{1, path.keys, 1, dim};
    const auto attend = [&](In x) {
      const Tensor ramp = arange(path.keys, DType::fp32) - path.keys;
      return attention(x[0], x[1], x[2], {.mask = ramp * 2});
    };
    check_agreement({"ramp", {keys.with(1, path.queries), keys, keys}, attend}, {path.dtype});
  });
}

TEST_CASE("a ViT's packed head, whole or split by queries, and its first query alone") {
  const auto all = [](In x) { return packed_attention(x[0], {.scale = 0.5}); };
  const auto first = [](In x) { return packed_attention(x[0], {.scale = 0.5}, 1); };
  const PretendCard card(90, 227);
  cuda::device_facts().multiprocessors = 1;
  check_agreement({"whole", {{1, 197, 3, 2, 64}}, all}, {DType::bf16});
  check_agreement({"split", {{1, 197, 3, 1, 64}}, all}, {DType::bf16});
  check_agreement({"first query", {{2, 197, 3, 1, 64}}, first}, {DType::bf16});
}

TEST_CASE("a block sums the bias's gradient over the windows that it takes in turn") {
  const auto check = [](DType dtype, Index batch, Index tokens, const Shape& bias, Index masks) {
    cuda::device_facts().multiprocessors = 2;  // so that there are more windows than blocks
    const auto attend = [=](In x) {
      return packed_attention(x[0], {x[1] * 2, edge_mask(masks, tokens, tokens), 0.5});
    };
    check_agreement({"windows", {{batch, tokens, 3, 2, 32}, bias}, attend}, {dtype});
  };
  for (const DType dtype : {DType::bf16, DType::fp32}) {
    const PretendCard card(90, 227);
    check(dtype, 10, 49, {2, 49, 49}, 2);
    check(dtype, 12, 9, {2, 2, 9, 9}, 3);  // the bias and the mask repeat at different rates
    check(dtype, 3, 9, {3, 1, 1, 9}, 1);   // one for each key, so two strides are 0
  }
  const PretendCard too_small_for_the_short_kernels(86, 40);
  check(DType::bf16, 10, 49, {2, 49, 49}, 2);
}

TEST_CASE("lengths of one, and lengths that fill their tiles exactly") {
  const auto attend = [](In x) { return attention(x[0], x[1], x[2], {.scale = 0.5}); };
  for (const int shared_kilobytes : {227, 40}) {
    const PretendCard card(90, shared_kilobytes);
    for (const DType dtype : {DType::bf16, DType::fp32}) {
      check_agreement({"full", {{1, 64, 1, 32}, {1, 128, 1, 32}, {1, 128, 1, 32}}, attend},
                      {dtype});
      check_agreement({"few keys", {{1, 300, 1, 32}, {1, 2, 1, 32}, {1, 2, 1, 32}}, attend},
                      {dtype});
      check_agreement({"one query", {{1, 1, 1, 32}, {1, 300, 1, 32}, {1, 300, 1, 32}}, attend},
                      {dtype});
    }
  }
}

TEST_CASE("bf16 that the tensor cores cannot take goes to the general kernels") {
  const auto columns_from = [](Index first, Index dim) {
    return
        [=](In x) { return packed_attention(slice(x[0], 4, first, first + dim), {.scale = 0.5}); };
  };
  check_agreement({"misaligned start", {{1, 21, 3, 2, 40}}, columns_from(1, 32)}, {DType::bf16});
  check_agreement({"misaligned rows", {{1, 21, 3, 2, 36}}, columns_from(0, 32)}, {DType::bf16});
  check_agreement({"head size 40", {{1, 21, 3, 2, 40}}, columns_from(0, 40)}, {DType::bf16});
  check_agreement({"head size 256", {{1, 21, 3, 1, 256}}, columns_from(0, 256)}, {DType::bf16});
}

TEST_CASE("attention with no gradient to come gives the same bits") {
  on_every_path([](const Path& path, Index dim) {
    if (dim != 64) return;
    Tensor qkv = to(to(uniform({1, path.keys, 3, 1, dim}, -1, 1), path.dtype), Device::cuda);
    const std::vector<float> inferred = packed_attention(qkv).to_vector();
    CHECK(packed_attention(qkv.set_requires_grad()).to_vector() == inferred);
  });
}
