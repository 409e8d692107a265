// What a family of models declares about each of its members.
#pragma once

#include <memory>

#include "tiny_ortho/models/adaptation.hpp"
#include "tiny_ortho/models/options.hpp"
#include "tiny_ortho/models/preprocessing.hpp"
#include "tiny_ortho/nn/module.hpp"

namespace tiny_ortho::models {

/// How a family is best fine-tuned. These values suit a CNN with batch norm.
struct TrainingDefaults {
  const char* optimizer = "adamw";
  double lr = 1e-3;
  double weight_decay = 0.05;
  double warmup = 0.1;  ///< a share of all steps
  Index batch = 16;
  Index epochs = 12;
};

/// With no batch norm, large steps soon undo what pretraining learned.
inline constexpr TrainingDefaults gentle_training{.lr = 5e-5, .epochs = 10};

/// The part whose output Grad-CAM weighs.
struct GradCamLayer {
  const char* name = "";
  /// If that output is [batch, tokens, width], the side in pixels of each token's patch. The
  /// patches come last, after any class token. Otherwise the output is an image already.
  Index patch = 0;

  /// An architecture that names none gives no maps.
  bool is_named() const { return *name != '\0'; }
};

struct Architecture {
  const char* name;
  std::shared_ptr<nn::Module> (*build)(const Options& options);
  /// That of the default weights. Weights that bring their own override it.
  Preprocessing preprocessing{};
  const char* default_weights = "none";  ///< a hub id, or "none" if none are published
  const char* head = "head";             ///< the name of its `Head`
  GradCamLayer grad_cam{};
  TrainingDefaults training{};
  /// Changes pretrained weights to fit a model that differs from theirs, as in its input's size.
  void (*adapt)(Adaptation& weights) = nullptr;
  /// Drops or renames tensors of published files that differ from today's model.
  void (*tidy)(StateDict& published) = nullptr;
  Index classes = 1000;
  bool reads_images = true;  ///< or else rows of `preprocessing.width` numbers

  Options completed(Options options) const {
    if (options.classes == 0) options.classes = classes;
    if (options.width == 0) options.width = preprocessing.width;
    if (options.height == 0) options.height = preprocessing.height;
    return options;
  }

  /// With random weights.
  std::shared_ptr<nn::Module> create(const Options& options = {}) const {
    return build(completed(options));
  }

  Shape input_shape(Index batch, const Options& options = {}) const {
    const auto [height, width] = completed(options).size();
    return reads_images ? Shape{batch, height, width, 3} : Shape{batch, width};
  }
};

/// The `build` of a model that is made from a config and the options.
template <class Model, auto Config>
std::shared_ptr<nn::Module> build(const Options& options) {
  return std::make_shared<Model>(Config, options);
}

/// ImageNet's statistics, or with `halves`, the range from -1 to 1.
constexpr Preprocessing square_input(Index side, double crop_fraction = 0.875,
                                     bool halves = false) {
  Preprocessing steps{.width = side, .height = side, .crop_fraction = crop_fraction};
  if (halves) steps.mean = steps.deviation = {0.5, 0.5, 0.5};
  return steps;
}

/// What torchvision's ResNets and VGGs were trained with.
inline constexpr Preprocessing bilinear_input{.interpolation = Interpolation::bilinear};

}  // namespace tiny_ortho::models
