// A table's rows as a network's inputs.
#pragma once

#include <algorithm>
#include <bit>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "tiny_ortho/data/facts.hpp"
#include "tiny_ortho/data/inputs.hpp"
#include "tiny_ortho/models/scaler.hpp"

namespace tiny_ortho::data {

/// Learns the ranges from the training rows alone. Columns that name a case, or hold
/// free text, are left out with a note.
inline Scaler fit_scaler(Dataset& dataset) {
  Scaler scaler;
  for (const auto& [name, first] : dataset.samples.at(0).facts) {
    const FactKind kind = kind_of(dataset, name);
    if (kind == FactKind::identifier || kind == FactKind::text) {
      dataset.notes.push_back(join_text(
          "left out the column '", name, "', which ",
          kind == FactKind::text ? "is empty or holds free text" : "names or dates each case"));
      continue;
    }
    std::set<double> numbers;
    std::set<std::string> words;
    for (const Sample& sample : dataset.samples) {
      const std::string& cell = sample.facts.at(name);
      if (kind == FactKind::category) words.insert(text::folded(cell));
      const std::optional<double> number = text::number(cell);
      if (number && sample.split == Split::train) numbers.insert(*number);
    }
    ScaledColumn column{.name = name, .words = {words.begin(), words.end()}};
    if (!numbers.empty())
      std::tie(column.low, column.high) = std::pair(*numbers.begin(), *numbers.rbegin());
    scaler.columns.push_back(column);
  }
  require(!scaler.columns.empty(), "the table has no column to learn from");
  return scaler;
}

class ScaledRows : public Inputs {
 public:
  /// A row with a missing or mistyped value is an error that gives its line.
  ScaledRows(Dataset rows, const Scaler& scaler)
      : Inputs(std::move(rows)),
        width_(scaler.inputs()),
        values_(dataset().samples.size() * width_) {
    for (Index i = 0; i < std::ssize(dataset().samples); ++i) {
      const Sample& sample = dataset().samples[i];
      try {
        scaler.write(sample.facts, std::span(values_).subspan(i * width_, width_));
      } catch (const Error& error) {
        throw Error(sample.place, ": ", error.what());
      }
    }
  }

  Shape shape() const override { return {width_}; }

  void write(Index sample, const Augmentation& /*for_images*/, Random /*random*/,
             std::span<float> input) const override {
    std::copy_n(&values_.at(sample * width_), width_, input.begin());
  }

  std::uint64_t fingerprint(Index sample) const override {
    std::uint64_t hash = 0;
    for (Index i = 0; i < width_; ++i)
      hash = random_bits(hash, std::bit_cast<std::uint32_t>(values_.at(sample * width_ + i)));
    return hash;
  }

 private:
  Index width_;
  std::vector<float> values_;
};

}  // namespace tiny_ortho::data
