// What a family of models declares about each of its members.
#pragma once

#include <memory>

#include "tiny_ortho/models/preprocessing.hpp"
#include "tiny_ortho/nn/module.hpp"

namespace tiny_ortho::models {

struct Options {
  Index classes = 1000;
  Index width = 224;  ///< of the input, which a ViT must know in advance
  Index height = 224;
  double norm_epsilon = 0;  ///< 0 for the architecture's own
};

/// How a family is best fine-tuned.
struct TrainingDefaults {
  const char* optimizer;
  double lr;
  double weight_decay;
  double warmup;  ///< a share of all steps
  Index batch;
  Index epochs;
};

struct Architecture {
  const char* name;
  /// With random weights.
  std::shared_ptr<nn::Module> (*create)(const Options& options);
  /// That of the default weights. Weights that bring their own override it.
  Preprocessing preprocessing;
  const char* default_weights;  ///< a hub id
  const char* head;             ///< the start of the keys that depend on the classes
  TrainingDefaults training;
};

}  // namespace tiny_ortho::models
