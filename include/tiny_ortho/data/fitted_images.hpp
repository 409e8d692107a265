// A dataset's images at the size of a model's input: checked, and kept in memory.
#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include "tiny_ortho/data/inputs.hpp"
#include "tiny_ortho/data/kept_images.hpp"
#include "tiny_ortho/models/preprocessing.hpp"

namespace tiny_ortho::data {

/// Lets runs on the very same samples, such as trials and folds, decode them only once.
struct FittedCache {
  Preprocessing preprocessing;
  std::shared_ptr<KeptImages> images;
};

struct FittedImagesOptions {
  /// Images past this many bytes are read again when needed.
  Index memory_budget = KeptImages::usual_budget;
  /// Called on the constructing thread as the images are read.
  OnProgress on_progress = {};
  /// Sees each whole image, on any thread.
  std::function<void(Index sample, const Image&)> on_image = {};
  FittedCache* cache = nullptr;
};

class FittedImages : public Inputs {
 public:
  /// Reads every image. If any cannot be read, the error lists them all, one on each line.
  FittedImages(Dataset images, const Preprocessing& preprocessing,
               const FittedImagesOptions& options = {})
      : Inputs(std::move(images)), preprocessing_(preprocessing) {
    preprocessing.check();
    if (options.cache != nullptr && options.cache->preprocessing == preprocessing)
      kept_ = options.cache->images;
    if (kept_) return;
    kept_ = std::make_shared<KeptImages>(std::ssize(dataset().samples), options.memory_budget);
    const auto keep = [&](Index sample, const Image& image) {
      if (options.on_image) options.on_image(sample, image);
      kept_->keep(sample, dataset().samples[sample].box
                              ? preprocessing_.fit(dataset().cropped(sample, image))
                              : preprocessing_.fit(image));
    };
    require_readable(for_each_image(dataset(), keep, options.on_progress), dataset());
    if (options.cache != nullptr) *options.cache = {preprocessing, kept_};
  }

  const Preprocessing& preprocessing() const { return preprocessing_; }

  /// The fitted image of a sample. Any thread may ask.
  Image operator[](Index sample) const {
    return kept_->get(sample, [&] { return preprocessing_.fit(dataset().picture(sample)); });
  }

  /// From now on, each channel of the training images gets mean 0 and deviation 1.
  void z_score() {
    std::array<double, 3> sums{};
    std::array<double, 3> squares{};
    double count = 0;
    for (const Index sample : dataset().members(Split::train)) {
      const Image image = (*this)[sample];
      const auto levels = image.samples();
      for (std::size_t pixel = 0; pixel < levels.size(); pixel += image.channels(), ++count) {
        for (int c = 0; c < 3; ++c) {
          const double level = levels[pixel + c % image.channels()] / 255.0;
          sums[c] += level;
          squares[c] += level * level;
        }
      }
    }
    for (int c = 0; c < 3; ++c) {
      const double mean = sums[c] / count;
      preprocessing_.mean[c] = static_cast<float>(mean);
      preprocessing_.deviation[c] =
          static_cast<float>(std::sqrt(std::max(squares[c] / count - mean * mean, 1e-6)));
    }
  }

  Shape shape() const override { return {preprocessing_.height, preprocessing_.width, 3}; }

  void write(Index sample, const Augmentation& augmentation, Random random,
             std::span<float> input) const override {
    preprocessing_.normalise(augment((*this)[sample], augmentation, random), input);
  }

  std::uint64_t fingerprint(Index sample) const override { return kept_->fingerprint(sample); }

 private:
  Preprocessing preprocessing_;
  std::shared_ptr<KeptImages> kept_;
};

}  // namespace tiny_ortho::data
