#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "tiny_ortho/eval/grad_cam.hpp"
#include "tiny_ortho/report/charts.hpp"
#include "tiny_ortho/report/sections.hpp"
#include "tiny_ortho/report/tables.hpp"

namespace tiny_ortho::report {
namespace detail {

inline std::string about(const std::string& subject, const std::string& caption) {
  return subject.empty() ? caption : join_text(subject, ". ", caption);
}

inline void add_if_any(Page& page, const std::string& caption, const Rows& rows) {
  if (rows.size() > 1) page.table(caption, rows);
}

inline void add_case(Page& page, const Classifier& classifier, const train::Results& results,
                     Index i) {
  const eval::Outcome& outcome = results.outcomes[i];
  const std::vector<std::string>& names = results.dataset.classes.names;
  const std::string caption =
      join_text(train::as_utf8(results.dataset.samples[i].file), ": is ", names[outcome.label],
                ", called ", names[outcome.prediction()], " (",
                text::fixed(outcome.probabilities[outcome.prediction()], 2), ")");
  if (!classifier.grad_cam_layer().is_named()) return page.paragraph(caption);
  const eval::Explanation explanation =
      eval::explain(classifier, results.dataset.picture(i), outcome.prediction());
  page.pictures(caption, {explanation.seen, explanation.picture()});
}

}  // namespace detail

TINY_ORTHO_API void add_data(Page& page, const data::Dataset& dataset, const std::string& subject) {
  page.table(detail::about(subject, "Samples in each class and split"), count_table(dataset));
  if (!dataset.knows_patients() && !dataset.is_synthetic) {
    page.paragraph(
        "The data names no patients. If one has several samples in two splits, the test figures "
        "are too good.");
  }
  detail::add_if_any(page, detail::about(subject, "Cohort"), cohort_table(dataset));
}

TINY_ORTHO_API void add_curves(Page& page, const train::History& history,
                               const std::string& subject) {
  for (const auto& [title, field] :
       {std::pair("Loss", &train::Score::loss), {"Accuracy", &train::Score::accuracy}}) {
    LineChart chart{"Epoch", title, {{"train", {}}, {"validation", {}}}, history.best().number};
    for (const train::Epoch& epoch : history.epochs) {
      chart.series[0].points.push_back({static_cast<double>(epoch.number), epoch.training.*field});
      chart.series[1].points.push_back(
          {static_cast<double>(epoch.number), epoch.validation.*field});
    }
    page.chart(detail::about(subject, join_text(title, " in each epoch")), svg_of(chart));
  }
}

TINY_ORTHO_API void add_confusion(Page& page, const train::Results& results, data::Split split,
                                  const std::string& subject) {
  const data::Classes& classes = results.dataset.classes;
  const std::vector<eval::Outcome> outcomes = results.outcomes_of(split);
  if (outcomes.empty() || classes.names.size() > detail::most_charted_classes) return;
  page.chart(detail::about(subject, join_text("Confusion matrix, ", split)),
             svg_of(measure(outcomes, classes).confusion, classes.names));
}

TINY_ORTHO_API void add_roc(Page& page, const std::vector<eval::Outcome>& outcomes,
                            const data::Classes& classes, const std::string& caption) {
  const eval::Scorer scorer(outcomes, classes);
  const eval::Metrics metrics = scorer.measure();
  LineChart chart{.x_title = "1 - specificity", .y_title = "Sensitivity", .is_roc = true};
  const auto add = [&](const std::string& name, eval::Figure area,
                       const std::vector<eval::Point>& curve, bool is_summary) {
    chart.series.push_back(
        {join_text(detail::shortened(name, 30), ", AUC ", shown(area)), curve, is_summary});
  };
  std::vector<std::vector<eval::Point>> curves;
  for (Index c = 0; c < std::ssize(classes.names); ++c) {
    curves.push_back(scorer.ranking(c).curve());
    if (classes.names.size() <= detail::most_charted_classes)
      add(classes.names[c], metrics.class_auc[c], curves.back(), false);
  }
  add("macro mean", metrics.macro_auc, mean_curve(curves), true);
  add("micro mean", metrics.micro_auc, scorer.pooled().curve(), true);
  page.chart(caption, svg_of(chart));
}

TINY_ORTHO_API void add_results(Page& page, const train::Results& results,
                                const std::string& subject) {
  const auto caption = [&](const auto&... words) {
    return detail::about(subject, join_text(words...));
  };
  const data::Dataset& dataset = results.dataset;
  const data::Split split = results.last_split();
  std::vector<std::pair<std::string, eval::Metrics>> columns;
  if (results.validation) columns.emplace_back("validation", *results.validation);
  if (results.test) columns.emplace_back("test", *results.test);

  page.table(caption("Overall figures"), overall_table(columns));
  page.paragraph(
      join_text("In brackets are 95% intervals from 1000 bootstrap resamples of ",
                dataset.knows_patients() ? "patients" : "samples",
                ". A single patient gives none. An accuracy, or a class's precision, recall "
                "or specificity, of 0 or 1 has an exact interval. Any other figure that the "
                "resamples do not vary, as at a perfect score, has none.",
                results.validation ? " The validation figures are too good, since they chose the "
                                     "epoch and calibrated the probabilities."
                                   : ""));
  page.table(caption("Each class, ", split), class_table(columns.back().second, dataset.classes));
  if (!results.history.epochs.empty()) add_curves(page, results.history, subject);
  add_roc(page, results.outcomes_of(split), dataset.classes, caption("ROC curves, ", split));
  for (const data::Split each : data::all_splits) add_confusion(page, results, each, subject);
  if (!results.statuses.empty())
    page.table(caption("Status of the predictions, ", split), status_table(results));
  detail::add_if_any(page, caption("Model and raters against the reference, ", split),
                     rater_table(results.agreements));
  detail::add_if_any(page, caption("Agreement, ", split), agreement_table(results.agreements));
  detail::add_if_any(page, caption("Results in each group, ", split), subgroup_table(results));
}

TINY_ORTHO_API void add_comparison(Page& page, const std::vector<train::Trial>& trials,
                                   const train::Trial& chosen, const std::string& subject,
                                   const std::map<std::string, std::string>& published_accuracies) {
  Rows rows = comparison_table(trials);
  for (const auto& [name, accuracy] : published_accuracies) {
    if (std::ranges::count(trials, name, &train::Trial::name) == 0)
      rows.push_back({name, "", "", "", "not run", "not run"});
  }
  page.table(detail::about(subject, "Runs"),
             published_accuracies.empty()
                 ? rows
                 : with_column(rows, "Published accuracy", published_accuracies));
  page.table(detail::about(subject, "Macro figures of each run, test"), macro_table(trials));
  detail::add_if_any(page,
                     detail::about(subject, join_text("The chosen run, ", chosen.name,
                                                      ", against the others (McNemar)")),
                     mcnemar_table(trials, chosen));
  if (chosen.results.dataset.knows_patients() && trials.size() > 1) {
    page.paragraph(
        "McNemar's p takes each patient's samples together, since they are not independent.");
  }
}

TINY_ORTHO_API void add_test_curves(Page& page, const std::vector<train::Trial>& trials) {
  LineChart chart{"Epoch", "Test accuracy"};
  for (const train::Trial& trial : trials) {
    Series series{trial.name, {}};
    for (const double accuracy : trial.results.test_accuracies)
      series.points.push_back({static_cast<double>(series.points.size() + 1), accuracy});
    if (!series.points.empty()) chart.series.push_back(series);
  }
  page.chart("Test accuracy in each epoch, which chose nothing", svg_of(chart));
}

TINY_ORTHO_API Page cases_page(const std::string& title, bool is_synthetic) {
  Page page(title + ": cases", is_synthetic);
  if (!is_synthetic)
    page.warning("This page shows patients' images and file names. Do not share it.");
  return page;
}

TINY_ORTHO_API void add_cases(Page& page, const Classifier& classifier,
                              const train::Results& results, const std::string& subject) {
  constexpr Index most_mistakes = 12;
  constexpr Index right_per_class = 2;
  std::vector<Index> samples = results.dataset.members(results.last_split());
  std::ranges::stable_sort(samples, {}, [&](Index i) {
    return results.outcomes[i].probabilities[results.outcomes[i].label];
  });

  page.heading(detail::about(subject, join_text("The worst mistakes, ", results.last_split())));
  if (classifier.grad_cam_layer().is_named())
    page.paragraph(
        "Beside each image is its Grad-CAM map for the predicted class, from blue for the least "
        "evidence to red for the most.");
  Index mistakes = 0;
  for (const Index i : samples) {
    if (!results.outcomes[i].is_right() && mistakes++ < most_mistakes)
      detail::add_case(page, classifier, results, i);
  }
  page.paragraph(join_text(mistakes, " of ", samples.size(), " answers were wrong."));
  if (!classifier.reads_images()) return;

  page.heading(detail::about(subject, "The surest right answers of each class"));
  std::ranges::reverse(samples);
  for (Index label = 0;
       label < std::min<Index>(std::ssize(classifier.classes()), detail::most_charted_classes);
       ++label) {
    Index right = 0;
    for (const Index i : samples) {
      const eval::Outcome& outcome = results.outcomes[i];
      if (outcome.label == label && outcome.is_right() && right++ < right_per_class)
        detail::add_case(page, classifier, results, i);
    }
  }
}

TINY_ORTHO_API void write_run(const std::filesystem::path& folder, const train::Settings& settings,
                              const Classifier& classifier, const train::Results& results) {
  const bool was_trained = !results.history.epochs.empty();
  const std::string title =
      join_text(was_trained ? "Training " : "Evaluating ", classifier.architecture());
  Page page(title, results.dataset.is_synthetic);
  if (!results.warning.empty()) page.warning(results.warning);
  page.heading("Data");
  add_data(page, results.dataset);
  page.heading("Results");
  add_results(page, results);
  page.heading("Method");
  page.paragraph(
      join_text("The model has ", text::with_commas(results.parameters), " parameters, and makes ",
                text::with_commas(results.multiply_adds),
                " multiply-adds for each sample. Its logits are divided by a temperature of ",
                shown(results.temperature), "."));
  if (was_trained) {
    page.paragraph(join_text("Epoch ", results.history.best().number, " of ",
                             results.history.epochs.size(), " was kept, for its validation ",
                             settings.training.keep,
                             ". The test samples steered nothing in this run."));
    page.table("Settings", settings_table(settings, classifier.reads_images()));
  }
  page.save(folder / "report.html");

  Page cases = cases_page(title, results.dataset.is_synthetic);
  add_cases(cases, classifier, results);
  cases.save(folder / "cases.html");
}

}  // namespace tiny_ortho::report
