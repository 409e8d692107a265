// Pooling. A thread makes one value, and neighbouring threads take neighbouring channels.
#pragma once

#include <algorithm>
#include <limits>

#include "launch.cuh"
#include "numbers.cuh"

namespace tiny_ortho::cuda {

struct PoolAxis {
  int input, output, size, stride, padding;
};

struct Pooling {
  PoolAxis down, across;
  int channels;
  Index count;  ///< of the values that the kernel makes

  Pooling(const Shape& input, const Shape& output, const Window& window, Index made)
      : down(axis(input[1], output[1], window.size.height, window.stride.height,
                  window.padding.height)),
        across(axis(input[2], output[2], window.size.width, window.stride.width,
                    window.padding.width)),
        channels(static_cast<int>(input[3])),
        count(made) {
    require(
        input.count() <= std::numeric_limits<int>::max() && made <= std::numeric_limits<int>::max(),
        "pooling: on CUDA it takes at most 2^31 values, got ", input, "; try a smaller batch");
  }

  /// Calls `visit(input element, place in the window)` for output element `i`.
  template <class Visit>
  __device__ __forceinline__ void for_each_input(int i, Visit visit) const {
    const int pixel = i / channels;
    const int line = pixel / across.output;
    const int top = line % down.output * down.stride - down.padding;
    const int left = pixel % across.output * across.stride - across.padding;
    for (int y = std::max(top, 0); y < std::min(top + down.size, down.input); ++y) {
      for (int x = std::max(left, 0); x < std::min(left + across.size, across.input); ++x) {
        visit(((line / down.output * down.input + y) * across.input + x) * channels + i % channels,
              static_cast<float>((y - top) * across.size + x - left));
      }
    }
  }

  /// Calls `visit(output element, place in its window)` for each window that covers input `i`.
  template <class Visit>
  __device__ __forceinline__ void for_each_output(int i, Visit visit) const {
    const int pixel = i / channels;
    const int line = pixel / across.input;
    const int row = line % down.input + down.padding;
    const int column = pixel % across.input + across.padding;
    for (int y = std::min(row / down.stride, down.output - 1);
         y >= 0 && row - y * down.stride < down.size; --y) {
      for (int x = std::min(column / across.stride, across.output - 1);
           x >= 0 && column - x * across.stride < across.size; --x) {
        visit(
            ((line / down.input * down.output + y) * across.output + x) * channels + i % channels,
            static_cast<float>((row - y * down.stride) * across.size + column - x * across.stride));
      }
    }
  }

  /// What a place carries of `value`: all or nothing by `places`, or an even share without.
  __device__ __forceinline__ float share(float value, const float* places, int at,
                                         float place) const {
    if (places != nullptr) return places[at] == place ? value : 0;
    return value / static_cast<float>(down.size * across.size);
  }

 private:
  static PoolAxis axis(auto... sizes) { return {static_cast<int>(sizes)...}; }
};

template <class T>
__global__ void max_pool_kernel(T* out, float* places, const T* x, Pooling pooling) {
  for (Index i = first_item(); i < pooling.count; i += item_step()) {
    float best = -std::numeric_limits<float>::infinity();
    float winner = -1;
    pooling.for_each_input(static_cast<int>(i), [&](int from, float place) {
      const float value = widen(x[from]);
      if (winner < 0 || value > best) winner = place;
      best = evaluate<Elementwise::maximum>(best, value);
    });
    out[i] = narrow<T>(best);
    places[i] = winner;
  }
}

template <class T>
__global__ void pool_at_kernel(T* out, const T* x, const float* places, Pooling pooling) {
  for (Index i = first_item(); i < pooling.count; i += item_step()) {
    const auto own = static_cast<int>(i);
    float sum = 0;
    pooling.for_each_input(own, [&](int from, float place) {
      sum += pooling.share(widen(x[from]), places, own, place);
    });
    out[i] = narrow<T>(sum);
  }
}

// Each input collects from the windows that cover it, so no two threads write one place.
template <class T>
__global__ void unpool_kernel(T* out, const T* grad, const float* places, Pooling pooling) {
  for (Index i = first_item(); i < pooling.count; i += item_step()) {
    float sum = 0;
    pooling.for_each_output(static_cast<int>(i), [&](int from, float place) {
      sum += pooling.share(widen(grad[from]), places, from, place);
    });
    out[i] = narrow<T>(sum);
  }
}

inline void max_pool(Tensor& out, Tensor& places, const Tensor& x, const Window& window) {
  with_float_type("max_pool2d", x.dtype(), [&]<class T>(T) {
    launch(max_pool_kernel<T>, grid_for(out.count()), output<T>(out), output<float>(places),
           input<T>(x), Pooling(x.shape(), out.shape(), window, out.count()));
  });
}

inline void pool_at(Tensor& out, const Tensor& x, const Tensor& places, const Window& window) {
  with_float_type("pooling", x.dtype(), [&]<class T>(T) {
    launch(pool_at_kernel<T>, grid_for(out.count()), output<T>(out), input<T>(x),
           input<float>(places), Pooling(x.shape(), out.shape(), window, out.count()));
  });
}

inline void unpool(Tensor& out, const Tensor& grad, const Tensor& places, const Window& window) {
  with_float_type("pooling", grad.dtype(), [&]<class T>(T) {
    launch(unpool_kernel<T>, grid_for(out.count()), output<T>(out), input<T>(grad),
           input<float>(places), Pooling(out.shape(), grad.shape(), window, out.count()));
  });
}

}  // namespace tiny_ortho::cuda
