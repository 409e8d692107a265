// Learning-rate schedules.
#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>
#include <vector>

#include "tiny_ortho/optim/optimizer.hpp"

namespace tiny_ortho::optim {

/// What the rate does after the warm-up.
enum class Decay {
  none,
  cosine,      ///< half a cosine wave, down to `floor`
  linear,      ///< a straight line, down to `floor`
  milestones,  ///< multiplied by `factor` at each milestone
};

struct ScheduleOptions {
  Decay decay = Decay::cosine;
  Index steps = 0;         ///< in the whole run; cosine and linear decay need it
  Index warmup_steps = 0;  ///< over which the rate first climbs in a straight line
  double floor = 0;        ///< a share of the peak rate
  std::vector<Index> milestones{};
  double factor = 0.1;
};

/// Sets an optimiser's rate for each step. The rate that it has at the start is the peak.
class Schedule {
 public:
  Schedule(Optimizer& optimizer, ScheduleOptions options)
      : optimizer_(optimizer), options_(std::move(options)), peak_(optimizer.lr()) {
    const bool has_end = options_.decay == Decay::cosine || options_.decay == Decay::linear;
    require(options_.warmup_steps >= 0 && (!has_end || options_.steps > 0),
            "schedule: cannot warm up for ", options_.warmup_steps, " and decay over ",
            options_.steps, " steps");
    optimizer_.set_lr(lr());
  }

  /// The rate for the optimiser's next step.
  double lr() const { return peak_ * share_at(step_); }

  /// Call it after each of the optimiser's steps.
  void step() {
    optimizer_.set_lr(peak_ * share_at(step_ + 1));
    ++step_;
  }

  StateDict state_dict() const {
    return {{"step", Tensor::from<Index>({step_}, {})},
            {"peak", Tensor::from<double>({peak_}, {})}};
  }

  void load_state_dict(const StateDict& state) {
    const StateDict own = state_dict();
    copy_state(own, state, "schedule");
    step_ = own.at("step").item<Index>();
    peak_ = own.at("peak").item();
    optimizer_.set_lr(lr());
  }

 private:
  double share_at(Index step) const {
    const auto ratio = [](Index a, Index b) {
      return static_cast<double>(a) / static_cast<double>(b);
    };
    const Index warmup = options_.warmup_steps;
    if (step < warmup) return ratio(step + 1, warmup + 1);
    if (options_.decay == Decay::none) return 1;
    if (options_.decay == Decay::milestones) {
      const auto passed =
          std::ranges::count_if(options_.milestones, [&](Index at) { return at <= step; });
      return std::pow(options_.factor, static_cast<double>(passed));
    }
    const double done =
        std::min(1.0, ratio(step - warmup, std::max<Index>(options_.steps - warmup, 1)));
    const double left =
        options_.decay == Decay::linear ? 1 - done : (1 + std::cos(std::numbers::pi * done)) / 2;
    return options_.floor + (1 - options_.floor) * left;
  }

  Optimizer& optimizer_;
  ScheduleOptions options_;
  double peak_;
  Index step_ = 0;
};

}  // namespace tiny_ortho::optim
