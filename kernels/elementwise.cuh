// Copies and elementwise formulas, on tensors with any strides.
#pragma once

#include <array>
#include <utility>

#include "launch.cuh"
#include "numbers.cuh"
#include "tiny_ortho/core/layout.hpp"

namespace tiny_ortho::cuda {

template <std::size_t N>
struct Offsets {
  Index of[N] = {};
};

/// Where element `i` lies in each tensor. The outermost level needs no division.
template <std::size_t N>
__device__ __forceinline__ Offsets<N> locate(const Layout<N>& layout, Index i) {
  Offsets<N> at;
#pragma unroll
  for (int level = 0; level < Shape::max_rank; ++level) {
    if (level >= layout.rank) break;
    const Index rest = level + 1 < layout.rank ? i / layout.levels[level].size : 0;
    const Index position = i - rest * layout.levels[level].size;
#pragma unroll
    for (std::size_t t = 0; t < N; ++t) at.of[t] += position * layout.levels[level].steps[t];
    i = rest;
  }
  return at;
}

/// Whether tensor `t` can be taken four neighbouring, aligned elements at a time.
template <std::size_t N>
bool comes_in_fours(const Layout<N>& layout, std::size_t t, const Tensor& x) {
  bool fits = layout.levels[0].size % 4 == 0 && layout.levels[0].steps[t] == 1 && all_aligned({x});
  for (int level = 1; level < layout.rank; ++level)
    fits = fits && layout.levels[level].steps[t] % 4 == 0;
  return fits;
}

template <class T>
__global__ void fill_kernel(T* out, T value, Layout<1> layout, Index count) {
  for (Index i = first_item(); i < count; i += item_step()) out[locate(layout, i).of[0]] = value;
}

template <class To, class From>
__global__ void copy_kernel(To* out, const From* x, Layout<2> layout, Index count) {
  for (Index i = first_item(); i < count; i += item_step()) {
    const Offsets<2> at = locate(layout, i);
    if constexpr (std::is_same_v<To, From>) {
      out[at.of[0]] = x[at.of[1]];
    } else {
      out[at.of[0]] = convert<To>(x[at.of[1]]);
    }
  }
}

template <class To, class From>
__global__ void copy_fours_kernel(To* out, const From* x, Layout<2> layout, Index count) {
  for (Index i = 4 * first_item(); i < count; i += 4 * item_step()) {
    const Offsets<2> at = locate(layout, i);
    const auto from = Pack<From, 4>::load(x + at.of[1]);
    Pack<To, 4>{{from[0], from[1], from[2], from[3]}}.store(out + at.of[0]);
  }
}

inline void fill(Tensor& out, const void* value) {
  with_element_type(out.dtype(), [&]<class T>(T) {
    launch(fill_kernel<T>, grid_for(out.count()), out.mutable_data<T>(),
           *static_cast<const T*>(value), Layout<1>(out.shape(), {out.strides()}), out.count());
  });
}

template <class T>
inline constexpr bool is_activation_type = std::is_same_v<T, float> || std::is_same_v<T, BFloat16>;

template <class To, class From>
void copy_on_device(Tensor& out, const Tensor& x) {
  const Layout<2> layout(out.shape(), {out.strides(), x.strides()});
  const Index count = out.count();
  if constexpr (is_activation_type<To> && is_activation_type<From>) {
    if (comes_in_fours(layout, 0, out) && comes_in_fours(layout, 1, x)) {
      return launch(copy_fours_kernel<To, From>, grid_for(count / 4), out.mutable_data<To>(),
                    x.data<From>(), layout, count);
    }
  }
  launch(copy_kernel<To, From>, grid_for(count), out.mutable_data<To>(), x.data<From>(), layout,
         count);
}

// One kernel holds a whole list of formulas. Every thread picks the same one, so that costs little.
template <Elementwise... F>
struct Formulas {
  static constexpr bool has(Elementwise function) { return ((function == F) || ...); }

  template <class T, int N>
  static __device__ __forceinline__ void apply(Elementwise function, Pack<T, N>& a,
                                               const Pack<T, N>& b) {
    ((function == F ? apply_one<F>(a, b) : void()), ...);
  }

 private:
  template <Elementwise G, class T, int N>
  static __device__ __forceinline__ void apply_one(Pack<T, N>& a, const Pack<T, N>& b) {
#pragma unroll
    for (int i = 0; i < N; ++i) a[i] = evaluate<G>(a[i], b[i]);
  }
};

template <int... F>
Formulas<Elementwise{F}...> formulas_numbered(std::integer_sequence<int, F...>);
using AllFormulas = decltype(formulas_numbered(
    std::make_integer_sequence<int, static_cast<int>(Elementwise::count)>()));

/// Those that models use on large tensors. The rest would cost this kernel registers.
using CommonFormulas =
    Formulas<Elementwise::add, Elementwise::sub, Elementwise::mul, Elementwise::div,
             Elementwise::less, Elementwise::relu, Elementwise::relu_backward>;

template <class T, int N>
__device__ __forceinline__ Pack<T, N> load_or_repeat(const T* from, Index step) {
  if (step != 0) return Pack<T, N>::load(from);
  Pack<T, N> repeated;
#pragma unroll
  for (int i = 0; i < N; ++i) repeated[i] = widen(*from);
  return repeated;
}

template <class List, class T, int N>
__global__ void elementwise_kernel(T* out, Elementwise function, const T* a, const T* b,
                                   Layout<2> layout, Index count) {
  for (Index i = N * first_item(); i < count; i += N * item_step()) {
    const Offsets<2> at = locate(layout, i);
    auto values = load_or_repeat<T, N>(a + at.of[0], layout.levels[0].steps[0]);
    List::apply(function, values, load_or_repeat<T, N>(b + at.of[1], layout.levels[0].steps[1]));
    values.store(out + i);
  }
}

template <class T>
void elementwise_as(Tensor& out, Elementwise function, const Tensor& a, const Tensor& b) {
  const Layout<2> layout(out.shape(), {a.strides(), b.strides()});
  const auto run = [&](auto kernel, int each) {
    launch(kernel, grid_for(out.count() / each), out.mutable_data<T>(), function, a.data<T>(),
           b.data<T>(), layout, out.count());
  };
  if constexpr (is_activation_type<T>) {
    const auto fits = [&](std::size_t t, const Tensor& x) {
      return layout.levels[0].steps[t] == 0 || comes_in_fours(layout, t, x);
    };
    if (CommonFormulas::has(function) && layout.levels[0].size % 4 == 0 && all_aligned({out}) &&
        fits(0, a) && fits(1, b)) {
      return run(elementwise_kernel<CommonFormulas, T, 4>, 4);
    }
  }
  run(elementwise_kernel<AllFormulas, T, 1>, 1);
}

}  // namespace tiny_ortho::cuda
