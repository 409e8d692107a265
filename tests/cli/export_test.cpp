#include "shell.hpp"

TEST_CASE("export writes smaller models that predict, and refuses bad ones") {
  const Shell shell;
  shell.output_of("train data --model resnet18 --weights none --size 32 --epochs 1 --out run");
  const std::string original = read_file(shell.path() / "run/model.safetensors");

  CHECK(has(shell.output_of("export run --out half"), "on 20 held-out samples"));
  const std::string report = shell.output_of(
      "export run/model.safetensors --precision int8 --least-agreement 0.5 --out small");
  CHECK(has(report, "Layers in int8: 19, calibrated on 10 samples"));
  CHECK(has(report, "on 10 held-out samples"));
  CHECK(has(report, "accuracy on them"));
  CHECK(file_size(shell.path() / "half") < original.size() * 51 / 100);
  CHECK(file_size(shell.path() / "small") < original.size() * 26 / 100);
  for (const std::string model : {"half", "small"}) {
    CHECK(lines_of(shell.output_of(join_text("predict ", model, " data"))).size() == 20);
    shell.output_of(join_text("evaluate ", model, " data --out scores-", model));
    shell.output_of(join_text("explain ", model, " data/A --out maps"));
  }
  shell.output_of("export run --precision fp32 --out same");
  CHECK(read_file(shell.path() / "same") == original);

  const Reply strict = shell("export run --precision int8 --least-agreement 1 --out strict/model");
  CHECK(strict.status == 1);
  CHECK(has(strict.err, "nothing was written"));
  CHECK(is_empty(shell.path() / "strict"));

  shell.expect_refusal("export run --out run/model.safetensors", 1, "exists already");
  shell.expect_refusal("export small --out again", 1, "in int8 already");
  shell.expect_refusal("export half --precision int8 --out again", 2, "--data");
  shell.expect_refusal("export run --precision int8 --data data/A --out again", 1, "10 images");
  shell.expect_refusal("export run --out folder/", 2, "a file's name");
  shell.expect_refusal("export run --precision int4 --out again", 2, "int4");
  CHECK(read_file(shell.path() / "run/model.safetensors") == original);
}

TEST_CASE("--find-nan names the place") {
  const Shell shell;
  const Reply reply = shell("train data " + small_model + " --lr 1e30 --find-nan --out run");
  CHECK(reply.status == 1);
  CHECK(has(reply.err, "NaN: it first appears in "));
}
