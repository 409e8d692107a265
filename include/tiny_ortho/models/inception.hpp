// Inception-v3: Szegedy et al., "Rethinking the Inception Architecture for Computer Vision", 2015,
// without the auxiliary head.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "tiny_ortho/models/architecture.hpp"
#include "tiny_ortho/models/conv_part.hpp"
#include "tiny_ortho/models/head.hpp"
#include "tiny_ortho/ops/pool.hpp"

namespace tiny_ortho::models {

struct InceptionConfig {
  Index shrink = 1;  ///< divides every layer's channels
};

namespace inception {

/// A convolution with norm and ReLU. Two in a row that fork both read the same input.
struct Layer {
  const char* name;
  Index channels;
  nn::Conv2dOptions window = centred(1);
  bool forks = false;
};

enum class Pool { none, average, halve };

/// A pooling, and then its layers in turn.
struct Branch {
  Pool pool;
  std::vector<Layer> layers;
};
using Branches = std::vector<Branch>;

inline constexpr nn::Conv2dOptions unpadded{.size = 3};
inline constexpr nn::Conv2dOptions halving{.size = 3, .stride = 2};

// clang-format off
/// For the 35×35 grid. Two 3×3 convolutions see as far as one 5×5, for less.
inline Branches squares(Index pooled) { return {
    {Pool::none, {{"branch1x1", 64}}},
    {Pool::none, {{"branch5x5_1", 48}, {"branch5x5_2", 64, centred(5)}}},
    {Pool::none, {{"branch3x3dbl_1", 64}, {"branch3x3dbl_2", 96, centred(3)}, {"branch3x3dbl_3", 96, centred(3)}}},
    {Pool::average, {{"branch_pool", pooled}}}};
}

inline Branches first_reduction() { return {
    {Pool::none, {{"branch3x3", 384, halving}}},
    {Pool::none, {{"branch3x3dbl_1", 64}, {"branch3x3dbl_2", 96, centred(3)}, {"branch3x3dbl_3", 96, halving}}},
    {Pool::halve, {}}};
}

/// For the 17×17 grid. A row and a column of 7 stand for a 7×7.
inline Branches crosses(Index inner) { return {
    {Pool::none, {{"branch1x1", 192}}},
    {Pool::none, {{"branch7x7_1", inner}, {"branch7x7_2", inner, centred({1, 7})}, {"branch7x7_3", 192, centred({7, 1})}}},
    {Pool::none, {{"branch7x7dbl_1", inner}, {"branch7x7dbl_2", inner, centred({7, 1})}, {"branch7x7dbl_3", inner, centred({1, 7})},
                  {"branch7x7dbl_4", inner, centred({7, 1})}, {"branch7x7dbl_5", 192, centred({1, 7})}}},
    {Pool::average, {{"branch_pool", 192}}}};
}

inline Branches second_reduction() { return {
    {Pool::none, {{"branch3x3_1", 192}, {"branch3x3_2", 320, halving}}},
    {Pool::none, {{"branch7x7x3_1", 192}, {"branch7x7x3_2", 192, centred({1, 7})}, {"branch7x7x3_3", 192, centred({7, 1})},
                  {"branch7x7x3_4", 192, halving}}},
    {Pool::halve, {}}};
}

/// For the 8×8 grid. A row and a column of 3 run side by side.
inline Branches forks() { return {
    {Pool::none, {{"branch1x1", 320}}},
    {Pool::none, {{"branch3x3_1", 384},
                  {"branch3x3_2a", 384, centred({1, 3}), true}, {"branch3x3_2b", 384, centred({3, 1}), true}}},
    {Pool::none, {{"branch3x3dbl_1", 448}, {"branch3x3dbl_2", 384, centred(3)},
                  {"branch3x3dbl_3a", 384, centred({1, 3}), true}, {"branch3x3dbl_3b", 384, centred({3, 1}), true}}},
    {Pool::average, {{"branch_pool", 192}}}};
}

/// The whole network. The stem is three blocks of one branch, with no names of their own.
inline std::vector<std::pair<const char*, Branches>> blocks() { return {
    {"", {{Pool::none, {{"Conv2d_1a_3x3", 32, halving}, {"Conv2d_2a_3x3", 32, unpadded}, {"Conv2d_2b_3x3", 64, centred(3)}}}}},
    {"", {{Pool::halve, {{"Conv2d_3b_1x1", 80}, {"Conv2d_4a_3x3", 192, unpadded}}}}},
    {"", {{Pool::halve, {}}}},
    {"Mixed_5b", squares(32)}, {"Mixed_5c", squares(64)}, {"Mixed_5d", squares(64)},
    {"Mixed_6a", first_reduction()},
    {"Mixed_6b", crosses(128)}, {"Mixed_6c", crosses(160)}, {"Mixed_6d", crosses(160)}, {"Mixed_6e", crosses(192)},
    {"Mixed_7a", second_reduction()},
    {"Mixed_7b", forks()}, {"Mixed_7c", forks()}};
}
// clang-format on

/// Runs its branches side by side, and joins their channels.
class Block : public ConvPart {
 public:
  Block(const InceptionConfig& config, double epsilon, Index inputs, Branches branches)
      : ConvPart(epsilon), branches_(std::move(branches)) {
    for (const Branch& branch : branches_) {
      Index channels = inputs;
      Index forked = 0;
      for (const auto& [name, full_width, window, is_fork] : branch.layers) {
        const Index width = ceil_div(full_width, config.shrink);
        units_.push_back(
            add_unit(join_text(name, ".conv"), join_text(name, ".bn"), channels, width, window));
        if (is_fork) forked += width;
        if (!is_fork) channels = width;
      }
      outputs_ += forked > 0 ? forked : channels;
    }
  }

