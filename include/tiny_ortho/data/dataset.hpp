// A list of labelled images, or of labelled rows of a table.
#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tiny_ortho/cpu/thread_pool.hpp"
#include "tiny_ortho/data/classes.hpp"
#include "tiny_ortho/io/pixels.hpp"
#include "tiny_ortho/io/resize.hpp"

namespace tiny_ortho::data {

/// Training fits the weights, validation chooses among them, and test only measures the result.
enum class Split { train, validation, test };
inline constexpr Split all_splits[] = {Split::train, Split::validation, Split::test};

inline std::string to_string(Split split) {
  constexpr const char* names[] = {"train", "validation", "test"};
  return names[static_cast<int>(split)];
}

inline constexpr Index unrated = -1;
/// The class of a row that has none, where that is allowed.
inline constexpr const char* no_label = "(no label)";

struct Sample {
  std::string file{};  ///< relative to the dataset's folder
  Index label = 0;
  Split split = Split::train;
  std::string patient{};  ///< empty if unknown
  /// Samples with the same number are of one patient or one picture; -1 for one that stands alone.
  Index group = -1;
  std::vector<Index> ratings{};                ///< each rater's label, or `unrated`
  std::map<std::string, std::string> facts{};  ///< a table's other columns; empty where missing
  std::optional<Box> box{};                    ///< the part of its image that counts, if not all
  std::string place{};                         ///< of its row, for error messages
};

struct Dataset {
  Classes classes;
  std::vector<Sample> samples{};
  /// Gives the whole image at a position in `samples`. Several threads call it at once. Rows have
  /// none.
  std::function<Image(Index)> read{};
  /// What the user should know, such as what was found but left out.
  std::vector<std::string> notes{};
  std::vector<std::string> raters{};
  /// The facts that a report may show. Others could name a patient.
  std::vector<std::string> shown_facts{};
  bool is_synthetic = false;
  bool is_inspected = false;

  /// What a model is to see of a sample's whole image.
  Image cropped(Index sample, const Image& whole) const try {
    const std::optional<Box>& box = samples.at(sample).box;
    return box ? crop(whole, *box) : whole;
  } catch (const Error& error) {
    throw Error(samples[sample].place, ": ", error.what());
  }

  Image picture(Index sample) const { return cropped(sample, read(sample)); }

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
    if (counts.empty()) return counts;  // it has no labels
    for (const Index i : members(split)) ++counts.at(samples[i].label);
    return counts;
  }

  bool knows_patients() const {
    return std::ranges::any_of(samples,
                               [](const Sample& sample) { return !sample.patient.empty(); });
  }

  /// These samples, in this order.
  Dataset subset(const std::vector<Index>& chosen) const {
    Dataset part = *this;
    part.samples.clear();
    for (const Index i : chosen) part.samples.push_back(samples.at(i));
    if (read) part.read = [whole = read, chosen](Index i) { return whole(chosen.at(i)); };
    return part;
  }
};

using OnProgress = std::function<void(Index done, Index total)>;

/// Calls `visit(sample, whole_image)` on all threads, and `on_progress` on this one between rounds.
/// It gives the reason for each image that could not be read.
inline std::map<Index, std::string> for_each_image(
    const Dataset& dataset, const std::function<void(Index, const Image&)>& visit,
    const OnProgress& on_progress = {}) {
  const Index total = dataset.read ? std::ssize(dataset.samples) : 0;
  std::map<Index, std::string> unreadable;
  for (Index first = 0; first < total;) {
    std::vector<std::string> reasons(std::min(Index{16} * thread_count(), total - first));
    parallel_for(std::ssize(reasons), [&](Index i) {
      try {
        visit(first + i, dataset.read(first + i));
      } catch (const Error& error) {
        reasons[i] = error.what();
      }
    });
    for (const std::string& reason : reasons) {
      if (!reason.empty()) unreadable[first] = reason;
      ++first;
    }
    if (on_progress) on_progress(first, total);
  }
  return unreadable;
}

inline void require_readable(const std::map<Index, std::string>& unreadable,
                             const Dataset& dataset) {
  std::string list;
  for (const auto& [sample, reason] : unreadable) list += "\n  " + reason;
  require(unreadable.empty(), "cannot read ", unreadable.size(), " of ", dataset.samples.size(),
          " images; mend or remove them:", list);
}

}  // namespace tiny_ortho::data
