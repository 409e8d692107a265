// A list of labelled images.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "tiny_ortho/data/classes.hpp"
#include "tiny_ortho/io/pixels.hpp"

namespace tiny_ortho::data {

/// Training fits the weights, validation chooses among them, and test only measures the result.
enum class Split { train, validation, test };

inline std::string to_string(Split split) {
  constexpr const char* names[] = {"train", "validation", "test"};
  return names[static_cast<int>(split)];
}

struct Sample {
  std::string file;  ///< relative to the dataset's folder
  Index label = 0;
  Split split = Split::train;
};

struct Dataset {
  Classes classes;
  std::vector<Sample> samples;
  /// Gives the image at a position in `samples`. Several threads call it at once.
  std::function<Image(Index)> read;
  /// What the user should know, such as what was found but left out.
  std::vector<std::string> notes;

  /// The positions in `samples` of one split.
  std::vector<Index> members(Split split) const {
    std::vector<Index> found;
    for (Index i = 0; i < std::ssize(samples); ++i) {
      if (samples[i].split == split) found.push_back(i);
    }
    return found;
  }

  /// How many samples of each class a split has.
  std::vector<Index> class_counts(Split split) const {
    std::vector<Index> counts(classes.names.size());
    for (const Index i : members(split)) ++counts.at(samples[i].label);
    return counts;
  }
};

}  // namespace tiny_ortho::data
