// A profile as tables, and as a trace.
#pragma once

#include <algorithm>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "tiny_ortho/autograd/profiler.hpp"
#include "tiny_ortho/core/text.hpp"
#include "tiny_ortho/cpu/ceiling.hpp"

namespace tiny_ortho::report {

namespace detail {

inline std::string profile_line(const std::vector<std::string>& figures, const std::string& name) {
  std::string line;
  for (const std::string& figure : figures)
    line += std::string(std::max<Index>(10 - std::ssize(figure), 1), ' ') + figure;
  return line + "  " + name + "\n";
}

inline std::string costliest(const Profiler::Costs& costs, const char* title, double seconds,
                             double ceiling) {
  std::vector<std::pair<std::string, Profiler::Cost>> rows(costs.begin(), costs.end());
  std::ranges::stable_sort(rows, {}, [](const auto& row) { return -row.second.seconds; });
  rows.resize(std::min<std::size_t>(rows.size(), 15));
  const auto percent = [](double share) { return text::fixed(100 * share, 1) + "%"; };
  std::string table =
      "\n" + profile_line({"ms", "of time", "calls", "of ceiling", "MB in use"}, title);
  for (const auto& [name, cost] : rows) {
    const double flops = 2 * static_cast<double>(cost.multiply_adds);
    table += profile_line(
        {text::fixed(1000 * cost.seconds, 1), percent(cost.seconds / seconds),
         join_text(cost.calls), flops > 0 ? percent(flops / cost.seconds / ceiling) : "-",
         join_text(cost.bytes_in_use / 1000000)},
        name.empty() ? "(none)" : name);
  }
  return table;
}

}  // namespace detail

/// The costliest ops and modules. It takes a moment, to measure the ceiling.
inline std::string profile_tables(const Profiler& profiler) {
  const double seconds = profiler.seconds();
  const double ceiling = cpu::measure_ceiling();
  double in_ops = 0;
  for (const auto& [name, cost] : profiler.by_op()) in_ops += cost.seconds;
  return join_text(text::fixed(seconds, 3), " s, of which ", text::fixed(in_ops, 3),
                   " s in ops. The fp32 ceiling is ", text::fixed(ceiling / 1e9, 0), " GFLOP/s.\n",
                   detail::costliest(profiler.by_op(), "op", seconds, ceiling),
                   detail::costliest(profiler.by_module(), "module", seconds, ceiling));
}

/// In the Trace Event format, which Perfetto opens.
inline std::string profile_trace(const Profiler& profiler) {
  std::vector<std::string> events;
  for (const auto& [op, module, start, cost] : profiler.calls()) {
    const nlohmann::json call = {
        {"ph", "X"},
        {"pid", 1},
        {"tid", 1},
        {"name", *op},
        {"ts", 1e6 * start},
        {"dur", 1e6 * cost.seconds},
        {"args", {{"module", *module}, {"multiply_adds", cost.multiply_adds}}}};
    const nlohmann::json memory = {{"ph", "C"},
                                   {"pid", 1},
                                   {"name", "tensors"},
                                   {"ts", 1e6 * (start + cost.seconds)},
                                   {"args", {{"bytes", cost.bytes_in_use}}}};
    events.insert(events.end(), {call.dump(), memory.dump()});
  }
  return "{\"traceEvents\":[\n" + text::listed(events, ",\n") + "\n]}\n";
}

}  // namespace tiny_ortho::report
