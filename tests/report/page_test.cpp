#include "tiny_ortho/report/page.hpp"

#include <doctest/doctest.h>

#include "phantom_folders.hpp"
#include "scratch_folder.hpp"
#include "tiny_ortho/ortho/suture_phantom.hpp"
#include "tiny_ortho/report/sections.hpp"
#include "tiny_ortho/train/run.hpp"

using namespace tiny_ortho;

namespace {

bool holds(const std::filesystem::path& file, const std::string& part) {
  return read_file(file).find(part) != std::string::npos;
}

}  // namespace

TEST_CASE("base64 pads to whole groups") {
  CHECK(report::base64("a") == "YQ==");
  CHECK(report::base64("ab") == "YWI=");
  CHECK(report::base64("ab\xFF") == "YWL/");
}

TEST_CASE("a caption cannot name a path, nor a cell be a formula") {
  const ScratchFolder folder;
  report::Page page("Title", false);
  page.table("../Counts", {{"=1+1", "a,b"}, {"-0.5", "-x"}});
  page.table("Counts", {{"second"}});
  page.save(folder / "report.html");
  CHECK(read_file(folder / "tables/counts.csv") == "'=1+1,\"a,b\"\n-0.5,'-x\n");
  CHECK(read_file(folder / "tables/counts-2.csv") == "second\n");
}

TEST_CASE("a run's report names no file or patient, and users' text stays text") {
  data::Dataset dataset =
      ortho::with_simulated_clinic(ortho::suture_phantoms({.per_stage = 8, .size = 32}), 2, 0.2, 0);
  dataset.classes.names[0] = dataset.raters[0] = "<script>";
  for (Index i = 0; i < 40; ++i) {
    dataset.samples[i].file = join_text("secret-<script>-", i, ".png");
    dataset.samples[i].patient = dataset.samples[i].facts["remark"] = join_text("secret ", i);
    dataset.samples[i].facts["<script>"] = "<script>";
  }
  dataset.shown_facts.emplace_back("<script>");
  train::Settings settings = train::default_settings(models::vit_mini_patch8_48);
  settings.data = "/secret";
  settings.training.epochs = 2;
  const ScratchFolder folder;
  run(settings, folder.path(),
      {.read = [&](const auto&, const auto&) { return dataset; }, .on_results = report::write_run});

  for (const char* part : {"research, not diagnosis", "synthetic", "<svg", "Cohort",
                           "Agreement, test", "ROC curves", "&lt;script&gt;"}) {
    CHECK_MESSAGE(holds(folder / "report.html", part), part);
  }
  for (const char* part : {"secret", "<img", "<script", "href", "src="})
    CHECK_FALSE_MESSAGE(holds(folder / "report.html", part), part);
  CHECK(holds(folder / "cases.html", "secret-&lt;script&gt;"));
  CHECK(holds(folder / "cases.html", "research, not diagnosis"));
  CHECK_FALSE(holds(folder / "cases.html", "<script"));
  for (const auto& chart : std::filesystem::directory_iterator(folder / "charts"))
    CHECK_FALSE(holds(chart, "<script"));
  for (const auto& table : std::filesystem::directory_iterator(folder / "tables"))
    CHECK_FALSE(holds(table, "secret"));
}

TEST_CASE("a model from outside the library gets a whole run and its report") {
  struct Shallow : nn::Module {
    nn::Conv2d& conv = add<nn::Conv2d>("conv", 3, 8);
    nn::Linear& head = add<nn::Linear>("head", 8, 5);
    Tensor forward(const Tensor& x) override { return head(global_avg_pool(relu(conv(x)))); }
  };
  models::add({.name = "shallow",
               .build = [](const models::Options&) -> std::shared_ptr<nn::Module> {
                 return std::make_shared<Shallow>();
               },
               .preprocessing = {.width = 16, .height = 16}});
  const ScratchFolder folder;
  write_phantom_folders(folder / "data");
  train::Settings settings = train::default_settings(models::find("shallow"));
  settings.data = folder / "data";
  settings.training.epochs = 1;
  CHECK(train::run(settings, folder / "run", {.on_results = report::write_run}).has_value());
  CHECK(holds(folder / "run/report.html", "shallow"));
  CHECK(Classifier::load(folder / "run").predict(Image(9, 9, 1)).status.has_value());
}
