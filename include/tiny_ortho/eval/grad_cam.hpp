// Grad-CAM: Selvaraju et al., "Grad-CAM: Visual Explanations from Deep Networks via Gradient-based
// Localization", 2016. It shows where a layer found evidence for a class.
#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tiny_ortho/autograd/backward.hpp"
#include "tiny_ortho/models/classifier.hpp"

namespace tiny_ortho::eval {
namespace detail {

// Keeps the last result of a part. It puts that on the tape, even if the model is frozen.
class PartOutput : public OpHook {
 public:
  explicit PartOutput(std::string part) : part_(std::move(part)) {}

  void after(const OpEvent& event, std::span<const Tensor> outputs) override {
    if (event.backward || !event.is_within(part_) || outputs[0].rank() < 3) return;
    if (!is_floating(outputs[0].dtype())) return;
    output = outputs[0];
    if (!output.requires_grad()) output.set_requires_grad();
  }

  Tensor output;

 private:
  std::string part_;
};

// The maps of a batch. `choose(logits)` gives the class to explain for each image.
template <class Choose>
std::vector<Tensor> grad_cams(nn::Module& model, const models::GradCamLayer& layer,
                              const Tensor& images, Choose choose) {
  require(layer.is_named(), "grad_cam: the model's architecture names no layer for it");
  const GradMode recording(true);
  const PartOutput part(layer.name);
  const Tensor logits = model.forward(images);
  require(part.output.defined(), "grad_cam: the model has no layer named '", layer.name,
          "' that gives a map");
  // No image affects another's logits, so one pass back from their sum serves all.
  Tensor total;
  for (Index row = 0; row < logits.size(0); ++row) {
    const Tensor own = select(logits, 0, row);
    const Tensor logit = select(own, 0, choose(own));
    total = total.defined() ? total + logit : logit;
  }
  const Tensor gradient = grad(total, {part.output})[0];

  const NoGrad no_grad;
  std::vector<Tensor> maps;
  for (Index row = 0; row < logits.size(0); ++row) {
    const auto as_map = [&](const Tensor& x) {
      Tensor one = to(select(x, 0, row), DType::fp32);
      if (layer.patch == 0) return one;
      const Extent grid(images.size(1) / layer.patch, images.size(2) / layer.patch);
      return reshape(slice(one, 0, -grid.area(), one.size(0)), {grid.height, grid.width, -1});
    };
    const Tensor evidence = relu(sum(as_map(part.output) * mean(as_map(gradient), {0, 1}), 2));
    maps.push_back((evidence - min(evidence)) / maximum(max(evidence) - min(evidence), 1e-30));
  }
  return maps;
}

}  // namespace detail

/// [rows, columns] from 0 to 1, for one image as [1, height, width, 3]. It is all 0 if the layer
/// has no evidence for the class. The model must be in evaluation mode.
inline Tensor grad_cam(nn::Module& model, const models::GradCamLayer& layer, const Tensor& image,
                       Index label) {
  return detail::grad_cams(model, layer, image, [=](const Tensor&) { return label; }).at(0);
}

/// Blends a map, enlarged and coloured from blue to red, half and half with an 8-bit image.
inline Image overlay(const Image& image, const Tensor& map) {
  Image heat(map.size(1), map.size(0), 1, 16);
  std::ranges::transform(map.to_vector(), heat.samples<std::uint16_t>().begin(), [](float share) {
    return static_cast<std::uint16_t>(std::lround(65535 * share));
  });
  heat = resize(heat, image.width(), image.height(), Interpolation::bilinear);
  Image result(image.width(), image.height(), 3);
  const auto shares = heat.samples<std::uint16_t>();
  const auto levels = image.samples();
  const auto blended = result.samples();
  for (std::size_t pixel = 0; pixel < shares.size(); ++pixel) {
    for (int c = 0; c < 3; ++c) {
      const double colour =
          std::clamp(1.5 - std::abs(4 * (shares[pixel] / 65535.0) - (3 - c)), 0.0, 1.0);
      const int level = levels[image.channels() == 1 ? pixel : 3 * pixel + c];
      blended[3 * pixel + c] =
          static_cast<std::uint8_t>((level + static_cast<int>(255 * colour) + 1) / 2);
    }
  }
  return result;
}

struct Explanation {
  Image seen;  ///< the image as the network gets it
  Tensor map;
  Index label = 0;        ///< the class whose evidence it shows
  float probability = 0;  ///< of that class

  Image picture() const { return overlay(seen, map); }
};

/// For a batch of images. With no `label`, each shows the evidence for its own prediction.
inline std::vector<Explanation> explain(const Classifier& classifier, std::span<const Image> images,
                                        std::optional<Index> label = {}) {
  require(classifier.reads_images(), "explain: this model reads rows of a table, not images");
  if (images.empty()) return {};
  const Preprocessing& steps = classifier.preprocessing();
  std::vector<Explanation> found(images.size());
  Tensor inputs =
      Tensor::empty({std::ssize(images), steps.height, steps.width, 3}, DType::fp32, Device::cpu);
  const std::span values(inputs.mutable_data<float>(), inputs.count());
  parallel_for(std::ssize(images), [&](Index i) {
    found[i].seen = pad(steps.fit(images[i]), steps.width, steps.height);
    steps.normalise(found[i].seen, values.subspan(i * inputs.stride(0), inputs.stride(0)));
  });
  auto next = found.begin();
  const auto choose = [&](const Tensor& logits) {
    const Prediction prediction = classifier.interpret(logits.to_vector());
    next->label = label.value_or(prediction.index);
    require(next->label >= 0 && next->label < logits.count(), "explain: there is no class ",
            next->label);
    next->probability = prediction.probabilities[next->label];
    return next++->label;
  };
  const std::vector<Tensor> maps =
      detail::grad_cams(classifier.model(), classifier.grad_cam_layer(),
                        classifier.where_the_model_is(inputs), choose);
  for (std::size_t i = 0; i < maps.size(); ++i) found[i].map = to(maps[i], Device::cpu);
  return found;
}

inline Explanation explain(const Classifier& classifier, const Image& image, Index label) {
  return explain(classifier, {&image, 1}, label).front();
}

}  // namespace tiny_ortho::eval
