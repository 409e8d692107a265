// The two CNNs of Ryu et al., "Application of deep learning artificial intelligence technique to
// the classification of clinical orthodontic photos", 2022. They train from scratch.
// docs/models.md says which details are our reading.
#pragma once

#include <array>

#include "tiny_ortho/models/architecture.hpp"
#include "tiny_ortho/models/head.hpp"
#include "tiny_ortho/ops/pool.hpp"

namespace tiny_ortho::models {

struct PhotoCnnConfig {
  Index blocks;
  std::array<Index, 4> filters = {32, 64, 64, 128};
  Index dense = 128;
};

class PhotoBlock : public nn::Module {
 public:
  PhotoBlock(Index inputs, Index outputs)
      : conv_(add<nn::Conv2d>(
            "conv", inputs, outputs,
            nn::Conv2dOptions{.same = true,
                              .deviation = nn::glorot_deviation(9 * inputs, 9 * outputs)})),
        dropout_(add<nn::Dropout>("drop", 0.25)) {}

  Tensor forward(const Tensor& x) override {
    return dropout_(max_pool2d(conv_act(x, conv_, {Activation::relu})));
  }

 private:
  nn::Conv2d& conv_;
  nn::Dropout& dropout_;
};

class PhotoCnn : public nn::Module {
 public:
  PhotoCnn(const PhotoCnnConfig& config, const Options& options)
      : size_(Sides{Index{1} << config.blocks}.check("photo_cnn", options.size())),
        features_(add<nn::Sequential>("features")) {
    Index channels = 3;
    for (Index i = 0; i < config.blocks; ++i) {
      features_.append<PhotoBlock>(channels, config.filters.at(i));
      channels = config.filters.at(i);
    }
    const Index values =
        (size_.height >> config.blocks) * (size_.width >> config.blocks) * channels;
    dense_ = &add<nn::Linear>("dense", values, config.dense, nn::glorot(values, config.dense));
    dropout_ = &add<nn::Dropout>("drop", 0.5);
    head_ = &add<Head>("head", config.dense, options, nn::glorot(config.dense, options.classes));
  }

  Tensor forward(const Tensor& images) override {
    check_made_for("photo_cnn", size_, images);
    return (*head_)(
        (*dropout_)(linear(flatten(features_(images), 1), *dense_, {Activation::relu})));
  }

 private:
  Extent size_;
  nn::Sequential& features_;
  nn::Linear* dense_ = nullptr;
  nn::Dropout* dropout_ = nullptr;
  Head* head_ = nullptr;
};

template <Index Blocks>
constexpr Architecture photo_cnn(const char* name, Index classes) {
  return {.name = name,
          .build = build<PhotoCnn, PhotoCnnConfig{Blocks}>,
          .preprocessing = {.width = 128, .height = 128, .mean = {0, 0, 0}, .deviation = {1, 1, 1}},
          .default_weights = "none",
          .head = "head",
          .grad_cam = {"features"},
          .training = {.optimizer = "adam", .weight_decay = 0, .batch = 32, .epochs = 50},
          .classes = classes};
}

inline constexpr Architecture photo_cnn_facial = photo_cnn<4>("photo_cnn_facial", 4);
inline constexpr Architecture photo_cnn_intraoral = photo_cnn<1>("photo_cnn_intraoral", 5);

}  // namespace tiny_ortho::models
