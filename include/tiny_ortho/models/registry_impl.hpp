// The one function that mentions every architecture, and so makes the compiler build them all.
#pragma once

#include <vector>

#include "tiny_ortho/models/registry.hpp"

namespace tiny_ortho::models {

inline std::vector<Architecture>& known_architectures() {
  static std::vector<Architecture> architectures = [] {
    std::vector<Architecture> copies;
    copies.reserve(1024);  // it never moves, so what `find` has given stays valid
    for (const Architecture* architecture : registered) copies.push_back(*architecture);
    return copies;
  }();
  return architectures;
}

TINY_ORTHO_API const std::vector<Architecture>& all() { return known_architectures(); }

TINY_ORTHO_API void add(const Architecture& architecture) {
  std::vector<Architecture>& known = known_architectures();
  require(architecture.name != nullptr && architecture.build != nullptr &&
              architecture.default_weights != nullptr && architecture.head != nullptr,
          "models::add: an architecture needs a name, a build, default weights and a head");
  for (const Architecture& other : known) {
    require(std::string_view(other.name) != architecture.name,
            "models::add: there is a model named '", architecture.name, "' already");
  }
  require(known.size() < known.capacity(), "models::add: the limit is ", known.size(), " models");
  known.push_back(architecture);
}

}  // namespace tiny_ortho::models
