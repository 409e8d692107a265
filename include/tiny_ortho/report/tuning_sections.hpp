// A search over settings, as part of a report.
#pragma once

#include <algorithm>
#include <numeric>
#include <string>
#include <vector>

#include "tiny_ortho/report/marks.hpp"
#include "tiny_ortho/report/tables.hpp"
#include "tiny_ortho/train/tune.hpp"

namespace tiny_ortho::report {

/// The best first, and those that failed last.
inline std::vector<Index> ranked_trials(const train::Tuning& tuning) {
  std::vector<Index> order(tuning.records.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](Index i) {
    const train::TrialRecord& record = tuning.records[i];
    return record.fate == train::TrialRecord::Fate::failed
               ? std::pair(HUGE_VAL, HUGE_VAL)
               : record.history.badness(record.history.best());
  });
  return order;
}

inline Rows trial_table(const train::Tuning& tuning, const train::Variations& space) {
  Rows rows{{"Trial"}};
  for (const train::Variation& variation : space) rows[0].push_back(variation.setting());
  rows[0].insert(rows[0].end(), {"Status", "Epochs", "Loss"});
  for (const auto& figure : eval::headline_figures) rows[0].emplace_back(figure.title);
  for (const Index i : ranked_trials(tuning)) {
    const train::TrialRecord& record = tuning.records[i];
    Row& row = rows.emplace_back(Row{join_text(i + 1)});
    for (const train::Variation& variation : space)
      row.push_back(variation.shown(tuning.candidates[i].varied.at(variation.setting())));
    row.insert(row.end(), {to_string(record.fate), join_text(record.history.epochs.size())});
    if (record.fate != train::TrialRecord::Fate::failed) {
      row.push_back(shown(record.history.best().validation.loss));
      for (const auto& figure : eval::headline_figures)
        row.push_back(shown(record.validation.at(figure.name)));
    }
    row.resize(rows[0].size());
  }
  return rows;
}

namespace detail {

template <class Height>
DotChart trial_dots(const train::Tuning& tuning, const train::Variation& variation,
                    const std::string& title, const Height& height_of) {
  DotChart chart{variation.setting(),
                 title,
                 {{"ran to its end", {}}, {"stopped early by ASHA", {}}},
                 variation.is_logarithmic()};
  const std::vector<std::string> values = variation.values();
  for (const std::string& value : variation.is_range() ? std::vector<std::string>() : values)
    chart.categories.push_back(variation.shown(value));
  for (std::size_t i = 0; i < tuning.records.size(); ++i) {
    const train::TrialRecord& record = tuning.records[i];
    if (record.fate == train::TrialRecord::Fate::failed) continue;
    const std::string& value = tuning.candidates[i].varied.at(variation.setting());
    const double x = variation.is_range()
                         ? text::number(value).value_or(0)
                         : static_cast<double>(std::ranges::find(values, value) - values.begin());
    chart.series[record.fate == train::TrialRecord::Fate::stopped ? 1 : 0].points.push_back(
        {x, height_of(record)});
  }
  if (chart.series[1].points.empty()) chart.series.pop_back();
  return chart;
}

inline LineChart best_curves(const train::Tuning& tuning) {
  LineChart chart{.x_title = "Epoch", .y_title = "Validation loss", .is_zoomed = true};
  for (const Index i : ranked_trials(tuning)) {
    if (chart.series.size() == 7 || tuning.records[i].fate == train::TrialRecord::Fate::failed)
      break;
    chart.series.push_back({join_text("trial ", i + 1), {}});
    for (const train::Epoch& epoch : tuning.records[i].history.epochs)
      chart.series.back().points.push_back(
          {static_cast<double>(epoch.number), epoch.validation.loss});
  }
  return chart;
}

}  // namespace detail

/// Each figure against each setting. They are those on validation, unless the trials were scored on
/// test.
inline void add_tuning(Page& page, const train::Tuning& tuning, const train::Variations& space) {
  page.paragraph(join_text(tuning.records.size(), " trials trained for ", tuning.epochs(),
                           " epochs in all. Trial ", tuning.best + 1, " had the best validation ",
                           tuning.winner.settings.training.keep, ": ",
                           name_of(tuning.candidates[tuning.best].varied, space),
                           ". Each trial's figures are those of its best epoch, so one that was "
                           "stopped early looks worse than it might have become."));
  page.table("Trials, best first, on validation", trial_table(tuning, space));
  page.chart("The best trials in each epoch", svg_of(detail::best_curves(tuning)));
  const bool on_test = !tuning.records[tuning.best].test.empty();
  for (const train::Variation& variation : space) {
    const auto add = [&](const std::string& title, const auto& height_of) {
      page.chart(join_text(title, " against ", variation.setting()),
                 svg_of(detail::trial_dots(tuning, variation, title, height_of)));
    };
    add("Loss, validation",
        [](const train::TrialRecord& record) { return record.history.best().validation.loss; });
    for (const auto& figure : eval::headline_figures) {
      add(join_text(figure.title, on_test ? ", test" : ", validation"),
          [&](const train::TrialRecord& record) {
            return (on_test ? record.test : record.validation).at(figure.name);
          });
    }
  }
}

}  // namespace tiny_ortho::report
