// The one function that mentions every architecture, and so makes the compiler build them all.
#pragma once

#include <vector>

#include "tiny_ortho/models/registry.hpp"

namespace tiny_ortho::models {

TINY_ORTHO_API const std::vector<Architecture>& all() {
  static const std::vector<Architecture> architectures = [] {
    std::vector<Architecture> copies;
    for (const Architecture* architecture : registered) copies.push_back(*architecture);
    return copies;
  }();
  return architectures;
}

}  // namespace tiny_ortho::models
