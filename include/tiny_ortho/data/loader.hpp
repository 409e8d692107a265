// Batches of images as tensors, made while the model works on the batch before.
#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <future>
#include <iterator>
#include <span>
#include <utility>
#include <vector>

#include "tiny_ortho/core/tensor.hpp"
#include "tiny_ortho/cpu/thread_pool.hpp"
#include "tiny_ortho/data/augment.hpp"
#include "tiny_ortho/data/fitted_images.hpp"
#include "tiny_ortho/data/sampler.hpp"
#include "tiny_ortho/data/streams.hpp"

namespace tiny_ortho::data {

struct Batch {
  Tensor images;  ///< fp32 [batch, height, width, 3], normalised, on the CPU
  Tensor labels;  ///< int64 [batch]
};

struct LoaderOptions {
  Index batch = 16;
  std::uint64_t seed = 0;
  Augmentation augmentation = {};
};

/// Each `for (auto [images, labels] : loader)` is one epoch. The training split is shuffled and
/// augmented afresh each time; the others come in order, unchanged.
class Loader {
 public:
  /// `images` must outlive the loader.
  Loader(const FittedImages& images, Split split, const LoaderOptions& options = {})
      : images_(&images),
        split_(split),
        options_(options),
        sampler_(images.dataset().members(split),
                 {.batch = options.batch, .shuffle = split == Split::train, .seed = options.seed}) {
    require(sampler_.sample_count() > 0, "loader: there are no ", split, " images");
    options.augmentation.check();
  }
  Loader(FittedImages&&, Split, const LoaderOptions& = {}) = delete;

  const FittedImages& images() const { return *images_; }
  const LoaderOptions& options() const { return options_; }
  Split split() const { return split_; }
  Sampler& sampler() { return sampler_; }
  Index batch_count() const { return sampler_.batch_count(); }

  class Iterator {
   public:
    explicit Iterator(Loader& loader)
        : loader_(&loader), epoch_(loader.sampler_.epoch()), plan_(loader.sampler_.next_epoch()) {
      ++*this;
    }

    const Batch& operator*() const { return current_; }
    bool operator==(std::default_sentinel_t /*end*/) const { return !current_.images.defined(); }

    Iterator& operator++() {
      // A deferred task runs on the thread that asks for its result, so one thread stays one.
      const auto policy = thread_count() > 1 ? std::launch::async : std::launch::deferred;
      const int most_ahead = std::min(thread_count(), 8);
      while (started_ < plan_.size() && std::ssize(ahead_) < most_ahead) {
        ahead_.push_back(
            std::async(policy, &Loader::make_batch, loader_, std::move(plan_[started_++]), epoch_));
      }
      current_ = ahead_.empty() ? Batch{} : ahead_.front().get();
      if (!ahead_.empty()) ahead_.pop_front();
      return *this;
    }

   private:
    const Loader* loader_;
    Index epoch_;
    std::vector<std::vector<Index>> plan_;
    std::size_t started_ = 0;
    std::deque<std::future<Batch>> ahead_;
    Batch current_;
  };

  Iterator begin() { return Iterator(*this); }
  static std::default_sentinel_t end() { return {}; }

 private:
  Batch make_batch(const std::vector<Index>& samples, Index epoch) const {
    const Preprocessing& input = images_->preprocessing();
    const Shape shape{std::ssize(samples), input.height, input.width, 3};
    Tensor pixels = Tensor::empty(shape, DType::fp32, Device::cpu);
    auto* slot = pixels.mutable_data<float>();
    std::vector<Index> labels;
    const Random variants = random_for(Purpose::augmenting, options_.seed).fork(epoch);
    for (const Index sample : samples) {
      Image image = (*images_)[sample];
      if (split_ == Split::train) {
        image = augment(image, options_.augmentation, variants.fork(number_in_split(sample)));
      }
      input.normalise(image, std::span(slot, pixels.stride(0)));
      slot += pixels.stride(0);
      labels.push_back(images_->dataset().samples[sample].label);
    }
    return {pixels, Tensor::from(labels)};
  }

  // Not the position in the dataset, or adding a test image would change the training images.
  Index number_in_split(Index sample) const {
    return std::ranges::lower_bound(sampler_.samples(), sample) - sampler_.samples().begin();
  }

  const FittedImages* images_;
  Split split_;
  LoaderOptions options_;
  Sampler sampler_;
};

}  // namespace tiny_ortho::data
