// The processes that share a job. Each is a rank, and all run the same program.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "tiny_ortho/core/shape.hpp"

namespace tiny_ortho::train {

/// This one is a team of one process, and train/mpi.hpp has the real thing. Every rank must make
/// the same calls in the same order, from one thread at a time.
class Team {
 public:
  using Desk = std::function<std::string(const std::string& question)>;

  Team() = default;
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;
  virtual ~Team() = default;

  virtual Index rank() const { return 0; }
  virtual Index size() const { return 1; }
  virtual Index size_on_host() const { return 1; }

  /// Replaces each value by its sum over the ranks.
  virtual void sum(std::span<float> /*values*/) {}
  virtual void sum(std::span<double> /*values*/) {}
  /// Each rank's text, in their order.
  virtual std::vector<std::string> gather(const std::string& text) { return {text}; }

  /// Every rank does its `work` at its own pace, and may `ask` at any time. Rank 0's `desk` answers
  /// one question after another, perhaps on another thread. It returns when all have finished.
  virtual void consult(const Desk& desk, const std::function<void(const Desk& ask)>& work) {
    work(desk);
  }

  /// Rank 0 writes the results.
  bool leads() const { return rank() == 0; }
  std::string leaders_text(const std::string& own) { return gather(leads() ? own : "").front(); }
  bool leader_says(bool own) { return !leaders_text(own ? "yes" : "").empty(); }
  void wait_for_all() { gather(""); }
};

inline Team& alone() {
  static Team team;
  return team;
}

}  // namespace tiny_ortho::train
