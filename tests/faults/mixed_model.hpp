// A very small classifier with convolutions, batch norm and attention, and its files.
#pragma once

#include <filesystem>
#include <memory>
#include <vector>

#include "sample_images.hpp"
#include "scratch_folder.hpp"
#include "tiny_ortho/models/classifier.hpp"
#include "tiny_ortho/nn/attention.hpp"
#include "tiny_ortho/nn/quantise.hpp"
#include "tiny_ortho/ops/pool.hpp"

namespace faults {

using namespace tiny_ortho;

class MixedModel : public nn::Module {
 public:
  Tensor forward(const Tensor& x) override {
    const Tensor image = conv_norm_act(stem_(x), conv_, norm_, {Activation::relu});
    const Tensor tokens = reshape(max_pool2d(image, {4}), {x.size(0), -1, width});
    return head_(mean(attention_.attend(tokens, {.residual = tokens}), 1));
  }

 private:
  static constexpr Index width = 32;  // the least for Winograd's method

  nn::Conv2d& stem_ = add<nn::Conv2d>("stem", 3, width, models::centred(3));
  nn::Conv2d& conv_ = add<nn::Conv2d>("conv", width, width, models::centred(3));
  nn::BatchNorm& norm_ = add<nn::BatchNorm>("norm", width);
  nn::MultiHeadAttention& attention_ = add<nn::MultiHeadAttention>("attention", width, 2);
  nn::Linear& head_ = add<nn::Linear>("head", width, 3);
};

inline constexpr models::Architecture mixed{
    .name = "mixed",
    .build = [](const models::Options& /*options*/) -> std::shared_ptr<nn::Module> {
      return std::make_shared<MixedModel>();
    },
    .preprocessing = {.width = 16, .height = 16}};

struct ModelFile {
  Classifier load() const { return Classifier::load(path, {mixed}); }

  std::filesystem::path path;
  std::vector<float> logits{};  ///< that it gives for the image
};

struct MixedFiles {
  MixedFiles() {
    const Classifier original = Classifier::create(mixed, {.classes = {"a", "b", "c"}});
    original.save(fp32.path);
    original.save(bf16.path, DType::bf16);
    nn::quantise(original.model(), [&] { original.predict(image); });
    original.save(int8.path);
    for (ModelFile* file : {&fp32, &bf16, &int8}) file->logits = file->load().predict(image).logits;
  }

  ScratchFolder folder;
  Image image = noise_image(20, 18, 3);
  ModelFile fp32{folder / "fp32.safetensors"};
  ModelFile bf16{folder / "bf16.safetensors"};
  ModelFile int8{folder / "int8.safetensors"};
};

}  // namespace faults
