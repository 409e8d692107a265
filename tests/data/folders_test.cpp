#include "tiny_ortho/data/folders.hpp"

#include <doctest/doctest.h>

#include "scratch_folder.hpp"
#include "tiny_ortho/data/fitted_images.hpp"
#include "tiny_ortho/data/run_mark.hpp"
#include "tiny_ortho/io/file.hpp"
#include "tiny_ortho/io/image.hpp"

using namespace tiny_ortho;
using Names = std::vector<std::string>;

namespace {

// Listing opens no file, so empty ones will do.
struct Tree : ScratchFolder {
  explicit Tree(const Names& files) {
    for (const std::string& file : files) write_file(path() / file, "");
  }

  void add_run(const std::string& folder) const {
    write_file(path() / folder / "config.toml", data::run_mark);
  }
};

Names describe(const data::Dataset& dataset) {
  Names lines;
  for (const data::Sample& sample : dataset.samples) {
    lines.push_back(join_text(sample.file, " ", sample.label, " ", sample.split));
  }
  return lines;
}

}  // namespace

TEST_CASE("class folders are listed in natural order, at any depth, without the clutter") {
  const Tree tree({"10/a.png", "2/im10.JPG", "2/im9.bmp", "2/visit/x.jpeg", "2/.x.png",
                   "2/notes.txt", ".cache/y.png", "2/.thumbs/z.png", "__MACOSX/2/._x.png",
                   "run/plot.png", "stray.png"});
  tree.add_run("run");
  std::filesystem::create_directory_symlink(tree.path(), tree / "2/loop");
  const data::Dataset dataset = data::read_class_folders(tree.path());
  CHECK(dataset.classes.names == Names{"2", "10"});
  CHECK(describe(dataset) == Names{"2/im9.bmp 0 train", "2/im10.JPG 0 train",
                                   "2/visit/x.jpeg 0 train", "10/a.png 1 train"});
  CHECK(dataset.notes.size() == 1);
  CHECK(data::find_images(tree / "10") == Names{"a.png"});
}

TEST_CASE("split folders are known by their usual names, in any letter case") {
  for (const std::string validation : {"val", "Valid", "VALIDATION"}) {
    const Tree tree({"Training/A/1.png", "Training/B/2.png", validation + "/B/3.png",
                     "TEST/A/4.png", "extra/A/5.png"});
    const data::Dataset dataset = data::read_class_folders(tree.path(), {.classes = {"B", "A"}});
    CHECK(describe(dataset) == Names{"TEST/A/4.png 1 test", "Training/A/1.png 1 train",
                                     "Training/B/2.png 0 train",
                                     validation + "/B/3.png 0 validation"});
    CHECK(dataset.notes.size() == 1);
  }
}

TEST_CASE("split folders are known by longer names too") {
  for (const auto& [train, test] : {std::pair<std::string, std::string>("train_set", "test_set"),
                                    {"training_data", "testing_data"},
                                    {"Train Images", "Test Images"},
                                    {"trainset", "test"},
                                    {"XrayTrain", "XrayTest"},
                                    {"train2017", "test2017"},
                                    {"train", "external-test"}}) {
    const Tree tree({train + "/A/1.png", train + "/B/2.png", test + "/B/3.png"});
    CHECK(describe(data::read_class_folders(tree.path())) ==
          Names{test + "/B/3.png 1 test", train + "/A/1.png 0 train", train + "/B/2.png 1 train"});
  }
}

TEST_CASE("the folder with the plainest name is the split, and its rivals are left out") {
  const Tree tree({"train/A/1.png", "train/B/2.png", "train_masks/A/1.png", "train_set/A/1.png"});
  const data::Dataset dataset = data::read_class_folders(tree.path());
  CHECK(describe(dataset) == Names{"train/A/1.png 0 train", "train/B/2.png 1 train"});
  CHECK(dataset.notes.size() == 2);
}

