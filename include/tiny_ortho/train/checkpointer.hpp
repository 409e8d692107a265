// When a training saves its state: after each epoch, now and then within one, and before it stops.
#pragma once

#include <array>
#include <chrono>
#include <filesystem>
#include <functional>
#include <utility>

#include "tiny_ortho/train/checkpoint.hpp"
#include "tiny_ortho/train/stop.hpp"
#include "tiny_ortho/train/team.hpp"

namespace tiny_ortho::train {

/// A training is under way while it has one. Every rank makes the same calls, and rank 0 writes.
class Checkpointer {
 public:
  /// With an empty `path`, nothing is written.
  Checkpointer(std::filesystem::path path, double seconds_apart, std::function<Checkpoint()> state,
               Team& team = alone())
      : path_(std::move(path)), interval_(seconds_apart), state_(std::move(state)), team_(team) {
    ++detail::trainings_under_way;
  }
  Checkpointer(const Checkpointer&) = delete;
  Checkpointer& operator=(const Checkpointer&) = delete;
  ~Checkpointer() { --detail::trainings_under_way; }

  void save() {
    if (!path_.empty() && team_.leads()) write_checkpoint(path_, state_());
    saved_at_ = Clock::now();
  }

  void after_step() {
    stop_if_requested();
    if (Clock::now() - saved_at_ >= interval_) save();
  }

  void stop_if_requested() {
    // Ranks get a signal at different moments, but must stop at the same step.
    std::array requests{detail::stop_is_requested.exchange(false) ? 1.0 : 0.0};
    team_.sum(requests);
    if (requests[0] == 0) return;
    save();
    team_.wait_for_all();
    throw Stopped("the training was asked to stop");
  }

 private:
  using Clock = std::chrono::steady_clock;

  std::filesystem::path path_;
  std::chrono::duration<double> interval_;
  std::function<Checkpoint()> state_;
  Team& team_;
  Clock::time_point saved_at_ = Clock::now();
};

}  // namespace tiny_ortho::train
