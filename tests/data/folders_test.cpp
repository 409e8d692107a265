#include "tiny_ortho/data/folders.hpp"

#include <doctest/doctest.h>

#include "scratch_folder.hpp"
#include "tiny_ortho/data/fitted_images.hpp"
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
};

Names describe(const data::Dataset& dataset) {
  Names lines;
  for (const auto& [file, label, split] : dataset.samples) {
    lines.push_back(join_text(file, " ", label, " ", split));
  }
  return lines;
}

}  // namespace

TEST_CASE("class folders are listed in natural order, at any depth, without the clutter") {
  const Tree tree({"10/a.png", "2/im10.JPG", "2/im9.bmp", "2/visit/x.jpeg", "2/.x.png",
                   "2/notes.txt", ".cache/y.png", "2/.thumbs/z.png", "__MACOSX/2/._x.png",
                   "run/config.toml", "stray.png"});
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
    const data::Dataset dataset = data::read_class_folders(tree.path(), {"B", "A"});
    CHECK(describe(dataset) == Names{"TEST/A/4.png 1 test", "Training/A/1.png 1 train",
                                     "Training/B/2.png 0 train",
                                     validation + "/B/3.png 0 validation"});
    CHECK(dataset.notes.size() == 1);
  }
}

TEST_CASE("a class may be called test") {
  const Tree tree({"control/1.png", "test/2.png"});
  CHECK(data::read_class_folders(tree.path()).classes.names == Names{"control", "test"});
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
