#include "tiny_ortho/train/tune.hpp"

#include <doctest/doctest.h>

#include "scratch_folder.hpp"
#include "tensor_checks.hpp"
#include "tiny_ortho/ortho/angle_phantom.hpp"

using namespace tiny_ortho;

namespace {

struct Interruption {};

// It counts the steps that it trains, and can stop at one as if it were killed.
struct SmallSearch {
  explicit SmallSearch(std::uint64_t seed = 0)
      : dataset(ortho::angle_phantoms({8, 8, 8}, 16, seed)) {
    dataset.is_inspected = true;
    train::make_splits(dataset, 0, {.validation = 0.25, .test = 0.25});
  }

  train::Tuning run(const std::filesystem::path& folder, const std::vector<std::string>& rates,
                    Index last_step = -1) {
    std::vector<train::Candidate> candidates;
    for (const std::string& lr : rates) {
      candidates.push_back({{{"lr", lr}},
                            train::settings_from({{"model", "photo_cnn_facial"},
                                                  {"data", "phantoms"},
                                                  {"weights", "none"},
                                                  {"size", "16"},
                                                  {"epochs", "5"},
                                                  {"batch", "6"},
                                                  {"optimizer", "sgd"},
                                                  {"lr", lr}})});
    }
    train::RunOptions options{.resume = true};
    options.on_step = [&](const train::Progress& /*at*/) {
      if (++steps == last_step) throw Interruption();
    };
    train::Experiment experiment(folder, train::config_toml({}, "test"), options);
    return tune(experiment, candidates, dataset).value();
  }

  data::Dataset dataset;
  Index steps = 0;
};

}  // namespace

TEST_CASE("ASHA stops a trial that is strictly below the upper quartile of those before it") {
  for (const auto& [score, passes] : {std::pair(3.5, true), {3.49, false}}) {
    train::Asha asha(100);
    CHECK(asha.goes_on(0, 1, 2));
    CHECK(asha.goes_on(1, 1, 4));
    asha.goes_on(2, 1, std::nan(""));
    CHECK(asha.goes_on(3, 1, score) == passes);
    CHECK(asha.goes_on(0, 2, -9));  // no rung
    CHECK_FALSE(asha.goes_on(1, 100, 99));
  }
}

TEST_CASE("ranges are even in their logarithm when wide, and whole for a whole setting") {
  using Values = std::vector<std::string>;
  CHECK(train::Variation("lr=1e-3..1e-1").values(3) == Values{"0.001", "0.01", "0.1"});
  CHECK(train::Variation("smoothing = 0 .. 0.2").values(3) == Values{"0", "0.1", "0.2"});
  CHECK(train::Variation("batch=2..4").values(9) == Values{"2", "3", "4"});
  CHECK(train::Variation("weights=../a, none").values() == Values{"../a", "none"});
  const train::Variations space = train::parse_variations({"batch=8,16", "optimizer=sgd,adam"});
  CHECK(grid_of(space).size() == 4);
  CHECK(random_draws(space, 10, Random(0)).size() == 4);
  CHECK_ERROR(train::Variation("lr=1..0.1"), "must rise");
  CHECK_ERROR(train::Variation("lr=1e-4...1e-2"), "LOW..HIGH");
  CHECK_ERROR(train::Variation("lr=1e-4:1e-2"), "LOW..HIGH");
  CHECK_ERROR(train::parse_variations({"lr=1", "lr=2"}), "twice");
}

TEST_CASE("a search stopped at any step resumes to the same result, and a NaN never wins") {
  const std::vector<std::string> rates{"1e30", "0.03", "1e-7", "0.02"};
  const ScratchFolder scratch;
  SmallSearch whole;
  const train::Tuning expected = whole.run(scratch / "whole", rates);
  CHECK(expected.records[0].fate == train::TrialRecord::Fate::failed);
  CHECK(expected.records[1].fate == train::TrialRecord::Fate::completed);
  CHECK(expected.epochs() < 15);
  CHECK(expected.best != 0);
  CHECK(expected.records[expected.best].test.empty());

  for (Index last_step = 1; last_step < whole.steps; last_step += 3) {
    const std::filesystem::path folder = scratch / join_text(last_step);
    SmallSearch stopped;
    CHECK_THROWS_AS(stopped.run(folder, rates, last_step), Interruption);
    const train::Tuning resumed = stopped.run(folder, rates);
    CHECK(trials_csv(resumed) == trials_csv(expected));
    CHECK(predictions_csv(resumed.winner.results) == predictions_csv(expected.winner.results));
    CHECK(stopped.steps <= whole.steps + 2);  // one epoch
  }
  CHECK_ERROR(SmallSearch(1).run(scratch / "whole", rates), "cannot resume");
  CHECK_ERROR(SmallSearch().run(scratch / "hopeless", {"1e30", "1e31"}), "every trial failed");
}
