// Datasets made from others, as studies make them before training.
#pragma once

#include <algorithm>
#include <functional>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "tiny_ortho/data/dataset.hpp"
#include "tiny_ortho/data/streams.hpp"

namespace tiny_ortho::data {

using Change = std::function<Image(const Image&, Random)>;

/// Adds a changed copy of each training image, for each of `changes`. A copy keeps its original's
/// patient and group, and is the same picture every time that it is read.
inline Dataset with_copies(const Dataset& dataset, const std::vector<Change>& changes,
                           std::uint64_t seed) {
  Dataset larger = dataset;
  const std::vector<Index> originals = dataset.members(Split::train);
  for (std::size_t copy = 1; copy <= changes.size(); ++copy) {
    for (const Index original : originals) {
      larger.samples.push_back(dataset.samples[original]);
      larger.samples.back().box.reset();
      larger.samples.back().file += join_text(" (copy ", copy, ")");
    }
  }
  larger.read = [=, count = std::ssize(dataset.samples)](Index sample) {
    if (sample < count) return dataset.read(sample);
    const Index number = sample - count;
    const Image original = to_8_bits(dataset.picture(originals[number % std::ssize(originals)]));
    return changes.at(number / std::ssize(originals))(
        original, random_for(Purpose::copying, seed).fork(number));
  };
  return larger;
}

/// At most `each` samples of every class, chosen at random.
inline Dataset thinned(const Dataset& dataset, Index each, std::uint64_t seed) {
  std::vector<Index> order(dataset.samples.size());
  std::iota(order.begin(), order.end(), 0);
  random_for(Purpose::copying, seed).shuffle(order);
  std::vector<Index> counts(dataset.classes.names.size());
  std::vector<Index> chosen;
  for (const Index i : order) {
    if (counts.at(dataset.samples[i].label)++ < each) chosen.push_back(i);
  }
  std::ranges::sort(chosen);
  return dataset.subset(chosen);
}

/// Puts each class into the coarser one that `into` gives for it.
inline Dataset merge_classes(Dataset dataset, const std::vector<Index>& into,
                             std::vector<std::string> names) {
  require(into.size() == dataset.classes.names.size(), "merge_classes: expected ",
          dataset.classes.names.size(), " entries, got ", into.size());
  dataset.classes.names = std::move(names);
  for (Sample& sample : dataset.samples) {
    sample.label = into[sample.label];
    for (Index& rating : sample.ratings) rating = rating == unrated ? unrated : into[rating];
  }
  return dataset;
}

/// Forgets which samples belong together, so that a split goes image by image, and may leak. Some
/// published protocols do this.
inline Dataset ungrouped(Dataset dataset) {
  for (Sample& sample : dataset.samples) sample.group = -1;
  return dataset;
}

}  // namespace tiny_ortho::data
