#include "ranks.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <cstdio>

#include "tiny_ortho/core/backend.hpp"
#include "tiny_ortho/core/text.hpp"
#include "tiny_ortho/cpu/thread_pool.hpp"
#ifdef TINY_ORTHO_MPI
#include "tiny_ortho/train/mpi.hpp"
#endif

namespace cli {

using namespace tiny_ortho;

void on_one_rank(const std::function<void()>& job) {
  if (team().size() > 1)
    fmt::print(stderr, "Note: this work cannot be shared, so rank 0 does it alone\n");
  if (team().leads()) job();
}

#ifdef TINY_ORTHO_MPI

namespace {

train::MpiTeam* ranks =
    nullptr;                 // never freed, since its watcher may be the thread that ends the job
int errors = STDERR_FILENO;  // stays open when a rank is silenced

// Unless told how, Open MPI binds each of two ranks to a single core, however many the host has.
bool is_bound_by_default() {
  const auto has = [](const char* name) { return !os::environment(name).empty(); };
  return has("OMPI_MCA_orte_bound_at_launch") && !has("OMPI_MCA_hwloc_base_binding_policy") &&
         !has("OMPI_MCA_rmaps_base_mapping_policy") && !has("OMPI_MCA_hwloc_base_cpu_set") &&
         !has("OMPI_MCA_orte_rankfile");
}

void end_job(const std::string& reason, int status) {
  dup2(errors, STDERR_FILENO);
  static_cast<void>(std::fputs((reason + "\n").c_str(), stderr));
  if (ranks != nullptr) train::MpiTeam::abort(status);
}

}  // namespace

train::Team& team() { return ranks != nullptr ? *ranks : train::alone(); }

void join_ranks(const std::string& program) {
  if (!train::MpiTeam::was_launched()) return;
  if (is_bound_by_default()) os::take_parents_cores();
  train::MpiOptions options;
  if (const std::string given = os::environment("TINY_ORTHO_RANK_TIMEOUT"); !given.empty()) {
    const double seconds = text::number(given).value_or(0);
    require(seconds >= 2, "TINY_ORTHO_RANK_TIMEOUT: expected 2 seconds or more, got '", given, "'");
    options.longest_silence = std::chrono::duration<double>(seconds);
  }
  options.on_silence = [program, seconds = options.longest_silence.count()](Index rank) {
    end_job(join_text(program, ": rank ", rank, " has been silent for ", seconds,
                      " s, so the job ends; --resume goes on from here"),
            1);
  };
  ranks = new train::MpiTeam(options);
  set_thread_count(ranks->own_cores());
  if (gpu != nullptr) gpu->choose(ranks->rank_on_host());
  if (ranks->leads()) return;
  errors = dup(STDERR_FILENO);
  const int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
  dup2(nowhere, STDOUT_FILENO);
  dup2(nowhere, STDERR_FILENO);
}

void leave_ranks() {
  if (ranks != nullptr) ranks->finish();
}

void report_failure(const std::string& reason, int status) {
  if (team().leads()) return end_job(reason, status);
  // If rank 0 has the same trouble, it ends the job meanwhile.
  std::this_thread::sleep_for(std::chrono::seconds(3));
  end_job(join_text(reason, " (on rank ", team().rank(), ")"), status);
}

#else

train::Team& team() { return train::alone(); }

void join_ranks(const std::string& /*program*/) {
  const std::string ranks = os::environment("OMPI_COMM_WORLD_SIZE");
  require(ranks.empty() || ranks == "1", "this build has no MPI, so it cannot run as ", ranks,
          " ranks");
}

void leave_ranks() {}

void report_failure(const std::string& reason, int /*status*/) {
  static_cast<void>(std::fputs((reason + "\n").c_str(), stderr));
}

#endif

}  // namespace cli
