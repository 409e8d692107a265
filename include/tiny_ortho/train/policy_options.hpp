// The settings of a search for an augmentation policy, and its losses.
#pragma once

#include <string>
#include <vector>

#include "tiny_ortho/core/error.hpp"
#include "tiny_ortho/core/shape.hpp"

namespace tiny_ortho::train {

/// `for_each_setting` below explains each. The defaults suit a few thousand images.
struct PolicySearchOptions {
  Index epochs = 20;
  Index batch = 32;
  double lr = 0;
  double critic_lr = 1e-3;
  Index sub_policies = 10;
  Index stages = 2;
  Index chunks = 8;
  double temperature = 0.05;
  double task_weight = 10;
  double penalty_weight = 10;
  Index critic_width = 64;
  std::string ranges = "mild";
  std::vector<std::string> operations{};

  /// AutoAlbument's, which need far more steps.
  static PolicySearchOptions published() {
    return {.lr = 1e-3,
            .sub_policies = 40,
            .stages = 4,
            .chunks = 4,
            .task_weight = 0.1,
            .ranges = "wide"};
  }
  bool is_wide() const { return ranges == "wide"; }

  /// Throws unless these settings make sense.
  void check() const {
    require_within("epochs", epochs, 1, 1'000'000);
    require_within("batch", batch, 4, 65536);  // each half needs two images, for batch norm
    require_within("lr", lr, 0, 1);
    require_within("critic-lr", critic_lr, 1e-12, 1);
    require_within("sub-policies", sub_policies, 1, 200);
    require_within("stages", stages, 1, 16);
    require_within("chunks", chunks, 1, 65536);
    require_within("temperature", temperature, 1e-3, 100);
    require_within("task-weight", task_weight, 0, 1e6);
    require_within("penalty-weight", penalty_weight, 0, 1e6);
    require_within("critic-width", critic_width, 4, 256);
    require(ranges == "mild" || is_wide(), "ranges: expected mild or wide, got '", ranges, "'");
  }
};

template <class Visit>
void for_each_setting(PolicySearchOptions& options, const Visit& visit) {
  visit("epochs", options.epochs, "The passes over the training images");
  visit("batch", options.batch, "The images in one step. Half are augmented, and half stay real");
  visit("lr", options.lr,
        "The policy's learning rate; by default, one that suits the number of steps");
  visit("critic-lr", options.critic_lr, "The critic's learning rate");
  visit("sub-policies", options.sub_policies, "Each image goes through one of this many");
  visit("stages", options.stages, "The most operations in a row");
  visit("chunks", options.chunks, "The sub-policies that one step tries");
  visit("temperature", options.temperature, "How soft the search's choices are");
  visit("task-weight", options.task_weight, "How much it counts that an image keeps its class");
  visit("penalty-weight", options.penalty_weight, "How much the gradient penalty counts");
  visit("critic-width", options.critic_width, "The channels in the first stage of its ResNet-18");
  visit("ranges", options.ranges, "Of the operations' amounts: mild, or wide as published");
  visit("operations", options.operations,
        "Those to choose from; by default all that suit the images");
}

/// What one step of the search saw.
struct GameLosses {
  double distance = 0;  ///< how much more real the critic finds real images than augmented ones
  double penalty = 0;
  double real_class = 0;  ///< the critic's cross-entropy
  double augmented_class = 0;
};

}  // namespace tiny_ortho::train
