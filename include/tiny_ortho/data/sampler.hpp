// Which samples make up each batch of an epoch.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "tiny_ortho/core/error.hpp"
#include "tiny_ortho/core/tensor.hpp"
#include "tiny_ortho/data/balance.hpp"
#include "tiny_ortho/data/streams.hpp"

namespace tiny_ortho::data {

struct SamplerOptions {
  Index batch = 16;
  bool shuffle = true;
  std::uint64_t seed = 0;
  Balance balance = Balance::none;
  std::vector<Index> labels{};  ///< of the samples, for balancing
};

/// Deals out every sample once per epoch, unless it balances the classes. What it deals depends
/// only on the seed and the epoch.
class Sampler {
 public:
  Sampler(std::vector<Index> samples, const SamplerOptions& options)
      : samples_(std::move(samples)), options_(options), count_(std::ssize(draw(0))) {
    require(options.batch >= 1, "batch: expected at least 1 sample, got ", options.batch);
  }

  /// How many epochs have been dealt.
  Index epoch() const { return epoch_; }
  const std::vector<Index>& samples() const { return samples_; }
  Index sample_count() const { return count_; }

  /// One sample left over joins the batch before it, since batch norm needs others to compare with.
  Index batch_count() const {
    const Index full = sample_count() / options_.batch;
    const Index left_over = sample_count() % options_.batch;
    return left_over > (full > 0 ? 1 : 0) ? full + 1 : full;
  }

  Index batch_size(Index step) const {
    return step + 1 < batch_count() ? options_.batch : sample_count() - step * options_.batch;
  }

  std::vector<std::vector<Index>> next_epoch() {
    std::vector<Index> order = draw(epoch_);
    if (options_.shuffle) random_for(Purpose::shuffling, options_.seed).fork(epoch_).shuffle(order);
    ++epoch_;

    std::vector<std::vector<Index>> batches(batch_count());
    for (Index i = 0; i < sample_count(); ++i) {
      batches[std::min(i / options_.batch, batch_count() - 1)].push_back(order[i]);
    }
    return batches;
  }

  /// Makes `next_epoch` deal the last epoch again, for a training that stopped part-way through it.
  void repeat_epoch() { --epoch_; }

  StateDict state_dict() const { return {{"epoch", Tensor::from(std::vector<Index>{epoch_})}}; }

  void load_state_dict(const StateDict& state) {
    require(state.contains("epoch") && state.at("epoch").count() == 1,
            "sampler: the state has no epoch");
    epoch_ = *state.at("epoch").data<Index>();
  }

 private:
  std::vector<Index> draw(Index epoch) const {
    const Random random = random_for(Purpose::balancing, options_.seed);
    return rebalanced(samples_, options_.labels, options_.balance,
                      random.fork(options_.balance == Balance::sampler ? epoch : 0));
  }

  std::vector<Index> samples_;
  SamplerOptions options_;
  Index count_;
  Index epoch_ = 0;
};

}  // namespace tiny_ortho::data
