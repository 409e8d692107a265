// Pooling. Once the maxima's places are known it is linear, and `pool_at` and `unpool` are each
// other's backward. With no places, the same pair takes each window's mean.
#pragma once

#include <vector>

#include "tiny_ortho/ops/reduce.hpp"
#include "tiny_ortho/ops/window.hpp"

namespace tiny_ortho {

struct PoolOptions {
  Extent size = 2;
  Extent stride = size;
  Extent padding = 0;
};

namespace detail {

inline Shape pooled_shape(const char* op, const Tensor& x, const Window& window) {
  require(is_floating(x.dtype()), op, ": expected floats, got ", x.dtype());
  const Shape shape = windowed_shape(op, x.shape(), window, x.rank() == 4 ? x.size(3) : 0);
  require(2 * window.padding.height <= window.size.height &&
              2 * window.padding.width <= window.size.width,
          op, ": the padding, ", window.padding, ", is over half the window, ", window.size);
  return shape;
}

inline Tensor unpool(const Tensor& x, const Tensor& places, const Window& window,
                     const Shape& shape);

inline BackwardFunction pool_backward(const Tensor& places, const Window& window,
                                      const Shape& input) {
  return [=](const Tensor& grad, const Needs&) -> Gradients {
    return {unpool(grad, places, window, input)};
  };
}

inline Tensor pool_at(const char* name, const Tensor& x, const Tensor& places,
                      const Window& window) {
  const Op op(name, {x});
  Tensor y = op.empty(pooled_shape(name, x, window), x.dtype());
  launch(&Backend::pool_at, y, raw::dense(x, x.dtype()), places, window);
  return op.finish(y, pool_backward(places, window, x.shape()));
}

inline Tensor unpool(const Tensor& x, const Tensor& places, const Window& window,
                     const Shape& shape) {
  const Op op("unpool", {x});
  Tensor y = op.empty(shape, x.dtype());
  launch(op.device(), &TrainingBackend::unpool, y, raw::dense(x, x.dtype()), places, window);
  return op.finish(y, [=](const Tensor& grad, const Needs&) -> Gradients {
    return {pool_at("pool_at", grad, places, window)};
  });
}

}  // namespace detail

/// The first of equal maxima gets the gradient.
inline Tensor max_pool2d(const Tensor& x, const PoolOptions& options = {}) {
  const Op op("max_pool2d", {x});
  const Window window{options.size, options.stride, options.padding};
  Tensor y = op.empty(detail::pooled_shape("max_pool2d", x, window), x.dtype());
  Tensor places = op.empty(y.shape(), DType::fp32);
  launch(&Backend::max_pool, y, places, raw::dense(x, x.dtype()), window);
  return op.finish(y, detail::pool_backward(places, window, x.shape()));
}

/// Padding counts as zeros.
inline Tensor avg_pool2d(const Tensor& x, const PoolOptions& options = {}) {
  return detail::pool_at("avg_pool2d", x, {}, {options.size, options.stride, options.padding});
}

/// Makes images of `size`. Each pixel is the mean of those that it touches, as in PyTorch.
inline Tensor adaptive_avg_pool2d(const Tensor& x, Extent size) {
  detail::check_resampling("adaptive_avg_pool2d", x, size);
  const auto along = [](const Tensor& images, Index axis, Index count) {
    const Index old = images.size(axis);
    if (old == count) return images;
    std::vector<Tensor> lines;
    for (Index i = 0; i < count; ++i) {
      const Tensor touched = slice(images, axis, i * old / count, ceil_div((i + 1) * old, count));
      lines.push_back(mean(touched, axis, true));
    }
    return cat(lines, axis);
  };
  return along(along(x, 1, size.height), 2, size.width);
}

/// [batch, height, width, channels] to [batch, channels].
inline Tensor global_avg_pool(const Tensor& x) {
  require(x.rank() == 4, "global_avg_pool: expected [batch, height, width, channels], got ",
          x.shape());
  return mean(x, {1, 2});
}

}  // namespace tiny_ortho
