// tiny-ortho compare
#include <fmt/core.h>

#include "commands.hpp"
#include "console.hpp"
#include "tiny_ortho/data/inspect.hpp"
#include "tiny_ortho/report/sections.hpp"
#include "tiny_ortho/report/tables.hpp"
#include "tiny_ortho/train/experiment.hpp"

namespace cli {
namespace {

using namespace tiny_ortho;
using train::operator|;

struct CompareRequest {
  train::Choices choices;
  std::vector<std::string> models;
  std::vector<std::string> variations;
  std::string out;
  bool resume = false;
};

// Every model with every combination of the variations. Their data comes later.
std::vector<train::Arm> arms_of(const CompareRequest& request) {
  require(!request.models.empty(), "--models is required; `tiny-ortho models` lists them");
  std::vector<std::pair<std::string, train::Choices>> named;
  for (const std::string& model : request.models)
    named.emplace_back(model, request.choices | train::Choices{{"model", model}});
  std::set<std::string> varied;
  for (const std::string& variation : request.variations) {
    const std::vector<std::string> sides = text::split(variation, '=');
    require(sides.size() == 2, "--vary: expected SETTING=A,B, got '", variation, "'");
    require(varied.insert(sides[0]).second, "--vary: '", sides[0], "' is given twice");
    for (const char* fixed :
         {"data", "model", "classes", "label", "patient", "groups", "ignore", "encoding"}) {
      require(sides[0] != fixed, "--vary: '", fixed, "' cannot vary");
    }
    for (const auto& [name, choices] : std::exchange(named, {})) {
      for (const std::string& value : text::split(sides[1], ',')) {
        // A path could name a patient, and the name goes into the report.
        const std::string shown =
            sides[0] == "weights" && value != "none" && std::filesystem::exists(value)
                ? join_text("file ", named.size() + 1)
                : text::trimmed(value);
        named.emplace_back(join_text(name, ", ", sides[0], " ", shown),
                           choices | train::Choices{{sides[0], text::trimmed(value)}});
      }
    }
    require(named.size() <= 1000, "--vary: over 1000 combinations are too many");
  }
  require(named.size() >= 2, "there is nothing to compare: give two --models, or --vary a setting");
  std::vector<train::Arm> arms;
  for (const auto& [name, choices] : named) {
    arms.push_back({name, train::settings_from(choices), {}});
    require(
        read_options(arms.back().settings).has_images == read_options(arms[0].settings).has_images,
        "--models: an MLP and a model of images cannot share their data");
  }
  return arms;
}

std::string config_of(const CompareRequest& request) {
  return train::config_toml(request.choices, "tiny-ortho compare") +
         train::record_line("models", request.models) +
         (request.variations.empty() ? "" : train::record_line("vary", request.variations));
}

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
  report::add_results(page, chosen.results);
  page.table("Settings", report::settings_table(chosen.settings,
                                                static_cast<bool>(chosen.results.dataset.read)));
  page.save(folder / "report.html");
  write_file(folder / "cases.html", read_file(chosen.folder / "cases.html"));
}

void compare(const CompareRequest& request, Device device) {
  std::vector<train::Arm> arms = checking_usage([&] { return arms_of(request); });
  const train::RunOptions options = console_options(device, request.resume, true);
  train::Experiment experiment(request.out, config_of(request), options);
  if (experiment.folder().is_finished())
    return fmt::print("The comparison in {} has finished already\n", request.out);

  const train::Settings& first = arms[0].settings;
  data::Dataset dataset = options.read(first.data, read_options(first));
  experiment.prepare(arms);
  accept(inspect(dataset, options.on_reading), dataset);
  train::make_splits(dataset, first.training.seed);
  print_dataset(dataset);

  std::vector<train::Trial> trials;
  std::vector<std::string> diverged;
  for (train::Arm& arm : arms) {
    fmt::print(stderr, "Run {} of {}: {}\n", trials.size() + diverged.size() + 1, arms.size(),
               arm.name);
    arm.dataset = dataset;
    std::optional<train::Trial> trial = experiment.run(arm);
    if (trial) trials.push_back(std::move(*trial));
    if (!trial)
      fmt::print(stderr, "{} diverged, and is left out\n", diverged.emplace_back(arm.name));
  }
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
  const auto request = std::make_shared<CompareRequest>();
  command.settings(request->choices, {"model"});
  command.list("--models,--model", request->models, "The architectures, as A,B,C", ',');
  command.list("--vary", request->variations,
               "Try each value of a setting, as lr=1e-3,1e-4; may be repeated");
  command.option("--out", request->out, "A new folder for the runs and the report", true);
  command.flag("--resume", request->resume, "Go on with the comparison in that folder");
  command.config();
  return [request](const Hardware& hardware) { compare(*request, hardware.device); };
}

}  // namespace cli
