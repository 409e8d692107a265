#include "tiny_ortho/data/inspect.hpp"

#include <doctest/doctest.h>

#include "sample_images.hpp"
#include "tiny_ortho/data/filters.hpp"
#include "tiny_ortho/data/split.hpp"
#include "tiny_ortho/ortho/suture_phantom.hpp"

using namespace tiny_ortho;

namespace {

data::Dataset dataset_of(const std::vector<Image>& images) {
  data::Dataset dataset;
  dataset.classes.names = {"A", "B"};
  for (Index i = 0; i < std::ssize(images); ++i)
    dataset.samples.push_back({join_text(i, ".png"), i % 2});
  dataset.read = [images](Index i) { return images.at(i); };
  return dataset;
}

// All have one outline, as radiographs do, and differ in their fine detail.
std::vector<Image> look_alikes(Index count, Index size) {
  const Image outline = ortho::suture_phantom(ortho::SutureStage::a, 12, Random(0));
  std::vector<Image> images;
  for (Index i = 0; i < count; ++i) {
    images.push_back(resize(data::add_noise(resize(outline, 60, 60), 0.05, Random(i)), size, size));
  }
  return images;
}

}  // namespace

TEST_CASE("repeats are found after re-encoding, resizing and re-exposure, among few or many") {
  for (const Index count : {10, 600}) {
    std::vector<Image> images = look_alikes(count, 120);
    images.push_back(decode_image(encode_image(images[1], ".jpg")));
    images.push_back(resize(images[2], 97, 97));
    images.push_back(data::retone(images[4], {.brightness = 1.1, .contrast = 0.8, .gamma = 1.4}));
    const data::Inspection found = inspect(dataset_of(images));
    CHECK(found.repeats == data::SampleSets{{1, count}, {2, count + 1}, {4, count + 2}});
    CHECK(found.conflicts == data::SampleSets{{1, count}, {2, count + 1}});
    CHECK(found.sizes.at({97, 97}) == 1);
  }
}

TEST_CASE("copies are found among thousands of nearly blank images, without trying every pair") {
  constexpr Index count = 4000;
  std::vector<Image> images(count, Image(66, 66, 1));
  for (Index i = 0; i < count; ++i) images[i].samples()[i] = 255;
  images.push_back(images[7]);
  CHECK(inspect(dataset_of(images)).repeats == data::SampleSets{{7, count}});
}

TEST_CASE("a copy of a copy joins its original's set") {
  const std::vector<Image> patterns = look_alikes(2, 66);
  std::vector<Image> images(3, patterns[0]);
  for (const Index i : {1, 2})  // each differs from the one before in a third of its rows
    std::copy_n(patterns[1].samples().begin(), i * 22 * 66, images[i].samples().begin());
  REQUIRE(inspect(dataset_of({images[0], images[2]})).repeats.empty());
  CHECK(inspect(dataset_of(images)).repeats == data::SampleSets{{0, 1, 2}});
}

TEST_CASE("a shared black border does not make two images copies") {
  std::vector<Image> images = look_alikes(6, 64);
  for (Image& image : images) image = pad(image, 100, 100);
  CHECK(inspect(dataset_of(images)).repeats.empty());
}

TEST_CASE("a given split that leaks is refused") {
  std::vector<Image> images = look_alikes(6, 64);
  data::Dataset patients = dataset_of(images);
  patients.samples[0].patient = patients.samples[5].patient = "7";
  images[5] = images[0];
  for (data::Dataset dataset : {patients, dataset_of(images)}) {
    dataset.samples[5].split = data::Split::test;
    CHECK_THROWS_WITH(accept(inspect(dataset), dataset),
                      doctest::Contains("0.png (train) 5.png (test)"));
  }
}

TEST_CASE("a made split keeps each patient, and each picture's copies, on one side") {
  std::vector<Image> images = look_alikes(90, 64);
  for (Index i = 0; i < 90; i += 9) images[i + 4] = images[i];  // under another patient's name
  data::Dataset dataset = dataset_of(images);
  for (Index i = 0; i < 90; ++i) dataset.samples[i].patient = join_text(i / 3);
  accept(inspect(dataset), dataset);
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    data::Dataset split = dataset;
    complete_splits(split, seed);
    for (Index i = 0; i < 90; ++i)
      CHECK(split.samples[i].split == split.samples[i % 9 < 6 ? i / 9 * 9 : i / 3 * 3].split);
    for (const data::Split held_out : {data::Split::validation, data::Split::test}) {
      CHECK(std::abs(std::ssize(split.members(held_out)) - 14) <= 3);
    }
  }
}
