#include "tiny_ortho/data/loader.hpp"

#include <doctest/doctest.h>

#include <atomic>
#include <numeric>
#include <thread>

using namespace tiny_ortho;
using data::Split;
using Counts = std::vector<Index>;

namespace {

// Noise images whose label is their number, so that a batch tells which samples it holds.
data::Dataset numbered(Index count, Split split) {
  data::Dataset dataset;
  for (Index i = 0; i < count; ++i) dataset.samples.push_back({"", i, split});
  dataset.read = [](Index i) {
    Image image(6, 4, 1);
    Random random(i);
    for (std::uint8_t& level : image.samples()) level = random.below(256);
    return image;
  };
  return dataset;
}

constexpr Preprocessing six_by_four{.width = 6, .height = 4};

struct SeenEpoch {
  Counts labels;
  std::vector<float> pixels;
  bool operator==(const SeenEpoch&) const = default;
};

SeenEpoch one_epoch(data::Loader& loader) {
  SeenEpoch seen;
  for (auto [images, labels] : loader) {
    CHECK(images.shape() == Shape{labels.size(0), 4, 6, 3});
    std::copy_n(labels.data<Index>(), labels.count(), std::back_inserter(seen.labels));
    std::copy_n(images.data<float>(), images.count(), std::back_inserter(seen.pixels));
  }
  return seen;
}

struct WithThreads {
  explicit WithThreads(int threads) { set_thread_count(threads); }
  WithThreads(const WithThreads&) = delete;
  WithThreads& operator=(const WithThreads&) = delete;
  ~WithThreads() { cpu::thread_pool().resize(before); }
  int before = thread_count();
};

}  // namespace

TEST_CASE("a sampler deals every sample once, and never one alone after a full batch") {
  const auto sizes = [](Index samples, Index batch) {
    Counts all(samples);
    std::iota(all.begin(), all.end(), 100);
    Counts dealt;
    Counts found;
    for (const Counts& members : data::Sampler(all, {.batch = batch}).next_epoch()) {
      found.push_back(std::ssize(members));
      dealt.insert(dealt.end(), members.begin(), members.end());
    }
    CHECK(std::ranges::is_permutation(dealt, all));
    return found;
  };
  CHECK(sizes(8, 4) == Counts{4, 4});
  CHECK(sizes(9, 4) == Counts{4, 5});
  CHECK(sizes(10, 4) == Counts{4, 4, 2});
  CHECK(sizes(1, 4) == Counts{1});
  CHECK(sizes(2, 1) == Counts{1, 1});
  CHECK_THROWS_AS(sizes(2, 0), Error);
}

TEST_CASE("training batches differ by epoch and seed, but not by threads or memory") {
  const auto two_epochs = [](int threads, Index memory_budget, std::uint64_t seed) {
    const WithThreads scope(threads);
    const data::FittedImages images(numbered(23, Split::train), six_by_four, {memory_budget});
    data::Loader loader(images, Split::train, {.batch = 4, .seed = seed});
    return std::vector{one_epoch(loader), one_epoch(loader)};
  };
  const auto expected = two_epochs(1, 1000, 0);
  CHECK(expected[0].labels != expected[1].labels);
  CHECK(two_epochs(4, 1000, 0) == expected);
  CHECK(two_epochs(3, 100, 0) == expected);
  CHECK(two_epochs(1, 1000, 1) != expected);
}

TEST_CASE("each epoch and each sample is augmented differently") {
  data::Dataset twins = numbered(2, Split::train);
  twins.read = [read = twins.read](Index /*sample*/) { return read(0); };
  const data::FittedImages images(twins, six_by_four);
  data::Loader loader(images, Split::train, {.batch = 1});
  std::set<std::vector<float>> variants;
  for (int epoch = 0; epoch < 2; ++epoch) {
    for (const auto& batch : loader) {
      variants.emplace(batch.images.data<float>(), batch.images.data<float>() + 72);
    }
  }
  CHECK(variants.size() == 4);
}

TEST_CASE("a loader goes on from its sampler's state") {
  const data::FittedImages images(numbered(9, Split::train), six_by_four);
  data::Loader first(images, Split::train);
  data::Loader second(images, Split::train);
  one_epoch(first);
  second.sampler().load_state_dict(first.sampler().state_dict());
  CHECK(one_epoch(second) == one_epoch(first));
}

TEST_CASE("held-out batches come in order, unchanged, even after a loop that broke off") {
  const data::FittedImages images(numbered(6, Split::validation), six_by_four);
  data::Loader loader(images, Split::validation, {.batch = 2});
  CHECK(loader.begin() != loader.end());
  const SeenEpoch seen = one_epoch(loader);
  CHECK(seen.labels == Counts{0, 1, 2, 3, 4, 5});
  std::vector<float> first(72);
  six_by_four.normalise(images.dataset().read(0), first);
  CHECK(std::equal(first.begin(), first.end(), seen.pixels.begin()));
  CHECK_THROWS_WITH(data::Loader(images, Split::test), "loader: there are no test images");
}

TEST_CASE("images within the memory budget are read once, and one thread starts no other") {
  const WithThreads scope(1);
  std::atomic<int> reads = 0;
  data::Dataset dataset = numbered(10, Split::train);
  dataset.read = [&, read = dataset.read, owner = std::this_thread::get_id()](Index sample) {
    CHECK(std::this_thread::get_id() == owner);
    ++reads;
    return read(sample);
  };
  const data::FittedImages images(dataset, six_by_four, {.memory_budget = Index{7} * 24});
  data::Loader loader(images, Split::train, {.batch = 3});
  one_epoch(loader);
  CHECK(reads == 10 + 3);
}

TEST_CASE("an image that vanishes during training is an error in the loop") {
  const WithThreads scope(2);
  std::atomic<bool> gone = false;
  data::Dataset dataset = numbered(10, Split::train);
  dataset.read = [&, read = dataset.read](Index sample) {
    require(!gone, "it is gone");
    return read(sample);
  };
  const data::FittedImages images(dataset, six_by_four, {.memory_budget = 0});
  data::Loader loader(images, Split::train, {.batch = 3});
  gone = true;
  CHECK_THROWS_WITH(one_epoch(loader), "it is gone");
}
