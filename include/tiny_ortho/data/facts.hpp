// What kind of thing a table's other columns hold.
#pragma once

#include <algorithm>
#include <set>
#include <string>

#include "tiny_ortho/data/dataset.hpp"

namespace tiny_ortho::data {

enum class FactKind {
  number,      ///< such as age
  category,    ///< a few words that recur, such as sex
  identifier,  ///< by its name; it may single out a person, and no model should learn from it
  text,        ///< anything else
};

inline std::vector<std::string> filled_cells(const Dataset& dataset, const std::string& column) {
  std::vector<std::string> cells;
  for (const Sample& sample : dataset.samples) {
    if (!sample.facts.at(column).empty()) cells.push_back(sample.facts.at(column));
  }
  return cells;
}

inline bool is_mostly_numbers(const Dataset& dataset, const std::string& column) {
  const std::vector<std::string> cells = filled_cells(dataset, column);
  return 2 * std::ranges::count_if(
                 cells, [](const std::string& cell) { return text::number(cell).has_value(); }) >
         std::ssize(cells);
}

inline bool has_few_values(const Dataset& dataset, const std::string& column) {
  const std::vector<std::string> cells = filled_cells(dataset, column);
  return !cells.empty() &&
         std::set(cells.begin(), cells.end()).size() <= std::min<std::size_t>(20, cells.size() / 2);
}

inline FactKind kind_of(const Dataset& dataset, const std::string& column) {
  static const std::set<std::string> telling{
      "id",       "uid",   "name",      "surname",  "firstname", "lastname", "initials", "patient",
      "subject",  "mrn",   "accession", "record",   "file",      "filename", "path",     "date",
      "dob",      "birth", "birthdate", "birthday", "phone",     "email",    "address",  "zip",
      "postcode", "ssn",   "born",      "row",      "case",      "unnamed:"};
  static const std::set<std::string> counters{"no", "no.", "nr", "number", "#", "hn", "chart"};
  const std::vector<std::string> words = text::split(column, '_');
  if (column == "index" || counters.contains(words.back()) ||
      std::ranges::any_of(words, [](const auto& word) { return telling.contains(word); })) {
    return FactKind::identifier;
  }
  if (is_mostly_numbers(dataset, column)) return FactKind::number;
  return has_few_values(dataset, column) ? FactKind::category : FactKind::text;
}

/// Whether a column is one that papers describe their cohorts by. No list of forbidden names could
/// keep every patient's name or number out of a report, so only these are let in unasked.
inline bool describes_cohort(const Dataset& dataset, const std::string& column) {
  static const std::set<std::string> measures{"age", "bmi", "height", "weight"};
  static const std::set<std::string> kinds{
      "sex",       "gender",       "site",      "centre",  "center", "clinic",
      "hospital",  "country",      "region",    "scanner", "device", "camera",
      "machine",   "manufacturer", "ethnicity", "race",    "side",   "dentition",
      "appliance", "treatment",    "cohort",    "group"};
  const std::vector<std::string> words = text::split(column, '_');
  const auto names = [&](const std::set<std::string>& known) {
    return known.contains(words.front()) || known.contains(words.back());
  };
  if (names(measures)) return is_mostly_numbers(dataset, column) || has_few_values(dataset, column);
  return names(kinds) && has_few_values(dataset, column);
}

}  // namespace tiny_ortho::data
