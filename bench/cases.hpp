// Turns a case's name, such as attention/fwd/fp32/16x12x197x64, into work to time.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "tiny_ortho/core/scopes.hpp"
#include "tiny_ortho/core/shape.hpp"

namespace bench {

struct Work {
  std::function<void()> run;
  double flops = 0;  ///< of one pass, or 0 where memory sets the pace
  double bytes = 0;  ///< the least that one pass reads and writes, where that is the measure
  int passes = 1;    ///< in one `run`, each on buffers of its own
};

/// Makes the work's tensors. That waits until its turn, so that only one case holds memory.
using Setup = std::function<Work()>;

/// Throws, giving the right form, if the name has none.
Setup parse_case(const std::string& name);

/// The form of each kind of case, one to a line.
std::string case_forms();

Work detector_work(bool is_light, bool trains, tiny_ortho::Index batch, tiny_ortho::Index side,
                   tiny_ortho::DType precision);

Work policy_search_work(tiny_ortho::Index batch, tiny_ortho::Index side,
                        tiny_ortho::DType precision);

std::vector<std::string> standard_cases(tiny_ortho::Device device);

}  // namespace bench
