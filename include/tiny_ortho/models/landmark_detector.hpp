// A Keypoint R-CNN with its landmarks' names and its preprocessing: an image in, points out.
#pragma once

#include <algorithm>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tiny_ortho/core/linkage.hpp"
#include "tiny_ortho/io/exif.hpp"
#include "tiny_ortho/io/image.hpp"
#include "tiny_ortho/models/detection/keypoint_rcnn.hpp"
#include "tiny_ortho/models/weights.hpp"

namespace tiny_ortho {

/// The landmarks of the one object that an image is taken to show, in that image's own pixels.
struct LandmarkFinding {
  Landmarks points;                 ///< without those of which it is too unsure
  std::vector<double> confidences;  ///< of each point, from 0 to 1
  double score = 0;                 ///< of the object
  bool is_mirrored = false;         ///< whether it faces the other way than in training

  double mean_confidence() const {
    return std::accumulate(confidences.begin(), confidences.end(), 0.0) /
           static_cast<double>(confidences.size());
  }
};

/// Copies share one network. Any number of threads may use it at once, while none trains it.
class LandmarkDetector {
 public:
  /// With random weights. `side` is what an image's shorter side is scaled to.
  LandmarkDetector(std::vector<std::string> landmarks, const detection::Config& config, Index side)
      : names(std::move(landmarks)),
        short_side(side),
        network_(std::make_shared<detection::KeypointRcnn>(config)) {
    require(std::ssize(names) == config.keypoints, "detector: there are ", names.size(),
            " names for ", config.keypoints, " keypoints");
    require(side >= 32 && side <= 4096, "size: expected 32 to 4096, got ", side);
    network_->eval();
    any_parameter_ = network_->parameters().front();
  }

  detection::KeypointRcnn& network() const { return *network_; }

  /// An 8-bit image of the same shape, with this shorter side, unless the longer would pass 5/3 of
  /// it.
  static Image fit(const Image& image, Index side) {
    if (image.bits() == 16) return fit(to_8_bits(image), side);
    const Index limit = std::max(std::min(image.width(), image.height()) * 5,
                                 std::max(image.width(), image.height()) * 3);
    const auto scaled = [&](Index length) { return std::max<Index>(length * side * 5 / limit, 1); };
    return resize(image, scaled(image.width()), scaled(image.height()), Interpolation::bilinear);
  }

  /// Fitted images as one batch, where the network is.
  Tensor input_for(std::span<const Image> images) const {
    Shape shape{std::ssize(images), 0, 0, 3};
    for (const Image& image : images) {
      shape[1] = std::max(shape[1], round_up(image.height(), 32));
      shape[2] = std::max(shape[2], round_up(image.width(), 32));
    }
    const Tensor batch = full(shape, 0, DType::fp32, Device::cpu);
    for (Index i = 0; i < shape[0]; ++i) {
      const Preprocessing steps{.width = images[i].width(),
                                .height = images[i].height(),
                                .mean = mean,
                                .deviation = deviation};
      Tensor values = Tensor::empty({steps.height, steps.width, 3}, DType::fp32, Device::cpu);
      steps.normalise(images[i], std::span(values.mutable_data<float>(), values.count()));
      copy_values(batch.as_strided(values.shape(), batch.strides().without(0), i * batch.stride(0)),
                  values);
    }
    return to(to(batch, any_parameter_.device()), any_parameter_.dtype());
  }

  /// Nothing, unless it finds an object whose points are about as sure as those that it was
  /// validated on. Failing that, it tries the mirror image.
  std::optional<LandmarkFinding> find(const Image& image) const {
    return find_in_fitted(fit(image, short_side), size_of(image));
  }

  /// The same for an image that is fitted already, and had this width and height.
  std::optional<LandmarkFinding> find_in_fitted(const Image& fitted, Place original_size) const {
    require(!network_->is_training(),
            "detector: the network is in training mode; call eval() first");
    for (const bool mirrors : {false, true}) {
      const Image seen = mirrors ? turn_upright(fitted, 2) : fitted;
      const auto objects =
          network_->detect(input_for({&seen, 1}), {{{seen.height(), seen.width()}}}).front();
      if (objects.empty()) continue;
      LandmarkFinding finding{{}, {}, objects[0].score, mirrors};
      for (const auto& [place, logit, confidence] : objects[0].keypoints) {
        const double across = std::clamp(place.real() / size_of(seen).real(), 0.0, 1.0);
        const double down = std::clamp(place.imag() / size_of(seen).imag(), 0.0, 1.0);
        const Place point = stretched({mirrors ? 1 - across : across, down}, original_size);
        // A heat map has a peak even where its landmark is hidden or cut off.
        finding.points.push_back(confidence >= least_confidence / 2 ? std::optional(point)
                                                                    : std::nullopt);
        finding.confidences.push_back(confidence);
      }
      if (finding.mean_confidence() >= least_confidence) return finding;
    }
    return std::nullopt;
  }

  std::vector<std::string> names;
  Index short_side;
  std::array<float, 3> mean = Preprocessing().mean;
  std::array<float, 3> deviation = Preprocessing().deviation;
  double least_confidence = 0;  ///< of the points' mean; a run sets it from its validation images

 private:
  std::shared_ptr<detection::KeypointRcnn> network_;
  Tensor any_parameter_;
};

/// From a run's folder, or its model.safetensors.
TINY_ORTHO_API LandmarkDetector load_detector(const std::filesystem::path& path);
TINY_ORTHO_API void save_detector(const std::filesystem::path& path,
                                  const LandmarkDetector& detector);

/// Starts from a ResNet's weights, or from a whole Keypoint R-CNN's: ours, or torchvision's as
/// safetensors. Its last layer stays fresh if the number of keypoints differs.
TINY_ORTHO_API void load_pretrained(LandmarkDetector& detector, const std::filesystem::path& path);

}  // namespace tiny_ortho

#ifndef TINY_ORTHO_COMPILED
#include "tiny_ortho/models/landmark_detector_impl.hpp"
#endif
