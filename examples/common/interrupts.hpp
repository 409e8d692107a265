// Ctrl-C, and the SIGTERM with which Slurm and Docker end a job.
#pragma once

#include <string>
#include <vector>

namespace cli {

/// From now on, the first signal lets a training save before the program ends. At other times, and
/// on a second signal, it ends at once. Either way it prints these `arguments`, with --resume.
void save_when_interrupted(const std::vector<std::string>& arguments);

/// What to print once a training has saved.
const std::string& how_to_resume();

/// Ends by the signal that came, so that a shell's loop stops too.
[[noreturn]] void end_as_interrupted();

}  // namespace cli
