#pragma once

#include <string>
#include <vector>

#include <nlohmann/json.hpp>

#include "tiny_ortho/train/cross_validation.hpp"

namespace tiny_ortho::train {

TINY_ORTHO_API std::string metrics_json(const CrossValidation& all) {
  using Json = nlohmann::ordered_json;
  const auto json_of = [](const eval::TTest& test) {
    return Json{{"t", test.t ? Json(*test.t) : Json()},
                {"freedom", test.freedom},
                {"p", test.p ? Json(*test.p) : Json()}};
  };
  const FoldedArm& first = all.arms.at(0);
  const data::Dataset& dataset = first.folds.at(0).results.dataset;
  Json file{{"classes", dataset.classes.names},
            {"folds", first.folds.size()},
            {"synthetic", dataset.is_synthetic},
            {"diverged", all.diverged}};
  for (const FoldedArm& arm : all.arms) {
    Json entry{{"name", arm.name}};
    for (const auto& [name, title, field] : eval::overall_figures) {
      const std::vector<double> scores = arm.scores(field);
      Json& figure = entry[name];
      if (scores.empty()) continue;
      const eval::Spread spread(scores);
      figure = {{"folds", scores},
                {"mean", spread.mean},
                {"interval", {spread.interval().low, spread.interval().high}},
                {"corrected_interval",
                 {spread.corrected_interval().low, spread.corrected_interval().high}}};
      const std::vector<double> others = first.scores(field);
      if (&arm == &first || others.empty()) continue;
      figure["t_test"] = json_of(eval::independent_t_test(others, scores));
      figure["corrected_t_test"] = json_of(eval::corrected_t_test(others, scores));
    }
    entry["confusion"] = measure(arm.outcomes(), dataset.classes).confusion.rows();
    file["arms"].push_back(entry);
  }
  return file.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace tiny_ortho::train
