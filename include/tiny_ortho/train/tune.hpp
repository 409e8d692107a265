// A search over training settings, in which ASHA stops the trials that fall behind.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tiny_ortho/train/asha.hpp"
#include "tiny_ortho/train/experiment.hpp"
#include "tiny_ortho/train/variations.hpp"

namespace tiny_ortho::train {

/// One point of the search space.
struct Candidate {
  Choices varied;
  Settings settings;
};

/// How a candidate's trial went.
struct TrialRecord {
  enum class Fate { completed, stopped, failed };
  using Figures = std::map<std::string, double>;  ///< named as in metrics.json, if defined

  Fate fate = Fate::completed;
  std::string reason{};  ///< for a failure
  History history{};
  Figures validation{};  ///< at its best epoch
  Figures test{};
};

inline std::string to_string(TrialRecord::Fate fate) {
  constexpr const char* names[] = {"completed", "stopped", "failed"};
  return names[static_cast<int>(fate)];
}

struct TuneOptions {
  std::optional<AshaOptions> asha = AshaOptions();  ///< without it, every trial runs to its end
  bool scores_test = false;  ///< for a study that reports it; the ranking ignores it
  std::function<void(Index trial, const TrialRecord&)> on_trial = {};  ///< on rank 0, as each ends
};

struct Tuning {
  std::vector<Candidate> candidates;
  std::vector<TrialRecord> records;
  Index best;    ///< by the validation figure that the settings `keep`
  Trial winner;  ///< that trial, as a finished run

  Index epochs() const {
    Index total = 0;
    for (const TrialRecord& record : records) total += std::ssize(record.history.epochs);
    return total;
  }
};

/// Tries each candidate on an inspected and split dataset, in the experiment's folder trials/. A
/// search that was stopped goes on where it was. It throws if every trial fails. Only rank 0 gets
/// the result.
TINY_ORTHO_API std::optional<Tuning> tune(Experiment& experiment,
                                          const std::vector<Candidate>& candidates,
                                          const data::Dataset& dataset,
                                          const TuneOptions& options = {});

/// A row for each trial.
TINY_ORTHO_API std::string trials_csv(const Tuning& tuning);
/// A row for each epoch of each trial.
TINY_ORTHO_API std::string curves_csv(const Tuning& tuning);

}  // namespace tiny_ortho::train

#ifndef TINY_ORTHO_COMPILED
#include "tiny_ortho/train/tune_impl.hpp"
#endif
