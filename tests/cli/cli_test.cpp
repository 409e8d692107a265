// train, predict, models and info, and what all commands share.
#include <sched.h>

#include "shell.hpp"
#include "tiny_ortho/cpu/backend.hpp"
#include "tiny_ortho/io/safetensors.hpp"

TEST_CASE("every command has an example, and takes the common flags") {
  const Shell shell;
  for (const std::string command :
       {"train", "predict", "evaluate", "compare", "tune", "autoaugment", "cross-validate",
        "explain", "inspect", "sort", "slice", "measure", "landmarks train", "landmarks predict",
        "models", "info"}) {
    const Reply help = shell(command + " --help");
    CHECK(help.status == 0);
    CHECK(has(help.out, "Example:\n  tiny-ortho " + command));
    for (const char* flag : {"--device", "--precision", "--threads"}) CHECK(has(help.out, flag));
  }
  CHECK(has(shell("info --threads 3 --device cpu --precision bf16").out, "threads          3\n"));
}

TEST_CASE("a frozen backbone stays as it was, under a head of two layers") {
  const Shell shell;
  const std::string train = "train data --model mobilenetv2_050 --size 32 --epochs 1 ";
  REQUIRE(shell(train + "--weights none --out first").status == 0);
  const Reply tuned =
      shell(train + "--weights first --trainable head --head-hidden 9 --out second");
  REQUIRE_MESSAGE(tuned.status == 0, tuned.err);
  const StateDict before = read_safetensors(shell / "first/model.safetensors").tensors;
  const StateDict after = read_safetensors(shell / "second/model.safetensors").tensors;
  CHECK(after.at("classifier.weight").shape() == Shape{5, 9});
  for (const auto& [name, tensor] : before) {
    if (!name.starts_with("classifier.")) CHECK(tensor.to_vector() == after.at(name).to_vector());
  }
  CHECK(shell("predict second data/A").status == 0);
  shell.expect_refusal(train + "--weights none --trainable head --out third", 2, "pretrained");
  shell.expect_refusal("train data --model mlp --out third", 1, "not images");
}

TEST_CASE("models gives parameters, work, layers and memory") {
  const Shell shell;
  CHECK(json::parse(shell("models resnet18 --json").out)["parameters"] == 11689512);
  const json small = json::parse(shell("models resnet18 --json --size 64x32 --batch 2").out);
  CHECK(small["layers"][0]["output"] == json{16, 32, 64});
  CHECK(small["training_bytes"] > 5 * 4 * 11689512);
  CHECK(has(shell("models vgg16").out, "15,470,264,320"));
  shell.expect_refusal("models swin_tiny_patch4_window7_224 --size 100", 1, "96 and 128");
  CHECK(has(shell("models").out, "enhanced_vit_base_patch16_224"));
}

TEST_CASE("predict repeats a run's predictions.csv") {
  const Shell shell;
  const Reply trained = shell(quick_training("data --out run"));
  REQUIRE_MESSAGE(trained.status == 0, trained.err);
  CHECK(has(trained.out, "accuracy"));
  CHECK(has(trained.err, "Classes: A, B, C, D, E"));
  const json metrics = json::parse(read_file(shell / "run/metrics.json"));
  CHECK(metrics["classes"] == json{"A", "B", "C", "D", "E"});
  CHECK(metrics["test"]["confusion"].size() == 5);

  const auto rows = lines_of(read_file(shell / "run/predictions.csv"));
  const auto lines = lines_of(shell("predict run data --json").out);
  REQUIRE(rows.size() == 21);
  REQUIRE(lines.size() == 20);
  CHECK(rows[0] == "file,split,label,prediction,p_A,p_B,p_C,p_D,p_E");
  for (std::size_t i = 0; i < lines.size(); ++i) {
    const auto cells = text::split(rows[i + 1], ',');
    const json line = json::parse(lines[i]);
    CHECK(line["file"] == "data/" + cells[0]);
    CHECK(line["label"] == cells[3]);
    CHECK(line["probabilities"]["A"] == std::stod(cells[4]));
    CHECK(line["probabilities"]["E"] == std::stod(cells[8]));
    CHECK(line["logits"].size() == 5);
    if (line["status"] == "unfamiliar") continue;
    CHECK(line["status"] == (line["probabilities"][cells[3]] >= 0.7 ? "ok" : "uncertain"));
  }

  INFO("a bad image costs the others nothing");
  write_file(shell / "data/A/cut.png", "");
  const Reply partly = shell("predict run/model.safetensors data/A");
  CHECK(partly.status == 1);
  CHECK(lines_of(partly.out).size() == 4);
  CHECK(has(partly.err, "cut.png"));

  INFO("weights that are cut off, or of another shape, are refused");
  write_file(shell / "cut.safetensors",
             read_file(shell / "run/model.safetensors").substr(0, 99999));
  shell.expect_refusal("predict cut.safetensors data/B", 1, "cut.safetensors");
  shell.expect_refusal("train data --model resnet18 --weights run --out new", 1, "resnet18");
}

