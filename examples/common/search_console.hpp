// The searches and cross-validation, with what the programs print and write for them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tiny_ortho/report/page.hpp"
#include "tiny_ortho/train/cross_validation.hpp"
#include "tiny_ortho/train/tune.hpp"

namespace cli {

/// Writes trials.csv, curves.csv and best.toml, and adds to the report. Only rank 0 gets a result.
std::optional<tiny_ortho::train::Tuning> run_tuning(
    tiny_ortho::train::Experiment& experiment,
    const std::vector<tiny_ortho::train::Candidate>& candidates,
    const tiny_ortho::train::Variations& space, const tiny_ortho::data::Dataset& dataset,
    tiny_ortho::train::TuneOptions options, tiny_ortho::report::Page& report);

/// Searches on one rank, with the arm's input and seed. Writes policy.json and samples.png, and
/// adds to both pages. It gives the text for a metrics.json.
std::string run_policy_search(const tiny_ortho::train::Arm& arm,
                              const tiny_ortho::train::PolicySearchOptions& options,
                              const tiny_ortho::train::Experiment& experiment,
                              tiny_ortho::report::Page& report, tiny_ortho::report::Page& cases);

/// Prints the means and the tests, and adds them to the report.
void present_folds(const tiny_ortho::train::CrossValidation& all, tiny_ortho::report::Page& report);

}  // namespace cli
