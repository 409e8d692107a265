// A team of processes on MPI. Link tiny_ortho::mpi.
#pragma once

#include <mpi.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "tiny_ortho/core/system.hpp"
#include "tiny_ortho/train/team.hpp"

namespace tiny_ortho::train {

struct MpiOptions {
  /// A launcher notices a rank that dies, but not one that freezes or is cut off. So ranks send
  /// each other pulses, and this is called, on another thread, when one has been silent for too
  /// long. It should end the job, as `MpiTeam::abort` does.
  std::function<void(Index rank)> on_silence;
  std::chrono::duration<double> longest_silence{120};
};

/// It starts MPI, so a process makes only one. MPI's own errors end the job.
class MpiTeam : public Team {
 public:
  /// Whether mpirun or srun started this process as one of several.
  static bool was_launched() {
    return std::ranges::any_of(
        std::array{"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"},
        [](const char* name) {
          const std::string ranks = os::environment(name);
          return !ranks.empty() && ranks != "1";
        });
  }

  explicit MpiTeam(MpiOptions options = {}) : options_(std::move(options)) {
    int level = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_MULTIPLE, &level);
    require(level == MPI_THREAD_MULTIPLE,
            "mpi: this MPI library was built without support for threads");
    MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
    MPI_Comm_size(MPI_COMM_WORLD, &size_);
    share_the_host();
    watcher_ = std::jthread([this](const std::stop_token& stop) { watch(stop); });
  }

  /// Every rank calls it at the end of a job that went well. After an error, call `abort`.
  void finish() {
    meet();
    watcher_ = {};
    MPI_Finalize();
  }
  static void abort(int status) { MPI_Abort(MPI_COMM_WORLD, status); }

  Index rank() const override { return rank_; }
  Index size() const override { return size_; }
  Index size_on_host() const override { return size_on_host_; }
  int rank_on_host() const { return rank_on_host_; }
  /// This rank's share of the cores that it may run on.
  int own_cores() const { return own_cores_; }

  void sum(std::span<float> values) override { sum(values.data(), values.size(), MPI_FLOAT); }
  void sum(std::span<double> values) override { sum(values.data(), values.size(), MPI_DOUBLE); }

  std::vector<std::string> gather(const std::string& text) override {
    meet();
    std::vector<std::string> texts(size_);
    texts[rank_] = text;
    for (int from = 0; from < size_; ++from) {
      int length = static_cast<int>(texts[from].size());
      MPI_Bcast(&length, 1, MPI_INT, from, MPI_COMM_WORLD);
      texts[from].resize(length);
      MPI_Bcast(texts[from].data(), length, MPI_CHAR, from, MPI_COMM_WORLD);
    }
    return texts;
  }

  void consult(const Desk& desk, const std::function<void(const Desk&)>& work) override {
    if (!leads()) {
      work([](const std::string& question) {
        send(question, 0, asking);
        const std::string reply = receive(0, answering).text;
        require(reply.starts_with('+'), reply.substr(1));
        return reply.substr(1);
      });
      return meet();
    }
    std::mutex one_at_a_time;
    const Desk guarded = [&](const std::string& question) {
      const std::lock_guard lock(one_at_a_time);
      return desk(question);
    };
    const std::jthread clerk([&](const std::stop_token& stop) { answer_others(guarded, stop); });
    work(guarded);
    meet();
  }

 private:
  using Clock = std::chrono::steady_clock;
  enum Tag { asking, answering, pulsing };

  struct Message {
    int from = -1;
    std::string text;
  };

  // MPI's own waits spin, and would take a core from those that have work. This one sleeps, for
  // longer the longer it has waited.
  template <class Condition>
  static void doze_until(const Condition& condition) {
    for (const auto start = Clock::now(); !condition();) {
      std::this_thread::sleep_for(
          std::min<Clock::duration>((Clock::now() - start) / 16, std::chrono::milliseconds(5)));
    }
  }

