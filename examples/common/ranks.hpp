// Running under mpirun or srun.
#pragma once

#include <functional>
#include <string>

#include "tiny_ortho/train/team.hpp"

namespace cli {

/// This process alone, until `join_ranks` finds others.
tiny_ortho::train::Team& team();

/// If a launcher started several processes, this starts MPI, takes a share of the host's cores and
/// GPUs, and silences every rank but 0.
void join_ranks(const std::string& program);
void leave_ranks();

/// Prints the reason once, however many ranks share it, and ends the other ranks.
void report_failure(const std::string& reason, int status);

/// For work that cannot be shared. The other ranks go on at once.
void on_one_rank(const std::function<void()>& job);

}  // namespace cli
