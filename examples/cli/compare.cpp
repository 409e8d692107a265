// tiny-ortho compare
#include "ranks.hpp"
#include "several_runs.hpp"
#include "tiny_ortho/report/sections.hpp"
#include "tiny_ortho/report/tables.hpp"

namespace cli {
namespace {

void write_report(const std::filesystem::path& folder, const std::vector<train::Trial>& trials,
                  const train::Trial& chosen, const std::vector<std::string>& diverged) {
  report::Page page("A comparison on one split", false);
  for (const std::string& name : diverged)
    page.warning("This run diverged, and is left out: " + name);
  page.heading("Data");
  report::add_data(page, chosen.results.dataset);
  page.heading("Runs");
  page.paragraph(chosen.name +
                 " was chosen, for its validation accuracy. The test samples steered nothing.");
  report::add_comparison(page, trials, chosen, "");
  page.table("Recall of each class", report::recall_table(trials));
  page.heading("The chosen run");
  save_with_results(page, chosen, folder);
}

void compare(const SeveralRuns& request, Device device) {
  std::vector<train::Arm> arms =
      checking_usage([&] { return request.arms(grid_of(request.space())); });
  if (arms.size() < 2)
    throw Misuse("there is nothing to compare: give two --models, or --vary a setting");
  data::FittedCache cache;
  train::RunOptions options = console_options(device, request, true);
  options.cache = &cache;
  train::Experiment experiment(request.out, request.config("compare"), options);
  if (experiment.folder().is_finished())
    return fmt::print("The comparison in {} has finished already\n", request.out);

  const data::Dataset dataset = read_and_split(experiment, arms);
  for (train::Arm& arm : arms) arm.dataset = dataset;
  std::vector<train::Trial> trials;
  std::vector<std::string> diverged;
  for (std::optional<train::Trial>& trial : experiment.run_all(arms, announcer(arms.size()))) {
    if (trial) trials.push_back(std::move(*trial));
    if (!trial)
      fmt::print(stderr, "{} diverged, and is left out\n",
                 diverged.emplace_back(arms[trials.size() + diverged.size()].name));
  }
  if (!team().leads()) return;
  const train::Trial& chosen = best_of(trials);
  write_report(request.out, trials, chosen, diverged);
  experiment.finish(trials, chosen);

  fmt::print("validation  test (95% interval)     run\n");
  const report::Rows table = report::comparison_table(trials);
  for (std::size_t i = 1; i < table.size(); ++i)
    fmt::print("{:>10}  {:<22}  {}\n", table[i][4], table[i][5], table[i][0]);
  fmt::print("Chosen for its validation accuracy: {}\n", chosen.name);
  for (const auto& [other, test, corrected_p] : contests(trials, chosen)) {
    fmt::print("  McNemar's p against {}: {:.3g} ({:.3g} corrected)\n", other->name, test.p(),
               corrected_p);
  }
  fmt::print("Its model and the results are in {0}; open {0}/report.html\n", request.out);
}

}  // namespace

Job compare_command(const Command& command) {
  const auto request = std::make_shared<SeveralRuns>();
  request->describe(command, "Try each value of a setting, as lr=1e-3,1e-4; may be repeated");
  return [request](const Hardware& hardware) { compare(*request, hardware.device); };
}

}  // namespace cli
