// What the programs print while they train.
#pragma once

#include "flags.hpp"
#include "tiny_ortho/train/run.hpp"

namespace cli {

/// A bar on standard error, which starts afresh after each job.
tiny_ortho::data::OnProgress progress_bar(const std::string& label);

/// Its notes, classes and counts, on standard error.
void print_dataset(const tiny_ortho::data::Dataset& dataset);
/// The main figures, on standard output.
void print_results(const tiny_ortho::train::Results& results);

void announce_run(tiny_ortho::Index number, tiny_ortho::Index total, const std::string& name);

/// Reads any data, downloads weights, writes the report, and shows its progress. One run among many
/// does not describe its data, and has no line for each epoch.
tiny_ortho::train::RunOptions console_options(tiny_ortho::Device device,
                                              const Destination& destination,
                                              bool is_one_of_many = false);

}  // namespace cli
