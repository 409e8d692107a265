// The perceptron of Chaiprasittikul et al., "Application of a Multi-Layer Perceptron in
// Preoperative Screening for Orthognathic Surgery", 2023. Theirs has 7 inputs and two classes.
#pragma once

#include "tiny_ortho/models/architecture.hpp"
#include "tiny_ortho/models/head.hpp"

namespace tiny_ortho::models {

struct MlpConfig {
  Index first = 64;
  Index second = 24;
};

/// For rows of `options.width` numbers. Two classes need only one output, whose sigmoid is the
/// second's probability; the first's logit is then 0.
class Mlp : public nn::Module {
 public:
  Mlp(const MlpConfig& config, const Options& options)
      : first_(add<nn::Linear>("fc1", options.width, config.first,
                               nn::glorot(options.width, config.first))),
        second_(add<nn::Linear>("fc2", config.first, config.second,
                                nn::glorot(config.first, config.second))),
        head_(add<Head>("head", config.second, with_outputs(options),
                        nn::glorot(config.second, with_outputs(options).classes))),
        is_binary_(options.classes == 2) {}

  Tensor forward(const Tensor& rows) override {
    const Tensor logits =
        head_(linear(linear(rows, first_, {Activation::relu}), second_, {Activation::relu}));
    return is_binary_ ? pad(logits, -1, 1, 0) : logits;
  }

 private:
  static Options with_outputs(Options options) {
    if (options.classes == 2) options.classes = 1;
    return options;
  }

  nn::Linear& first_;
  nn::Linear& second_;
  Head& head_;
  bool is_binary_;
};

inline constexpr Architecture mlp{
    .name = "mlp",
    .build = build<Mlp, MlpConfig{}>,
    .preprocessing = {.width = 7, .height = 1},
    .default_weights = "none",
    .head = "head",
    .training = {.optimizer = "adam", .lr = 0.01, .weight_decay = 0, .batch = 32, .epochs = 2000},
    .classes = 2,
    .reads_images = false};

}  // namespace tiny_ortho::models
