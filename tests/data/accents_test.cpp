#include "tiny_ortho/io/accents.hpp"

#include <doctest/doctest.h>

#include "scratch_folder.hpp"
#include "tiny_ortho/data/file_finder.hpp"
#include "tiny_ortho/data/folders.hpp"
#include "tiny_ortho/data/landmarks.hpp"
#include "tiny_ortho/io/file.hpp"

using namespace tiny_ortho;

namespace accents_test {

// As a keyboard types each name, and as macOS stores it.
struct Spelling {
  std::string typed;
  std::string stored;
};

std::vector<Spelling> spellings() {
  return {{"l\u00E9ger", "le\u0301ger"},
          {"Nguy\u1EC5n", "Nguye\u0302\u0303n"},
          {"\u0439", "\u0438\u0306"},
          {"\u30AC", "\u30AB\u3099"},
          {"\uAE40\uC218", "\u1100\u1175\u11B7\u1109\u116E"}};
}

TEST_CASE("decomposing parts letters from their accents, and changes nothing else") {
  for (const auto& [typed, stored] : spellings()) {
    CHECK(text::decomposed(typed) == stored);
    CHECK(text::decomposed(stored) == stored);
  }
  for (const std::string other : {"", "CS 1", "\u00DF\u4E0A", "l\xE9ger", "\x80\xEA\xB0"})
    CHECK(text::decomposed(other) == other);
}

TEST_CASE("a file or a landmark is found however its accents are written") {
  for (const auto& [typed, stored] : spellings()) {
    for (const auto& [asked, real] : {std::pair(typed, stored), {stored, typed}}) {
      const ScratchFolder folder;
      const std::string file = join_text(real, "/", real, ".png");
      write_file(folder / file, "");
      CHECK(data::FileFinder(folder.path()).find(join_text(asked, "/", asked)) == file);
      CHECK(data::LandmarkSet{{"other", real}, {}}.find(asked) == 1);
    }
  }
}

TEST_CASE("a class is one class however its accents are written") {
  for (const auto& [typed, stored] : spellings()) {
    const ScratchFolder root;
    for (const std::string& folder : {typed, std::string("0"), "test/" + stored})
      write_file(root / folder / "1.png", "");
    const data::Dataset dataset = data::read_class_folders(root.path());
    CHECK(dataset.classes.names == std::vector<std::string>{"0", typed});
    CHECK(dataset.class_counts(data::Split::test) == std::vector<Index>{0, 1});
    CHECK(data::order_classes({"0", stored}, {typed, "0"}).names[0] == stored);
  }
  CHECK(data::find_class({"\u00C9", "\u00E9"}, "e\u0301") == 1);
}

}  // namespace accents_test