  static void meet() {
    MPI_Request request{};
    MPI_Ibarrier(MPI_COMM_WORLD, &request);
    doze_until([&] {
      int is_done = 0;
      MPI_Test(&request, &is_done, MPI_STATUS_IGNORE);
      return is_done != 0;
    });
  }

  static void sum(void* values, std::size_t count, MPI_Datatype type) {
    meet();
    MPI_Allreduce(MPI_IN_PLACE, values, static_cast<int>(count), type, MPI_SUM, MPI_COMM_WORLD);
  }

  static void send(const std::string& text, int to, Tag tag) {
    MPI_Send(text.data(), static_cast<int>(text.size()), MPI_CHAR, to, tag, MPI_COMM_WORLD);
  }

  // From nobody, if none has come.
  static Message poll(int from, Tag tag) {
    int has_come = 0;
    MPI_Status status{};
    MPI_Iprobe(from, tag, MPI_COMM_WORLD, &has_come, &status);
    if (has_come == 0) return {};
    int length = 0;
    MPI_Get_count(&status, MPI_CHAR, &length);
    Message message{status.MPI_SOURCE, std::string(length, '\0')};
    MPI_Recv(message.text.data(), length, MPI_CHAR, message.from, tag, MPI_COMM_WORLD,
             MPI_STATUS_IGNORE);
    return message;
  }

  static Message receive(int from, Tag tag, const std::stop_token& stop = {}) {
    Message message;
    doze_until([&] { return (message = poll(from, tag)).from >= 0 || stop.stop_requested(); });
    return message;
  }

  // The desk's errors go to the rank that asked.
  static void answer_others(const Desk& desk, const std::stop_token& stop) {
    for (Message asked; (asked = receive(MPI_ANY_SOURCE, asking, stop)).from >= 0;) {
      try {
        send("+" + desk(asked.text), asked.from, answering);
      } catch (const std::exception& error) {
        send(join_text("-", error.what()), asked.from, answering);
      }
    }
  }

  // Each rank listens to the one before it, in a ring. Silence is counted in beats, not read from a
  // clock, so that a job which was suspended as a whole goes on.
  void watch(const std::stop_token& stop) const {
    constexpr std::chrono::milliseconds beat{50};
    const int before = (rank_ + size_ - 1) % size_;
    MPI_Request pulse = MPI_REQUEST_NULL;
    for (Index beats = 0, silent = 0; !stop.stop_requested(); ++beats, ++silent) {
      int has_left = 0;
      MPI_Test(&pulse, &has_left, MPI_STATUS_IGNORE);
      if (has_left != 0 && beats % 10 == 0)
        MPI_Isend(nullptr, 0, MPI_CHAR, (rank_ + 1) % size_, pulsing, MPI_COMM_WORLD, &pulse);
      while (poll(before, pulsing).from >= 0) silent = 0;
      if (silent * beat > options_.longest_silence && options_.on_silence)
        return options_.on_silence(before);
      std::this_thread::sleep_for(beat);
    }
  }

  void share_the_host() {
    MPI_Comm host{};
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    MPI_Comm_rank(host, &rank_on_host_);
    MPI_Comm_size(host, &size_on_host_);
    const os::Cores own = os::allowed_cores();
    std::vector<os::Cores> all(size_on_host_);
    MPI_Allgather(&own, sizeof own, MPI_BYTE, all.data(), sizeof own, MPI_BYTE, host);
    MPI_Comm_free(&host);
    const auto rivals = std::ranges::count_if(
        all, [&](const os::Cores& other) { return own.none() || (own & other).any(); });
    own_cores_ = os::usable_cores() / static_cast<int>(rivals);
    if (const int quota = os::cgroup_cores(); quota > 0)
      own_cores_ = std::min(own_cores_, quota / size_on_host_);
    own_cores_ = std::max(own_cores_, 1);
  }

  MpiOptions options_;
  int rank_ = 0;
  int size_ = 1;
  int rank_on_host_ = 0;
  int size_on_host_ = 1;
  int own_cores_ = 1;
  std::jthread watcher_;
};

}  // namespace tiny_ortho::train
