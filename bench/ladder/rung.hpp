// What a rung of the attention ladder is. Any .cpp file in this folder that makes a `Rung` joins
// it.
#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace ladder {

using Index = std::int64_t;

/// One head: out = softmax(q kᵀ / √dim) v. Each is [tokens, dim].
struct Head {
  const float* q;
  const float* k;
  const float* v;
  float* out;
  Index tokens;
  Index dim;
};

/// Threads call it at once, for different heads.
using Kernel = void (*)(const Head&);

inline std::map<std::string, Kernel>& rungs() {
  static std::map<std::string, Kernel> by_name;
  return by_name;
}

struct Rung {
  Rung(const char* name, Kernel kernel) { rungs()[name] = kernel; }
};

}  // namespace ladder
