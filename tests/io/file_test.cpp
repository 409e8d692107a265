#include "tiny_ortho/io/file.hpp"

#include <doctest/doctest.h>

#include <filesystem>
#include <iterator>
#include <string>

#include "scratch_folder.hpp"

using namespace tiny_ortho;
using doctest::Contains;

namespace {

auto entries_in(const std::filesystem::path& folder) {
  return std::distance(std::filesystem::directory_iterator(folder), {});
}

}  // namespace

TEST_CASE("a file reads back as it was written, in folders made for it") {
  const ScratchFolder scratch;
  const auto path = scratch / "new" / "folder" / "file";
  for (const std::string& contents : {std::string("two\0parts", 9), std::string()}) {
    write_file(path, contents);
    CHECK(read_file(path) == contents);
    CHECK(map_file(path).bytes == contents);
    CHECK(entries_in(path.parent_path()) == 1);
  }
}

TEST_CASE("an unfinished write leaves the old file, and nothing else") {
  const ScratchFolder scratch;
  write_file(scratch / "file", "old");
  {
    AtomicFile file(scratch / "file");
    file.write("new");
    CHECK(read_file(scratch / "file") == "old");
  }
  CHECK(read_file(scratch / "file") == "old");
  CHECK(entries_in(scratch.path()) == 1);
}

TEST_CASE("a mapping keeps its contents when the file is replaced") {
  const ScratchFolder scratch;
  write_file(scratch / "file", "the old contents");
  const MappedFile mapped = map_file(scratch / "file");
  write_file(scratch / "file", "new");
  CHECK(mapped.bytes == "the old contents");
}

TEST_CASE("file errors name the path") {
  const ScratchFolder scratch;
  write_file(scratch / "folder" / "file", "text");
  CHECK_THROWS_WITH_AS(read_file(scratch / "absent"), Contains("absent: No such file"), Error);
  CHECK_THROWS_WITH_AS(map_file(scratch / "folder"), Contains("folder: Is a directory"), Error);
  CHECK_THROWS_WITH_AS(write_file(scratch / "folder", "text"), Contains("folder: Is a"), Error);
  CHECK_THROWS_WITH_AS(write_file(scratch / "folder" / "file" / "below", "text"),
                       Contains("below: Not a directory"), Error);
  CHECK(entries_in(scratch.path()) == 1);
}
