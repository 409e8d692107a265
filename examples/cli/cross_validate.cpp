// tiny-ortho cross-validate
#include "ranks.hpp"
#include "search_console.hpp"
#include "several_runs.hpp"
#include "tiny_ortho/report/sections.hpp"
#include "tiny_ortho/report/tables.hpp"

namespace cli {
namespace {

struct FoldRequest : SeveralRuns {
  Index folds = 5;
  bool pools_test = false;
};

void write_fold_report(const std::filesystem::path& folder, const train::CrossValidation& all) {
  const data::Dataset& dataset = all.arms[0].folds[0].results.dataset;
  report::Page page("Cross-validation", false);
  page.heading("Data");
  report::add_data(page, dataset, "Fold 1");
  page.heading("Results");
  present_folds(all, page);
  page.heading("Method");
  for (const auto& [name, folds] : all.arms) {
    page.table(name + ". Settings",
               report::settings_table(folds[0].settings, static_cast<bool>(dataset.read)));
  }
  page.save(folder / "report.html");
}

void cross_validate(const FoldRequest& request, Device device) {
  const std::vector<train::Arm> arms =
      checking_usage([&] { return request.arms(grid_of(request.space())); });
  data::FittedCache cache;
  train::RunOptions options = console_options(device, request, true);
  options.cache = &cache;
  train::Experiment experiment(request.out,
                               request.config("cross-validate") +
                                   train::record_line("folds", request.folds) +
                                   (request.pools_test ? "pool-test = true\n" : ""),
                               options);
  if (experiment.folder().is_finished())
    return fmt::print("The cross-validation in {} has finished already\n", request.out);

  const train::Settings& first = arms[0].settings;
  data::Dataset pool = pooled(options.read(first.data, read_options(first)), request.pools_test);
  experiment.prepare(arms, std::ssize(pool.samples));
  accept(inspect(pool, options.on_reading), pool);
  if (!pool.knows_patients())
    pool.notes.emplace_back(
        "the folds are dealt sample by sample; a table with a patient column would keep each "
        "patient in one");
  const std::vector<data::Dataset> folds = make_folds(pool, request.folds, first.training.seed);
  print_dataset(folds[0]);

  const std::vector<train::Arm> runs = on_each_fold(arms, folds);
  const train::CrossValidation all =
      collect_folds(arms, experiment.run_all(runs, announcer(runs.size())));
  if (!team().leads()) return;
  write_fold_report(request.out, all);
  write_file(experiment.folder().predictions(), predictions_csv(all));
  experiment.folder().finish(metrics_json(all));
  fmt::print("Each fold's model is in {0}/runs; open {0}/report.html\n", request.out);
}

}  // namespace

Job cross_validate_command(const Command& command) {
  const auto request = std::make_shared<FoldRequest>();
  request->describe(command,
                    "An arm for each value of a setting, as policy=none,search; each is tested "
                    "against the first");
  command.count("--folds", request->folds, 3, "How many; 5 by default");
  command.flag("--pool-test", request->pools_test, "Take a given test split into the folds too");
  return [request](const Hardware& hardware) { cross_validate(*request, hardware.device); };
}

}  // namespace cli
