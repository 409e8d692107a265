// Charts of dots and of bars, as SVG.
#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <string>
#include <vector>

#include "tiny_ortho/eval/metrics.hpp"
#include "tiny_ortho/report/charts.hpp"

namespace tiny_ortho::report {

struct DotChart {
  std::string x_title;
  std::string y_title;
  std::vector<Series> series{};
  bool is_logarithmic = false;            ///< along x
  std::vector<std::string> categories{};  ///< if any, each x is a position among them
};

/// A row of bars for each category, with one bar of each series.
struct BarChart {
  struct Bar {
    double value;
    std::optional<eval::Interval> interval{};
  };
  struct Bars {
    std::string name;
    std::vector<Bar> bars{};
  };

  std::string title;  ///< of the values
  std::vector<std::string> categories{};
  std::vector<Bars> series{};
};

namespace detail {

inline std::string dot(double x, double y, std::size_t colour) {
  return join_text("<circle cx='", pixels(x), "' cy='", pixels(y),
                   "' r='4' fill-opacity='.75' fill='", colours[colour % 7], "'/>");
}

// Below a chart, from `top` down.
template <class AnySeries>
std::string with_key(std::string svg, const std::vector<AnySeries>& series, double top) {
  for (std::size_t i = 0; i < series.size(); ++i, top += 16)
    svg += dot(60, top, i) + label(72, top, shortened(series[i].name, 52), "start");
  return canvas(428, top, svg);
}

}  // namespace detail

inline std::string svg_of(DotChart chart) {
  using namespace detail;
  constexpr double left = 56, right = 410, top = 16, bottom = 200;
  eval::Point least{HUGE_VAL, HUGE_VAL};
  eval::Point most{-HUGE_VAL, -HUGE_VAL};
  for (Series& series : chart.series) {
    for (eval::Point& point : series.points) {
      if (chart.is_logarithmic) point.x = std::log10(point.x);
      least = {std::min(least.x, point.x), std::min(least.y, point.y)};
      most = {std::max(most.x, point.x), std::max(most.y, point.y)};
    }
  }
  if (least.x > most.x) least = most = {};
  Scale x(least.x, most.x, chart.is_logarithmic ? 1 : 1e-6, left, right);
  const Scale y(least.y, most.y, 1e-3, bottom, top);

  std::string svg = y_axis(x, y, chart.y_title);
  if (chart.categories.empty()) {
    svg += x_axis(x, y, chart.x_title, chart.is_logarithmic ? "1e" : "");
  } else {
    x.low = -0.5;
    x.high = static_cast<double>(chart.categories.size()) - 0.5;
    svg += label((left + right) / 2, bottom + 30, chart.x_title);
    for (std::size_t i = 0; i < chart.categories.size(); ++i)
      svg += label(x(static_cast<double>(i)), bottom + 12,
                   shortened(chart.categories[i], 4 + 48 / chart.categories.size()));
  }
  for (std::size_t i = 0; i < chart.series.size(); ++i) {
    for (const eval::Point& point : chart.series[i].points) svg += dot(x(point.x), y(point.y), i);
  }
  return with_key(svg, chart.series, bottom + 50);
}

inline std::string svg_of(const BarChart& chart) {
  using namespace detail;
  constexpr double left = 130, right = 410, top = 8, thickness = 10;
  const double row = thickness * static_cast<double>(chart.series.size()) + 8;
  const double bottom = top + row * static_cast<double>(chart.categories.size());
  double most = 0;
  for (const BarChart::Bars& series : chart.series) {
    for (const BarChart::Bar& bar : series.bars)
      most = std::max(most, bar.interval ? bar.interval->high : bar.value);
  }
  const Scale x(0, most, 1e-3, left, right);

  std::string svg = x_axis(x, Scale(0, 1, 1, bottom, top), chart.title);
  for (std::size_t category = 0; category < chart.categories.size(); ++category) {
    double y = top + row * static_cast<double>(category);
    svg += label(left - 6, y + row / 2, shortened(chart.categories[category], 20), "end");
    y += 4 + thickness / 2;
    for (std::size_t i = 0; i < chart.series.size(); ++i, y += thickness) {
      const auto& [value, interval] = chart.series[i].bars.at(category);
      svg +=
          line(left, y, x(value), y, join_text("stroke-width='9' stroke='", colours[i % 7], "'"));
      if (interval)
        svg += line(x(std::max(interval->low, 0.0)), y, x(interval->high), y, "stroke='#222'");
    }
  }
  return with_key(svg, chart.series, bottom + 50);
}

}  // namespace tiny_ortho::report
