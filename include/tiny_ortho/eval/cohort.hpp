// Parts a dataset by its table's other columns, such as age and sex.
#pragma once

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "tiny_ortho/data/facts.hpp"
#include "tiny_ortho/data/groups.hpp"
#include "tiny_ortho/eval/statistics.hpp"

namespace tiny_ortho::eval {

struct Subgroup {
  std::string column;
  std::string name;
  std::vector<Index> samples;
};

/// Samples of one patient, or copies of one picture, count once.
inline Index count_people(const data::Dataset& dataset, const std::vector<Index>& samples) {
  std::set<std::string> patients;
  data::GroupNumbers nameless;
  for (const Index i : samples) {
    const data::Sample& sample = dataset.samples[i];
    if (sample.patient.empty()) {
      nameless.next(sample.group);
    } else {
      patients.insert(sample.patient);
    }
  }
  return std::ssize(patients) + nameless.count();
}

/// For each fact that may be shown. Words each make a group, and so do a few numbers; more are cut
/// at their median. A word that few people have is "other".
inline std::vector<Subgroup> subgroups(const data::Dataset& dataset) {
  constexpr Index fewest_people = 5;
  std::vector<Subgroup> found;
  for (const std::string& column : dataset.shown_facts) {
    std::vector<double> numbers;
    for (const data::Sample& sample : dataset.samples) {
      if (const auto number = text::number(sample.facts.at(column))) numbers.push_back(*number);
    }
    std::ranges::sort(numbers);
    const bool is_cut =
        is_mostly_numbers(dataset, column) && std::set(numbers.begin(), numbers.end()).size() > 4;
    const double median = is_cut ? numbers[(numbers.size() - 1) / 2] : 0;

    std::map<std::string, std::vector<Index>> by_name;
    for (Index i = 0; i < std::ssize(dataset.samples); ++i) {
      const std::string& cell = dataset.samples[i].facts.at(column);
      const std::optional<double> number = text::number(cell);
      const std::string half =
          number ? join_text(*number <= median ? "at most " : "over ", median) : "";
      by_name[is_cut ? half : cell].push_back(i);
    }
    Subgroup other{column, "other or unknown", {}};
    for (const auto& [name, samples] : by_name) {
      if (!name.empty() && count_people(dataset, samples) >= fewest_people) {
        found.push_back({column, name, samples});
      } else {
        other.samples.insert(other.samples.end(), samples.begin(), samples.end());
      }
    }
    if (!other.samples.empty() && other.samples.size() < dataset.samples.size())
      found.push_back(other);
  }
  return found;
}

}  // namespace tiny_ortho::eval
