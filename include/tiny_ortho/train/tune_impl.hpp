#pragma once

#include <new>
#include <string>
#include <vector>

#include "tiny_ortho/train/run_steps_impl.hpp"
#include "tiny_ortho/train/trial_desk_impl.hpp"
#include "tiny_ortho/train/tune.hpp"

namespace tiny_ortho::train {
namespace detail {

inline TrialRecord::Figures figures_on(data::Split split, const Setup& setup) {
  const data::Dataset& dataset = setup.inputs->dataset();
  const std::vector<Index> members = dataset.members(split);
  if (members.empty()) return {};
  std::vector<eval::Outcome> outcomes;
  for (const Prediction& prediction : predict_samples(setup.classifier, *setup.inputs, members)) {
    outcomes.push_back({dataset.samples[members[outcomes.size()]].label,
                        {prediction.probabilities.begin(), prediction.probabilities.end()}});
  }
  const eval::Metrics metrics = measure(outcomes, dataset.classes);
  TrialRecord::Figures figures;
  for (const auto& [name, title, field] : eval::overall_figures) {
    if (metrics.*field) figures[name] = *(metrics.*field);
  }
  return figures;
}

// Trouble that lies in a trial's settings fails only that trial. A full disk ends the search.
inline TrialRecord run_trial(Index trial, const Settings& settings,
                             const std::filesystem::path& trials, const RunOptions& options,
                             bool scores_test, const Team::Desk& ask) {
  RunFolder folder(trial_folder(trials, trial), config_toml(settings), true);
  folder.claim();
  TrialRecord record;
  bool is_asking = false;
  const auto goes_on = [&](const History& history) {
    is_asking = true;
    const bool passes = !ask(epoch_message(trial, history).dump()).empty();
    is_asking = false;
    if (!passes && std::ssize(history.epochs) < settings.training.epochs)
      record.fate = TrialRecord::Fate::stopped;
    return passes;
  };
  // From the file, since some of its epochs may have come before the search was resumed.
  const auto failure = [&](const std::string& reason) {
    History history{settings.training.keep};
    if (exists(folder.history())) history.epochs = parse_history_csv(read_file(folder.history()));
    return TrialRecord{TrialRecord::Fate::failed, reason, history};
  };
  try {
    const Setup setup = set_up(settings, options);
    if (options.on_dataset) options.on_dataset(setup.inputs->dataset());
    record.history = fit_in_folder(setup, settings, folder, options, goes_on);
    record.validation = figures_on(data::Split::validation, setup);
    if (scores_test) record.test = figures_on(data::Split::test, setup);
    return record;
  } catch (const FileError&) {
    throw;
  } catch (const Stopped&) {
    throw;
  } catch (const Error& error) {
    if (is_asking) throw;
    const std::string reason = error.what();
    return failure(reason.substr(0, reason.find("; try")));
  } catch (const std::bad_alloc&) {
    return failure("out of memory");
  }
}

inline std::string record_inputs(const std::vector<Candidate>& candidates,
                                 const RunOptions& options) {
  std::string record = record_data(*set_up(candidates[0].settings, options).inputs);
  for (std::size_t i = 0; i < candidates.size(); ++i)
    record += record_policy(read_policy(candidates[i].settings).get(),
                            join_text("trial ", i + 1, "'s policy"));
  return record;
}

}  // namespace detail

TINY_ORTHO_API std::optional<Tuning> tune(Experiment& experiment,
                                          const std::vector<Candidate>& candidates,
                                          const data::Dataset& dataset,
                                          const TuneOptions& options) {
  require(!candidates.empty(), "tune: there is nothing to try");
  Team& team = *experiment.options().team;
  data::FittedCache cache;
  RunOptions own = one_rank_on(dataset, experiment.options());
  if (own.cache == nullptr) own.cache = &cache;
  const std::filesystem::path trials = experiment.folder().path() / "trials";
  const std::string inputs = detail::record_inputs(candidates, own);
  experiment.claim();
  experiment.folder().keep_same_inputs(inputs);

  std::optional<detail::TrialDesk> desk;
  if (team.leads()) desk.emplace(trials, candidates, options);
  team.consult([&](const std::string& question) { return desk->answer(question); },
               [&](const Team::Desk& ask) {
                 for (std::string next; !(next = ask("")).empty();) {
                   const Index trial = std::stol(next);
                   const TrialRecord record = detail::run_trial(
                       trial, candidates[trial].settings, trials, own, options.scores_test, ask);
                   ask(detail::end_message(trial, record).dump());
                 }
               });
  if (!desk) return std::nullopt;

  const std::optional<Index> best = desk->best();
  if (!best) throw Error("every trial failed; the first because ", desk->record(0).reason);
  desk->discard_losers();
  const Settings& settings = candidates[*best].settings;
  const RunFolder folder(detail::trial_folder(trials, *best), config_toml(settings), true);
  const Results results = detail::conclude(*detail::set_up(settings, own).inputs, settings,
                                           desk->record(*best).history, folder, own);
  Tuning tuning{
      candidates, {}, *best, {join_text("trial ", *best + 1), settings, results, folder.path()}};
  for (Index trial = 0; trial < std::ssize(candidates); ++trial)
    tuning.records.push_back(desk->record(trial));
  return tuning;
}

TINY_ORTHO_API std::string trials_csv(const Tuning& tuning) {
  const bool has_test = !tuning.records.at(tuning.best).test.empty();
  std::string table = "trial";
  for (const auto& [name, value] : tuning.candidates[0].varied) table += "," + text::csv_cell(name);
  table += ",status,trained_epochs,best_epoch,validation_loss";
  for (const auto& figure : eval::overall_figures)
    table +=
        join_text(",validation_", figure.name, has_test ? join_text(",test_", figure.name) : "");
  table += ",reason\n";

  for (std::size_t i = 0; i < tuning.records.size(); ++i) {
    const auto& [fate, reason, history, validation, test] = tuning.records[i];
    table += join_text(i + 1);
    for (const auto& [name, value] : tuning.candidates[i].varied)
      table += "," + text::csv_cell(value);
    table += join_text(",", fate, ",", history.epochs.size(), ",",
                       fate == TrialRecord::Fate::failed
                           ? ","
                           : join_text(history.best().number, ",", history.best().validation.loss));
    for (const auto& figure : eval::overall_figures) {
      const auto cell = [&](const TrialRecord::Figures& all) {
        return all.contains(figure.name) ? join_text(",", all.at(figure.name)) : ",";
      };
      table += cell(validation) + (has_test ? cell(test) : "");
    }
    table += "," + text::csv_cell(reason) + "\n";
  }
  return table;
}

TINY_ORTHO_API std::string curves_csv(const Tuning& tuning) {
  std::string table = "trial," + history_csv({});
  for (std::size_t i = 0; i < tuning.records.size(); ++i) {
    const std::vector<std::string> lines =
        text::split(history_csv(tuning.records[i].history), '\n');
    for (std::size_t line = 1; line + 1 < lines.size(); ++line)
      table += join_text(i + 1, ",", lines[line], "\n");
  }
  return table;
}

}  // namespace tiny_ortho::train