TEST_CASE("config.toml reruns a run, whatever its names hold, and flags win over it") {
  const Shell shell;
  std::filesystem::rename(shell / "data/E", shell / "data/it's #5");
  std::filesystem::rename(shell / "data", shell / R"(a "b", #c\)");
  REQUIRE(shell(quick_training(R"('a "b", #c\' --classes "it's #5,D,C,B,A" --lr 0.0123 --out run)"))
              .status == 0);
  const Reply again = shell("train --config run/config.toml --out again");
  REQUIRE_MESSAGE(again.status == 0, again.err);
  for (const char* file : {"config.toml", "predictions.csv"}) {
    CHECK(read_file(shell / "run" / file) == read_file(shell / "again" / file));
  }

  CHECK(has(shell("train --config run/config.toml --out run --resume").out, "finished already"));
  shell.expect_refusal("train --config run/config.toml --out run", 1, "earlier run");
  create_directory(shell / "runs");
  copy(shell / "run", shell / "runs/first");
  shell.expect_refusal("predict runs/frist data", 1, "one run in that folder is runs/first");
  shell.expect_refusal("train --config run/config.toml --out run --resume --lr 0.5", 1,
                       "lr was 0.0123, and is now 0.5");
}

TEST_CASE("a profile goes to standard error, and a trace to a new file") {
  const Shell shell;
  const Reply trained = shell(quick_training("data --out run --trace trace.json"));
  CHECK(has(trained.err, "attention backward"));
  CHECK(shell.json_in("trace.json")["traceEvents"].size() > 100);
  CHECK(shell("predict run data/A --profile").out == shell.output_of("predict run data/A"));
  shell.expect_refusal("predict run data/A --trace trace.json", 1, "exists already");
}

TEST_CASE("spaces after the commas in --classes do not count") {
  const Shell shell;
  const Reply trained = shell(quick_training("data --classes 'E, D, C ,B, A' --out run"));
  REQUIRE_MESSAGE(trained.status == 0, trained.err);
  CHECK(has(read_file(shell / "run/config.toml"), R"(classes = ["E", "D", "C", "B", "A"])"));
}

TEST_CASE("by default, there are no more threads than the process has cores") {
  const Shell shell;
  const std::string pinned =
      join_text("taskset -c ", sched_getcpu(), " '", TINY_ORTHO_PROGRAMS, "/tiny-ortho' info");
  CHECK(shell.command(pinned).out == shell.output_of("info --threads 1"));
}

TEST_CASE("misuse gets one line and status 2") {
  const Shell shell;
  write_file(shell / "typo.toml", "epoch = 3\n");
  shell.expect_refusal("", 2, "command");
  shell.expect_refusal("trian", 2, "trian");
  shell.expect_refusal("predict", 2, "model");
  shell.expect_refusal("models resnet19", 2, "resnet18");
  shell.expect_refusal("info --threads 0", 2, "threads");
  shell.expect_refusal("info --device tpu", 2, "tpu");
  shell.expect_refusal("train data --out run", 2, "--model");
  shell.expect_refusal("train data --model resnet19 --out run", 2, "resnet18");
  shell.expect_refusal("train --model resnet18 --weights none --out run", 2, "data");
  for (const std::string bad : {"epochs 0", "batch 0", "lr -1", "lr nan", "weight-decay inf",
                                "optimizer lion", "size 3y4", "fit squash", "precision int8"}) {
    shell.expect_refusal("train data --model resnet18 --weights none --out run --" + bad, 2,
                         text::split(bad, ' ')[0]);
  }
  shell.expect_refusal(quick_training("data --out run --config typo.toml"), 2, "epoch");
  CHECK_FALSE(exists(shell / "run"));
}

TEST_CASE("bad data gets one line and status 1") {
  const Shell shell;
  write_phantom_folders(shell / "one/A");
  shell.expect_refusal(quick_training("absent --out run"), 1, "absent");
  shell.expect_refusal(quick_training("one --out run"), 1, "only one class");
  shell.expect_refusal(quick_training("data --classes A,B --out run"), 1, "A, B, C, D, E");
  std::filesystem::create_directory(shell / "data/F");
  shell.expect_refusal(quick_training("data --out run"), 1, "'F' has no training image");
  shell.expect_refusal("predict ./absent data/A", 1, "absent");
  shell.expect_refusal("predict ./absent data/F", 1, "no images in data/F");
  CHECK_FALSE(exists(shell / "run"));
}
