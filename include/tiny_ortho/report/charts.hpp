// Line charts and confusion matrices, as SVG that needs no style sheet.
#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <string>
#include <vector>

#include "tiny_ortho/core/text.hpp"
#include "tiny_ortho/eval/roc.hpp"
#include "tiny_ortho/report/markup.hpp"

namespace tiny_ortho::report {

struct Series {
  std::string name;
  std::vector<eval::Point> points;
  bool is_summary = false;  ///< drawn dashed
};

struct LineChart {
  std::string x_title;
  std::string y_title;
  std::vector<Series> series{};
  std::optional<double> kept_epoch{};
  bool is_roc = false;     ///< from 0 to 1 both ways, with the diagonal of chance
  bool is_zoomed = false;  ///< whether its y axis may leave out 0
};

namespace detail {

inline constexpr std::size_t most_charted_classes = 30;

inline std::string pixels(double value) { return text::fixed(value, 1); }

// Cut between two characters, so that it stays UTF-8.
inline std::string shortened(std::string name, std::size_t longest) {
  if (name.size() <= longest) return name;
  while ((static_cast<unsigned char>(name[longest - 1]) & 0xC0U) == 0x80 && longest > 1) --longest;
  return name.substr(0, longest - 1) + "…";
}

inline std::string label(double x, double y, const std::string& words,
                         const char* anchor = "middle", int degrees = 0,
                         const char* colour = "#222") {
  return join_text("<text transform='translate(", pixels(x), " ", pixels(y), ") rotate(", degrees,
                   ")' text-anchor='", anchor, "' dy='.35em' fill='", colour, "'>", escaped(words),
                   "</text>");
}

inline std::string line(double x1, double y1, double x2, double y2, const std::string& stroke) {
  return join_text("<path d='M", pixels(x1), " ", pixels(y1), "L", pixels(x2), " ", pixels(y2),
                   "' ", stroke, "/>");
}

inline std::string canvas(double width, double height, const std::string& contents) {
  return join_text(
      "<svg xmlns='http://www.w3.org/2000/svg' role='img' viewBox='0 0 ", pixels(width), " ",
      pixels(height), "' width='", pixels(width),
      "' font-family='sans-serif' font-size='12'><rect width='100%' height='100%' fill='#fff'/>",
      contents, "</svg>\n");
}

// A range of values that ends on round numbers, and where they fall on the page.
struct Scale {
  double low, high, step;
  double from, to;

  Scale(double least, double most, double least_step, double start, double end)
      : from(start), to(end) {
    const double rough = std::max((most - least) / 6, least_step);
    const double power = std::pow(10, std::floor(std::log10(rough)));
    step = power * (rough <= power ? 1 : rough <= 2 * power ? 2 : rough <= 5 * power ? 5 : 10);
    low = std::floor(least / step + 1e-9) * step;
    high = std::max(std::ceil(most / step - 1e-9) * step, low + step);
  }

  double operator()(double value) const {
    return std::lerp(from, to, (value - low) / (high - low));
  }

