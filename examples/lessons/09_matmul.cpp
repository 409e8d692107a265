// Lesson 9. Every version below does the same multiplications. They differ in how they wait for
// memory. Matrices are square, and stored row by row.
#include <algorithm>
#include <chrono>
#include <cstring>

#include "09_matmul.hpp"

// Each step down a column of B lands in a new cache line, and each sum waits for the one before.
void textbook(float* c, const float* a, const float* b, Index n) {
  for (Index i = 0; i < n; ++i) {
    for (Index j = 0; j < n; ++j) {
      float sum = 0;
      for (Index k = 0; k < n; ++k) sum += a[i * n + k] * b[k * n + j];
      c[i * n + j] = sum;
    }
  }
}

// Four floats, which one instruction multiplies or adds at once on any 64-bit processor.
using Four [[gnu::vector_size(16)]] = float;
Four load(const float* from) {
  Four values;
  std::memcpy(&values, from, sizeof values);
  return values;
}
void store(float* to, Four values) { std::memcpy(to, &values, sizeof values); }

// With the two inner loops swapped, it walks along rows, and can take four columns at a time.
void along_rows(float* c, const float* a, const float* b, Index n) {
  std::fill_n(c, n * n, 0.0F);
  for (Index i = 0; i < n; ++i) {
    for (Index k = 0; k < n; ++k) {
      const float factor = a[i * n + k];
      for (Index j = 0; j < n; j += 4)
        store(c + i * n + j, load(c + i * n + j) + factor * load(b + k * n + j));
    }
  }
}

// That still loads twice and stores once for each product. A tile of C, 4 rows by 8 columns, can
// stay in registers instead. Then 6 loads serve 8 products.
void one_tile(float* c, const float* a, const float* b, Index n, Index b_stride) {
  Four sums[4][2] = {};
  for (Index k = 0; k < n; ++k) {
    const Four left = load(b + k * b_stride);
    const Four right = load(b + k * b_stride + 4);
#pragma GCC unroll 4
    for (Index i = 0; i < 4; ++i) {
      sums[i][0] += a[i * n + k] * left;
      sums[i][1] += a[i * n + k] * right;
    }
  }
#pragma GCC unroll 4
  for (Index i = 0; i < 4; ++i) {
    store(c + i * n, sums[i][0]);
    store(c + i * n + 4, sums[i][1]);
  }
}

void in_tiles(float* c, const float* a, const float* b, Index n) {
  for (Index j = 0; j < n; j += 8) {
    for (Index i = 0; i < n; i += 4) one_tile(c + i * n + j, a + i * n, b + j, n, n);
  }
}

// A tile reads 8 columns of B, strewn over n cache lines. Packed together once, they stay in the
// first-level cache for all the tiles below. The exercise is that packing.
void packed(float* c, const float* a, const float* b, Index n) {
  std::vector<float> panel(n * 8);
  for (Index j = 0; j < n; j += 8) {
    pack_columns(panel.data(), b + j, n);
    for (Index i = 0; i < n; i += 4) one_tile(c + i * n + j, a + i * n, panel.data(), n, 8);
  }
}

constexpr Index side = 512;

// Checks a version, and shows the best of three runs.
void race(const std::string& name, const std::function<Tensor()>& run, const Tensor& expected) {
  double best = 0;
  for (int attempt = 0; attempt < 3; ++attempt) {
    const auto start = std::chrono::steady_clock::now();
    const Tensor c = run();
    const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
    require_close(c, expected, 1e-3);
    best = std::max(best, 2 * side * side * side / time.count() / 1e9);
  }
  show(name, text::fixed(best, 1) + " GFLOP/s");
}

int lesson() {
  set_thread_count(1);
  const Tensor a = randn({side, side});
  const Tensor b = randn({side, side});
  const Tensor expected = matmul(a, b);
  const auto on_tensors = [&](auto version) {
    return [&, version] {
      Tensor c = Tensor::empty({side, side});
      version(c.mutable_data<float>(), a.data<float>(), b.data<float>(), side);
      return c;
    };
  };
  race("textbook", on_tensors(textbook), expected);
  race("along rows", on_tensors(along_rows), expected);
  race("in tiles", on_tensors(in_tiles), expected);
  // cpu/kernels/tile.inc is one_tile with the processor's widest vectors and fused multiply-adds.
  race(
      join_text("the library, with ", cpu::instruction_set()), [&] { return matmul(a, b); },
      expected);

  return exercise("09_matmul.hpp", [&] { race("packed", on_tensors(packed), expected); });
}

int main() { return run_lesson(lesson); }
