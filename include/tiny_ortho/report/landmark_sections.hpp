// The parts of a report on a landmark detector.
#pragma once

#include "tiny_ortho/report/charts.hpp"
#include "tiny_ortho/report/overlay.hpp"
#include "tiny_ortho/report/sections.hpp"
#include "tiny_ortho/report/tables.hpp"
#include "tiny_ortho/train/landmark_run.hpp"

namespace tiny_ortho::report {

inline Rows landmark_table(const train::LandmarkResults& results, data::Split split) {
  Rows rows{{"Landmark", "Points", "Missed", "RMSE, px", "PDJ@0.05", "Mean radial error, mm"}};
  for (const double limit : eval::success_limits)
    rows[0].push_back(join_text("Within ", limit, " mm"));
  const std::vector<eval::PointError> errors = results.errors_of(split);
  for (Index i = -1; i < std::ssize(results.set.names); ++i) {
    const eval::LandmarkMetrics metrics =
        eval::measure_landmarks(i < 0 ? errors : eval::of_landmark(errors, i));
    rows.push_back({i < 0 ? "All" : results.set.names[i], join_text(metrics.points),
                    join_text(metrics.missed), shown(metrics.rmse_pixels), shown(metrics.pdj),
                    shown(metrics.mean_millimetres)});
    for (const eval::Figure rate : metrics.success_rates) rows.back().push_back(shown(rate));
  }
  return rows;
}

inline void add_landmark_curves(Page& page, const std::vector<train::LandmarkEpoch>& epochs) {
  const auto kept = static_cast<double>(best_epoch(epochs));
  const auto series = [&](const char* name, auto figure) {
    Series line{name, {}};
    for (std::size_t i = 0; i < epochs.size(); ++i)
      line.points.push_back({static_cast<double>(i + 1), std::invoke(figure, epochs[i])});
    return line;
  };
  const auto loss = [&](const char* name, int i) {
    return series(name, [i](const train::LandmarkEpoch& epoch) { return epoch.losses[i]; });
  };
  page.chart("Detector loss",
             svg_of(LineChart{"Epoch",
                              "Training loss",
                              {series("total", &train::LandmarkEpoch::loss), loss("keypoints", 4)},
                              kept}));
  page.chart("Detector box losses",
             svg_of(LineChart{"Epoch",
                              "Training loss",
                              {loss("proposals: object or not", 0), loss("proposals: boxes", 1),
                               loss("regions: object or not", 2), loss("regions: boxes", 3)},
                              kept}));
  page.chart(
      "Detector validation error",
      svg_of(LineChart{
          "Epoch",
          "Mean error, in percent of the diagonal",
          {series("validation", [](const auto& epoch) { return 100 * epoch.validation_error; })},
          kept}));
}

/// Its tables and charts. None shows an image or names a file.
inline void add_landmark_results(Page& page, const train::LandmarkResults& results) {
  const data::Dataset& images = results.set.images;
  const SplitColumns splits(images);
  const auto counting = [&](const char* title, auto is_counted) {
    return splits.row(title, [&](data::Split, const std::vector<Index>& members) {
      return std::ranges::count_if(members, is_counted);
    });
  };
  page.table("Images of the detector",
             {splits.header(""), counting("Images", [](Index) { return true; }),
              counting("With a pixel spacing",
                       [&](Index i) { return results.set.annotations[i].spacing.has_value(); }),
              counting("With no detection", [&](Index i) { return !results.findings[i]; })});
  page.paragraph(
      "PDJ@0.05 is the share of landmarks nearer than 5% of the diagonal of the box round the "
      "annotated ones. A missed "
      "landmark counts against each rate, and is left out of the means. Millimetres are undefined "
      "without a pixel spacing.");
  LineChart curves{"Limit, in percent of the diagonal", "Share of landmarks"};
  for (const data::Split split : {data::Split::test, data::Split::validation}) {
    if (images.members(split).empty()) continue;
    page.table(join_text("Landmarks, ", split), landmark_table(results, split));
    const std::vector<eval::PointError> errors = results.errors_of(split);
    curves.series.push_back({to_string(split), {}});
    for (int i = 0; i <= 50; ++i)
      curves.series.back().points.push_back({0.2 * i, eval::pdj(errors, 0.002 * i).value_or(0)});
    if (!results.measurements.contains(split)) continue;
    Rows rows{{"Measurement", "Unit", "Images", "Mean absolute error", "Detected less annotated"}};
    for (const auto& [name, unit, count, mean_absolute, bias] : results.measurements.at(split))
      rows.push_back({name, unit, join_text(count), shown(mean_absolute), shown(bias)});
    page.table(join_text("Measurements from detected landmarks, ", split), rows);
  }
  page.chart("PDJ at each limit", svg_of(curves));
  add_landmark_curves(page, results.epochs);
}

/// A typical image and the worst ones, for a page that `cases_page` made.
inline void add_landmark_cases(Page& page, const train::LandmarkResults& results) {
  constexpr Index width = 512;
  const data::LandmarkSet& set = results.set;
  std::vector<std::pair<double, Index>> ranked;
  for (const Index i : set.images.members(results.last_split())) {
    const eval::LandmarkMetrics metrics =
        eval::measure_landmarks(eval::point_errors(set.annotations[i], results.found(i)));
    if (metrics.points > 0) ranked.emplace_back(metrics.mean_pixels.value_or(HUGE_VAL), i);
  }
  if (ranked.empty()) return;
  std::ranges::sort(ranked, std::greater());
  const auto show_circles = [&](const std::pair<double, Index>& entry) {
    const auto [error, i] = entry;
    const Landmarks& truth = set.annotations[i].points;
    const Rect box = data::box_round(truth, 1).value_or(Rect());
    Overlay overlay(set.images.read(i), width);
    for (const auto& point : truth) {
      if (point)
        overlay.circle(*point, eval::pdj_fraction * std::hypot(box.width(), box.height()),
                       annotated_colour);
    }
    overlay.dots(truth, annotated_colour);
    overlay.dots(results.found(i), detected_colour);
    page.picture(set.images.samples[i].file +
                     (std::isinf(error) ? ": no detection"
                                        : ": a mean error of " + text::fixed(error, 1) + " px"),
                 overlay.image());
  };

  const auto& typical = ranked[ranked.size() / 2];
  page.heading(join_text("The landmarks and their PDJ circles, on the median image, ",
                         results.last_split()));
  page.paragraph(
      "Annotated landmarks are blue, and detected ones orange. Each circle has a radius of 5% of "
      "the diagonal.");
  Overlay labelled(set.images.read(typical.second), width);
  labelled.dots(set.annotations[typical.second].points, annotated_colour);
  labelled.names(set.annotations[typical.second].points, set.names, annotated_colour);
  page.picture("The landmarks", labelled.image());
  show_circles(typical);
  page.heading(join_text("The worst detections, ", results.last_split()));
  for (const auto& entry : std::span(ranked).first(std::min<std::size_t>(ranked.size(), 6)))
    show_circles(entry);
}

/// Paths are left out, since they may name a person.
inline Rows settings_table(const train::LandmarkSettings& settings) {
  return setting_rows(settings, {"data", "weights", "patient"});
}

/// Writes report.html and cases.html.
inline void write_landmark_run(const std::filesystem::path& folder,
                               const train::LandmarkSettings& settings,
                               const train::LandmarkResults& results) {
  const bool is_synthetic = results.set.images.is_synthetic;
  Page page("A landmark detector", is_synthetic);
  add_landmark_results(page, results);
  page.table("Settings", settings_table(settings));
  page.save(folder / "report.html");
  Page cases = cases_page("A landmark detector", is_synthetic);
  add_landmark_cases(cases, results);
  cases.save(folder / "cases.html");
}

}  // namespace tiny_ortho::report
