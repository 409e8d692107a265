// Summing gradients over a team while the backward pass still runs. The last layers' gradients
// come first, so they travel while the first layers' are computed.
#pragma once

#include <future>
#include <map>
#include <utility>
#include <vector>

#include "tiny_ortho/autograd/backward.hpp"
#include "tiny_ortho/ops/elementwise.hpp"
#include "tiny_ortho/ops/views.hpp"
#include "tiny_ortho/train/team.hpp"

namespace tiny_ortho::train {

class GradientBuckets {
 public:
  /// A bucket takes parameters until it has `least_values`: small messages waste the network's
  /// time.
  GradientBuckets(const std::vector<Tensor>& parameters, Team& team,
                  Index least_values = Index{2} << 20)
      : team_(team) {
    std::vector<Index> sizes;
    for (auto parameter = parameters.rbegin(); parameter != parameters.rend(); ++parameter) {
      if (!parameter->requires_grad()) continue;
      require(parameter->dtype() == DType::fp32, "ranks: expected fp32 parameters, got ",
              parameter->dtype());
      if (sizes.empty() || sizes.back() >= least_values) sizes.push_back(0);
      if (slots_
              .try_emplace(parameter->node().get(),
                           Slot{*parameter, sizes.size() - 1, sizes.back()})
              .second)
        sizes.back() += parameter->count();
    }
    for (const Index size : sizes)
      buckets_.push_back({Tensor::empty({size}, DType::fp32, Device::cpu), size});
  }

  /// Gives each parameter the sum of every rank's gradient of its `loss`, and of the gradients
  /// that they had already. The loss is undefined on a rank that has no samples.
  void backward(const Tensor& loss) {
    sent_ = 0;
    for (Bucket& bucket : buckets_) bucket.missing = bucket.values.count();
    for (auto& [node, slot] : slots_) slot.is_filled = false;
    if (loss.defined()) {
      tiny_ortho::backward(loss, {.on_gradient = [&](const Node& node, const Tensor& grad) {
                             if (slots_.contains(&node)) fill(slots_.at(&node), grad);
                           }});
    }
    for (auto& [node, slot] : slots_) {
      if (!slot.is_filled)
        fill(slot, raw::full(slot.parameter.shape(), 0, DType::fp32, Device::cpu));
    }
    if (sending_.valid()) sending_.get();
    for (auto& [node, slot] : slots_)
      slot.parameter.node()->grad = to(view_of(slot), slot.parameter.device());
  }

 private:
  struct Bucket {
    Tensor values;
    Index missing;
  };
  struct Slot {
    Tensor parameter;
    std::size_t bucket;
    Index offset;
    bool is_filled = false;
  };

  Tensor view_of(const Slot& slot) const {
    const Shape& shape = slot.parameter.shape();
    return buckets_[slot.bucket].values.as_strided(shape, contiguous_strides(shape), slot.offset);
  }

  // Every rank must send the buckets in one order, so each waits for the one before.
  void fill(Slot& slot, const Tensor& grad) {
    const Tensor earlier = slot.parameter.grad();
    copy_values(view_of(slot), earlier.defined() ? earlier + to(grad, earlier.device()) : grad);
    slot.is_filled = true;
    buckets_[slot.bucket].missing -= grad.count();
    for (; sent_ < buckets_.size() && buckets_[sent_].missing == 0; ++sent_) {
      Tensor& values = buckets_[sent_].values;
      sending_ =
          std::async(std::launch::async,
                     [this, before = std::move(sending_),
                      all = std::span(values.mutable_data<float>(), values.count())]() mutable {
                       if (before.valid()) before.get();
                       team_.sum(all);
                     });
    }
  }

  Team& team_;
  std::vector<Bucket> buckets_;
  std::map<const Node*, Slot> slots_;
  std::size_t sent_ = 0;
  std::future<void> sending_;
};

}  // namespace tiny_ortho::train