  Index outputs() const { return outputs_; }

  Tensor forward(const Tensor& x) override {
    std::vector<Tensor> ends;
    auto unit = units_.begin();
    for (const auto& [pool, layers] : branches_) {
      Tensor y = x;
      if (pool == Pool::average) y = avg_pool2d(x, {.size = 3, .stride = 1, .padding = 1});
      if (pool == Pool::halve) y = max_pool2d(x, {.size = 3, .stride = 2});
      for (const Layer& layer : layers) {
        const Tensor result = (*unit++)(y, {Activation::relu});
        if (layer.forks) ends.push_back(result);
        if (!layer.forks) y = result;
      }
      if (layers.empty() || !layers.back().forks) ends.push_back(y);
    }
    return ends.size() == 1 ? ends[0] : cat(ends, -1);
  }

 private:
  Branches branches_;
  std::vector<Unit> units_;
  Index outputs_ = 0;
};

}  // namespace inception

class Inception : public nn::Module {
 public:
  Inception(const InceptionConfig& config, const Options& options) {
    sides.check("inception", options.size());
    Index channels = 3;
    for (const auto& [name, branches] : inception::blocks()) {
      blocks_.push_back(
          &add<inception::Block>(name, config, options.epsilon_or(1e-3), channels, branches));
      channels = blocks_.back()->outputs();
    }
    head_ = &add<Head>("fc", channels, options);
  }

  Tensor forward(const Tensor& images) override {
    sides.check("inception", images);
    Tensor x = images;
    for (inception::Block* block : blocks_) x = (*block)(x);
    return (*head_)(global_avg_pool(x));
  }

 private:
  static constexpr Sides sides{.smallest = 75};

  std::vector<inception::Block*> blocks_;
  Head* head_ = nullptr;
};

inline void drop_auxiliary_head(StateDict& published) {
  std::erase_if(published, [](const auto& entry) { return entry.first.starts_with("AuxLogits."); });
}

inline constexpr Architecture inception_v3{.name = "inception_v3",
                                           .build = build<Inception, InceptionConfig{}>,
                                           .preprocessing = square_input(299, 0.875, true),
                                           .default_weights = "timm/inception_v3.tv_in1k",
                                           .head = "fc",
                                           .grad_cam = {"Mixed_7c"},
                                           .tidy = drop_auxiliary_head};

}  // namespace tiny_ortho::models
