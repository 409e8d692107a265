#pragma once

#include <string>
#include <string_view>

#include <nlohmann/json.hpp>

#include "tiny_ortho/train/results.hpp"

namespace tiny_ortho::train {
namespace detail {

// A spreadsheet runs a cell that starts like a formula, quoted or not. `guard` goes in front of
// one.
inline std::string csv_text(std::string text, std::string_view guard = "'") {
  const bool is_number = text.find_first_not_of("0123456789.", 1) == std::string::npos &&
                         text.size() > 1 && text.starts_with('-');
  if (text.find_first_of("=+-@\t\r") == 0 && !is_number) text.insert(0, guard);
  if (text.find_first_of(",;\"\t\r\n") == std::string::npos) return text;
  std::string quoted = "\"";
  for (const char c : text) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

inline nlohmann::json json_of(const eval::Figure& figure) {
  return figure ? nlohmann::json(*figure) : nlohmann::json(nullptr);
}

inline nlohmann::json json_of(const eval::Metrics& metrics) {
  nlohmann::json object;
  object["accuracy"] = json_of(metrics.accuracy);
  object["macro_f1"] = json_of(metrics.macro_f1);
  object["macro_auc"] = json_of(metrics.macro_auc);
  for (const eval::Figure& area : metrics.class_auc) object["class_auc"].push_back(json_of(area));
  object["kappa"] = json_of(metrics.kappa);
  object["kappa_linear"] = json_of(metrics.kappa_linear);
  object["kappa_quadratic"] = json_of(metrics.kappa_quadratic);
  object["confusion"] = metrics.confusion.rows();
  object["undefined"] = metrics.undefined;
  return object;
}

}  // namespace detail

TINY_ORTHO_API std::string as_utf8(const std::string& name) {
  using Json = nlohmann::json;
  return Json::parse(Json(name).dump(-1, ' ', false, Json::error_handler_t::replace));
}

TINY_ORTHO_API std::string history_csv(const History& history) {
  std::string table = "epoch,lr,train_loss,train_accuracy,validation_loss,validation_accuracy\n";
  for (const auto& [number, lr, training, validation] : history.epochs) {
    table += join_text(number, ",", lr, ",", training.loss, ",", training.accuracy, ",",
                       validation.loss, ",", validation.accuracy, "\n");
  }
  return table;
}

TINY_ORTHO_API std::string predictions_csv(const data::Dataset& dataset, const Results& results) {
  using detail::csv_text;
  const std::vector<std::string>& names = dataset.classes.names;
  std::string table = "file,split,label,prediction";
  for (const std::string& name : names) table += "," + csv_text("p_" + name);
  table += "\n";
  for (std::size_t i = 0; i < dataset.samples.size(); ++i) {
    const data::Sample& sample = dataset.samples[i];
    const eval::Outcome& outcome = results.outcomes.at(i);
    table +=
        join_text(csv_text(sample.file, "./"), ",", sample.split, ",",
                  csv_text(names.at(sample.label)), ",", csv_text(names.at(outcome.prediction())));
    for (const double probability : outcome.probabilities) table += join_text(",", probability);
    table += "\n";
  }
  return table;
}

TINY_ORTHO_API std::string metrics_json(const data::Classes& classes, const Results& results) {
  nlohmann::json object;
  object["classes"] = classes.names;
  object["best_epoch"] = results.history.best().number;
  object["validation"] = detail::json_of(results.validation);
  object["test"] = results.test ? detail::json_of(*results.test) : nlohmann::json(nullptr);
  return object.dump(2, ' ', false, nlohmann::json::error_handler_t::replace) + "\n";
}

}  // namespace tiny_ortho::train
