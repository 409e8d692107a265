#pragma once

#include <string>
#include <vector>

#include <nlohmann/json.hpp>

#include "tiny_ortho/core/text.hpp"
#include "tiny_ortho/eval/statistics.hpp"
#include "tiny_ortho/train/results.hpp"

namespace tiny_ortho::train {
namespace detail {

using nlohmann::json;

inline json json_of(const eval::Figure& figure) { return figure ? json(*figure) : json(nullptr); }

inline json json_of(const std::optional<eval::Metrics>& metrics) {
  if (!metrics) return nullptr;
  json object;
  for (const auto& [name, title, field] : eval::overall_figures)
    object[name] = json_of((*metrics).*field);
  for (const auto& [name, title, field] : eval::class_figures) {
    for (const eval::Figure& figure : (*metrics).*field) object[name].push_back(json_of(figure));
  }
  object["confusion"] = metrics->confusion.rows();
  object["undefined"] = metrics->undefined;
  object["intervals"] = json::object();
  for (const auto& [name, interval] : metrics->intervals)
    object["intervals"][name] = {interval.low, interval.high};
  return object;
}

inline json json_of(const Results& results) {
  json object = {{"classes", results.dataset.classes.names},
                 {"validation", json_of(results.validation)},
                 {"test", json_of(results.test)},
                 {"temperature", results.temperature},
                 {"synthetic", results.dataset.is_synthetic}};
  if (!results.history.epochs.empty()) object["best_epoch"] = results.history.best().number;
  for (const auto& [first, second, metrics] : results.agreements) {
    object["agreement"].push_back({{"between", json::array({first, second})},
                                   {"split", to_string(results.last_split())},
                                   {"samples", std::llround(metrics.confusion.total())},
                                   {"agreement", json_of(metrics.accuracy)},
                                   {"kappa", json_of(metrics.kappa)},
                                   {"kappa_linear", json_of(metrics.kappa_linear)},
                                   {"kappa_quadratic", json_of(metrics.kappa_quadratic)}});
  }
  return object;
}

inline std::string as_text(const json& object) {
  return object.dump(2, ' ', false, json::error_handler_t::replace) + "\n";
}

}  // namespace detail

TINY_ORTHO_API std::vector<Contest> contests(const std::vector<Trial>& trials,
                                             const Trial& chosen) {
  const data::Split split = chosen.results.last_split();
  std::vector<Contest> found;
  std::vector<double> p;
  for (const Trial& trial : trials) {
    if (trial.folder == chosen.folder) continue;
    found.push_back(
        {&trial, {chosen.results.outcomes_of(split), trial.results.outcomes_of(split)}, 1});
    p.push_back(found.back().test.p());
  }
  p = eval::holm(p);
  for (std::size_t i = 0; i < p.size(); ++i) found[i].corrected_p = p[i];
  return found;
}

TINY_ORTHO_API void measure_outcomes(Results& results) {
  for (const data::Split split : {data::Split::validation, data::Split::test}) {
    const std::vector<eval::Outcome> outcomes = results.outcomes_of(split);
    if (!outcomes.empty())
      (split == data::Split::test ? results.test : results.validation) =
          measure_with_intervals(outcomes, results.dataset.classes);
  }
  results.agreements = agreements(results.dataset, results.outcomes, results.last_split());
}

TINY_ORTHO_API std::string pack(const Results& results) {
  nlohmann::json packed{
      {"history", history_csv(results.history)},    {"statuses", results.statuses},
      {"test_accuracies", results.test_accuracies}, {"temperature", results.temperature},
      {"parameters", results.parameters},           {"multiply_adds", results.multiply_adds}};
  for (std::size_t i = 0; i < results.outcomes.size(); ++i) {
    packed["splits"].push_back(results.dataset.samples[i].split);
    packed["probabilities"].push_back(results.outcomes[i].probabilities);
  }
  return packed.dump();
}

TINY_ORTHO_API Results unpack(const std::string& packed, data::Dataset dataset,
                              Criterion criterion) {
  const nlohmann::json fields = nlohmann::json::parse(packed);
  require(fields.at("splits").size() == dataset.samples.size(),
          "the ranks do not see the same data: one has ", fields.at("splits").size(),
          " samples, and another ", dataset.samples.size());
  Results results;
  for (std::string& name : dataset.classes.names) name = as_utf8(name);
  for (data::Sample& sample : dataset.samples) {
    sample.split = fields.at("splits").at(results.outcomes.size());
    results.outcomes.push_back(
        {sample.label, fields.at("probabilities").at(results.outcomes.size()), sample.group});
  }
  results.dataset = std::move(dataset);
  results.history = {criterion, parse_history_csv(fields.at("history"))};
  fields.at("statuses").get_to(results.statuses);
  fields.at("test_accuracies").get_to(results.test_accuracies);
  results.temperature = fields.at("temperature");
  results.parameters = fields.at("parameters");
  results.multiply_adds = fields.at("multiply_adds");
  measure_outcomes(results);
  return results;
}

TINY_ORTHO_API std::string as_utf8(const std::string& name) {
  return nlohmann::json::parse(detail::as_text(name));
}

TINY_ORTHO_API std::string history_csv(const History& history) {
  std::string table = "epoch,lr,train_loss,train_accuracy,validation_loss,validation_accuracy\n";
  for (const auto& [number, lr, training, validation] : history.epochs) {
    table += join_text(number, ",", lr, ",", training.loss, ",", training.accuracy, ",",
                       validation.loss, ",", validation.accuracy, "\n");
  }
  return table;
}

TINY_ORTHO_API std::vector<Epoch> parse_history_csv(const std::string& table) {
  std::vector<Epoch> epochs;
  for (const std::string& line : text::split(table, '\n')) {
    std::vector<double> x;
    for (const std::string& cell : text::split(line, ',')) {
      if (const std::optional<double> number = text::number(cell)) x.push_back(*number);
    }
    if (x.size() == 6) epochs.push_back({std::ssize(epochs) + 1, x[1], {x[2], x[3]}, {x[4], x[5]}});
  }
  return epochs;
}

TINY_ORTHO_API std::string predictions_header(const data::Classes& classes) {
  std::string line = "file,split,label,prediction";
  for (const std::string& name : classes.names) line += "," + text::csv_cell("p_" + name);
  return line + "\n";
}

TINY_ORTHO_API std::string prediction_row(const Results& results, Index sample) {
  using text::csv_cell;
  const std::vector<std::string>& names = results.dataset.classes.names;
  const data::Sample& own = results.dataset.samples.at(sample);
  const eval::Outcome& outcome = results.outcomes.at(sample);
  std::string line =
      join_text(csv_cell(own.file, "./"), ",", own.split, ",", csv_cell(names.at(own.label)), ",",
                csv_cell(names.at(outcome.prediction())));
  for (const double probability : outcome.probabilities) line += join_text(",", probability);
  return line + "\n";
}

TINY_ORTHO_API std::string predictions_csv(const Results& results) {
  std::string table = predictions_header(results.dataset.classes);
  for (Index i = 0; i < std::ssize(results.outcomes); ++i) table += prediction_row(results, i);
  return table;
}

TINY_ORTHO_API std::string metrics_json(const Results& results) {
  return detail::as_text(detail::json_of(results));
}

TINY_ORTHO_API std::string comparison_json(const std::vector<Trial>& trials, const Trial& chosen) {
  nlohmann::json object = detail::json_of(chosen.results);
  object["chosen"] = chosen.name;
  for (const Trial& trial : trials) {
    object["runs"].push_back(
        {{"name", trial.name},
         {"folder", (trial.folder.parent_path().filename() / trial.folder.filename()).string()},
         {"validation", detail::json_of(trial.results.validation)},
         {"test", detail::json_of(trial.results.test)}});
  }
  for (const auto& [other, test, corrected_p] : contests(trials, chosen)) {
    object["mcnemar"].push_back({{"against", other->name},
                                 {"only_chosen_right", test.only_first},
                                 {"only_other_right", test.only_second},
                                 {"p", test.p()},
                                 {"corrected_p", corrected_p}});
  }
  return detail::as_text(object);
}

}  // namespace tiny_ortho::train
