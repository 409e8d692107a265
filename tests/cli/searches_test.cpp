// tune, autoaugment and cross-validate.
#include "shell.hpp"
#include "tiny_ortho/data/policy.hpp"

TEST_CASE("tune records a trial that fails, and its best settings train the same model") {
  const Shell shell;
  shell.output_of("tune data " + small_model +
                  " --search grid --vary lr=1e30,1e-2,1e-3 --vary batch=4..8 --steps 2 --scheduler "
                  "none --out search");
  const std::string trials = read_file(shell / "search/trials.csv");
  CHECK(lines_of(trials).size() == 7);
  CHECK(has(trials, "1e30,photo_cnn_facial,failed"));
  CHECK(has(read_file(shell / "search/report.html"), "Specificity, validation against batch"));
  shell.output_of("train --config search/best.toml --out best");
  CHECK(read_file(shell / "best/predictions.csv") == read_file(shell / "search/predictions.csv"));
  shell.output_of("tune --config search/config.toml --out again");
  CHECK(read_file(shell / "again/trials.csv") == trials);
  CHECK(has(shell.output_of("tune --config search/config.toml --out search --resume"),
            "finished already"));
  shell.expect_refusal("tune data --model resnet18 --vary seed=1,2 --out no", 2,
                       "cannot be ranked");
  shell.expect_refusal("tune data --model resnet18 --vary rate=1,2 --out no", 2,
                       "no setting named 'rate'");
}

TEST_CASE("train replays a searched policy, and can search the same one itself") {
  const Shell shell;
  shell.output_of(
      "autoaugment data --size 24 --epochs 1 --critic-width 4 --operations rotate,shift-x --out "
      "policy");
  CHECK(exists(shell / "policy/samples.png"));
  CHECK_FALSE(has(read_file(shell / "policy/report.html"), "<img"));
  shell.output_of("autoaugment --config policy/config.toml --out again");
  CHECK(read_file(shell / "again/policy.json") == read_file(shell / "policy/policy.json"));

  const std::string train = "train data " + small_model;
  shell.output_of(train + " --policy policy/policy.json --out replayed");
  shell.output_of(train + " --out usual");
  shell.output_of("train --config usual/config.toml --policy policy --out over_config");
  CHECK(read_file(shell / "over_config/history.csv") == read_file(shell / "replayed/history.csv"));
  shell.output_of("train --config replayed/config.toml --policy default --out usual_again");
  CHECK(read_file(shell / "usual_again/history.csv") == read_file(shell / "usual/history.csv"));
  shell.output_of(train + " --policy none --out plain");
  CHECK(read_file(shell / "replayed/history.csv") != read_file(shell / "plain/history.csv"));
  CHECK(has(read_file(shell / "replayed/config.toml"), "rotation = 0\n"));
  CHECK_FALSE(has(read_file(shell / "replayed/report.html"), "policy.json"));
  shell.output_of(train +
                  " --policy search --policy-search "
                  "epochs=1,critic-width=4,operations=rotate+shift-x --out own");
  shell.output_of(train + " --policy own/policy.json --out own_again");
  CHECK(read_file(shell / "own/predictions.csv") == read_file(shell / "own_again/predictions.csv"));
  shell.expect_refusal(train + " --policy policy/metrics.json --out no", 1, "not a policy");
  shell.expect_refusal(train + " --policy serach --out no", 1, "search, none or default");

  for (const std::string job : {"tune", "compare"}) {
    write_file(shell / "swapped.json", read_file(shell / "policy/policy.json"));
    shell.output_of(
        join_text(job, " data ", small_model, " --vary policy=none,swapped.json --out ", job));
    CHECK(has(read_file(shell / job / "config.toml"), "/swapped.json"));
    remove(shell / job / "metrics.json");
    write_file(shell / "swapped.json", data::policy_json({{{{{"rotate", 5, 1}}}}}, {}));
    CHECK(has(shell(join_text(job, " --config ", job, "/config.toml --resume --out ", job)).err,
              "policy's hash was"));
  }
  shell.expect_refusal("autoaugment data --operations blur --out no", 2, "got 'blur'");
}

TEST_CASE("cross-validate compares arms on the same folds, and resumes without repeating one") {
  const Shell shell;
  const std::string command =
      "cross-validate data " + small_model + " --vary lr=1e-2,1e30,1e-3 --folds 4 --out folds";
  CHECK(has(shell.output_of(command), "Corrected resampled t"));
  const json metrics = shell.json_in("folds/metrics.json");
  CHECK(metrics["arms"].size() == 2);
  CHECK(metrics["diverged"].size() == 4);
  CHECK(metrics["arms"][1]["macro_auc"]["folds"].size() == 4);
  CHECK(metrics["arms"][1]["macro_auc"]["t_test"]["freedom"] == 6);
  CHECK(lines_of(read_file(shell / "folds/predictions.csv")).size() == 1 + 2 * 20);

  const auto written = [&](const char* run) {
    return last_write_time(shell / "folds/runs" / run / "model.safetensors");
  };
  const auto times = [&] {
    return std::pair(written("01-photo_cnn_facial-lr-1e-2-fold-1"),
                     written("05-photo_cnn_facial-lr-1e30-fold-1"));
  };
  const auto before = times();
  remove(shell / "folds/metrics.json");
  remove_all(shell / "folds/runs/12-photo_cnn_facial-lr-1e-3-fold-4");
  shell.output_of(command + " --resume");
  CHECK(shell.json_in("folds/metrics.json") == metrics);
  CHECK((times() == before));
}
