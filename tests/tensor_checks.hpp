// Comparisons that tests share. A NaN fails each of them.
#pragma once

#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <string>
#include <vector>

#include "tiny_ortho/tiny_ortho.hpp"

/// The largest difference, as a share of the largest expected magnitude (or of `least_scale`).
inline double relative_error(const tiny_ortho::Tensor& actual, const tiny_ortho::Tensor& expected,
                             double least_scale = 1e-30) {
  if (actual.shape() != expected.shape()) return std::numeric_limits<double>::infinity();
  const std::vector<double> got = actual.to_vector<double>();
  const std::vector<double> wanted = expected.to_vector<double>();
  double difference = 0;
  double scale = least_scale;
  for (std::size_t i = 0; i < got.size(); ++i) {
    if (!std::isfinite(got[i] - wanted[i])) return std::numeric_limits<double>::infinity();
    difference = std::max(difference, std::abs(got[i] - wanted[i]));
    scale = std::max(scale, std::abs(wanted[i]));
  }
  return difference / scale;
}

inline tiny_ortho::Tensor floats(const std::vector<float>& values) {
  return tiny_ortho::Tensor::from(values);
}

inline bool holds(const tiny_ortho::Tensor& x, const std::vector<double>& values) {
  return x.to_vector<double>() == values;
}

/// Puts the thread count and the instruction set back when a test ends.
class CpuSettingsGuard {
 public:
  CpuSettingsGuard() = default;
  CpuSettingsGuard(const CpuSettingsGuard&) = delete;
  CpuSettingsGuard& operator=(const CpuSettingsGuard&) = delete;
  ~CpuSettingsGuard() {
    tiny_ortho::set_thread_count(threads_);
    tiny_ortho::cpu::set_instruction_set(set_);
  }

 private:
  int threads_ = tiny_ortho::thread_count();
  tiny_ortho::cpu::InstructionSet set_ = tiny_ortho::cpu::instruction_set();
};

#define CHECK_ERROR(expression, words) \
  CHECK_THROWS_WITH_AS(expression, doctest::Contains(words), tiny_ortho::Error)
