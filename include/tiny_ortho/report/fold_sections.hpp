// A cross-validation's part of a report.
#pragma once

#include <string>
#include <vector>

#include "tiny_ortho/report/marks.hpp"
#include "tiny_ortho/report/tables.hpp"
#include "tiny_ortho/train/cross_validation.hpp"

namespace tiny_ortho::report {

/// A column for each arm.
inline Rows fold_mean_table(const train::CrossValidation& all, bool is_corrected = true) {
  Rows rows{{"Mean (95% interval)"}};
  for (const train::FoldedArm& arm : all.arms) rows[0].push_back(arm.name);
  for (const auto& [name, title, field] : eval::overall_figures) {
    rows.push_back({title});
    for (const train::FoldedArm& arm : all.arms) {
      const std::vector<double> scores = arm.scores(field);
      const auto with_interval = [&](const eval::Spread& spread) {
        const auto [low, high] = is_corrected ? spread.corrected_interval() : spread.interval();
        return join_text(shown(spread.mean), " (", shown(low), " to ", shown(high), ")");
      };
      rows.back().push_back(scores.empty() ? "undefined" : with_interval(eval::Spread(scores)));
    }
  }
  return rows;
}

inline Rows t_test_table(const train::FoldedArm& first, const train::FoldedArm& second) {
  Rows rows{{"Figure", "Difference", "Independent t", "Its p", "Corrected resampled t", "Its p"}};
  for (const auto& [name, title, field] : eval::overall_figures) {
    const std::vector<double> a = first.scores(field);
    const std::vector<double> b = second.scores(field);
    if (a.empty() || b.empty()) continue;
    rows.push_back({title, shown(eval::Spread(b).mean - eval::Spread(a).mean)});
    for (const eval::TTest& test : {eval::independent_t_test(a, b), eval::corrected_t_test(a, b)})
      rows.back().insert(rows.back().end(),
                         {shown(test.t), test.p ? shown_p(*test.p) : "undefined"});
  }
  return rows;
}

namespace detail {

inline Rows fold_table(const train::FoldedArm& arm) {
  Rows rows{{"Fold", "Test samples", "Kept epoch"}};
  for (const auto& figure : eval::headline_figures) rows[0].emplace_back(figure.title);
  for (const train::Trial& fold : arm.folds) {
    const eval::Metrics& test = fold.results.test.value();
    Row row{join_text(rows.size()), join_text(std::llround(test.confusion.total())),
            join_text(fold.results.history.best().number)};
    for (const auto& figure : eval::headline_figures) row.push_back(shown(test.*figure.field));
    rows.push_back(row);
  }
  return rows;
}

inline BarChart fold_mean_chart(const train::CrossValidation& all) {
  BarChart chart{"Mean over the folds, with its 95% interval"};
  for (const auto& figure : eval::headline_figures) chart.categories.emplace_back(figure.title);
  for (const train::FoldedArm& arm : all.arms) {
    chart.series.push_back({arm.name});
    for (const auto& figure : eval::headline_figures) {
      const eval::Spread spread(arm.scores(figure.field));
      chart.series.back().bars.push_back({spread.mean, spread.corrected_interval()});
    }
  }
  return chart;
}

// A class's curve is the mean over the folds that have it.
inline LineChart mean_roc_chart(const train::FoldedArm& arm, const data::Classes& classes) {
  std::vector<eval::Scorer> scorers;
  for (const train::Trial& fold : arm.folds)
    scorers.emplace_back(fold.results.outcomes_of(data::Split::test), classes);
  LineChart chart{.x_title = "1 - specificity", .y_title = "Sensitivity", .is_roc = true};
  std::vector<std::vector<eval::Point>> of_classes;
  double all_areas = 0;
  for (Index c = 0; c < std::ssize(classes.names); ++c) {
    std::vector<std::vector<eval::Point>> curves;
    double areas = 0;
    for (const eval::Scorer& scorer : scorers) {
      if (const eval::Figure area = scorer.ranking(c).auc())
        curves.push_back(scorer.ranking(c).curve()), areas += *area;
    }
    const eval::Figure area = eval::ratio(areas, static_cast<double>(curves.size()));
    if (!area) continue;
    all_areas += *area;
    chart.series.push_back({join_text(shortened(classes.names[c], 30), ", AUC ", shown(area)),
                            of_classes.emplace_back(mean_curve(curves))});
  }
  chart.series.push_back(
      {"macro mean, AUC " + shown(eval::ratio(all_areas, static_cast<double>(of_classes.size()))),
       mean_curve(of_classes), true});
  return chart;
}

inline void add_arm(Page& page, const train::FoldedArm& arm) {
  const data::Classes& classes = arm.folds.at(0).results.dataset.classes;
  page.table(arm.name + ". Each fold's test figures", fold_table(arm));
  if (classes.names.size() > most_charted_classes) return;
  const eval::Confusion matrix = measure(arm.outcomes(), classes).confusion;
  Rows means{{"True class"}};
  for (Index truth = 0; truth < matrix.classes(); ++truth) {
    means[0].push_back("Called " + classes.names[truth]);
    means.push_back({classes.names[truth]});
    for (Index answer = 0; answer < matrix.classes(); ++answer)
      means.back().push_back(
          text::fixed(matrix.at(truth, answer) / static_cast<double>(arm.folds.size()), 1));
  }
  page.table(arm.name + ". Confusion, as the mean of the folds", means);
  page.chart(arm.name + ". Confusion, summed over the folds", svg_of(matrix, classes.names));
  page.chart(arm.name + ". Mean ROC curves", svg_of(mean_roc_chart(arm, classes)));
}

}  // namespace detail

inline void add_cross_validation(Page& page, const train::CrossValidation& all) {
  for (const std::string& name : all.diverged)
    page.warning("This run diverged, so its arm is left out: " + name);
  const train::FoldedArm& first = all.arms.at(0);
  page.paragraph(
      join_text("Each of ", first.folds.size(),
                " folds tests once, while the next picks the epoch and the rest train. The "
                "intervals come from Student's t, and allow for the folds' shared training data."));
  page.table("Test figures over the folds", fold_mean_table(all));
  page.table(
      "The same with the narrower intervals that papers often give, as if folds were independent",
      fold_mean_table(all, false));
  page.chart("Means over the folds", svg_of(detail::fold_mean_chart(all)));
  for (std::size_t i = 1; i < all.arms.size(); ++i)
    page.table(join_text(all.arms[i].name, ", against ", first.name),
               t_test_table(first, all.arms[i]));
  if (all.arms.size() > 1) {
    page.paragraph(
        "Both t-tests are two-sided. Trust the corrected one: it pairs the folds, and allows for "
        "their shared training data. "
        "Neither allows for testing several figures or arms.");
  }
  for (const train::FoldedArm& arm : all.arms) detail::add_arm(page, arm);
}

}  // namespace tiny_ortho::report
