#include "tiny_ortho/data/split.hpp"

#include <doctest/doctest.h>

using namespace tiny_ortho;
using data::Split;
using Counts = std::vector<Index>;

namespace {

data::Dataset with_class_sizes(const Counts& sizes) {
  data::Dataset dataset;
  for (Index label = 0; label < std::ssize(sizes); ++label) {
    dataset.classes.names.push_back(join_text(label));
    dataset.samples.insert(dataset.samples.end(), sizes[label], {"", label});
  }
  return dataset;
}

}  // namespace

TEST_CASE("a split is stratified, and a rare class keeps a training sample") {
  data::Dataset dataset = with_class_sizes({100, 20, 3, 2, 1});
  complete_splits(dataset, 0);
  CHECK(dataset.class_counts(Split::train) == Counts{70, 14, 1, 1, 1});
  CHECK(dataset.class_counts(Split::validation) == Counts{15, 3, 1, 1, 0});
  CHECK(dataset.class_counts(Split::test) == Counts{15, 3, 1, 0, 0});
}

TEST_CASE("a split depends on the seed alone") {
  const auto test_set = [](std::uint64_t seed) {
    data::Dataset dataset = with_class_sizes({40, 40});
    complete_splits(dataset, seed);
    return dataset.members(Split::test);
  };
  CHECK(test_set(1) == test_set(1));
  CHECK(test_set(1) != test_set(2));
}

TEST_CASE("a given split stays as it is, and the missing one comes from training") {
  for (const Split given : {Split::validation, Split::test}) {
    data::Dataset dataset = with_class_sizes({20, 20});
    dataset.samples.push_back({"", 1, given});
    complete_splits(dataset, 0);
    CHECK(dataset.members(given) == Counts{40});
    CHECK(dataset.class_counts(Split::train) == Counts{17, 17});
  }
}
