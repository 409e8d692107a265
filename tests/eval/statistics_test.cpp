#include "tiny_ortho/eval/statistics.hpp"

#include <doctest/doctest.h>

#include "tiny_ortho/eval/calibrate.hpp"
#include "tiny_ortho/eval/cohort.hpp"
#include "tiny_ortho/eval/raters.hpp"

using namespace tiny_ortho;
using doctest::Approx;

namespace {

// The first 320 of 400 are right.
std::vector<eval::Outcome> four_fifths_right(Index per_patient) {
  std::vector<eval::Outcome> outcomes;
  for (Index i = 0; i < 400; ++i)
    outcomes.push_back({i < 320 ? 0 : 1, {0.9, 0.1}, i / per_patient});
  return outcomes;
}

}  // namespace

TEST_CASE("a bootstrap interval is the binomial one, and widens if patients have several images") {
  for (const Index per_patient : {1, 4}) {
    const eval::Metrics metrics =
        measure_with_intervals(four_fifths_right(per_patient), {{"a", "b"}});
    const double reach = 1.96 * std::sqrt(0.8 * 0.2 * static_cast<double>(per_patient) / 400);
    CHECK(std::abs(metrics.intervals.at("accuracy").low - (0.8 - reach)) < 0.15 * reach);
    CHECK(std::abs(metrics.intervals.at("accuracy").high - (0.8 + reach)) < 0.15 * reach);
    CHECK(metrics.calibration_error.value_or(0) == Approx(0.1));
  }
  CHECK(measure_with_intervals(four_fifths_right(400), {{"a", "b"}}).intervals.empty());
}

TEST_CASE("a share of 0 or 1 has the exact interval for its number of patients") {
  std::vector<eval::Outcome> outcomes = four_fifths_right(8);
  const eval::Metrics mixed = measure_with_intervals(outcomes, {{"a", "b"}});
  CHECK(mixed.intervals.at("class_recall.0").low == Approx(0.9119).epsilon(1e-4));   // 40 of 40
  CHECK(mixed.intervals.at("class_recall.1").high == Approx(0.3085).epsilon(1e-4));  // 0 of 10
  CHECK(mixed.intervals.at("class_specificity.0").high == Approx(0.3085).epsilon(1e-4));
  outcomes.resize(80);
  const eval::Metrics perfect = measure_with_intervals(outcomes, {{"a", "b"}});
  for (const char* name : {"accuracy", "class_precision.0"}) {
    CHECK(perfect.intervals.at(name).low == Approx(0.6915).epsilon(1e-4));  // 10 of 10
    CHECK(perfect.intervals.at(name).high == 1);
  }
}

TEST_CASE("no interval is a single point") {
  std::vector<eval::Outcome> all_right;
  for (Index patient = 0; patient < 4; ++patient) {
    all_right.push_back({0, {1, 0}, patient});
    all_right.push_back({1, {0, 1}, patient});
  }
  const eval::Metrics perfect = measure_with_intervals(all_right, {{"a", "b"}});
  CHECK(perfect.intervals.contains("accuracy"));
  for (const char* name : {"macro_recall", "macro_f1", "macro_auc", "kappa"})
    CHECK_FALSE(perfect.intervals.contains(name));
  const eval::Metrics one_answer = measure_with_intervals(four_fifths_right(8), {{"a", "b"}});
  for (const auto& named : one_answer.intervals) CHECK(named.second.low < named.second.high);
}

TEST_CASE("McNemar's test tosses one coin for each patient") {
  const auto p_for = [](const std::vector<Index>& leads) {
    std::vector<eval::Outcome> first, second;
    for (Index patient = 0; patient < std::ssize(leads); ++patient) {
      const eval::Outcome right{0, {1, 0}, patient}, wrong{0, {0, 1}, patient};
      first.insert(first.end(), std::abs(leads[patient]), leads[patient] > 0 ? right : wrong);
      second.insert(second.end(), std::abs(leads[patient]), leads[patient] > 0 ? wrong : right);
    }
    return eval::McNemar(first, second).p();
  };
  CHECK(p_for({9, 9, 9}) == Approx(eval::McNemar(3, 0).p()));
  // Of the 32 ways to share these out, 5 leave one model 2 or less: none, 1, 1, 1 + 1 and 2.
  CHECK(p_for({5, 3, 1, 1, -2}) == Approx(2 * 5.0 / 32));
}

TEST_CASE("McNemar's exact test, and Holm's correction") {
  CHECK(eval::McNemar(1, 9).p() == Approx(22.0 / 1024));
  CHECK(eval::McNemar(0, 0).p() == 1);
  std::vector<eval::Outcome> other = four_fifths_right(1);
  for (const Index i : {0, 1, 399}) other[i].probabilities = {0.1, 0.9};
  const eval::McNemar test(four_fifths_right(1), other);
  CHECK(std::pair(test.only_first, test.only_second) == std::pair<Index, Index>(2, 1));
  CHECK(eval::holm({0.25, 0.0625, 0.125, 0.5}) == std::vector{0.5, 0.25, 0.375, 0.5});
}

