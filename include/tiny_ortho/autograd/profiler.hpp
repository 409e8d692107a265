// Where the time and the memory go.
#pragma once

#include <algorithm>
#include <chrono>
#include <map>
#include <string>
#include <vector>

#include "tiny_ortho/autograd/hook.hpp"
#include "tiny_ortho/core/allocator.hpp"

namespace tiny_ortho {

/// Times this thread's ops on the CPU for as long as it exists. An op that another op or a backward
/// calls counts as a part of that one. `report/profile.hpp` prints the result.
class Profiler : public OpHook {
 public:
  struct Cost {
    Index calls = 0;
    double seconds = 0;
    Index multiply_adds = 0;
    Index bytes_in_use = 0;  ///< by all tensors, at most, as it ended
  };
  using Costs = std::map<std::string, Cost>;

  struct Call {
    const std::string* op;
    const std::string* module;
    double start;  ///< in seconds, since the profiler's
    Cost cost;
  };
  static constexpr std::size_t most_calls_kept = 200000;

  void before(const OpEvent& event) override {
    if (event.inputs[0].device() != Device::cpu) return;
    if (open_ == nullptr) {
      open_ = &event;
      multiply_adds_ = 0;
      start_ = seconds();
    }
    multiply_adds_ += event.multiply_adds;
  }

  void after(const OpEvent& event, std::span<const Tensor> /*outputs*/) override {
    if (&event != open_) return;
    open_ = nullptr;
    const Cost cost{1, seconds() - start_, multiply_adds_, host_memory().stats().used};
    const std::string& op =
        add(by_op_, std::string(event.op) + (event.backward ? " backward" : ""), cost);
    const std::string& module = add(by_module_, std::string(event.module), cost);
    if (calls_.size() < most_calls_kept) calls_.push_back({&op, &module, start_, cost});
  }

  void abandoned(const OpEvent& event) override {
    if (&event == open_) open_ = nullptr;
  }

  double seconds() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - birth_).count();
  }
  const Costs& by_op() const { return by_op_; }
  /// Forward and backward together, without the module's parts.
  const Costs& by_module() const { return by_module_; }
  const std::vector<Call>& calls() const { return calls_; }

 private:
  static const std::string& add(Costs& costs, const std::string& name, const Cost& cost) {
    auto& [kept_name, total] = *costs.try_emplace(name).first;
    total = {total.calls + 1, total.seconds + cost.seconds,
             total.multiply_adds + cost.multiply_adds,
             std::max(total.bytes_in_use, cost.bytes_in_use)};
    return kept_name;
  }

  std::chrono::steady_clock::time_point birth_ = std::chrono::steady_clock::now();
  Costs by_op_;
  Costs by_module_;
  std::vector<Call> calls_;
  const OpEvent* open_ = nullptr;
  double start_ = 0;
  Index multiply_adds_ = 0;
};

}  // namespace tiny_ortho
