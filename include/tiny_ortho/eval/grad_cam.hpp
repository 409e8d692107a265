// Grad-CAM: Selvaraju et al., "Grad-CAM: Visual Explanations from Deep Networks via Gradient-based
// Localization", 2016. It shows where a layer found evidence for a class.
#pragma once

#include <algorithm>
#include <cmath>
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
    const bool within = event.module == part_ || event.module.starts_with(part_ + ".");
    if (event.backward || !within || outputs[0].rank() < 3) return;
    output = outputs[0];
    if (!output.requires_grad()) output.set_requires_grad();
  }

  Tensor output;

 private:
  std::string part_;
};

}  // namespace detail

/// [rows, columns] from 0 to 1, for one image as [1, height, width, 3]. It is all 0 if the layer
/// has no evidence for the class. The model must be in evaluation mode.
inline Tensor grad_cam(nn::Module& model, const models::GradCamLayer& layer, const Tensor& image,
                       Index label) {
  const GradMode recording(true);
  const detail::PartOutput part(layer.name);
  const Tensor logit = select(select(model.forward(image), 0, 0), 0, label);
  require(part.output.defined(), "grad_cam: the model has no layer named '", layer.name,
          "' that gives a map");
  const Tensor gradient = grad(logit, {part.output})[0];

  const NoGrad no_grad;
  const auto as_map = [&](const Tensor& x) {
    Tensor one = to(select(x, 0, 0), DType::fp32);
    if (layer.patch == 0) return one;
    const Extent grid(image.size(1) / layer.patch, image.size(2) / layer.patch);
    return reshape(slice(one, 0, -grid.area(), one.size(0)), {grid.height, grid.width, -1});
  };
  const Tensor evidence = relu(sum(as_map(part.output) * mean(as_map(gradient), {0, 1}), 2));
  return (evidence - min(evidence)) / maximum(max(evidence) - min(evidence), 1e-30);
}

/// Blends a map, enlarged and coloured from blue to red, half and half with an 8-bit image.
inline Image overlay(const Image& image, const Tensor& map) {
  Image heat(map.size(1), map.size(0), 1, 16);
  std::ranges::transform(map.to_vector(), heat.samples<std::uint16_t>().begin(), [](float share) {
    return static_cast<std::uint16_t>(std::lround(65535 * share));
  });
  heat = resize(heat, image.width(), image.height(), Interpolation::bilinear);
  Image result(image.width(), image.height(), 3);
  for (Index i = 0; i < 3 * image.width() * image.height(); ++i) {
    const double share = heat.samples<std::uint16_t>()[i / 3] / 65535.0;
    const double colour =
        std::clamp(1.5 - std::abs(4 * share - static_cast<double>(3 - i % 3)), 0.0, 1.0);
    result.samples()[i] = static_cast<std::uint8_t>(
        std::lround((image.samples()[image.channels() == 1 ? i / 3 : i] + 255 * colour) / 2));
  }
  return result;
}

struct Explanation {
  Image seen;  ///< the image as the network gets it
  Tensor map;

  Image picture() const { return overlay(seen, map); }
};

inline Explanation explain(const Classifier& classifier, const Image& image, Index label) {
  const Preprocessing& steps = classifier.preprocessing();
  const Tensor input = classifier.input_for({&image, 1});
  return {pad(steps.fit(image), steps.width, steps.height),
          grad_cam(classifier.model(), classifier.grad_cam_layer(), input, label)};
}

}  // namespace tiny_ortho::eval
