#include "tiny_ortho/train/run.hpp"

#include <doctest/doctest.h>

#include <set>

#include "phantom_folders.hpp"
#include "scratch_folder.hpp"
#include "tiny_ortho/data/folders.hpp"
#include "tiny_ortho/io/file.hpp"
#include "tiny_ortho/models/classifier.hpp"

using namespace tiny_ortho;

namespace {

struct Workspace : ScratchFolder {
  Workspace() {
    write_phantom_folders(path() / "data");
    settings.data = path() / "data";
    settings.weights = "none";
    settings.size = {32, 32};
    settings.training.epochs = 2;
    settings.training.optimizer = "sgd";
  }

  // Stops as a kill would, in the second epoch.
  void run_one_epoch() const {
    const auto interrupt = [](const train::Progress& at) { require(at.epoch < 2, "killed"); };
    CHECK_THROWS_WITH(run(settings, out, {.on_step = interrupt}), "killed");
  }

  train::Settings settings = train::default_settings(models::find("vit_tiny_patch16_224"));
  std::filesystem::path out = path() / "run";
};

std::map<std::string, std::size_t> hashes_in(const std::filesystem::path& folder) {
  std::map<std::string, std::size_t> hashes;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    hashes[entry.path().filename()] = std::hash<std::string>()(read_file(entry));
  }
  return hashes;
}

}  // namespace

TEST_CASE("a resumed run leaves the same five files as an unbroken one, and then stays as it is") {
  Workspace space;
  REQUIRE(run(space.settings, space / "unbroken", {.resume = true}));
  const auto expected = hashes_in(space / "unbroken");
  std::set<std::string> names;
  for (const auto& [name, hash] : expected) names.insert(name);
  CHECK(names == std::set<std::string>{"config.toml", "history.csv", "metrics.json",
                                       "model.safetensors", "predictions.csv"});

  space.run_one_epoch();
  CHECK(Classifier::load(space.out).classes().size() == 5);
  write_file(space.out / ".partial-1", "left by the kill");
  const auto second_epoch_only = [](const train::Progress& at) { CHECK(at.epoch == 2); };
  CHECK(run(space.settings, space.out, {.resume = true, .on_step = second_epoch_only}));
  CHECK(hashes_in(space.out) == expected);

  CHECK_FALSE(run(space.settings, space.out, {.resume = true}));
  CHECK_THROWS_WITH(run(space.settings, space.out), doctest::Contains("holds an earlier run"));
  CHECK(hashes_in(space.out) == expected);
}

TEST_CASE("resuming with other settings or images is refused, and loses nothing") {
  Workspace space;
  space.run_one_epoch();
  const auto before = hashes_in(space.out);
  const auto resume = [&] { run(space.settings, space.out, {.resume = true}); };

  space.settings.training.epochs = 3;
  CHECK_THROWS_WITH(resume(), doctest::Contains("epochs was 2, and is now 3"));
  space.settings.training.epochs = 2;
  write_image(space / "data/B/phantom-1.png", Image(8, 8, 1));
  CHECK_THROWS_WITH(resume(), doctest::Contains("B/phantom-1.png"));
  write_image(space / "data/E/late.png", Image(8, 8, 1));
  CHECK_THROWS_WITH(resume(), doctest::Contains("E/late.png\" was absent"));
  CHECK(hashes_in(space.out) == before);
}

TEST_CASE("a live run keeps every other out of its folder") {
  Workspace space;
  Index refusals = 0;
  const auto intrude = [&](const auto& /*progress*/) {
    for (const bool resume : {false, true}) {
      CHECK_THROWS_WITH(run(space.settings, space.out, {.resume = resume}),
                        doctest::Contains("still going"));
      ++refusals;
    }
  };
  CHECK(run(space.settings, space.out, {.on_step = intrude, .on_epoch = intrude}));
  CHECK(refusals > 0);
}

TEST_CASE("of two runs that start together, the slower leaves the other's folder alone") {
  Workspace space;
  std::map<std::string, std::size_t> faster;
  const auto overtake = [&](const data::Dataset& /*dataset*/) {
    run(space.settings, space.out);
    faster = hashes_in(space.out);
  };
  train::Settings slower = space.settings;
  slower.training.seed = 1;
  CHECK_THROWS_WITH(run(slower, space.out, {.on_dataset = overtake}),
                    doctest::Contains("holds an earlier run"));
  CHECK(hashes_in(space.out) == faster);
}

