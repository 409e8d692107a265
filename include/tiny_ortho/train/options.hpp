// The trainer's defaults.
#pragma once

#include <cmath>
#include <cstdint>
#include <string>

#include "tiny_ortho/core/error.hpp"
#include "tiny_ortho/data/augment.hpp"
#include "tiny_ortho/train/history.hpp"
#include "tiny_ortho/train/micro_batch.hpp"

namespace tiny_ortho::train {

/// `for_each_setting` below explains each. A model family has its own values for the first five.
struct FitOptions {
  Index epochs = 20;
  std::string optimizer = "adamw";
  double lr = 1e-3;
  double weight_decay = 0.05;
  double warmup = 0.1;
  double momentum = 0.9;
  double smoothing = 0.1;
  std::string smooth_over = "all";
  std::string schedule = "cosine";
  double clip = 0;
  Index patience = 6;
  Criterion keep = Criterion::loss;
  std::uint64_t seed = 0;
  MicroBatch micro_batch = {};

  /// Throws unless these settings make sense.
  void check() const {
    constexpr Index most_epochs = 1'000'000;
    require(epochs >= 1 && epochs <= most_epochs, "epochs: expected 1 to ", most_epochs, ", got ",
            epochs);
    require(optimizer == "sgd" || optimizer == "adam" || optimizer == "adamw",
            "optimizer: expected sgd, adam or adamw, got '", optimizer, "'");
    require(lr > 0 && std::isfinite(lr), "lr: expected a positive number, got ", lr);
    require(weight_decay >= 0 && std::isfinite(weight_decay),
            "weight-decay: expected a finite number, 0 or more, got ", weight_decay);
    require(warmup >= 0 && warmup < 1, "warmup: expected 0 to below 1, got ", warmup);
    require(momentum >= 0 && momentum < 1, "momentum: expected 0 to below 1, got ", momentum);
    require(smoothing >= 0 && smoothing < 1, "smoothing: expected 0 to below 1, got ", smoothing);
    require(smooth_over == "all" || smooth_over == "others",
            "smooth-over: expected all or others, got '", smooth_over, "'");
    require(schedule == "cosine" || schedule == "constant",
            "schedule: expected cosine or constant, got '", schedule, "'");
    require(clip >= 0 && std::isfinite(clip), "clip: expected a finite number, 0 or more, got ",
            clip);
    require(patience >= 0, "patience: expected 0 or more, got ", patience);
    require(micro_batch.most >= 0, "micro-batch: expected 0 or more, got ", micro_batch.most);
  }
};

/// Calls `visit(name, field, meaning)` for each setting. These lists are all that config.toml, the
/// check on resuming and the command line know about, so a new setting needs only its row.
template <class Visit>
void for_each_setting(FitOptions& options, const Visit& visit) {
  visit(
      "micro-batch", options.micro_batch,
      "To save memory, take each batch in pieces of this many images, and add up their gradients");
  visit("epochs", options.epochs, "The most passes over the training images");
  visit("optimizer", options.optimizer, "sgd, adam or adamw");
  visit("lr", options.lr, "The peak learning rate");
  visit("schedule", options.schedule, "What the rate does after its peak: cosine or constant");
  visit("weight-decay", options.weight_decay,
        "How strongly weights, but not biases or norms, are pulled towards zero");
  visit("warmup", options.warmup, "The share of all steps in which the rate rises to its peak");
  visit("momentum", options.momentum, "SGD's momentum");
  visit("smoothing", options.smoothing, "The probability that label smoothing spreads");
  visit("smooth-over", options.smooth_over, "Over all classes, as in PyTorch, or only the others");
  visit("clip", options.clip, "The greatest norm of the gradient; 0 sets no limit");
  visit("patience", options.patience, "Stop after this many epochs with no new best; 0 never does");
  visit("keep", options.keep, "The validation figure that picks the best epoch: loss or accuracy");
  visit("seed", options.seed, "Decides every random choice");
}

template <class Visit>
void for_each_setting(data::Augmentation& most, const Visit& visit) {
  visit("rotation", most.rotation, "Turn training images by up to this many degrees");
  visit("zoom", most.zoom, "Scale them by up to this share, or within a range LOW:HIGH");
  visit("shift", most.shift, "Move them by up to this share of their size");
  visit("brightness", most.brightness, "Change their brightness, by a share or within a range");
  visit("contrast", most.contrast, "Change their contrast, likewise");
  visit("gamma", most.gamma, "Change their gamma, likewise");
  visit("saturation", most.saturation, "Change their saturation, likewise");
  visit("hue", most.hue, "Change their hue by up to this share of a turn");
  visit("shear", most.shear, "Slant them by up to this share");
  visit("crop", most.crop, "Cut away up to this share of their area, and enlarge the rest");
  visit("trim-width", most.trim_width, "Cut away this share of their width, leaving black");
  visit("trim-height", most.trim_height, "Cut away this share of their height, leaving black");
  visit("noise", most.noise, "Add Gaussian noise with this deviation, as a share of white");
  visit("blur", most.blur, "Blur half of them with this sigma, in pixels of the input");
  visit("median", most.median, "The chance of a 3x3 median filter");
  visit("flip", most.flip, "The chance of swapping left and right");
  visit("chance", most.chance,
        "The chance of each of: cropping, moving, changing colours, and noise");
}

}  // namespace tiny_ortho::train
