// Moving, turning and scaling images, with gradients for the motion as well as for the pixels.
#pragma once

#include <array>
#include <cmath>
#include <vector>

#include "tiny_ortho/ops/views.hpp"

namespace tiny_ortho {
namespace detail {

// A position along one axis, mirrored back into the image at the centres of its edge pixels.
struct Reflected {
  Index below = 0;
  Index above = 0;
  double share = 0;  // of the pixel above
  double slope = 0;  // of the mirrored position, against the given one

  Reflected(double position, Index size) {
    const auto last = static_cast<double>(size - 1);
    if (size == 1) return;
    slope = 1;
    if (position < 0 || position > last) {
      position -= 2 * last * std::floor(position / (2 * last));
      if (position > last) position = 2 * last - position, slope = -1;
    }
    below = std::clamp<Index>(static_cast<Index>(position), 0, size - 2);
    above = below + 1;
    share = position - static_cast<double>(below);
  }
};

// Where one new pixel reads. Offsets are into the whole batch.
struct WarpTap {
  Index target;
  std::array<Index, 4> corners;  // top left, top right, bottom left, bottom right
  Reflected x, y;
  double right, down;  // the new pixel, from the centre

  std::array<double, 4> weights() const {
    return {(1 - x.share) * (1 - y.share), x.share * (1 - y.share), (1 - x.share) * y.share,
            x.share * y.share};
  }
};

template <class Visit>
void for_each_warp_tap(const Shape& shape, Index image, const std::vector<double>& m,
                       const Visit& visit) {
  const Index height = shape[1], width = shape[2], channels = shape[3];
  const double centre_x = static_cast<double>(width - 1) / 2;
  const double centre_y = static_cast<double>(height - 1) / 2;
  const auto at = [=](Index row, Index column) {
    return ((image * height + row) * width + column) * channels;
  };
  for (Index row = 0; row < height; ++row) {
    const double down = static_cast<double>(row) - centre_y;
    for (Index column = 0; column < width; ++column) {
      const double right = static_cast<double>(column) - centre_x;
      const Reflected x(centre_x + m[0] * right + m[1] * down + m[2], width);
      const Reflected y(centre_y + m[3] * right + m[4] * down + m[5], height);
      visit(WarpTap{
          at(row, column),
          {at(y.below, x.below), at(y.below, x.above), at(y.above, x.below), at(y.above, x.above)},
          x,
          y,
          right,
          down});
    }
  }
}

template <class T>
Tensor warp_forward(const Tensor& images, const std::vector<double>& motion) {
  Tensor result = Tensor::empty(images.shape(), images.dtype(), Device::cpu);
  const T* in = images.data<T>();
  T* out = result.mutable_data<T>();
  parallel_for(images.size(0), [&, channels = images.size(3)](Index image) {
    for_each_warp_tap(images.shape(), image, motion, [&](const WarpTap& tap) {
      const std::array<double, 4> weights = tap.weights();
      for (Index c = 0; c < channels; ++c) {
        double sum = 0;
        for (int i = 0; i < 4; ++i) sum += weights[i] * in[tap.corners[i] + c];
        out[tap.target + c] = static_cast<T>(sum);
      }
    });
  });
  return result;
}

// The motion's gradient comes as [images, 2, 3], for the engine to sum.
template <class T>
Gradients warp_backward(const Tensor& grad, const Tensor& images,
                        const std::vector<double>& motion) {
  Tensor grad_images = raw::full(images.shape(), 0, images.dtype(), Device::cpu);
  std::vector<double> grad_motion(6 * images.size(0));
  const T* in = images.data<T>();
  const T* given = grad.data<T>();
  T* spread = grad_images.mutable_data<T>();
  parallel_for(images.size(0), [&, channels = images.size(3)](Index image) {
    std::array<double, 6> sums{};
    for_each_warp_tap(images.shape(), image, motion, [&](const WarpTap& tap) {
      const std::array<double, 4> weights = tap.weights();
      std::array<double, 4> seen{};  // the gradient times each corner, over the channels
      for (Index c = 0; c < channels; ++c) {
        for (int i = 0; i < 4; ++i) {
          spread[tap.corners[i] + c] += static_cast<T>(weights[i] * given[tap.target + c]);
          seen[i] += given[tap.target + c] * in[tap.corners[i] + c];
        }
      }
      const double along_x = tap.x.slope * ((1 - tap.y.share) * (seen[1] - seen[0]) +
                                            tap.y.share * (seen[3] - seen[2]));
      const double along_y = tap.y.slope * ((1 - tap.x.share) * (seen[2] - seen[0]) +
                                            tap.x.share * (seen[3] - seen[1]));
      const std::array<double, 3> place{tap.right, tap.down, 1};
      for (int i = 0; i < 3; ++i) sums[i] += along_x * place[i], sums[3 + i] += along_y * place[i];
    });
    std::ranges::copy(sums, &grad_motion[6 * image]);
  });
  return {grad_images, Tensor::from(grad_motion, {images.size(0), 2, 3})};
}

}  // namespace detail

/// The pixel at (x, y) from the centre takes the value at motion × (x, y, 1), for a motion [2, 3]
/// in pixels. It is bilinear, and the image is mirrored beyond its edges. It takes CPU tensors, and
/// has no second-order gradient.
inline Tensor warp_affine(const Tensor& images, const Tensor& motion) {
  const Op op("warp_affine", {images, motion});
  require(images.rank() == 4 && images.dtype() >= DType::fp32 && images.device() == Device::cpu &&
              motion.shape() == Shape{2, 3},
          "warp_affine: expected fp32 or fp64 images [batch, height, width, channels] on the CPU, "
          "and a motion [2, 3], got ",
          images.dtype(), " ", images.shape(), " on ", images.device(), " and ", motion.shape());
  const std::vector<double> numbers = motion.to_vector<double>();
  for (const double number : numbers)
    require(std::abs(number) < 1e9, "warp_affine: the motion holds ", number);
  const DType dtype = images.dtype();
  const auto forward =
      dtype == DType::fp64 ? detail::warp_forward<double> : detail::warp_forward<float>;
  const auto backward =
      dtype == DType::fp64 ? detail::warp_backward<double> : detail::warp_backward<float>;
  return op.finish(forward(raw::dense(images, dtype), numbers),
                   [=, in = op.save(images)](const Tensor& grad, const Needs&) {
                     require(!grad_enabled(), "warp_affine: it has no second-order gradient");
                     return backward(raw::dense(grad, dtype), raw::dense(*in, dtype), numbers);
                   });
}

}  // namespace tiny_ortho
