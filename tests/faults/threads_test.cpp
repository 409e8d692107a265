// Work that several threads share. tests/build/check runs this under ThreadSanitizer as well.
#include <latch>
#include <thread>

#include "mixed_model.hpp"
#include "tensor_checks.hpp"
#include "tiny_ortho/data/loader.hpp"

namespace faults {
namespace {

// Calls `work(thread)` on several threads, which all start at one moment.
template <class Work>
void all_at_once(int count, const Work& work) {
  std::latch start(count);
  std::vector<std::jthread> threads;
  for (int thread = 0; thread < count; ++thread) {
    threads.emplace_back([&, thread] {
      start.arrive_and_wait();
      work(thread);
    });
  }
}

// Half of them fit in the cache. The loader's threads decode the others each time.
data::FittedImages half_kept_images() {
  constexpr Index count = 24;
  data::Dataset dataset;
  for (Index i = 0; i < count; ++i) dataset.samples.push_back({.label = i % 3});
  dataset.read = [](Index i) { return noise_image(20 + i, 18, 3); };
  return {dataset, mixed.preprocessing, {.memory_budget = count / 2 * 16 * 16 * 3}};
}

std::vector<float> pixels_of_an_epoch(data::Loader& loader) {
  std::vector<float> pixels;
  for (const auto& [images, labels] : loader)
    std::copy_n(images.data<float>(), images.count(), std::back_inserter(pixels));
  return pixels;
}

}  // namespace

TEST_CASE("loaders on several threads share one cache, and augment as a lone thread does") {
  const CpuSettingsGuard guard;
  set_thread_count(4);
  const data::FittedImages images = half_kept_images();
  const auto first_epoch = [&] {
    data::Loader loader(images, data::Split::train, {.batch = 3});
    return pixels_of_an_epoch(loader);
  };
  std::vector<std::vector<float>> epochs(3);
  all_at_once(3, [&](int thread) { epochs[thread] = first_epoch(); });
  set_thread_count(1);
  CHECK(epochs == std::vector(3, first_epoch()));
}

TEST_CASE("an abandoned epoch frees its batches, and leaves later epochs as they would have been") {
  const CpuSettingsGuard guard;
  set_thread_count(4);
  const data::FittedImages images = half_kept_images();
  data::Loader patient(images, data::Split::train, {.batch = 3});
  data::Loader hasty(images, data::Split::train, {.batch = 3});
  const Index used = host_memory().stats().used;
  for (int taken = 0; taken < 6; ++taken) {
    pixels_of_an_epoch(patient);
    auto batches = hasty.begin();
    for (int i = 0; i < taken; ++i) ++batches;
  }
  CHECK(host_memory().stats().used == used);

  const auto still_at_work = hasty.begin();
  pixels_of_an_epoch(patient);
  CHECK(pixels_of_an_epoch(hasty) == pixels_of_an_epoch(patient));
}

TEST_CASE("training while the loader works ahead gives the same bits each time") {
  const CpuSettingsGuard guard;
  set_thread_count(3);
  const data::FittedImages images = half_kept_images();
  const auto trained_weights = [&] {
    manual_seed(1);
    MixedModel model;
    optim::Adam adam(model.parameters());
    data::Loader loader(images, data::Split::train, {.batch = 4});
    for (const auto& batch : loader) {
      adam.zero_grad();
      cross_entropy(model.forward(batch.images), batch.labels).backward();
      adam.step();
    }
    return model.parameters().front().to_vector();
  };
  CHECK(trained_weights() == trained_weights());
}

TEST_CASE_FIXTURE(MixedFiles, "threads that race to pack a new model's weights all get its bits") {
  const CpuSettingsGuard guard;
  set_thread_count(3);
  for (const ModelFile* file : {&fp32, &bf16, &int8}) {
    CAPTURE(file->path);
    for (int round = 0; round < 10; ++round) {
      const Classifier classifier = file->load();
      std::atomic<int> right = 0;
      all_at_once(4, [&](int thread) {
        for (int use = 0; use < 3; ++use) {
          if (classifier.predict(image).logits == file->logits) ++right;
          if (thread == 0) host_memory().trim();
        }
      });
      CHECK(right == 12);
    }
  }
}

}  // namespace faults
