// Reading annotations and training a detector, as the programs do it.
#pragma once

#include "flags.hpp"
#include "tiny_ortho/data/source.hpp"
#include "tiny_ortho/report/page.hpp"
#include "tiny_ortho/train/landmark_run.hpp"

namespace cli {

/// A `spacing` of 0 is none.
tiny_ortho::data::LandmarkSet read_annotations(const std::string& path,
                                               const tiny_ortho::data::ReadOptions& table,
                                               const std::vector<std::string>& landmarks,
                                               double spacing);

/// Downloads weights, shows its progress, adds the measurements' errors and writes the report.
tiny_ortho::train::LandmarkRunOptions landmark_console_options(tiny_ortho::Device device,
                                                               const Destination& destination);

/// The main figures, on standard output.
void print_results(const tiny_ortho::train::LandmarkResults& results);

}  // namespace cli
