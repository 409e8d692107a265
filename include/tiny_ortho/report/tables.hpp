// A report's tables. None holds a file's name, or anything else that could name a patient.
#pragma once

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "tiny_ortho/eval/cohort.hpp"
#include "tiny_ortho/eval/t_tests.hpp"
#include "tiny_ortho/report/page.hpp"
#include "tiny_ortho/train/record.hpp"
#include "tiny_ortho/train/results.hpp"

namespace tiny_ortho::report {

inline std::string shown(eval::Figure figure) {
  return figure ? text::fixed(*figure, 3) : "undefined";
}

/// With its 95% interval, if it has one.
inline std::string shown(const eval::Metrics& metrics, const std::string& name,
                         eval::Figure figure) {
  const auto found = metrics.intervals.find(name);
  if (!figure || found == metrics.intervals.end()) return shown(figure);
  return join_text(shown(figure), " (", shown(found->second.low), " to ", shown(found->second.high),
                   ")");
}

inline std::string shown_p(double p) { return p < 0.001 ? "< 0.001" : shown(p); }

/// Makes rows with a cell for each split that has samples.
class SplitColumns {
 public:
  explicit SplitColumns(const data::Dataset& dataset) {
    for (const data::Split split : data::all_splits) {
      if (std::vector<Index> members = dataset.members(split); !members.empty())
        members_[split] = std::move(members);
    }
  }

  /// Each cell is `cell_for(split, its samples)`.
  template <class Cell>
  Row row(std::string title, const Cell& cell_for) const {
    Row cells{std::move(title)};
    for (const auto& [split, members] : members_)
      cells.push_back(join_text(cell_for(split, members)));
    return cells;
  }

  Row header(std::string title) const {
    return row(std::move(title), [](data::Split split, const auto&) { return split; });
  }

