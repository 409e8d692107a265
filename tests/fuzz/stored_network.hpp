// The layers of the models in tests/stored, for loading only.
#pragma once

#include "target.hpp"
#include "tiny_ortho/models/classifier.hpp"

namespace fuzz {

struct StoredNetwork : nn::Module {
  StoredNetwork() {
    add<nn::Conv2d>("conv", 3, 8, nn::Conv2dOptions{.size = 2});
    add<nn::BatchNorm>("norm", 8);
    add<nn::Conv2d>("widen", 8, 16, nn::Conv2dOptions{.size = {1, 2}});
    add<nn::Linear>("head", 16, 2);
  }
  Tensor forward(const Tensor& x) override { return x; }
};

inline Classifier load_classifier(std::string_view file) {
  const auto build = [](const models::Options&) -> std::shared_ptr<nn::Module> {
    return std::make_shared<StoredNetwork>();
  };
  return Classifier::from_bytes(std::as_bytes(std::span(file)), {{"stored", build}, models::mlp});
}

}  // namespace fuzz
