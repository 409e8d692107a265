// Small copies of a dataset's images, kept in memory as far as they fit.
#pragma once

#include <atomic>
#include <cstdint>
#include <utility>
#include <vector>

#include "tiny_ortho/core/random.hpp"
#include "tiny_ortho/io/pixels.hpp"

namespace tiny_ortho::data {

class KeptImages {
 public:
  /// It holds 14,000 at 224x224 in colour.
  static constexpr Index usual_budget = Index{2} << 30;

  explicit KeptImages(Index count, Index budget = usual_budget)
      : images_(count), fingerprints_(count), room_(budget) {}

  /// Several threads may call it at once, for different samples.
  void keep(Index sample, Image image) {
    std::uint64_t hash = 0;
    for (const std::uint8_t level : image.samples()) hash = random_bits(hash, level);
    fingerprints_.at(sample) = hash;
    const Index left = room_ -= std::ssize(image.samples());
    if (left >= 0) images_[sample] = std::move(image);
  }

  /// `make_again()` serves for one that did not fit.
  template <class Make>
  Image get(Index sample, const Make& make_again) const {
    return images_.at(sample).width() > 0 ? images_[sample] : make_again();
  }

  std::uint64_t fingerprint(Index sample) const { return fingerprints_.at(sample); }

 private:
  std::vector<Image> images_;
  std::vector<std::uint64_t> fingerprints_;
  std::atomic<Index> room_;
};

}  // namespace tiny_ortho::data