TEST_CASE("a ROC curve has only its corners, however many negatives lie between them") {
  std::vector<eval::Scored> scores;
  for (int i = 0; i < 1000; ++i) scores.push_back({static_cast<double>(i), i == 500 || i == 501});
  CHECK(eval::Ranking(scores).curve().size() == 4);
}

TEST_CASE("the mean of ROC curves has the mean of their areas") {
  Random random(0);
  std::vector<std::vector<eval::Point>> curves;
  double expected = 0;
  for (int curve = 0; curve < 3; ++curve) {
    std::vector<eval::Scored> scores;
    for (Index i = 0; i < 30 + curve; ++i)
      scores.push_back({static_cast<double>(random.below(9) + i % 2), i % 2 == 1});
    curves.push_back(eval::Ranking(scores).curve());
    expected += eval::Ranking(scores).auc().value_or(0) / 3;
  }
  const std::vector<eval::Point> mean = mean_curve(curves);
  double area = 0;
  for (std::size_t i = 1; i < mean.size(); ++i)
    area += (mean[i].x - mean[i - 1].x) * (mean[i].y + mean[i - 1].y) / 2;
  CHECK(area == Approx(expected));
}

TEST_CASE("calibration finds the temperature that the labels were drawn at") {
  Random random(0);
  std::vector<std::vector<float>> logits;
  std::vector<Index> labels;
  for (int i = 0; i < 4000; ++i) {
    logits.push_back({0, static_cast<float>(random.normal(0, 5))});
    labels.push_back(random.chance(tempered(logits.back(), 2.5)[1]) ? 1 : 0);
  }
  CHECK(eval::fit_temperature(logits, labels) == Approx(2.5).epsilon(0.05));
  INFO("eight right answers do not make a model certain");
  const double few =
      eval::fit_temperature(std::vector(8, std::vector<float>{0, 3}), std::vector<Index>(8, 1));
  CHECK(tempered({0, 3}, few)[1] == Approx(0.9));
}

TEST_CASE("values that are each usual, but do not go together, are unfamiliar") {
  Random random(0);
  data::Dataset dataset{.classes = {{"a", "b"}}};
  std::vector<Prediction> predictions;
  for (Index i = 0; i < 500; ++i) {
    const double brightness = random.normal();
    std::vector<float> trait(16);
    for (float& value : trait) value = static_cast<float>(random.normal(brightness, 0.2));
    dataset.samples.push_back({.label = i % 2,
                               .split = i < 100   ? data::Split::train
                                        : i < 104 ? data::Split::validation
                                                  : data::Split::test});
    predictions.push_back({"a", 0, {}, {1, 0}, {}, {trait, trait}});
  }
  const Confidence confidence = eval::calibrate(dataset, predictions);
  CHECK(std::ranges::count_if(predictions, [&](const Prediction& p) {
          return confidence.strangeness(p.traits) > 1;
        }) <= 5);
  std::vector<float> trait(16, 1);
  CHECK(confidence.status({trait, trait}, 0.9) == Status::ok);
  CHECK(confidence.status({trait, trait}, 0.6) == Status::uncertain);
  std::fill_n(trait.begin(), 8, -1);
  CHECK(confidence.status({trait, trait}, 0.9) == Status::unfamiliar);
}

TEST_CASE("every pair of labellers is compared, on the samples that both labelled") {
  data::Dataset dataset{.classes = {{"a", "b"}}, .raters = {"x", "y"}};
  for (Index i = 0; i < 4; ++i)
    dataset.samples.push_back({.label = i % 2, .ratings = {i % 2, i == 0 ? data::unrated : 1}});
  std::map<std::string, std::pair<double, double>> found;
  for (const auto& [first, second, metrics] :
       eval::agreements(dataset, std::vector<eval::Outcome>(4, {0, {1, 0}}), data::Split::train)) {
    found[join_text(first, ", ", second)] = {metrics.confusion.correct(),
                                             metrics.confusion.total()};
  }
  CHECK(found == decltype(found){{"reference, model", {2, 4}},
                                 {"reference, rater x", {4, 4}},
                                 {"reference, rater y", {2, 3}},
                                 {"model, rater x", {2, 4}},
                                 {"model, rater y", {0, 3}},
                                 {"rater x, rater y", {2, 3}}});
}

TEST_CASE("only the shown facts make subgroups, and none is of a few people") {
  data::Dataset dataset{.classes = {}, .shown_facts = {"age", "site"}};
  for (Index i = 0; i < 20; ++i) {
    dataset.samples.push_back({.facts = {{"age", join_text(i)},
                                         {"site", i < 18 ? "north" : "Hill House"},
                                         {"last_name", i < 10 ? "Smith" : "Jones"},
                                         {"remark", join_text("seen by ", i)}}});
  }
  std::vector<std::string> groups;
  for (const eval::Subgroup& group : eval::subgroups(dataset))
    groups.push_back(join_text(group.name, ": ", group.samples.size()));
  CHECK(groups == std::vector<std::string>{"at most 9: 10", "over 9: 10", "north: 18",
                                           "other or unknown: 2"});
}
