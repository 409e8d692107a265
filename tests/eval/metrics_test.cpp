#include "tiny_ortho/eval/metrics.hpp"

#include <doctest/doctest.h>

#include <cmath>

#include "tiny_ortho/core/random.hpp"

using namespace tiny_ortho;

namespace {

eval::Confusion matrix_of(const std::vector<std::vector<Index>>& rows) {
  eval::Confusion matrix(std::ssize(rows));
  for (Index i = 0; i < matrix.classes(); ++i) {
    for (Index j = 0; j < matrix.classes(); ++j) matrix.add(i, j, rows[i][j]);
  }
  return matrix;
}

// Published figures have four decimals.
double to_4_places(const eval::Figure& figure) {
  return std::round(figure.value_or(-9) * 1e4) / 1e4;
}

eval::Figure auc_of(const std::vector<double>& positives, const std::vector<double>& negatives) {
  std::vector<eval::Scored> scores;
  for (const double score : positives) scores.push_back({score, true});
  for (const double score : negatives) scores.push_back({score, false});
  return eval::Ranking(scores).auc();
}

data::Classes three_stages() { return {{"A", "B", "C"}, true}; }

}  // namespace

TEST_CASE("the CVM study's three-class test matrix gives its published figures") {
  const eval::Confusion matrix = matrix_of({{13, 2, 0}, {9, 9, 13}, {0, 0, 53}});
  CHECK(to_4_places(accuracy(matrix)) == 0.7576);
  CHECK(to_4_places(kappa(matrix)) == 0.5781);
  CHECK(to_4_places(kappa(matrix, eval::Weighting::linear)) == 0.6949);
  CHECK(to_4_places(kappa(matrix, eval::Weighting::quadratic)) == 0.8036);
  CHECK(precision(matrix, 1) == 9.0 / 11);
  CHECK(recall(matrix, 1) == 9.0 / 31);
  CHECK(specificity(matrix, 1) == 66.0 / 68);
  CHECK(f1(matrix, 1) == 18.0 / 42);
  CHECK(macro(matrix, eval::f1) == (26.0 / 37 + 18.0 / 42 + 106.0 / 119) / 3);
}

TEST_CASE("the surgery study's hard labels give its published AUC") {
  std::vector<double> negatives(28, 0.0);
  negatives[0] = negatives[1] = 1;
  CHECK(to_4_places(auc_of(std::vector<double>(26, 1.0), negatives)) == 0.9643);
}

TEST_CASE("AUC equals a count over all pairs, with ties as halves") {
  Random random(3);
  std::vector<double> positives(40);
  std::vector<double> negatives(70);
  for (double& score : positives) score = static_cast<double>(1 + random.below(5));
  for (double& score : negatives) score = static_cast<double>(random.below(5));
  double wins = 0;
  for (const double p : positives) {
    for (const double n : negatives) wins += (p > n ? 0.5 : 0) + (p >= n ? 0.5 : 0);
  }
  CHECK(auc_of(positives, negatives) == wins / (40 * 70));
  CHECK(auc_of({1, 1}, {1}) == 0.5);
  CHECK_FALSE(auc_of({}, {1}));
  CHECK_THROWS_AS(auc_of({std::nan("")}, {1}), Error);
}

TEST_CASE("measure puts true classes in rows, and averages AUC over the classes") {
  const eval::Metrics metrics = eval::measure(
      {{0, {0.6, 0.3, 0.1}}, {1, {0.5, 0.3, 0.2}}, {2, {0.1, 0.2, 0.7}}, {2, {0.2, 0.5, 0.3}}},
      three_stages());
  CHECK(metrics.confusion.rows() == matrix_of({{1, 0, 0}, {1, 0, 0}, {0, 1, 1}}).rows());
  CHECK(metrics.accuracy == 0.5);
  CHECK(metrics.macro_auc == (1 + 0.5 + 1) / 3);
  CHECK(metrics.undefined.empty());
}

TEST_CASE("an absent class leaves macro AUC undefined, with the reason, and the rest computed") {
  const eval::Metrics metrics =
      eval::measure({{0, {0.8, 0.1, 0.1}}, {2, {0.1, 0.1, 0.8}}}, three_stages());
  CHECK_FALSE(metrics.macro_auc);
  CHECK(metrics.undefined.at("macro_auc") == "no sample is of class B");
  CHECK(metrics.class_auc == std::vector<eval::Figure>{1, std::nullopt, 1});
  CHECK(metrics.macro_f1 == 1);
  CHECK(metrics.kappa_quadratic == 1);
}

TEST_CASE("kappa is undefined when chance alone would agree fully") {
  const eval::Metrics metrics = eval::measure({{1, {0.1, 0.8, 0.1}}}, three_stages());
  CHECK(metrics.accuracy == 1);
  CHECK_FALSE(metrics.kappa);
  CHECK(metrics.undefined.at("kappa") == "every label and prediction is the same class");
}

TEST_CASE("weighted kappas need ordered classes") {
  const eval::Metrics metrics =
      eval::measure({{0, {0.8, 0.1, 0.1}}, {1, {0.1, 0.8, 0.1}}, {2, {0.1, 0.1, 0.8}}},
                    data::order_classes({"front", "left", "upper"}));
  CHECK(metrics.kappa == 1);
  CHECK_FALSE(metrics.kappa_linear);
  CHECK_FALSE(metrics.kappa_quadratic);
  CHECK(metrics.undefined.size() == 2);
}

TEST_CASE("measure refuses outcomes that do not fit the classes") {
  CHECK_THROWS_AS(eval::measure({}, three_stages()), Error);
  CHECK_THROWS_AS(eval::measure({{3, {0.8, 0.1, 0.1}}}, three_stages()), Error);
  CHECK_THROWS_AS(eval::measure({{0, {0.8, 0.2}}}, three_stages()), Error);
}
