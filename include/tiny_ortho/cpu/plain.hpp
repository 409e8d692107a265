// Kernels that mostly move values about. They serve every dtype and instruction set alike.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <type_traits>

#include "tiny_ortho/core/backend.hpp"
#include "tiny_ortho/core/random.hpp"
#include "tiny_ortho/cpu/rows.hpp"

namespace tiny_ortho::cpu::plain {

template <class To, class From>
void copy_row(void* to, Index to_step, const void* from, Index from_step, Index length) {
  auto* target = static_cast<To*>(to);
  const auto* source = static_cast<const From*>(from);
  if constexpr (std::is_same_v<To, From>) {
    if (to_step == 1 && from_step == 1) return void(std::copy_n(source, length, target));
    if (to_step == 1 && from_step == 0) return void(std::fill_n(target, length, *source));
  }
  for (Index i = 0; i < length; ++i) target[i * to_step] = convert<To>(source[i * from_step]);
}

inline void copy(Tensor& out, const Tensor& x) {
  const auto row_copier = with_element_type(out.dtype(), [&]<class To>(To) {
    return with_element_type(x.dtype(), []<class From>(From) { return &copy_row<To, From>; });
  });
  auto* to = static_cast<std::byte*>(out.mutable_bytes());
  const auto* from = static_cast<const std::byte*>(x.bytes());
  const Index to_size = size_of(out.dtype());
  const Index from_size = size_of(x.dtype());
  const Rows<2> rows(out.shape(), {out.strides(), x.strides()});
  rows.visit_in_parallel([&](const auto& at, Index length) {
    row_copier(to + at[0] * to_size, rows.step(0), from + at[1] * from_size, rows.step(1), length);
  });
}

/// A contiguous copy of `x` in `dtype`.
inline Tensor converted(const Tensor& x, DType dtype) {
  Tensor out = Tensor::empty(x.shape(), dtype, Device::cpu);
  copy(out, x);
  return out;
}

inline void clear(Tensor& out) {
  const float zero = 0;
  Strides nowhere;
  for (int axis = 0; axis < out.rank(); ++axis) nowhere.push_back(0);
  copy(out, converted(Tensor::borrow(&zero, {}, DType::fp32), out.dtype())
                .as_strided(out.shape(), nowhere));
}

// The first of equal maxima wins, and a NaN beats any number.
inline void argmax(Tensor& out, const Tensor& x) {
  const Index n = x.size(1);
  const Index inner = x.size(2);
  auto* best = out.mutable_data<Index>();
  with_element_type(x.dtype(), [&]<class T>(T) {
    const T* values = x.data<T>();
    for (Index i = 0, count = out.count(); i < count; ++i) {
      const T* line = values + i / inner * n * inner + i % inner;
      best[i] = 0;
      for (Index j = 1; j < n && !std::isnan(static_cast<double>(line[best[i] * inner])); ++j) {
        if (!(line[j * inner] <= line[best[i] * inner])) best[i] = j;
      }
    }
  });
}

// Calls `visit(i, j)` for each element i of `index` and the element j of `indexed` that it names.
template <class Visit>
void for_each_index(const Tensor& index, const Shape& indexed, const Visit& visit) {
  const auto* choices = index.data<Index>();
  const Index picks = index.size(1);
  const Index n = indexed[1];
  const Index inner = indexed[2];
  for (Index line = 0, lines = index.size(0) * picks; line < lines; ++line) {
    const Index first = line / picks * n;
    for (Index k = 0; k < inner; ++k) {
      const Index choice = choices[line * inner + k];
      require(choice >= 0 && choice < n, "gather: the index or label ", choice, " is outside 0 to ",
              n - 1);
      visit(line * inner + k, (first + choice) * inner + k);
    }
  }
}

inline void gather(Tensor& out, const Tensor& x, const Tensor& index) {
  with_element_type(x.dtype(), [&]<class T>(T) {
    T* to = out.mutable_data<T>();
    const T* from = x.data<T>();
    for_each_index(index, x.shape(), [&](Index i, Index j) { to[i] = from[j]; });
  });
}

inline void scatter_add(Tensor& out, const Tensor& values, const Tensor& index) {
  const Tensor wide = converted(values, DType::fp64);
  Tensor sums = Tensor::empty(out.shape(), DType::fp64, Device::cpu);
  clear(sums);
  auto* to = sums.mutable_data<double>();
  const auto* from = wide.data<double>();
  for_each_index(index, out.shape(), [&](Index i, Index j) { to[j] += from[i]; });
  copy(out, sums);
}

inline void random_uniform(Tensor& out, Tensor& state, double low, double high) {
  auto* key_and_counter = state.mutable_data<Index>();
  const auto key = static_cast<std::uint64_t>(key_and_counter[0]);
  const Index first = std::exchange(key_and_counter[1], key_and_counter[1] + out.count());
  auto* values = out.mutable_data<float>();
  const auto start = static_cast<float>(low);
  const auto step = static_cast<float>((high - low) * 0x1p-24);
  parallel_ranges(out.count(), 1, [=](Index begin, Index end) {
    for (Index i = begin; i < end; ++i) {
      values[i] = start + step * static_cast<float>(random_bits(key, first + i) >> 40U);
    }
  });
}

}  // namespace tiny_ortho::cpu::plain
