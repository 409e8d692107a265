// The ROC curve, and the area under it.
#pragma once

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>
#include <vector>

#include "tiny_ortho/eval/confusion.hpp"

namespace tiny_ortho::eval {

struct Point {
  double x = 0;
  double y = 0;
};

struct Scored {
  double score;
  bool is_positive;
  Index sample = 0;
};

/// Scores from the highest down. Sorted once, they serve every resample of a bootstrap.
class Ranking {
 public:
  explicit Ranking(std::vector<Scored> scores) : scores_(std::move(scores)) {
    require(std::ranges::none_of(scores_, [](const Scored& x) { return std::isnan(x.score); }),
            "auc: a score is NaN");
    std::ranges::sort(scores_, std::greater(), &Scored::score);
  }

  /// The chance that a positive scores above a negative. A tie counts half. `times`, if given, says
  /// how often each sample counts.
  Figure auc(std::span<const Index> times = {}) const {
    double area = 0;
    const Point end =
        walk(times, [&](Point from, Point to) { area += (to.x - from.x) * (from.y + to.y) / 2; });
    return ratio(area, end.x * end.y);
  }

  /// The rates of false and true positives, at each threshold where the curve turns a corner; none,
  /// if either is undefined.
  std::vector<Point> curve() const {
    std::vector<Point> points(1);
    const Point end = walk({}, [&](Point /*from*/, Point to) {
      const bool goes_straight_on =
          points.size() > 1 && (points.end()[-2].x == to.x || points.end()[-2].y == to.y);
      if (goes_straight_on) points.pop_back();
      points.push_back(to);
    });
    if (end.x * end.y == 0) return {};
    for (Point& point : points) point = {point.x / end.x, point.y / end.y};
    return points;
  }

 private:
  // Counts false positives in x and true ones in y, a run of equal scores at a time.
  template <class Step>
  Point walk(std::span<const Index> times, const Step& step) const {
    Point from;
    Point to;
    for (std::size_t i = 0; i < scores_.size(); ++i) {
      (scores_[i].is_positive ? to.y : to.x) +=
          times.empty() ? 1 : static_cast<double>(times[scores_[i].sample]);
      if (i + 1 == scores_.size() || scores_[i + 1].score != scores_[i].score)
        step(std::exchange(from, to), to);
    }
    return to;
  }

  std::vector<Scored> scores_;
};

/// The mean height of some curves, whose area is the mean of theirs.
inline std::vector<Point> mean_curve(const std::vector<std::vector<Point>>& curves) {
  std::vector<double> places;
  for (const std::vector<Point>& curve : curves) {
    if (curve.empty()) return {};
    for (const Point& point : curve) places.push_back(point.x);
  }
  std::ranges::sort(places);
  places.erase(std::unique(places.begin(), places.end()), places.end());
  std::vector<Point> mean;
  for (const double x : places) {
    Point foot{x, 0};  // a curve may rise straight up here
    Point top{x, 0};
    for (const std::vector<Point>& curve : curves) {
      const auto [first, past] = std::ranges::equal_range(curve, x, {}, &Point::x);
      const double between =
          first != past
              ? 0
              : std::lerp(first[-1].y, first->y, (x - first[-1].x) / (first->x - first[-1].x));
      foot.y += (first != past ? first->y : between) / static_cast<double>(curves.size());
      top.y += (first != past ? past[-1].y : between) / static_cast<double>(curves.size());
    }
    mean.insert(mean.end(), {foot, top});
  }
  return mean;
}

}  // namespace tiny_ortho::eval
