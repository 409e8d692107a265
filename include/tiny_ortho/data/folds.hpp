// Stratified k-fold splits that keep each patient, and each picture's copies, in one fold.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <vector>

#include "tiny_ortho/data/split.hpp"

namespace tiny_ortho::data {

/// The samples that cross-validation may use: all but a test split, which stays unseen unless it is
/// pooled too.
inline Dataset pooled(const Dataset& dataset, bool pools_test) {
  std::vector<Index> chosen;
  for (Index i = 0; i < std::ssize(dataset.samples); ++i) {
    if (pools_test || dataset.samples[i].split != Split::test) chosen.push_back(i);
  }
  Dataset pool = dataset.subset(chosen);
  for (Sample& sample : pool.samples) sample.split = Split::train;
  if (const std::size_t left_out = dataset.samples.size() - chosen.size(); left_out > 0)
    pool.notes.push_back(join_text(
        "the ", left_out,
        " samples of the given test split stay out of the folds; --pool-test takes them in"));
  return pool;
}

/// Each sample's fold, for a pooled dataset that has been inspected. From the largest down, each
/// group joins the fold that has the least of its classes so far.
inline std::vector<Index> assign_folds(const Dataset& dataset, Index folds, std::uint64_t seed) {
  require(folds >= 3, "folds: one tests and one validates, so it takes 3 or more, not ", folds);
  std::vector<detail::Lot> lots = detail::training_lots(dataset);
  require(std::ssize(lots) >= folds, "folds: ", lots.size(), " patients or samples cannot fill ",
          folds, " folds");
  random_for(Purpose::splitting, seed).shuffle(lots);
  std::ranges::stable_sort(lots, std::greater(),
                           [](const detail::Lot& lot) { return lot.samples.size(); });

  struct Fold {
    std::map<Index, Index> counts;
    std::size_t size = 0;
  };
  const std::vector<Index> totals = dataset.class_counts(Split::train);
  std::vector<Fold> filled(folds);
  std::vector<Index> fold_of(dataset.samples.size());
  for (const detail::Lot& lot : lots) {
    const auto crowding = [&](Fold& fold) {
      double overlap = 0;
      for (const auto& [label, count] : lot.counts)
        overlap += static_cast<double>(count * fold.counts[label]) / std::pow(totals[label], 2);
      return std::pair(overlap, fold.size);
    };
    const auto fold = std::ranges::min_element(filled, {}, crowding);
    for (const auto& [label, count] : lot.counts) fold->counts[label] += count;
    fold->size += lot.samples.size();
    for (const Index sample : lot.samples) fold_of[sample] = fold - filled.begin();
  }
  return fold_of;
}

/// A dataset for each fold, which tests on that fold and validates on the next.
inline std::vector<Dataset> make_folds(const Dataset& pool, Index folds, std::uint64_t seed) {
  const std::vector<Index> fold_of = assign_folds(pool, folds, seed);
  std::vector<Dataset> rounds(folds, pool);
  for (Index fold = 0; fold < folds; ++fold) {
    for (std::size_t i = 0; i < fold_of.size(); ++i) {
      rounds[fold].samples[i].split = fold_of[i] == fold                 ? Split::test
                                      : fold_of[i] == (fold + 1) % folds ? Split::validation
                                                                         : Split::train;
    }
    // Figures of a fold that lacks a class would not be comparable with the others.
    const std::vector<Index> counts = rounds[fold].class_counts(Split::test);
    for (std::size_t label = 0; label < counts.size(); ++label) {
      require(counts[label] > 0, "folds: class '", pool.classes.names[label],
              "' has too few patients or samples to be in each of ", folds,
              " folds; use fewer folds, or merge the class with another");
    }
  }
  return rounds;
}

}  // namespace tiny_ortho::data
