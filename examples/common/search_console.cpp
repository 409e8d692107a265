#include "search_console.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "progress.hpp"
#include "tiny_ortho/report/fold_sections.hpp"
#include "tiny_ortho/report/policy_sections.hpp"
#include "tiny_ortho/report/tuning_sections.hpp"
#include "tiny_ortho/train/run_steps_impl.hpp"

namespace cli {
namespace {

using namespace tiny_ortho;

void print_table(const report::Rows& rows) {
  std::vector<std::size_t> widths(rows.at(0).size());
  for (const report::Row& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  for (const report::Row& row : rows) {
    std::string line = fmt::format("{:<{}}", row[0], widths[0]);
    for (std::size_t i = 1; i < row.size(); ++i) line += fmt::format("  {:>{}}", row[i], widths[i]);
    fmt::print("{}\n", text::trimmed(line));
  }
}

std::string outcome_of(const train::TrialRecord& record) {
  if (record.fate == train::TrialRecord::Fate::failed) return "failed: " + record.reason;
  const train::Score& best = record.history.best().validation;
  return fmt::format("{} after epoch {}; validation loss {:.4f} ({:.1f}%)", to_string(record.fate),
                     record.history.epochs.size(), best.loss, 100 * best.accuracy);
}

std::string metrics_json(const train::PolicySearch& search) {
  nlohmann::ordered_json file{{"lr", search.options.lr}};
  for (const data::Operation& operation : report::operations_in(search)) {
    file["uses_per_image"][operation.name] = {
        {"start", report::use_of(operation, search.start).times},
        {"learned", report::use_of(operation, search.policy).times}};
  }
  for (const auto& [distance, penalty, real_class, augmented_class] : search.epochs) {
    file["epochs"].push_back({{"distance", distance},
                              {"penalty", penalty},
                              {"real_class_loss", real_class},
                              {"augmented_class_loss", augmented_class}});
  }
  return file.dump(2) + "\n";
}

}  // namespace

std::optional<train::Tuning> run_tuning(train::Experiment& experiment,
                                        const std::vector<train::Candidate>& candidates,
                                        const train::Variations& space,
                                        const data::Dataset& dataset, train::TuneOptions options,
                                        report::Page& report) {
  options.on_trial = [&](Index trial, const train::TrialRecord& record) {
    fmt::print(stderr, "{}Trial {} of {} ({}) {}\n", line_start(), trial + 1, candidates.size(),
               name_of(candidates[trial].varied, space), outcome_of(record));
  };
  std::optional<train::Tuning> tuning = tune(experiment, candidates, dataset, options);
  if (!tuning) return tuning;
  const std::filesystem::path& folder = experiment.folder().path();
  write_file(folder / "trials.csv", trials_csv(*tuning));
  write_file(folder / "curves.csv", curves_csv(*tuning));
  write_file(folder / "best.toml", text::replaced(config_toml(tuning->winner.settings),
                                                  "--config config.toml", "--config best.toml"));
  report::add_tuning(report, *tuning, space);

  report::Rows best = report::trial_table(*tuning, space);
  best.resize(std::min<std::size_t>(best.size(), 6));
  fmt::print("The best of {} trials, on validation, after {} epochs in all\n", candidates.size(),
             tuning->epochs());
  print_table(best);
  return tuning;
}

std::string run_policy_search(const train::Arm& arm, const train::PolicySearchOptions& options,
                              const train::Experiment& experiment, report::Page& report,
                              report::Page& cases) {
  const train::RunOptions own = one_rank_on(arm.dataset, experiment.options());
  const train::detail::Setup setup = train::detail::set_up(arm.settings, own);
  const auto& images = dynamic_cast<const data::FittedImages&>(*setup.inputs);
  const train::RunFolder& folder = experiment.folder();
  const train::PolicySearch search =
      search_policy(images, options, arm.settings.training.seed, own.device,
                    {folder.policy_checkpoint(), own.on_policy_step, own.save_every});

  const std::string json = policy_json(search.policy, images.preprocessing());
  const Image sheet = report::sample_sheet(data::parse_policy(json), images);
  write_file(folder.policy(), json);
  write_image(folder.path() / "samples.png", sheet);
  report::add_policy(report, search);
  cases.picture("Training images, each with seven of the policy's variants", sheet);
  print_table(report::policy_table(search));
  return metrics_json(search);
}

void present_folds(const train::CrossValidation& all, report::Page& report) {
  report::add_cross_validation(report, all);
  for (const std::string& name : all.diverged)
    fmt::print(stderr, "{} diverged, so its arm is left out\n", name);
  print_table(report::fold_mean_table(all));
  for (std::size_t i = 1; i < all.arms.size(); ++i) {
    fmt::print("\n{}, against {}\n", all.arms[i].name, all.arms[0].name);
    print_table(report::t_test_table(all.arms[0], all.arms[i]));
  }
}

}  // namespace cli
