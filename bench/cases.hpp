// Turns a case's name, such as attention/fwd/fp32/16x12x197x64, into work to time.
#pragma once

#include <functional>
#include <string>
#include <vector>

namespace bench {

struct Work {
  std::function<void()> run;
  double flops = 0;  ///< of one run, or 0 where memory sets the pace
};

/// Makes the work's tensors. That waits until its turn, so that only one case holds memory.
using Setup = std::function<Work()>;

/// Throws, giving the right form, if the name has none.
Setup parse_case(const std::string& name);

/// The form of each kind of case, one to a line.
std::string case_forms();

std::vector<std::string> standard_cases();

/// Multiply-adds from registers alone, on every thread: the most that this processor can do.
Work ceiling();

}  // namespace bench