  template <class Visit>
  void for_each_tick(const Visit& visit) const {
    const int decimals = std::max(0, static_cast<int>(-std::floor(std::log10(step) + 1e-9)));
    for (int i = 0; low + (i - 0.5) * step < high; ++i)
      visit((*this)(low + i * step), text::fixed(low + i * step, decimals));
  }
};

// `prefix` goes before each number.
inline std::string x_axis(const Scale& x, const Scale& y, const std::string& title,
                          const std::string& prefix = "") {
  std::string svg = label((x.from + x.to) / 2, y.from + 30, title);
  x.for_each_tick([&](double at, const std::string& value) {
    svg += line(at, y.to, at, y.from, "stroke='#e5e5e5'") + label(at, y.from + 12, prefix + value);
  });
  return svg;
}

inline std::string y_axis(const Scale& x, const Scale& y, const std::string& title) {
  std::string svg = label(12, (y.from + y.to) / 2, title, "middle", -90);
  y.for_each_tick([&](double at, const std::string& value) {
    svg += line(x.from, at, x.to, at, "stroke='#e5e5e5'") + label(x.from - 6, at, value, "end");
  });
  return svg;
}

// Okabe and Ito's colours, which colour-blind readers can tell apart.
inline constexpr const char* colours[] = {"#0072B2", "#D55E00", "#009E73", "#CC79A7",
                                          "#E69F00", "#56B4E9", "#000000"};

inline std::string stroke_of(std::size_t number, bool is_summary) {
  constexpr const char* dashes[] = {"none", "2 3", "9 3 2 3"};
  return join_text("fill='none' stroke-width='1.8' stroke='", colours[number % 7],
                   "' stroke-dasharray='", is_summary ? "6 4" : dashes[number / 7 % 3], "'");
}

inline std::string curve(const Series& series, const Scale& x, const Scale& y,
                         const std::string& stroke) {
  std::string points;
  std::string last;
  for (const eval::Point& point : series.points) {
    const std::string next =
        join_text(std::lround(2 * x(point.x)) * 0.5, ",", std::lround(2 * y(point.y)) * 0.5, " ");
    if (next != last) points += last = next;
  }
  const char* const ends =
      series.points.size() == 1 ? " stroke-linecap='round' style='stroke-width:6'" : "";
  return join_text("<polyline points='", points, series.points.size() == 1 ? points : "", "' ",
                   stroke, ends, "/>");
}

}  // namespace detail

inline std::string svg_of(const LineChart& chart) {
  using namespace detail;
  constexpr double left = 56, right = 410, top = 16;
  const double bottom = chart.is_roc ? 330 : 240;
  eval::Point least{chart.is_roc ? 0 : HUGE_VAL, chart.is_zoomed ? HUGE_VAL : 0};
  eval::Point most{1, chart.is_roc ? 1 : 0.01};
  for (const Series& series : chart.series) {
    for (const eval::Point& point : series.points) {
      least = {std::min(least.x, point.x), std::min(least.y, point.y)};
      most = {std::max(most.x, point.x), std::max(most.y, point.y)};
    }
  }
  const Scale x(std::min(least.x, most.x), most.x, chart.is_roc ? 0.2 : 1, left, right);
  const Scale y(std::min(least.y, most.y), most.y, 1e-3, bottom, top);

  std::string svg = x_axis(x, y, chart.x_title) + y_axis(x, y, chart.y_title);
  const std::string guide = "stroke='#777' stroke-dasharray='3 3'";
  if (chart.is_roc) svg += line(left, bottom, right, top, guide);
  if (const auto kept = chart.kept_epoch)
    svg += line(x(*kept), top, x(*kept), bottom, guide) + label(x(*kept), top - 8, "kept");

  double key = bottom + 50;
  for (std::size_t i = 0; i < chart.series.size(); ++i, key += 16) {
    const std::string stroke = stroke_of(i, chart.series[i].is_summary);
    svg += curve(chart.series[i], x, y, stroke) + line(left, key, left + 24, key, stroke) +
           label(left + 30, key, shortened(chart.series[i].name, 52), "start");
  }
  return canvas(right + 18, key, svg);
}

/// Each cell has its count, and is shaded by its share of its row.
inline std::string svg_of(const eval::Confusion& matrix, const std::vector<std::string>& classes) {
  using namespace detail;
  std::size_t longest = 1;
  for (const std::string& name : classes) longest = std::max(longest, shortened(name, 18).size());
  const auto count = static_cast<double>(classes.size());
  const double cell = std::clamp(220 / count, 30.0, 60.0);
  const double names = 7.5 * static_cast<double>(longest);
  const double left = 30 + names;
  const double bottom = 4 + count * cell;
  const bool slants = names > cell;
  std::string svg;
  for (Index truth = 0; truth < matrix.classes(); ++truth) {
    const double offset = cell * static_cast<double>(truth);
    const std::string name = shortened(classes[truth], 18);
    svg += label(left - 6, 4 + offset + cell / 2, name, "end") +
           label(left + offset + cell / 2, bottom + 11, name, slants ? "end" : "middle",
                 slants ? -45 : 0);
    for (Index answer = 0; answer < matrix.classes(); ++answer) {
      const double share = eval::ratio(matrix.at(truth, answer), matrix.actual(truth)).value_or(0);
      const double x = left + cell * static_cast<double>(answer);
      svg += join_text("<rect x='", pixels(x), "' y='", pixels(4 + offset), "' width='",
                       pixels(cell), "' height='", pixels(cell), "' fill='#005A8E' fill-opacity='",
                       text::fixed(share, 2), "' stroke='#ccc'/>");
      svg += label(x + cell / 2, 4 + offset + cell / 2, join_text(matrix.rows()[truth][answer]),
                   "middle", 0, share > 0.6 ? "#fff" : "#222");
    }
  }
  const double foot = bottom + 30 + (slants ? 0.7 * names : 0);
  svg += label(left + count * cell / 2, foot, "Predicted") +
         label(10, bottom / 2, "True", "middle", -90);
  return canvas(left + count * cell + 6, foot + 12, svg);
}

}  // namespace tiny_ortho::report
