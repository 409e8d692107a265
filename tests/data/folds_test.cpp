#include "tiny_ortho/data/folds.hpp"

#include <doctest/doctest.h>

#include <set>

#include "tensor_checks.hpp"

using namespace tiny_ortho;

TEST_CASE("each sample tests once, patients stay whole, and the classes are spread evenly") {
  for (int seed = 0; seed < 20; ++seed) {
    Random random(seed);
    const Index count = 3 + random.below(8);
    const Index largest_patient = 1 + seed % 4;
    data::Dataset pool{{{"a", "b", "c"}}};
    for (Index patient = 0; patient < 150; ++patient) {
      for (Index images = 1 + random.below(largest_patient); images > 0; --images)
        pool.samples.push_back(
            {.label = random.chance(0.2) ? 2 : random.below(2), .group = patient});
    }
    const std::vector<data::Dataset> folds = make_folds(pool, count, seed);
    std::vector<int> tests(pool.samples.size());
    for (Index k = 0; k < count; ++k) {
      std::map<Index, data::Split> splits;
      for (const data::Sample& sample : folds[k].samples)
        CHECK(splits.try_emplace(sample.group, sample.split).first->second == sample.split);
      for (const Index i : folds[k].members(data::Split::test)) ++tests[i];
      CHECK(folds[k].members(data::Split::validation) ==
            folds[(k + 1) % count].members(data::Split::test));
      for (Index label = 0; label < 3; ++label) {
        const Index excess = count * folds[k].class_counts(data::Split::test)[label] -
                             pool.class_counts(data::Split::train)[label];
        CHECK(std::abs(excess) < count * largest_patient);
      }
    }
    CHECK(std::set(tests.begin(), tests.end()) == std::set{1});
  }
}

TEST_CASE("a given test split stays out of the folds, and too few samples are refused") {
  data::Dataset dataset{{{"a", "b"}}};
  for (Index i = 0; i < 9; ++i)
    dataset.samples.push_back({.label = i / 7, .split = data::all_splits[i % 3]});
  CHECK(pooled(dataset, false).members(data::Split::train).size() == 6);
  CHECK(pooled(dataset, true).members(data::Split::train).size() == 9);
  CHECK_ERROR(make_folds(pooled(dataset, true), 10, 0), "cannot fill 10 folds");
  CHECK_ERROR(make_folds(pooled(dataset, true), 3, 0), "class 'b' has too few");
}
