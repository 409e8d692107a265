#include "study.hpp"

#include <fmt/core.h>

#include "console.hpp"
#include "flags.hpp"
#include "progress.hpp"
#include "tiny_ortho/data/inspect.hpp"

namespace studies {
namespace {

// The user's choices alone, checked.
train::Settings own_settings(const Request& request) {
  return cli::checking_usage([&] {
    for (const std::string& name : request.models) models::find(name);
    return train::settings_from(Choices{{"model", "resnet18"}, {"data", "phantoms"}} |
                                request.choices);
  });
}

std::string config_of(const Paper& paper, const Request& request) {
  return join_text(train::config_toml(request.choices, paper.program),
                   request.models.empty() ? "" : train::record_line("models", request.models),
                   request.detector.empty() ? "" : train::record_line("detector", request.detector),
                   request.spacing.empty() ? "" : train::record_line("spacing", request.spacing),
                   request.trials > 0 ? train::record_line("trials", request.trials) : "",
                   request.folds > 0 ? train::record_line("folds", request.folds) : "",
                   request.quick ? "quick = true\n" : "",
                   request.as_published ? "as-published = true\n" : "");
}

train::RunOptions options_for(Device device, const Request& request, data::FittedCache* cache) {
  train::RunOptions options = cli::console_options(device, request, true);
  options.cache = cache;
  return options;
}

}  // namespace

Study::Study(const Paper& paper, const Request& request, Device device)
    : report(paper.title, !request.choices.contains("data")),
      cases(report::cases_page(paper.title, !request.choices.contains("data"))),
      request_(request),
      data_(request.choices.contains("data") ? request.choices.at("data") : ""),
      seed_(own_settings(request).training.seed),
      options_(options_for(device, request, paper.has_searches ? &cache_ : nullptr)),
      experiment_(request.out, config_of(paper, request), options_) {
  if (data_.empty()) fmt::print(stderr, "No data was given, so this run uses synthetic phantoms\n");
  if (request.quick)
    report.warning(
        "This is a quick run, with small models, few images and no pretraining. It shows the "
        "method, and not what the method can reach.");
  if (request.as_published)
    report.warning(join_text(
        "This run follows the paper even where that leaks, so its figures may be too good: ",
        paper.flaw, "."));
  report.paragraph(join_text("The protocol is that of ", paper.citation,
                             ". Figures marked as published are that paper's, from its own "
                             "patients, and were not computed here."));
  if (!request.as_published)
    report.paragraph(
        join_text("It departs from the paper where that leaks. There, ", paper.flaw, "."));
}

data::ReadOptions Study::read_options() const {
  return train::read_options(own_settings(request_));
}

Choices Study::detector_choices(const Choices& quick) const {
  Choices choices = (is_quick() ? quick : Choices()) | Choices{{"data", "phantoms"}};
  for (const char* shared : {"data", "seed", "precision"}) {
    if (request_.choices.contains(shared)) choices[shared] = request_.choices.at(shared);
  }
  if (!request_.spacing.empty()) choices["spacing"] = request_.spacing;
  return choices | train::parse_choices(request_.detector);
}

Names Study::models(const Names& published, const Names& small) const {
  return !request_.models.empty() ? request_.models : is_quick() ? small : published;
}

Names Study::tried(const std::string& setting, const Names& published, const Names& few) const {
  if (request_.choices.contains(setting)) return {request_.choices.at(setting)};
  return is_quick() && !few.empty() ? few : published;
}

data::Dataset Study::load(const std::filesystem::path& path,
                          const std::function<data::Dataset()>& phantoms) const {
  data::Dataset dataset = path.empty() ? phantoms() : options_.read(path, read_options());
  if (is_quick() && !path.empty())
    dataset = thinned(dataset, 500 / std::ssize(dataset.classes.names), seed_);
  accept(inspect(dataset, options_.on_reading), dataset);
  return dataset;
}

Arm Study::arm(const std::string& name, const std::string& model, const data::Dataset& dataset,
               const Choices& recipe, const Choices& quick, const Choices& own) const {
  const Choices from_scratch{{"weights", "none"},    {"optimizer", "adamw"}, {"lr", "0.002"},
                             {"schedule", "cosine"}, {"warmup", "0.1"},      {"clip", "1"}};
  Choices choices = Choices{{"model", model}, {"data", "phantoms"}} | plain_training | recipe |
                    (is_quick() ? from_scratch | quick : Choices()) | request_.choices | own;
  const std::string weights =
      choices.contains("weights") ? choices.at("weights") : models::find(model).default_weights;
  if (weights == "none") choices["trainable"] = "all";
  return {name, cli::checking_usage([&] { return train::settings_from(choices); }), dataset};
}

void Study::plan(const std::vector<std::vector<Arm>>& stages, const char* more_time) {
  std::vector<Arm> all;
  for (const std::vector<Arm>& stage : stages) all.insert(all.end(), stage.begin(), stage.end());
  planned_ = std::ssize(all);
  if (!is_quick()) {
    fmt::print(stderr, "Estimated time: about {}, for {} runs{}. --resume goes on after a stop\n",
               cli::duration_text(estimate_seconds(all, options_.device)), planned_, more_time);
  }
  cli::print_dataset(all.at(0).dataset);
  experiment_.prepare(all, std::ssize(all.at(0).dataset.samples));
}

std::vector<std::optional<Trial>> Study::run_all(const std::vector<Arm>& arms, bool records_test) {
  return experiment_.run_all(
      arms, [&](const Arm& arm) { cli::announce_run(++started_, planned_, arm.name); },
      records_test);
}

std::vector<Trial> Study::run(const std::vector<Arm>& arms, bool records_test) {
  std::vector<std::optional<Trial>> all = run_all(arms, records_test);
  std::vector<Trial> trials;
  for (std::size_t i = 0; i < arms.size(); ++i) {
    if (all[i]) {
      trials.push_back(std::move(*all[i]));
    } else {
      fmt::print(stderr, "{} diverged, and is left out\n", arms[i].name);
      report.warning("This run diverged, and is left out: " + arms[i].name);
    }
  }
  return trials;
}

void Study::present(const Trial& trial, const std::string& subject) {
  if (!leads()) return;
  report::add_results(report, trial.results, subject);
  report.table(subject + ". Settings", report::settings_table(trial.settings, true));
  const Classifier classifier = Classifier::load(trial.folder);
  classifier.model().to(options_.device);
  report::add_cases(cases, classifier, trial.results, subject);
  fmt::print("{}\n", subject);
  cli::print_results(trial.results);
}

void Study::finish(const std::vector<Trial>& trials, const Trial& chosen) {
  if (!leads()) return;
  report.save(folder() / "report.html");
  cases.save(folder() / "cases.html");
  experiment_.finish(trials, chosen);
  if (data_.empty())
    fmt::print("These images are synthetic, so the figures say nothing about patients.\n");
  fmt::print("Open {}\n", (folder() / "report.html").string());
}

int run_study(int argc, char** argv, const Paper& paper, void (*protocol)(Study&)) {
  Request request;
  const auto describe = [&](const cli::Command& program, cli::Hardware& hardware) {
    program.destination(request, "the runs and the report");
    program.flag("--quick", request.quick,
                 "Small models and few images: a few minutes, and no download");
    program.flag("--as-published", request.as_published,
                 join_text("Follow the paper even where it leaks: ", paper.flaw));
    if (paper.has_detector) {
      program.option("--spacing", request.spacing,
                     "Millimetres for each pixel, if no table or DICOM file gives them");
      program.list("--detector", request.detector,
                   "Settings of `tiny-ortho landmarks train`, as NAME=VALUE,...; the other flags "
                   "are the MLP's",
                   ',');
    } else {
      program.list("--models", request.models, "These in place of the paper's, as A,B,C", ',');
    }
    if (paper.has_searches) {
      program.count("--trials", request.trials, 1, "This many in place of the paper's");
      program.count("--folds", request.folds, 3, "This many in place of the paper's");
    }
    program.settings(request.choices, {"model"});
    program.hardware(hardware);
    return [&] {
      Study study(paper, request, hardware.device);
      protocol(study);
    };
  };
  return cli::run_program(argc, argv, paper.program,
                          join_text(paper.title, ", after ", paper.citation,
                                    ". With no data, it runs on synthetic phantoms. A setting "
                                    "given here replaces the paper's."),
                          join_text(paper.program, " --quick --out trial\n  ", paper.program,
                                    " labels.csv --out study"),
                          describe);
}

}  // namespace studies
