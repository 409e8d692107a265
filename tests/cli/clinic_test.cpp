// The commands between a clinic's files and its report.
#include "sample_images.hpp"
#include "shell.hpp"
#include "tiny_ortho/ortho/cvm_phantom.hpp"

namespace {

// Lists the shell's images, with one patient for each five.
void write_labels(const Shell& shell) {
  std::string table = "File;Label;Patient;Rater A\r\n";
  for (int i = 0; i < 20; ++i) {
    const std::string stage(1, "ABCDE"[i % 5]);
    table += join_text("data\\", stage, "\\phantom-", i, ".png;", stage, ";", i / 5, ";B\r\n");
  }
  write_file(shell / "labels.csv", table);
}

}  // namespace

TEST_CASE("a table trains with its patients kept apart, and evaluate repeats the figures") {
  const Shell shell;
  write_labels(shell);
  shell.output_of(quick_training("labels.csv --balance weights --normalise data --out run"));
  std::string tested = "file,label\n";
  std::map<int, std::set<std::string>> splits;
  const std::vector<std::string> rows = lines_of(read_file(shell / "run/predictions.csv"));
  for (int i = 0; i < 20; ++i) {
    const std::vector<std::string> cells = text::split(rows.at(i + 1), ',');
    splits[i / 5].insert(cells[1]);
    if (cells[1] == "test") tested += join_text(cells[0], ",", cells[2], "\n");
  }
  for (const auto& [patient, sides] : splits) CHECK(sides.size() == 1);
  const json trained = shell.json_in("run/metrics.json");
  CHECK(trained["agreement"][1]["agreement"] == 0.2);

  write_file(shell / "new.csv", tested);
  shell.output_of("evaluate run new.csv --out scored");
  for (const char* figure : {"confusion", "class_auc", "calibration_error", "kappa_quadratic"}) {
    CHECK(shell.json_in("scored/metrics.json")["test"][figure] == trained["test"][figure]);
  }
  CHECK_FALSE(has(read_file(shell / "scored/report.html"), "trained or validated"));
  CHECK(has(shell("evaluate run labels.csv --out seen").err, "15 of these 20 images trained"));
  CHECK(lines_of(shell.output_of("explain run new.csv --out maps")).size() == 5);
  CHECK(lines_of(shell.output_of("predict run new.csv")).size() == 5);
}

TEST_CASE("inspect names only the files with a problem, and train refuses a leak") {
  const Shell shell;
  write_image(shell / "data/test/B/copy.bmp", read_image(shell / "data/A/phantom-0.png"));
  const json found = json::parse(shell.output_of("inspect data --json"));
  CHECK(found["images"] == 21);
  for (const char* problem : {"repeats", "conflicting_labels", "repeats_in_two_splits"}) {
    REQUIRE(found[problem].size() == 1);
    CHECK(found[problem][0].get<std::set<std::string>>() ==
          std::set<std::string>{"A/phantom-0.png", "test/B/copy.bmp"});
  }
  const Reply refused = shell(quick_training("data --out run"));
  CHECK(refused.status == 1);
  CHECK(has(refused.err, "leaks"));
  CHECK_FALSE(exists(shell / "run"));

  write_file(shell / "data/C/cut.jpg", "");
  const std::string told = shell.output_of("inspect data");
  CHECK(has(told, "cut.jpg"));
  CHECK_FALSE(has(told, "phantom-1"));
}

TEST_CASE("an MLP learns from a table, and predicts for new rows") {
  const Shell shell;
  std::string table = "id;ANB;sex;Surgery\n";
  for (int i = 0; i < 80; ++i)
    table += join_text(i, ";", i % 2 == 0 ? -i % 7 - 2 : i % 7 + 2, ",5;", i % 3 == 0 ? "f" : "m",
                       ";", i % 2 == 0 ? "yes" : "no", "\n");
  write_file(shell / "cases.csv", table);
  shell.output_of("train cases.csv --model mlp --label surgery --epochs 40 --out run");
  CHECK(shell.json_in("run/metrics.json")["test"]["accuracy"] == 1);
  write_file(shell / "new.csv", "sex,anb\nF,-6\nm,6\nm,600\n");
  const std::vector<std::string> lines = lines_of(shell.output_of("predict run new.csv"));
  REQUIRE(lines.size() == 3);
  CHECK((has(lines[0], "\tyes\t") && lines[0].ends_with("\tok")));
  CHECK(has(lines[1], "\tno\t"));
  CHECK(lines[2].ends_with("unfamiliar"));
}

TEST_CASE("compare picks on validation, on one split, and its config reruns it") {
  const Shell shell;
  shell.output_of(
      "compare data --models vit_mini_patch8_48,photo_cnn_facial --vary lr=1e-2,1e-3 --size 32 "
      "--epochs 2 --out run");
  const json results = shell.json_in("run/metrics.json");
  REQUIRE(results["runs"].size() == 4);
  CHECK(results["mcnemar"].size() == 3);
  for (const json& run : results["runs"])
    CHECK(run["validation"]["accuracy"] <= results["validation"]["accuracy"]);
  CHECK(has(read_file(shell / "run/report.html"), "McNemar"));
  CHECK(lines_of(shell.output_of("predict run data/A")).size() == 4);
  shell.output_of("compare --config run/config.toml --out again");
  CHECK(shell.json_in("again/metrics.json") == results);
  shell.output_of(
      "compare data --models photo_cnn_facial --vary lr=1e30,1e-3 --optimizer sgd --size 32 "
      "--epochs 3 --out partly");
  CHECK(shell.json_in("partly/metrics.json")["chosen"] == "photo_cnn_facial, lr 1e-3");
  CHECK(has(read_file(shell / "partly/report.html"), "diverged"));
  shell.expect_refusal("compare data --models resnet18 --out third", 2, "nothing to compare");
}

TEST_CASE("explain draws a map for each image, and replaces no file") {
  const Shell shell;
  shell.output_of(quick_training("data --out run"));
  CHECK(lines_of(shell.output_of("explain run data/A data/A/phantom-0.png --class b --out maps"))
            .size() == 5);
  const Image map = read_image(shell / "maps/phantom-0-grad-cam.png");
  CHECK(map.channels() == 3);
  CHECK(map == read_image(shell / "maps/phantom-0-grad-cam-2.png"));
  shell.expect_refusal("explain run data/A --class F --out maps", 2, "'F'");
}

TEST_CASE("measure stages each row of points") {
  const Shell shell;
  std::string table = "file";
  for (const char* name : ortho::cvm_point_names) table += join_text(",", name, "_x,", name, "_y");
  table += "\n=a.png";
  for (const ortho::Place point : ortho::cvm_phantom_points(5, Random(0)))
    table += join_text(",", point.real(), ",", point.imag());
  write_file(shell / "points.csv", table + "\nb.png,1,2\n");
  const std::vector<std::string> lines = lines_of(shell.output_of("measure points.csv --cvm"));
  REQUIRE(lines.size() == 3);
  CHECK(lines[1].starts_with("./=a.png,CS5,"));
  CHECK(lines[2].starts_with("b.png,,,,,,,,,missing C2m"));
}
