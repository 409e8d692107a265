// The checks on a dataset that keep a study's figures honest.
#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "tiny_ortho/cpu/thread_pool.hpp"
#include "tiny_ortho/data/dataset.hpp"
#include "tiny_ortho/data/facts.hpp"
#include "tiny_ortho/data/repeats.hpp"

namespace tiny_ortho::data {

using SampleSets = std::vector<std::vector<Index>>;

struct Inspection {
  std::map<std::pair<Index, Index>, Index> sizes;  ///< how many images have each width and height
  std::map<Index, std::string> unreadable;         ///< the reason, by sample
  SampleSets repeats;                              ///< copies of one picture
  SampleSets conflicts;                            ///< those repeats whose labels differ
  SampleSets leaking_repeats;                      ///< those that lie in two splits
  SampleSets leaking_patients;                     ///< the samples of each patient in two splits
  /// For each sample, a number that it shares with all that must stay in its split.
  std::vector<Index> groups;
};

inline std::vector<std::string> files_of(const Dataset& dataset,
                                         const std::vector<Index>& samples) {
  std::vector<std::string> files;
  for (const Index sample : samples) files.push_back(dataset.samples[sample].file);
  return files;
}

/// Rows with the same values. Two patients may share a few whole numbers, but hardly four decimals.
inline SampleSets repeated_rows(const Dataset& dataset) {
  std::vector<std::string> columns;
  for (const auto& [name, cell] : dataset.samples.at(0).facts) {
    if (kind_of(dataset, name) == FactKind::number) columns.push_back(name);
  }
  Groups copies(std::ssize(dataset.samples));
  std::map<std::vector<std::string>, Index> firsts;
  for (Index i = 0; i < std::ssize(dataset.samples); ++i) {
    std::vector<std::string> cells;
    for (const std::string& name : columns) cells.push_back(dataset.samples[i].facts.at(name));
    const Index decimals = std::ranges::count_if(
        cells, [](const std::string& cell) { return cell.find('.') != std::string::npos; });
    if (decimals >= 4) copies.join(i, firsts.try_emplace(cells, i).first->second);
  }
  return copies.shared();
}

/// Looks at the images that pass it, so that a run need decode them only once.
class Inspector {
 public:
  explicit Inspector(const Dataset& dataset)
      : sizes_(dataset.samples.size()), signatures_(sizes_.size()) {}

  /// Several threads may call it at once, for different samples.
  void see(Index sample, const Image& image) {
    sizes_[sample] = {image.width(), image.height()};
    signatures_[sample] = Signature(image);
  }

  Inspection conclude(const Dataset& dataset) const {
    const std::vector<Sample>& samples = dataset.samples;
    Inspection found;
    for (const auto& size : sizes_) {
      if (size.first > 0) ++found.sizes[size];
    }
    found.repeats = dataset.read ? find_repeats(signatures_) : repeated_rows(dataset);
    Groups patients = sharing(samples, &Sample::patient);
    Groups copies = sharing(samples, &Sample::file);  // two crops of one file are of one patient
    for (const auto& set : found.repeats) {
      for (const Index sample : set) copies.join(set[0], sample);
    }
    const auto differing = [&](SampleSets sets, auto field) {
      std::erase_if(sets, [&](const std::vector<Index>& set) {
        return std::ranges::all_of(
            set, [&](Index i) { return samples[i].*field == samples[set[0]].*field; });
      });
      return sets;
    };
    std::erase_if(found.repeats, [&](const std::vector<Index>& set) {  // parts of one file
      return std::ranges::all_of(
          set, [&](Index i) { return samples[i].box && samples[i].file == samples[set[0]].file; });
    });
    found.conflicts = differing(found.repeats, &Sample::label);
    found.leaking_repeats = differing(copies.shared(), &Sample::split);
    found.leaking_patients = differing(patients.shared(), &Sample::split);
    for (Index i = 0; i < std::ssize(samples); ++i) copies.join(i, patients.of(i));
    for (Index i = 0; i < std::ssize(samples); ++i) found.groups.push_back(copies.of(i));
    return found;
  }

 private:
  static Groups sharing(const std::vector<Sample>& samples, std::string Sample::*field) {
    Groups groups(std::ssize(samples));
    std::map<std::string, Index> firsts;
    for (Index i = 0; i < std::ssize(samples); ++i) {
      if (!(samples[i].*field).empty())
        groups.join(i, firsts.try_emplace(samples[i].*field, i).first->second);
    }
    return groups;
  }

  std::vector<std::pair<Index, Index>> sizes_;
  std::vector<Signature> signatures_;
};

/// Reads every image once.
inline Inspection inspect(const Dataset& dataset, const OnProgress& on_progress = {}) {
  Inspector inspector(dataset);
  const auto unreadable = for_each_image(
      dataset,
      [&](Index i, const Image& image) {
        inspector.see(i, image);
        if (dataset.samples[i].box) dataset.cropped(i, image);  // to try the box
      },
      on_progress);
  Inspection found = inspector.conclude(dataset);
  found.unreadable = unreadable;
  return found;
}

/// Refuses a dataset with unreadable images, or whose own splits leak. Otherwise it marks the
/// samples that `complete_splits` must keep together, and notes what else was found.
inline void accept(const Inspection& found, Dataset& dataset) {
  require_readable(found.unreadable, dataset);
  std::string leaks;
  Index count = 0;
  for (const auto& [sets, kind] : {std::pair(&found.leaking_patients, "one patient"),
                                   std::pair(&found.leaking_repeats, "one picture")}) {
    for (const std::vector<Index>& set : *sets) {
      if (++count > 20) continue;
      std::map<Split, std::string> examples;
      for (const Index i : set)
        examples.try_emplace(dataset.samples[i].split, dataset.samples[i].file);
      leaks += join_text("\n  ", kind, ":");
      for (const auto& [split, file] : examples) leaks += join_text(" ", file, " (", split, ")");
    }
  }
  require(count == 0, "the given split leaks, so its test figures would be too good: ", count,
          " patient(s) or picture(s) lie in two splits. Move each into one split, remove the "
          "copies, or give no split and have a sound one made. "
          "`tiny-ortho inspect` lists them all.",
          leaks);

  for (std::size_t i = 0; i < found.groups.size(); ++i) dataset.samples[i].group = found.groups[i];
  dataset.is_inspected = true;
  if (found.repeats.empty()) return;
  dataset.notes.push_back(join_text(found.repeats.size(), " picture(s) are repeated, ",
                                    found.conflicts.size(),
                                    " of them with conflicting labels; copies stay in one split, "
                                    "and `tiny-ortho inspect` lists them"));
}

}  // namespace tiny_ortho::data
