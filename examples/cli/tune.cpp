// tiny-ortho tune
#include "search_console.hpp"
#include "several_runs.hpp"
#include "tiny_ortho/report/sections.hpp"
#include "tiny_ortho/report/tables.hpp"

namespace cli {
namespace {

struct TuneRequest : SeveralRuns {
  std::string search = "random";
  std::string scheduler = "asha";
  Index trials = 0;
  Index steps = 5;
  train::AshaOptions asha;

  std::string whole_config() const {
    using train::record_line;
    return config("tune") + record_line("search", search) +
           (search == "grid" ? record_line("steps", steps) : record_line("trials", trials)) +
           record_line("scheduler", scheduler) + record_line("grace", asha.grace) +
           record_line("reduction", asha.reduction);
  }
};

std::vector<train::Choices> points_to_try(const TuneRequest& request) {
  require(request.search == "random" || request.search == "grid",
          "--search: expected random or grid, got '", request.search, "'");
  require(request.scheduler == "asha" || request.scheduler == "none",
          "--scheduler: expected asha or none, got '", request.scheduler, "'");
  require(request.search == "random" || request.trials == 0,
          "--trials: a grid tries every combination; --steps sets its size");
  const train::Variations space = request.space();
  for (const train::Variation& variation : space) {
    require(variation.setting() != "seed" && variation.setting() != "keep",
            "--vary: trials with another '", variation.setting(),
            "' cannot be ranked against each other");
  }
  const train::Settings any = request.arms(random_draws(space, 1, Random(0))).front().settings;
  Random random = data::random_for(data::Purpose::tuning, any.training.seed);
  std::vector<train::Choices> points = request.search == "grid"
                                           ? grid_of(space, request.steps)
                                           : random_draws(space, request.trials, random);
  require(points.size() >= 2,
          "there is nothing to tune: give two --trials or more, and --vary a setting");
  // In a grid's own order, each trial could be better than all before it, and none be stopped.
  if (request.search == "grid") random.shuffle(points);
  return points;
}

void tune(TuneRequest request, Device device) {
  if (request.search == "random" && request.trials == 0) request.trials = 20;
  const bool has_no_space = request.variations.empty();
  for (const auto& [setting, values] : {std::pair("lr", "1e-5..1e-2"), {"batch", "8,16,32,64"}}) {
    if (has_no_space && !request.choices.contains(setting))
      request.variations.push_back(join_text(setting, "=", values));
  }
  const std::vector<train::Choices> points = checking_usage([&] { return points_to_try(request); });
  const std::vector<train::Arm> arms = checking_usage([&] { return request.arms(points); });
  train::Experiment experiment(request.out, request.whole_config(),
                               console_options(device, request, true));
  if (experiment.folder().is_finished())
    return fmt::print("The search in {} has finished already\n", request.out);
  const data::Dataset dataset = read_and_split(experiment, arms);

  std::vector<train::Candidate> candidates;
  for (std::size_t i = 0; i < arms.size(); ++i) candidates.push_back({points[i], arms[i].settings});
  train::Variations space = request.space();
  if (request.models.size() == 1) space.erase(space.begin());
  report::Page page("A search over settings", false);
  page.heading("Data");
  report::add_data(page, dataset);
  page.heading("Trials");
  const auto tuning = run_tuning(
      experiment, candidates, space, dataset,
      {.asha = request.scheduler == "asha" ? std::optional(request.asha) : std::nullopt}, page);
  if (!tuning) return;
  page.heading("The best trial");
  page.paragraph("Only this trial was scored on the test samples, and only after it was chosen.");
  save_with_results(page, tuning->winner, request.out);
  experiment.finish({tuning->winner}, tuning->winner);
  print_results(tuning->winner.results);
  fmt::print(
      "The best trial's model is in {0}; open {0}/report.html\nTo train with its settings: "
      "tiny-ortho train --config {0}/best.toml --out NEW_FOLDER\n",
      request.out);
}

}  // namespace

Job tune_command(const Command& command) {
  const auto request = std::make_shared<TuneRequest>();
  request->describe(command,
                    "A setting's values, as batch=8,16, or its range, as lr=1e-6..1e-2; may be "
                    "repeated. By default, the rate and the batch");
  command.option("--search", request->search, "random, the default, or grid");
  command.count("--trials", request->trials, 1, "How many a random search makes; 20 by default");
  command.count("--steps", request->steps, 2,
                "How many values a grid takes from a range; 5 by default");
  command.option("--scheduler", request->scheduler,
                 "asha, the default, or none to run every trial to its end");
  command.count("--grace", request->asha.grace, 1,
                "The first epoch at which ASHA may stop a trial; 1 by default");
  command.count("--reduction", request->asha.reduction, 2,
                "ASHA keeps one trial in this many at each rung; 4 by default");
  return [request](const Hardware& hardware) { tune(*request, hardware.device); };
}

}  // namespace cli
