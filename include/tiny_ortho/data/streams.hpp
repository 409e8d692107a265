// One seed serves a whole run, so each use of it draws from a stream of its own.
#pragma once

#include <cstdint>

#include "tiny_ortho/core/random.hpp"

namespace tiny_ortho::data {

/// Add new purposes at the end: moving one would change every seeded run.
enum class Purpose {
  splitting,
  shuffling,
  augmenting,
  dropout,
  balancing,
  copying,
  searching,
  tuning
};

inline Random random_for(Purpose purpose, std::uint64_t seed) {
  return Random(seed).fork(static_cast<std::uint64_t>(purpose));
}

}  // namespace tiny_ortho::data
