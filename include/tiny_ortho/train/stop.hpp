// Stopping a training from outside, without losing its work.
#pragma once

#include <atomic>

#include "tiny_ortho/core/error.hpp"

namespace tiny_ortho::train {

/// What a training throws after `request_stop`. Its checkpoint, if it has one, is up to date.
class Stopped : public Error {
 public:
  using Error::Error;
};

namespace detail {

inline std::atomic<int> trainings_under_way = 0;
inline std::atomic<bool> stop_is_requested = false;

}  // namespace detail

/// Makes the training that is under way save and throw after its present step; or the next one, if
/// that step was its last. False, with no effect, if there is none. A signal handler may call it.
inline bool request_stop() {
  if (detail::trainings_under_way == 0) return false;
  detail::stop_is_requested = true;
  return true;
}

}  // namespace tiny_ortho::train
