// A classifier's gradient for one batch, which may be shared among ranks and cut into pieces.
#pragma once

#include <array>
#include <optional>
#include <utility>
#include <vector>

#include "tiny_ortho/autograd/backward.hpp"
#include "tiny_ortho/nn/loss.hpp"
#include "tiny_ortho/nn/module.hpp"
#include "tiny_ortho/ops/dropout.hpp"
#include "tiny_ortho/train/gradient_buckets.hpp"
#include "tiny_ortho/train/micro_batch.hpp"

namespace tiny_ortho::train::detail {

// The key and the counter behind dropout, as a view.
inline Tensor dropout_state(Device device) {
  return tiny_ortho::detail::generator().state_on(device);
}

class GradientStep {
 public:
  GradientStep(nn::Module& model, CrossEntropyOptions loss, MicroBatch micro_batch, Team& team)
      : model_(model), loss_(std::move(loss)), micro_batch_(micro_batch), team_(team) {
    if (team.size() > 1) buckets_.emplace(model.parameters(), team);
  }

  // Adds the gradient of the whole batch's mean loss to the parameters', and gives this rank's
  // logits. With no team it reads nothing back, so that a GPU can replay it.
  Tensor operator()(const Tensor& images, const Tensor& labels, BatchPart own) {
    const double ranks_share = buckets_ ? share_in_team(labels) : 1;
    if (own.count == 0 && buckets_) return buckets_->backward(Tensor()), images;

    const std::vector<MicroBatch::Piece> pieces = micro_batch_.pieces_of(own.count);
    const bool is_cut = pieces.size() > 1;
    const Tensor random_start = is_cut ? clone(dropout_state(images.device())) : Tensor();
    std::vector<Tensor> logits;
    for (const MicroBatch::Piece& piece : pieces) {
      const auto piece_of = [&](const Tensor& x) {
        return is_cut ? clone(slice(x, 0, piece.first, piece.first + piece.count)) : x;
      };
      // Each sample then gets the dropout that it would have had in the whole batch.
      if (is_cut) copy_values(dropout_state(images.device()), random_start);
      const BatchPartScope scope({own.first + piece.first, piece.count, own.total});

      const Tensor output = model_.forward(piece_of(images));
      Tensor loss = cross_entropy(output, piece_of(labels), loss_);
      if (is_cut) loss = loss * (weight_of(piece_of(labels)) / weight_of(labels));
      if (buckets_) loss = loss * ranks_share;
      if (buckets_ && &piece == &pieces.back()) {
        buckets_->backward(loss);
      } else {
        loss.backward();
      }
      logits.push_back(output.detach());
    }
    return is_cut ? cat(logits) : logits[0];
  }

 private:
  // A mean over some samples counts by their share of this.
  Tensor weight_of(const Tensor& labels) const {
    return loss_.class_weights.defined()
               ? sum(gather(loss_.class_weights, 0, labels))
               : full({}, static_cast<double>(labels.count()), DType::fp32, labels.device());
  }

  double share_in_team(const Tensor& labels) {
    const double own = labels.count() > 0 ? weight_of(labels).item() : 0;
    std::array all{own};
    team_.sum(all);
    return own / all[0];
  }

  nn::Module& model_;
  CrossEntropyOptions loss_;
  MicroBatch micro_batch_;
  Team& team_;
  std::optional<GradientBuckets> buckets_;  // only in a team
};

}  // namespace tiny_ortho::train::detail
