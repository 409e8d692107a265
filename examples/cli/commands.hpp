// The commands of tiny-ortho. Each adds its flags, and gives the job to do if it is chosen. Results
// go to standard output and progress to standard error, and a job throws if it fails.
#pragma once

#include <functional>

#include "flags.hpp"

namespace cli {

using Job = std::function<void(const Hardware&)>;

Job train_command(const Command& command);
Job compare_command(const Command& command);
Job tune_command(const Command& command);
Job cross_validate_command(const Command& command);
Job autoaugment_command(const Command& command);
Job evaluate_command(const Command& command);
Job predict_command(const Command& command);
Job explain_command(const Command& command);
Job export_command(const Command& command);
Job sort_command(const Command& command);
Job inspect_command(const Command& command);
Job slice_command(const Command& command);
Job measure_command(const Command& command);
Job train_landmarks_command(const Command& command);
Job predict_landmarks_command(const Command& command);
Job models_command(const Command& command);
Job info_command(const Command& command);

void print_cvm_stages(const std::string& points, const std::string& encoding);

}  // namespace cli
