// What compare, tune and cross-validate share: their flags, their arms and their data.
#pragma once

#include <fmt/core.h>

#include <string>
#include <vector>

#include "commands.hpp"
#include "console.hpp"
#include "tiny_ortho/data/inspect.hpp"
#include "tiny_ortho/report/sections.hpp"
#include "tiny_ortho/report/tables.hpp"
#include "tiny_ortho/train/experiment.hpp"
#include "tiny_ortho/train/variations.hpp"

namespace cli {

using namespace tiny_ortho;
using train::operator|;

struct SeveralRuns : Destination {
  train::Choices choices;
  std::vector<std::string> models;
  std::vector<std::string> variations;

  void describe(const Command& command, const std::string& about_varying) {
    command.settings(choices, {"model"});
    command.list("--models,--model", models, "The architectures, as A,B,C", ',');
    command.list("--vary", variations, about_varying);
    command.destination(*this, "the runs and the report");
  }

  std::string config(const std::string& command) const {
    std::vector<std::string> varied;
    for (const train::Variation& variation : train::parse_variations(variations))
      varied.push_back(variation.with_absolute_paths());
    return train::config_toml(choices, "tiny-ortho " + command) +
           train::record_line("models", models) +
           (varied.empty() ? "" : train::record_line("vary", varied));
  }

  /// The models, and then each --vary.
  train::Variations space() const {
    require(!models.empty(), "--models is required; `tiny-ortho models` lists them");
    train::Variations all = train::parse_variations(variations);
    all.insert(all.begin(), train::Variation::of_models(models));
    return all;
  }

  /// Their data comes later.
  std::vector<train::Arm> arms(const std::vector<train::Choices>& points) const {
    const train::Variations varied = space();
    std::vector<train::Arm> all;
    for (const train::Choices& point : points) {
      all.push_back({name_of(point, varied), train::settings_from(choices | point), {}});
      require(
          read_options(all.back().settings).has_images == read_options(all[0].settings).has_images,
          "--models: an MLP and a model of images cannot share their data");
    }
    return all;
  }
};

/// One split for all of an experiment's arms, by the first one's seed. Their weights are fetched
/// too.
inline data::Dataset read_and_split(const train::Experiment& experiment,
                                    const std::vector<train::Arm>& arms) {
  const train::Settings& first = arms.at(0).settings;
  data::Dataset dataset = experiment.options().read(first.data, read_options(first));
  experiment.prepare(arms, std::ssize(dataset.members(data::Split::train)));
  accept(inspect(dataset, experiment.options().on_reading), dataset);
  train::make_splits(dataset, first.training.seed);
  print_dataset(dataset);
  return dataset;
}

/// Ends a report with the results of the run that it chose, and saves it beside that run's cases.
inline void save_with_results(report::Page& page, const train::Trial& chosen,
                              const std::filesystem::path& folder) {
  report::add_results(page, chosen.results);
  page.table("Settings", report::settings_table(chosen.settings,
                                                static_cast<bool>(chosen.results.dataset.read)));
  page.save(folder / "report.html");
  write_file(folder / "cases.html", read_file(chosen.folder / "cases.html"));
}

/// Says which of `total` runs starts.
inline auto announcer(std::size_t total) {
  return [total, started = 0](const train::Arm& arm) mutable {
    announce_run(++started, static_cast<Index>(total), arm.name);
  };
}

}  // namespace cli