TEST_CASE("a class may have a name like a split's") {
  const auto classes_of = [](const Names& files) {
    return data::read_class_folders(Tree(files).path()).classes.names;
  };
  CHECK(classes_of({"control/1.png", "test/2.png"}) == Names{"control", "test"});
  const Names results = {"test_negative", "test_positive"};
  CHECK(classes_of({"test_negative/1.png", "test_positive/2.png"}) == results);
  CHECK(classes_of({"test_negative/ann/1.png", "test_positive/bo/2.png"}) == results);
  CHECK(classes_of({"test_negative/1.png", "test_positive/2.png", "val/test_positive/3.png"}) ==
        results);
}

TEST_CASE("folders that may be splits or classes are refused, until the classes are listed") {
  for (const auto& [first, second] :
       {std::pair<std::string, std::string>("pre_training/left", "post_training/left"),
        {"after_training/left", "control/left"},
        {"images/A", "test/A"},
        {"valid/ann", "invalid/bo"},
        {"train_cats", "test_cats"}}) {
    CAPTURE(first);
    const Tree tree({first + "/1.png", second + "/2.png"});
    CHECK_THROWS_WITH(data::read_class_folders(tree.path()),
                      doctest::Contains("are splits or classes"));
    const Names order = {first.substr(0, first.find('/')), second.substr(0, second.find('/'))};
    CHECK(data::read_class_folders(tree.path(), {.classes = order}).classes.names == order);
  }
}

TEST_CASE("without a train folder, the classes beside the splits are the training set") {
  for (const std::string test : {"test", "test_set", "my test"}) {
    const Tree tree({"A/1.png", "B/2.png", test + "/B/3.png"});
    CHECK(describe(data::read_class_folders(tree.path())) ==
          Names{"A/1.png 0 train", "B/2.png 1 train", test + "/B/3.png 1 test"});
  }
}

TEST_CASE("a folder of runs is no class, and another program's config.toml makes no run") {
  const Tree tree({"A/1.png", "A/config.toml", "B/2.png", "runs/notes.txt"});
  for (const char* run : {"runs/first", "test_runs/may/second", "B/third"}) tree.add_run(run);
  CHECK(describe(data::read_class_folders(tree.path())) ==
        Names{"A/1.png 0 train", "B/2.png 1 train"});
  CHECK(data::find_images(tree.path()) == Names{"A/1.png", "B/2.png"});
}

TEST_CASE("a class is listed without the spaces round its folder's name") {
  const Tree tree({"A /1.png", "B/2.png"});
  CHECK(data::read_class_folders(tree.path(), {.classes = {" B", "A"}}).classes.names ==
        Names{"B", "A "});
}

TEST_CASE("a folder that cannot be trained on is refused, with the cause") {
  const auto error_for = [](const Names& files, const char* below = "") {
    const Tree tree(files);
    data::read_class_folders(tree / below);
  };
  CHECK_THROWS_WITH(error_for({}, "absent"), doctest::Contains("absent: No such file"));
  CHECK_THROWS_WITH(error_for({"1.png"}), doctest::Contains("no class folders"));
  CHECK_THROWS_WITH(error_for({"train/1.png", "test/2.png"}),
                    doctest::Contains("no class folders"));
  CHECK_THROWS_WITH(error_for({"test/A/1.png", "test/B/2.png"}),
                    doctest::Contains("no class folders to train on"));
  CHECK_THROWS_WITH(error_for({"A/1.png"}), doctest::Contains("only one class, 'A'"));
  CHECK_THROWS_WITH(error_for({"A/1.png", "B/notes.txt"}),
                    doctest::Contains("class 'B' has no training image"));
  CHECK_THROWS_WITH(error_for({"train/A/1.png", "train/B/1.png", "test/C/1.png"}),
                    doctest::Contains("class 'C' has no training image"));
}

TEST_CASE("every unreadable image is listed at once") {
  const Tree tree({"A/empty.png", "B/scan.jpg"});
  write_image(tree / "A/good.png", Image(4, 4, 1));
  std::filesystem::create_symlink(tree / "gone", tree / "B/link.png");
  for (const char* expected : {"cannot read 3 of 4 images", "empty.png", "scan.jpg", "link.png"}) {
    CHECK_THROWS_WITH(data::FittedImages(data::read_class_folders(tree.path()), {}),
                      doctest::Contains(expected));
  }
}
