// A dataset's images at the size of a model's input: checked, and kept in memory.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "tiny_ortho/core/error.hpp"
#include "tiny_ortho/core/random.hpp"
#include "tiny_ortho/cpu/thread_pool.hpp"
#include "tiny_ortho/data/dataset.hpp"
#include "tiny_ortho/models/preprocessing.hpp"

namespace tiny_ortho::data {

struct FittedImagesOptions {
  /// Images past this many bytes are read again when needed. 2 GB holds 14,000 at 224x224 in
  /// colour.
  Index memory_budget = Index{2} << 30;
  /// Called on the constructing thread as the images are read.
  std::function<void(Index done, Index total)> on_progress = {};
};

class FittedImages {
 public:
  /// Reads every image. If any cannot be read, the error lists them all, one on each line.
  FittedImages(Dataset dataset, const Preprocessing& preprocessing,
               const FittedImagesOptions& options = {})
      : dataset_(std::move(dataset)),
        preprocessing_(preprocessing),
        kept_(dataset_.samples.size()),
        fingerprints_(dataset_.samples.size()) {
    preprocessing.check();
    const Index total = std::ssize(kept_);
    const Index round = Index{16} * thread_count();
    std::vector<std::string> problems(total);
    Index bytes = 0;
    for (Index first = 0; first < total; first += round) {
      const Index count = std::min(round, total - first);
      parallel_for(count, [&](Index i) { problems[first + i] = try_reading(first + i); });
      for (Index i = first; i < first + count; ++i) {
        bytes += std::ssize(kept_[i].samples());
        if (bytes > options.memory_budget) kept_[i] = Image();
      }
      if (options.on_progress) options.on_progress(first + count, total);
    }

    std::erase(problems, "");
    std::string list;
    for (const std::string& problem : problems) list += "\n  " + problem;
    require(problems.empty(), "cannot read ", problems.size(), " of ", total,
            " images; mend or remove them:", list);
  }

  const Dataset& dataset() const { return dataset_; }
  const Preprocessing& preprocessing() const { return preprocessing_; }

  /// The fitted image of a sample. Any thread may ask.
  Image operator[](Index sample) const {
    return kept_.at(sample).width() > 0 ? kept_[sample] : read(sample);
  }

  /// A hash of the fitted pixels, by which a resumed run notices that an image has changed.
  std::uint64_t fingerprint(Index sample) const { return fingerprints_.at(sample); }

 private:
  Image read(Index sample) const { return preprocessing_.fit(dataset_.read(sample)); }

  // Returns what went wrong, or nothing.
  std::string try_reading(Index sample) {
    try {
      kept_[sample] = read(sample);
    } catch (const Error& error) {
      return error.what();
    }
    std::uint64_t hash = 0;
    for (const std::uint8_t level : kept_[sample].samples()) hash = random_bits(hash, level);
    fingerprints_[sample] = hash;
    return "";
  }

  Dataset dataset_;
  Preprocessing preprocessing_;
  std::vector<Image> kept_;
  std::vector<std::uint64_t> fingerprints_;
};

}  // namespace tiny_ortho::data
