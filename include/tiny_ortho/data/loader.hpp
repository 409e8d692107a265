// Batches of samples as tensors, made while the model works on the batch before.
#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <future>
#include <iterator>
#include <map>
#include <span>
#include <utility>
#include <vector>

#include "tiny_ortho/core/tensor.hpp"
#include "tiny_ortho/cpu/thread_pool.hpp"
#include "tiny_ortho/data/augment.hpp"
#include "tiny_ortho/data/fitted_images.hpp"
#include "tiny_ortho/data/sampler.hpp"
#include "tiny_ortho/data/streams.hpp"
#include "tiny_ortho/ops/dropout.hpp"

namespace tiny_ortho::data {

struct Batch {
  Tensor images;  ///< fp32 [batch, height, width, 3] and normalised, or rows of a table; on the CPU
  Tensor labels;  ///< int64 [batch]
};

struct LoaderOptions {
  Index batch = 16;
  std::uint64_t seed = 0;
  Augmentation augmentation = {};
  Balance balance = Balance::none;
  /// Where several processes share each batch, this one gets only its part, which may be empty.
  Index rank = 0;
  Index ranks = 1;
};

/// Each `for (auto [images, labels] : loader)` is one epoch. The training split is shuffled and
/// augmented afresh each time; the others come in order, unchanged.
class Loader {
  struct Draw {
    Index sample;
    Index repeat;  // how often this epoch has drawn it before
  };

 public:
  /// `inputs` must outlive the loader.
  Loader(const Inputs& inputs, Split split, const LoaderOptions& options = {})
      : inputs_(&inputs), split_(split), options_(options), sampler_(make_sampler()) {
    if (split != Split::train) options_.augmentation = Augmentation::none();
    require(sampler_.sample_count() > 0, "loader: there are no ", split, " images");
    options.augmentation.check();
    require(options.ranks == 1 || options.batch >= 2 * options.ranks, "batch: each of ",
            options.ranks, " ranks needs 2 samples, for batch norm, but the whole batch is only ",
            options.batch);
  }
  Loader(Inputs&&, Split, const LoaderOptions& = {}) = delete;

  const Inputs& inputs() const { return *inputs_; }
  const LoaderOptions& options() const { return options_; }
  Split split() const { return split_; }
  Sampler& sampler() { return sampler_; }
  Index batch_count() const { return sampler_.batch_count(); }

  /// This rank's samples in one step. A short last batch goes to fewer ranks, so that none has only
  /// one.
  BatchPart part(Index step) const {
    const Index total = sampler_.batch_size(step);
    const Index busy = std::clamp<Index>(total / 2, 1, options_.ranks);
    const auto start = [&](Index rank) { return total * std::min(rank, busy) / busy; };
    return {start(options_.rank), start(options_.rank + 1) - start(options_.rank), total};
  }

  class Iterator {
   public:
    Iterator(Loader& loader, Index first_batch)
        : loader_(&loader), epoch_(loader.sampler_.epoch()), started_(first_batch) {
      std::map<Index, Index> seen;
      for (const std::vector<Index>& batch : loader.sampler_.next_epoch()) {
        std::vector<Draw> draws;
        for (const Index sample : batch) draws.push_back({sample, seen[sample]++});
        const BatchPart own = loader.part(std::ssize(plan_));
        plan_.emplace_back(draws.begin() + own.first, draws.begin() + own.first + own.count);
      }
      ++*this;
    }

    const Batch& operator*() const { return current_; }
    bool operator==(std::default_sentinel_t /*end*/) const { return !current_.images.defined(); }

    Iterator& operator++() {
      // A deferred task runs on the thread that asks for its result, so one thread stays one.
      // Rows of a table are not worth a thread.
      const auto policy = thread_count() > 1 && loader_->inputs_->dataset().read
                              ? std::launch::async
                              : std::launch::deferred;
      const int most_ahead = std::min(thread_count(), 8);
      while (started_ < plan_.size() && std::ssize(ahead_) < most_ahead) {
        ahead_.push_back(std::async(policy, &Loader::make_batch, loader_, plan_[started_], epoch_));
        ++started_;
      }
      current_ = {};
      if (ahead_.empty()) return *this;
      std::future<Batch> next = std::move(ahead_.front());
      ahead_.pop_front();
      current_ = next.get();
      return *this;
    }

   private:
    const Loader* loader_;
    Index epoch_;
    std::vector<std::vector<Draw>> plan_;
    std::size_t started_;
    std::deque<std::future<Batch>> ahead_;
    Batch current_;
  };

  Iterator begin(Index first_batch = 0) { return {*this, first_batch}; }
  static std::default_sentinel_t end() { return {}; }

 private:
  Sampler make_sampler() const {
    const Dataset& dataset = inputs_->dataset();
    const bool trains = split_ == Split::train;
    SamplerOptions how{options_.batch, trains, options_.seed,
                       trains ? options_.balance : Balance::none};
    for (const Index sample : dataset.members(split_))
      how.labels.push_back(dataset.samples[sample].label);
    return {dataset.members(split_), how};
  }

  Batch make_batch(const std::vector<Draw>& draws, Index epoch) const {
    Tensor values =
        Tensor::empty(inputs_->shape().inserting(0, std::ssize(draws)), DType::fp32, Device::cpu);
    auto* slot = values.mutable_data<float>();
    std::vector<Index> labels;
    const Random variants = random_for(Purpose::augmenting, options_.seed).fork(epoch);
    for (const auto& [sample, repeat] : draws) {
      const Random random =
          variants.fork(number_in_split(sample) + repeat * std::ssize(sampler_.samples()));
      inputs_->write(sample, options_.augmentation, random, std::span(slot, values.stride(0)));
      slot += values.stride(0);
      labels.push_back(inputs_->dataset().samples[sample].label);
    }
    return {values, Tensor::from(labels)};
  }

  // Not the position in the dataset, or adding a test image would change the training images.
  Index number_in_split(Index sample) const {
    return std::ranges::lower_bound(sampler_.samples(), sample) - sampler_.samples().begin();
  }

  const Inputs* inputs_;
  Split split_;
  LoaderOptions options_;
  Sampler sampler_;
};

}  // namespace tiny_ortho::data
