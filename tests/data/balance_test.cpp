#include "tiny_ortho/data/balance.hpp"

#include <doctest/doctest.h>

#include <numeric>
#include <set>

#include "tiny_ortho/data/derive.hpp"
#include "tiny_ortho/data/filters.hpp"
#include "tiny_ortho/data/fitted_images.hpp"
#include "tiny_ortho/data/loader.hpp"
#include "tiny_ortho/data/sampler.hpp"
#include "tiny_ortho/ortho/suture_phantom.hpp"

using namespace tiny_ortho;

namespace {

// Samples 0 to 99 are of a rare class, and 100 to 999 of a common one.
data::Sampler lopsided(data::Balance balance) {
  std::vector<Index> samples(1000);
  std::iota(samples.begin(), samples.end(), 0);
  std::vector<Index> labels(1000, 1);
  std::fill_n(labels.begin(), 100, 0);
  return {samples, {.batch = 2000, .balance = balance, .labels = labels}};
}

std::multiset<Index> epoch_of(data::Sampler& sampler) {
  const std::vector<Index> batch = sampler.next_epoch().at(0);
  return {batch.begin(), batch.end()};
}

Index rare_in(const std::multiset<Index>& epoch) {
  return std::distance(epoch.begin(), epoch.lower_bound(100));
}

}  // namespace

TEST_CASE("the balanced sampler draws each class as often, anew in each epoch") {
  data::Sampler sampler = lopsided(data::Balance::sampler);
  const std::multiset<Index> first = epoch_of(sampler);
  CHECK(first.size() == 1000);
  CHECK(std::abs(rare_in(first) - 500) < 50);
  CHECK(first != epoch_of(sampler));
}

TEST_CASE("under- and oversampling even the classes once, and lose no rare sample") {
  for (const auto& [balance, each] :
       {std::pair(data::Balance::undersample, 100), {data::Balance::oversample, 900}}) {
    data::Sampler sampler = lopsided(balance);
    const std::multiset<Index> first = epoch_of(sampler);
    CHECK(std::ssize(first) == 2 * each);
    CHECK(rare_in(first) == each);
    CHECK(std::ssize(std::set(first.begin(), first.end())) == 100 + each);
    CHECK(first == epoch_of(sampler));
  }
}

TEST_CASE("a loader balances by its own split's labels, and draws from no other split") {
  data::Dataset dataset{.classes = {{"rare", "common", "held out"}},
                        .read = [](Index /*sample*/) { return Image(1, 1, 1); }};
  for (Index i = 0; i < 1000; ++i) {
    dataset.samples.push_back({.label = 2, .split = data::Split::test});
    dataset.samples.push_back({.label = i < 900 ? 1 : 0});
  }
  const data::FittedImages images(dataset, {.width = 1, .height = 1});
  for (const data::Balance balance :
       {data::Balance::sampler, data::Balance::undersample, data::Balance::oversample}) {
    data::Loader loader(images, data::Split::train, {.batch = 500, .balance = balance});
    std::vector<Index> counts(3);
    for (const auto& batch : loader) {
      for (const Index label : batch.labels.to_vector<Index>()) ++counts[label];
    }
    CHECK(counts[2] == 0);
    CHECK(std::abs(counts[0] - counts[1]) < counts[0] / 5);
  }
}

TEST_CASE("class weights give each class the same total") {
  CHECK(data::class_weights({10, 40, 50, 0}) == std::vector<float>{2.5, 0.625, 0.5, 0});
}

TEST_CASE("only training images get copies, which stay with their originals") {
  data::Dataset dataset = ortho::suture_phantoms({.per_stage = 1, .size = 16});
  dataset.samples[0].split = data::Split::test;
  dataset.samples[1].group = 7;
  const data::Dataset larger =
      with_copies(dataset, {[](const Image& image, Random) { return data::mirror(image); }}, 0);
  CHECK(larger.members(data::Split::test).size() == 1);
  CHECK(larger.members(data::Split::train).size() == 8);
  CHECK(larger.samples[5].group == 7);
  CHECK(larger.read(5) == data::mirror(dataset.read(1)));
}