TEST_CASE("a folder is free after a failure before the first model, and with only hidden entries") {
  for (const bool resume : {false, true}) {
    Workspace space;
    write_file(space.out / ".DS_Store", "");
    const auto fail = [](const train::Progress& /*at*/) { throw Error("out of memory"); };
    CHECK_THROWS_WITH(run(space.settings, space.out, {.on_step = fail}), "out of memory");
    space.settings.training.epochs = 1;
    CHECK(run(space.settings, space.out, {.resume = resume}));
    CHECK(read_file(space.out / "config.toml").find("epochs = 1\n") != std::string::npos);
  }
}

TEST_CASE("runs may gather in a folder among the classes") {
  Workspace space;
  space.out = space / "data/runs/first";
  space.run_one_epoch();
  CHECK(run(space.settings, space.out, {.resume = true}));
  CHECK(run(space.settings, space / "data/runs/second"));
}

TEST_CASE("the saved model repeats the run's predictions, however images are fitted") {
  Workspace space;
  space.settings.training.epochs = 1;
  space.settings.size = {48, 32};
  const data::Dataset dataset = data::read_class_folders(space.settings.data);
  for (const Fit fit : {Fit::pad, Fit::stretch, Fit::crop}) {
    space.settings.fit = fit;
    const auto results = run(space.settings, space / to_string(fit)).value_or(train::Results{});
    const Classifier classifier = Classifier::load(space / to_string(fit));
    for (const Index i : {0, 19}) {
      CHECK(std::ranges::equal(classifier.predict(dataset.read(i)).probabilities,
                               results.outcomes.at(i).probabilities));
    }
  }
}

TEST_CASE("test images have no say in the model") {
  Workspace space;
  space.settings.training.epochs = 1;
  space.settings.data = space / "split";
  write_phantom_folders(space / "split/train");
  write_image(space / "split/test/A/1.png", Image(8, 8, 1));
  run(space.settings, space / "first");
  write_phantom_folders(space / "split/test", 1);
  run(space.settings, space / "second");
  CHECK(hashes_in(space / "first").at("model.safetensors") ==
        hashes_in(space / "second").at("model.safetensors"));
}

TEST_CASE("names that are not UTF-8 do not stop a run") {
  Workspace space;
  space.settings.training.epochs = 1;
  std::filesystem::rename(space / "data/E", space / "data/caf\xE9");
  run(space.settings, space.out);
  CHECK(Classifier::load(space.out).classes().at(3) == "caf\uFFFD");
  CHECK(read_file(space.out / "predictions.csv").find("caf\xE9/phantom-4.png") !=
        std::string::npos);
}

TEST_CASE("a diverged run keeps a model that loads, and reports no results") {
  Workspace space;
  space.settings.training.lr = 1e30;
  CHECK_THROWS_AS(run(space.settings, space.out), train::Diverged);
  CHECK_NOTHROW(Classifier::load(space.out).predict(Image(8, 8, 1)));
  CHECK_FALSE(exists(space.out / "metrics.json"));
}

TEST_CASE("bad input leaves no folder behind, and a folder in use is left alone") {
  Workspace space;
  write_file(space / "notes/mine.txt", "mine");
  CHECK_THROWS_WITH(run(space.settings, space / "notes", {.resume = true}),
                    doctest::Contains("is not empty"));
  CHECK_THROWS_WITH(run(space.settings, space / "notes/mine.txt"),
                    doctest::Contains("Not a directory"));
  CHECK(hashes_in(space / "notes").size() == 1);
  write_file(space / "site/config.toml", "title = 'mine'");
  CHECK_THROWS_WITH(run(space.settings, space / "site"), doctest::Contains("is not empty"));

  write_file(space / "data/A/cut.png", "");
  CHECK_THROWS_WITH(run(space.settings, space.out), doctest::Contains("cut.png"));
  space.settings.weights = space / "absent.safetensors";
  CHECK_THROWS_WITH(run(space.settings, space.out), doctest::Contains("absent.safetensors"));
  CHECK_FALSE(exists(space.out));
}
