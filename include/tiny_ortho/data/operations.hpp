// The 14 changes that a learned policy is made of. Each is differentiable in its amount, or
// pretends to be. The search and the replay both call these very functions.
#pragma once

#include <algorithm>
#include <array>
#include <numbers>
#include <string>
#include <vector>

#include "tiny_ortho/io/pixels.hpp"
#include "tiny_ortho/ops/create.hpp"
#include "tiny_ortho/ops/warp.hpp"

namespace tiny_ortho::data {

/// On CPU images [batch, height, width, 1 or 3] with levels from 0 to 1. The amount is a scalar.
struct Operation {
  enum class Kind {
    colour,  ///< means nothing for grey images, and may take levels out of their range
    tone,    ///< may do the latter
    bounded,
  };

  /// Of the amount. It is empty for an operation that has none.
  struct Range {
    double low;
    double high;
  };

  const char* name;
  Kind kind;
  Range wide;  ///< as published: most of it wrecks an image
  Range mild;
  Tensor (*apply)(const Tensor& images, const Tensor& amount, Random random);

  Range range(bool is_wide) const { return is_wide ? wide : mild; }
};

inline constexpr Index most_holes = 16;

/// The whole part of a share of `most`.
inline Index part_of(Index most, double share) {
  return std::min(static_cast<Index>(share * static_cast<double>(most)), most);
}
inline Index small_hole_side(Index short_side) { return std::max<Index>(short_side / 16, 1); }

namespace changes {

template <int Channel>
Tensor tint(const Tensor& x, const Tensor& amount, Random /*random*/) {
  return x + amount * equal(arange(3, x.dtype(), x.device()), Channel);
}
inline Tensor brighten(const Tensor& x, const Tensor& amount, Random /*random*/) {
  return x + amount;
}
inline Tensor contrast(const Tensor& x, const Tensor& factor, Random /*random*/) {
  return x * factor;
}

/// A comparison has no gradient, so the threshold never learns.
inline Tensor solarize(const Tensor& x, const Tensor& threshold, Random /*random*/) {
  return x + keep_if(1 - 2 * x, 1 - less(x, threshold));
}

/// `motion` says where each new pixel reads, so it is the inverse of what one sees.
inline Tensor moved(const Tensor& x, const std::array<Operand, 6>& motion) {
  std::vector<Tensor> entries;
  for (const Operand& entry : motion) entries.push_back(entry.beside(x));
  return warp_affine(x, reshape(stack(entries), {2, 3}));
}
inline Tensor flip_across(const Tensor& x, const Tensor& /*amount*/, Random /*random*/) {
  return moved(x, {-1, 0, 0, 0, 1, 0});
}
inline Tensor flip_down(const Tensor& x, const Tensor& /*amount*/, Random /*random*/) {
  return moved(x, {1, 0, 0, 0, -1, 0});
}
/// Anticlockwise.
inline Tensor rotate(const Tensor& x, const Tensor& degrees, Random /*random*/) {
  const Tensor angle = degrees * (std::numbers::pi / 180);
  return moved(x, {cos(angle), -sin(angle), 0, sin(angle), cos(angle), 0});
}
inline Tensor shift_right(const Tensor& x, const Tensor& share, Random /*random*/) {
  return moved(x, {1, 0, -share * x.size(2), 0, 1, 0});
}
inline Tensor shift_down(const Tensor& x, const Tensor& share, Random /*random*/) {
  return moved(x, {1, 0, 0, 0, 1, -share * x.size(1)});
}
inline Tensor enlarge(const Tensor& x, const Tensor& factor, Random /*random*/) {
  return moved(x, {1 / factor, 0, 0, 0, 1 / factor, 0});
}

/// Black squares, at other places in each image. They have no true gradient, so it goes straight
/// through: the amount gets the sum of the output's, and the image none.
inline Tensor with_holes(const Tensor& x, Index holes, Index side, const Tensor& amount,
                         Random random) {
  const Tensor cut = clone(x.detach());
  for (Index i = 0; i < x.size(0) * holes; ++i) {
    const Index top = random.below(x.size(1) - side + 1);
    const Index left = random.below(x.size(2) - side + 1);
    raw::fill(
        cut.as_strided({side, side, x.size(3)}, cut.strides().without(0),
                       i / holes * cut.stride(0) + top * cut.stride(1) + left * cut.stride(2)),
        0);
  }
  return cut + (amount - amount.detach());
}
inline Tensor large_holes(const Tensor& x, const Tensor& share, Random random) {
  return with_holes(x, most_holes, part_of(std::min(x.size(1), x.size(2)), share.item()), share,
                    random);
}
inline Tensor many_holes(const Tensor& x, const Tensor& share, Random random) {
  return with_holes(x, part_of(most_holes, share.item()),
                    small_hole_side(std::min(x.size(1), x.size(2))), share, random);
}

}  // namespace changes

// clang-format off
inline constexpr Operation operations[] = {
    {"red",             Operation::Kind::colour,  {-1, 1},     {-0.1, 0.1}, changes::tint<0>},
    {"green",           Operation::Kind::colour,  {-1, 1},     {-0.1, 0.1}, changes::tint<1>},
    {"blue",            Operation::Kind::colour,  {-1, 1},     {-0.1, 0.1}, changes::tint<2>},
    {"brightness",      Operation::Kind::tone,    {-1, 1},     {-0.2, 0.2}, changes::brighten},
    {"contrast",        Operation::Kind::tone,    {0, 10},     {0.7, 1.3},  changes::contrast},
    {"solarize",        Operation::Kind::bounded, {0, 1},      {0.95, 1},   changes::solarize},
    {"horizontal-flip", Operation::Kind::bounded, {0, 0},      {0, 0},      changes::flip_across},
    {"vertical-flip",   Operation::Kind::bounded, {0, 0},      {0, 0},      changes::flip_down},
    {"rotate",          Operation::Kind::bounded, {-180, 180}, {-20, 20},   changes::rotate},
    {"shift-x",         Operation::Kind::bounded, {-1, 1},     {-0.1, 0.1}, changes::shift_right},
    {"shift-y",         Operation::Kind::bounded, {-1, 1},     {-0.1, 0.1}, changes::shift_down},
    {"scale",           Operation::Kind::bounded, {0.01, 10},  {0.8, 1.2},  changes::enlarge},
    {"hole-size",       Operation::Kind::bounded, {0, 1},      {0, 0.1},    changes::large_holes},
    {"hole-count",      Operation::Kind::bounded, {0, 1},      {0, 1},      changes::many_holes}};
// clang-format on

inline const Operation& find_operation(const std::string& name) {
  std::string known;
  for (const Operation& operation : operations) {
    if (operation.name == name) return operation;
    known += join_text(known.empty() ? "" : ", ", operation.name);
  }
  throw Error("operations: expected some of ", known, ", got '", name, "'");
}

/// An 8-bit image as a batch of one, in the form that operations take.
inline Tensor levels_of(const Image& image) {
  return Tensor::borrow(image.samples().data(),
                        {1, image.height(), image.width(), image.channels()}, DType::uint8) /
         255;
}

}  // namespace tiny_ortho::data
