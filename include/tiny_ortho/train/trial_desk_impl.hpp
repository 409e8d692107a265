// Rank 0's side of a search: it hands out trials, judges their epochs, and writes all that it hears
// in a ledger, from which a stopped search resumes. Ranks talk to it in JSON.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <utility>

#include "tiny_ortho/io/json.hpp"
#include "tiny_ortho/train/tune.hpp"

namespace tiny_ortho::train::detail {

using tiny_ortho::detail::Json;

inline std::filesystem::path trial_folder(const std::filesystem::path& trials, Index trial) {
  return trials / two_digits(trial + 1);
}

inline Json end_message(Index trial, const TrialRecord& record) {
  return {{"trial", trial},
          {"fate", record.fate},
          {"reason", as_utf8(record.reason)},
          {"history", history_csv(record.history)},
          {"validation", record.validation},
          {"test", record.test}};
}

inline Json epoch_message(Index trial, const History& history) {
  const Epoch& last = history.epochs.back();
  const bool by_loss = history.criterion == Criterion::loss;
  return {{"trial", trial},
          {"epoch", last.number},
          {"score", by_loss ? -last.validation.loss : last.validation.accuracy}};
}

class TrialDesk {
 public:
  TrialDesk(std::filesystem::path folder, const std::vector<Candidate>& candidates,
            const TuneOptions& options)
      : folder_(std::move(folder)),
        criterion_(candidates.at(0).settings.training.keep),
        options_(options),
        records_(candidates.size()) {
    Index most_epochs = 0;
    for (const Candidate& candidate : candidates)
      most_epochs = std::max(most_epochs, candidate.settings.training.epochs);
    if (options.asha) asha_.emplace(most_epochs, *options.asha);
    if (!exists(ledger())) return;
    tiny_ortho::detail::naming_file("resume from", ledger().string(), [&] {
      const Json stored = tiny_ortho::detail::parse_json(read_file(ledger()));
      require(stored.at("format_version") == 1, "it is not a ledger of version 1");
      for (const Json& message : stored.at("messages")) hear(message);
    });
  }

  // An empty question gets the next trial's number, or nothing when none is left. An epoch gets
  // nothing if its trial is to stop.
  std::string answer(const std::string& question) {
    if (question.empty()) {
      while (next_ < std::ssize(records_) && records_[next_]) ++next_;
      return next_ < std::ssize(records_) ? join_text(next_++) : "";
    }
    const Json message = Json::parse(question);
    const bool goes_on = hear(message);
    write_file(ledger(), Json{{"format_version", 1}, {"messages", messages_}}.dump());
    if (message.contains("fate")) {
      discard_losers();
      if (options_.on_trial) options_.on_trial(message.at("trial"), record(message.at("trial")));
    }
    return goes_on ? "go on" : "";
  }

  const TrialRecord& record(Index trial) const { return records_.at(trial).value(); }

  // Of those that have ended, and not by failing. The earliest wins a tie.
  std::optional<Index> best() const {
    std::optional<Index> found;
    const auto badness = [&](Index trial) {
      return record(trial).history.badness(record(trial).history.best());
    };
    for (Index trial = 0; trial < std::ssize(records_); ++trial) {
      if (!records_[trial] || record(trial).fate == TrialRecord::Fate::failed) continue;
      if (!found || badness(trial) < badness(*found)) found = trial;
    }
    return found;
  }

  // Only the best so far keeps its model.
  void discard_losers() const {
    const std::optional<Index> kept = best();
    std::error_code ignored;  // what is left only takes room
    for (Index trial = 0; trial < std::ssize(records_); ++trial) {
      if (records_[trial] && trial != kept)
        std::filesystem::remove_all(trial_folder(folder_, trial), ignored);
    }
  }

 private:
  std::filesystem::path ledger() const { return folder_ / "ledger.json"; }

  bool hear(const Json& message) {
    const Index trial = message.at("trial");
    require(trial >= 0 && trial < std::ssize(records_), "there is no trial ", trial + 1);
    if (message.contains("fate")) {
      records_[trial] = {message.at("fate"),
                         message.at("reason"),
                         {criterion_, parse_history_csv(message.at("history"))},
                         message.at("validation"),
                         message.at("test")};
      messages_.push_back(message);
      return false;
    }
    // A trial that was killed before its checkpoint repeats that epoch, and must get the same
    // answer.
    const Index epoch = message.at("epoch");
    const auto [verdict, is_new] = verdicts_.try_emplace({trial, epoch}, true);
    if (is_new) messages_.push_back(message);
    if (is_new && asha_) verdict->second = asha_->goes_on(trial, epoch, message.at("score"));
    return verdict->second;
  }

  std::filesystem::path folder_;
  Criterion criterion_;
  TuneOptions options_;
  std::optional<Asha> asha_;
  Json messages_ = Json::array();
  std::map<std::pair<Index, Index>, bool> verdicts_;  // by trial and epoch
  std::vector<std::optional<TrialRecord>> records_;
  Index next_ = 0;
};

}  // namespace tiny_ortho::train::detail