 private:
  std::map<data::Split, std::vector<Index>> members_;
};

inline Rows count_table(const data::Dataset& dataset) {
  const SplitColumns splits(dataset);
  std::map<data::Split, std::vector<Index>> counts;
  for (const data::Split split : data::all_splits) counts[split] = dataset.class_counts(split);
  Rows rows{splits.header("Class")};
  for (std::size_t c = 0; c < dataset.classes.names.size(); ++c) {
    rows.push_back(splits.row(dataset.classes.names[c],
                              [&](data::Split split, const auto&) { return counts[split][c]; }));
  }
  rows.push_back(
      splits.row("All samples", [](data::Split, const auto& members) { return members.size(); }));
  if (dataset.knows_patients()) {
    rows.push_back(splits.row("Patients", [&](data::Split, const auto& members) {
      return eval::count_people(dataset, members);
    }));
  }
  return rows;
}

/// Of a column's numbers. Those of one or two people would give their own away.
inline std::string mean_and_deviation(const data::Dataset& dataset, const std::string& column,
                                      const std::vector<Index>& samples) {
  std::vector<double> numbers;
  for (const Index i : samples) {
    if (const auto number = text::number(dataset.samples[i].facts.at(column)))
      numbers.push_back(*number);
  }
  if (numbers.size() < 2 || eval::count_people(dataset, samples) < 3) return "too few";
  const eval::Spread spread(numbers);
  return join_text(text::fixed(spread.mean, 1), " (", text::fixed(std::sqrt(spread.variance), 1),
                   ")");
}

/// Only the header, if the dataset has no columns to describe.
inline Rows cohort_table(const data::Dataset& dataset) {
  const SplitColumns splits(dataset);
  Rows rows{splits.header("Samples")};
  std::string described;
  for (const eval::Subgroup& group : eval::subgroups(dataset)) {
    if (std::exchange(described, group.column) != group.column &&
        is_mostly_numbers(dataset, group.column)) {
      rows.push_back(
          splits.row(group.column + ", mean (SD)", [&](data::Split, const auto& members) {
            return mean_and_deviation(dataset, group.column, members);
          }));
    }
    const auto share = [&](data::Split split, const std::vector<Index>& members) {
      const Index count = std::ranges::count(group.samples, split,
                                             [&](Index i) { return dataset.samples[i].split; });
      return join_text(count, " (", (200 * count / std::ssize(members) + 1) / 2, "%)");
    };
    rows.push_back(splits.row(group.column + ": " + group.name, share));
  }
  return rows;
}

/// A row for each setting that has a value, but for lists and those that are `left_out`.
template <class AnySettings>
Rows setting_rows(AnySettings settings, const std::set<std::string>& left_out = {}) {
  Rows rows{{"Setting", "Value"}};
  const auto add = [&]<class Value>(const std::string& name, const Value& value, const char*) {
    if constexpr (!std::is_same_v<Value, std::vector<std::string>>) {
      if (!left_out.contains(name) && !join_text(value).empty())
        rows.push_back({name, join_text(value)});
    }
  };
  for_each_setting(settings, add);
  return rows;
}

/// Paths are left out, and so is what does not apply.
inline Rows settings_table(train::Settings settings, bool has_images) {
  if (train::names_a_file(settings.weights)) settings.weights = "a local file";
  if (train::names_a_file(settings.policy))
    settings.policy =
        "a local file; unless its search had this split, it may have seen the test samples";
  Row changes;
  std::set<std::string> left_out{"data"};
  if (!has_images) left_out.insert({"fit", "normalise"});
  data::Augmentation none = data::Augmentation::none();
  const std::string unchanged = "\n" + train::record_settings(none);
  train::for_each_setting(
      settings.augmentation, [&](const char* name, const auto& value, const char*) {
        left_out.insert(name);
        if (unchanged.find("\n" + train::record_line(name, value)) == std::string::npos)
          changes.push_back(join_text(name, " ", value));
      });
  Rows rows = setting_rows(settings, left_out);
  if (settings.policy == "search" && !settings.policy_search.empty())
    rows.push_back({"policy-search", text::listed(settings.policy_search)});
  if (has_images)
    rows.push_back({settings.policy.empty() ? "augmentation" : "other augmentation",
                    changes.empty() ? "none" : text::listed(changes)});
  return rows;
}

inline Rows overall_table(const std::vector<std::pair<std::string, eval::Metrics>>& columns) {
  Rows rows{{"Figure"}};
  for (const auto& [title, metrics] : columns) rows[0].push_back(title);
  for (const auto& [name, title, field] : eval::overall_figures) {
    Row row{title};
    for (const auto& [column, metrics] : columns) {
      row.push_back(metrics.undefined.contains(name) ? "undefined: " + metrics.undefined.at(name)
                                                     : shown(metrics, name, metrics.*field));
    }
    rows.push_back(row);
  }
  return rows;
}

inline Rows class_table(const eval::Metrics& metrics, const data::Classes& classes) {
  Rows rows{{"Class", "Samples"}};
  for (const auto& figure : eval::class_figures) rows[0].emplace_back(figure.title);
  for (Index c = 0; c < std::ssize(classes.names); ++c) {
    Row row{classes.names[c], join_text(std::llround(metrics.confusion.actual(c)))};
    for (const auto& [name, title, field] : eval::class_figures)
      row.push_back(shown(metrics, join_text(name, ".", c), (metrics.*field)[c]));
    rows.push_back(row);
  }
  return rows;
}

/// The model and each rater against the reference labels.
inline Rows rater_table(const std::vector<eval::Agreement>& agreements) {
  Rows rows{{"Labels by", "Samples", "Accuracy", "Macro precision", "Macro recall",
             "Macro specificity", "Macro F1"}};
  for (const auto& [first, second, m] : agreements) {
    if (first != eval::reference_name) continue;
    rows.push_back({second, join_text(std::llround(m.confusion.total())),
                    shown(m, "accuracy", m.accuracy), shown(m.macro_precision),
                    shown(m.macro_recall), shown(m.macro_specificity),
                    shown(m, "macro_f1", m.macro_f1)});
  }
  return rows;
}

inline Rows agreement_table(const std::vector<eval::Agreement>& agreements) {
  Rows rows{
      {"Between", "Samples", "Agreement", "Kappa", "Its band", "Linear kappa", "Quadratic kappa"}};
  for (const auto& [first, second, m] : agreements) {
    rows.push_back(
        {join_text(first, " and ", second), join_text(std::llround(m.confusion.total())),
         shown(m.accuracy), shown(m, "kappa", m.kappa), m.kappa ? eval::kappa_band(*m.kappa) : "",
         shown(m, "kappa_linear", m.kappa_linear), shown(m, "kappa_quadratic", m.kappa_quadratic)});
  }
  return rows;
}

inline Rows subgroup_table(const train::Results& results) {
  Rows rows{{"Group", "Samples", "Accuracy", "Macro F1", "Macro AUC"}};
  for (const eval::Subgroup& group : eval::subgroups(results.dataset)) {
    std::vector<eval::Outcome> outcomes;
    for (const Index i : group.samples) {
      if (results.dataset.samples[i].split == results.last_split())
        outcomes.push_back(results.outcomes[i]);
    }
    if (outcomes.empty()) continue;
    const eval::Metrics m = measure_with_intervals(outcomes, results.dataset.classes);
    rows.push_back({group.column + ": " + group.name, join_text(outcomes.size()),
                    shown(m, "accuracy", m.accuracy), shown(m, "macro_f1", m.macro_f1),
                    shown(m, "macro_auc", m.macro_auc)});
  }
  return rows;
}

inline Rows status_table(const train::Results& results) {
  Rows rows{{"Status", "Samples", "Accuracy"}};
  for (const Status status : {Status::ok, Status::uncertain, Status::unfamiliar}) {
    double count = 0, right = 0;
    for (const Index i : results.dataset.members(results.last_split())) {
      if (results.statuses.at(i) == status)
        ++count, right += results.outcomes[i].is_right() ? 1 : 0;
    }
    rows.push_back(
        {to_string(status), join_text(std::llround(count)), shown(eval::ratio(right, count))});
  }
  return rows;
}

inline Rows comparison_table(const std::vector<train::Trial>& trials) {
  Rows rows{{"Run", "Million parameters", "Million multiply-adds", "Kept epoch",
             "Validation accuracy", "Test accuracy"}};
  for (const auto& [name, settings, results, folder] : trials) {
    const eval::Metrics test = results.test.value_or(eval::Metrics());
    rows.push_back({name, text::fixed(static_cast<double>(results.parameters) / 1e6, 2),
                    text::fixed(static_cast<double>(results.multiply_adds) / 1e6, 0),
                    join_text(results.history.best().number),
                    shown(results.validation.value_or(eval::Metrics()).accuracy),
                    shown(test, "accuracy", test.accuracy)});
  }
  return rows;
}

inline Rows macro_table(const std::vector<train::Trial>& trials) {
  Rows rows{{"Run", "Precision", "Recall", "Specificity", "F1", "Macro AUC", "Micro AUC"}};
  for (const train::Trial& trial : trials) {
    const eval::Metrics m = trial.results.test.value_or(eval::Metrics());
    rows.push_back({trial.name, shown(m.macro_precision), shown(m.macro_recall),
                    shown(m.macro_specificity), shown(m.macro_f1), shown(m.macro_auc),
                    shown(m.micro_auc)});
  }
  return rows;
}

inline Rows mcnemar_table(const std::vector<train::Trial>& trials, const train::Trial& chosen) {
  Rows rows{{"Other run", "Only the chosen run right", "Only the other right", "Exact p",
             "Holm's corrected p"}};
  for (const auto& [other, test, corrected_p] : contests(trials, chosen)) {
    rows.push_back({other->name, join_text(test.only_first), join_text(test.only_second),
                    shown_p(test.p()), shown_p(corrected_p)});
  }
  return rows;
}

/// A row for each run, with its recall of each class on the last split.
inline Rows recall_table(const std::vector<train::Trial>& trials) {
  Rows rows{{"Run"}};
  const data::Classes& classes = trials.at(0).results.dataset.classes;
  rows[0].insert(rows[0].end(), classes.names.begin(), classes.names.end());
  for (const train::Trial& trial : trials) {
    rows.push_back({trial.name});
    for (const eval::Figure recall :
         measure(trial.results.outcomes_of(trial.results.last_split()), classes).class_recall)
      rows.back().push_back(shown(recall));
  }
  return rows;
}

/// Adds a column, whose cells are found by each row's first.
inline Rows with_column(Rows rows, const std::string& title,
                        const std::map<std::string, std::string>& cells) {
  for (Row& row : rows)
    row.push_back(&row == rows.data() ? title : cells.contains(row[0]) ? cells.at(row[0]) : "");
  return rows;
}

}  // namespace tiny_ortho::report
