#include "tiny_ortho/train/results.hpp"

#include <doctest/doctest.h>

using namespace tiny_ortho;

TEST_CASE("names stay text in predictions.csv, and no cell is a formula") {
  train::Results results;
  data::Dataset& dataset = results.dataset;
  dataset.classes.names = {"=SUM(1,2)", "-1"};
  dataset.samples = {{"@x/say \"a\".png", 0, data::Split::test},
                     {"-1/a\nb.png", 1, data::Split::validation}};
  results.outcomes = {{0, {0.25, 0.75}}, {1, {1.0 / 3, 2.0 / 3}}};
  CHECK(train::predictions_csv(results) ==
        "file,split,label,prediction,\"p_=SUM(1,2)\",p_-1\n"
        "\"./@x/say \"\"a\"\".png\",test,\"'=SUM(1,2)\",-1,0.25,0.75\n"
        "\"./-1/a\nb.png\",validation,-1,-1,0.3333333333333333,0.6666666666666666\n");
}

TEST_CASE("metrics.json has null for what is undefined") {
  const data::Classes classes{{"left", "right"}, false};
  train::Results results;
  results.dataset.classes = classes;
  results.history.epochs = {{1, 0, {}, {}}};
  results.validation = eval::measure({{0, {0.25, 0.75}}}, classes);
  const std::string json = train::metrics_json(results);
  for (const char* expected : {R"("accuracy": 0.0)", R"("macro_auc": null)", R"("test": null)",
                               R"("kappa_quadratic": null)", "every sample is of class left"}) {
    CAPTURE(expected);
    CHECK(json.find(expected) != std::string::npos);
  }
}
