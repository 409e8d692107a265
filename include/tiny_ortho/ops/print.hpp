// A tensor as text.
#pragma once

#include <array>
#include <charconv>
#include <ostream>
#include <string>

#include "tiny_ortho/ops/views.hpp"

namespace tiny_ortho {
namespace detail {

inline std::string values_as_text(const Tensor& x, std::size_t indent) {
  if (x.rank() == 0) {
    if (!is_floating(x.dtype())) return join_text(x.item<Index>());
    std::array<char, 32> digits{};
    return {digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), x.item(),
                                         std::chars_format::general, 5)
                               .ptr};
  }
  constexpr Index edge = 3;  // a long axis shows this many entries at each end
  const std::string separator = x.rank() == 1 ? ", " : ",\n" + std::string(indent + 1, ' ');
  std::string text = "[";
  for (Index i = 0; i < x.size(0); ++i) {
    if (i > 0) text += separator;
    if (i == edge && x.size(0) > 2 * edge + 2) {
      text += "..." + separator;
      i = x.size(0) - edge;
    }
    text += values_as_text(select(x, 0, i), indent + 1);
  }
  return text + "]";
}

}  // namespace detail

/// The values, shortened if there are many, and then the dtype and shape.
inline std::string to_string(const Tensor& x) {
  if (!x.defined()) return "undefined";
  const std::string values =
      x.device() == Device::meta ? "meta" : detail::values_as_text(x.detach(), 0);
  return join_text(values, " ", x.dtype(), " ", x.shape());
}

inline std::ostream& operator<<(std::ostream& out, const Tensor& x) { return out << to_string(x); }
inline std::ostream& operator<<(std::ostream& out, const Shape& s) { return out << to_string(s); }

}  // namespace tiny_ortho
