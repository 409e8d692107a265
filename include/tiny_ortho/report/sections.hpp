// The parts of a report. Studies put them together in their own order.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "tiny_ortho/core/linkage.hpp"
#include "tiny_ortho/models/classifier.hpp"
#include "tiny_ortho/report/page.hpp"
#include "tiny_ortho/train/results.hpp"

namespace tiny_ortho::report {

// `subject` starts each caption, for a page about several models. It may be empty.

/// Counts for each class and split, and the cohort.
TINY_ORTHO_API void add_data(Page& page, const data::Dataset& dataset,
                             const std::string& subject = "");
TINY_ORTHO_API void add_curves(Page& page, const train::History& history,
                               const std::string& subject = "");
TINY_ORTHO_API void add_confusion(Page& page, const train::Results& results, data::Split split,
                                  const std::string& subject = "");
TINY_ORTHO_API void add_roc(Page& page, const std::vector<eval::Outcome>& outcomes,
                            const data::Classes& classes, const std::string& caption);
/// Every table and chart of one model: figures, curves, confusion, ROC, raters and groups.
TINY_ORTHO_API void add_results(Page& page, const train::Results& results,
                                const std::string& subject = "");
/// Each run's figures, and the chosen one's tests against the others.
TINY_ORTHO_API void add_comparison(
    Page& page, const std::vector<train::Trial>& trials, const train::Trial& chosen,
    const std::string& subject,
    const std::map<std::string, std::string>& published_accuracies = {});
/// One line for each run that recorded its test accuracy.
TINY_ORTHO_API void add_test_curves(Page& page, const std::vector<train::Trial>& trials);

/// A page for images and file names, which warns that it must not be shared.
TINY_ORTHO_API Page cases_page(const std::string& title, bool is_synthetic);
/// The worst mistakes, and the surest right answers of each class, with their heat maps.
TINY_ORTHO_API void add_cases(Page& page, const Classifier& classifier,
                              const train::Results& results, const std::string& subject = "");

/// Writes report.html and cases.html. It suits `train::RunOptions::on_results`. The settings count
/// only if the results have a history.
TINY_ORTHO_API void write_run(const std::filesystem::path& folder, const train::Settings& settings,
                              const Classifier& classifier, const train::Results& results);

}  // namespace tiny_ortho::report

#ifndef TINY_ORTHO_COMPILED
#include "tiny_ortho/report/sections_impl.hpp"
#endif
