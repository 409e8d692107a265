// Places in an upright image, in pixels from its top left corner.
#pragma once

#include <complex>
#include <optional>
#include <vector>

namespace tiny_ortho {

/// x is the real part, and y, which grows downward, the imaginary one.
using Place = std::complex<double>;

/// One for each named landmark. Any may be missing.
using Landmarks = std::vector<std::optional<Place>>;

/// Multiplies x by x and y by y, as a change of size or a pixel's spacing does.
inline Place stretched(Place place, Place factors) {
  return {place.real() * factors.real(), place.imag() * factors.imag()};
}

/// The same points, once their image has gone from one size to another.
inline Landmarks resized(Landmarks points, Place from, Place to) {
  for (auto& point : points) {
    if (point) point = stretched(*point, {to.real() / from.real(), to.imag() / from.imag()});
  }
  return points;
}

}  // namespace tiny_ortho
