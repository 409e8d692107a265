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

inline FactKind kind_of(const Dataset& dataset, const std::string& column) {
  static const std::set<std::string> telling{
      "id",      "uid",     "name", "surname",   "firstname", "lastname", "initials",
      "patient", "subject", "mrn",  "accession", "record",    "file",     "filename",
      "path",    "date",    "dob",  "birth",     "birthdate", "birthday", "phone",
      "email",   "address", "zip",  "postcode",  "ssn"};
  static const std::set<std::string> counters{"no",  "no.",  "nr", "number",    "index",
                                              "row", "case", "#",  "unnamed:_0"};
  const std::vector<std::string> words = text::split(column, '_');
  if (counters.contains(column) ||
      std::ranges::any_of(words, [](const auto& word) { return telling.contains(word); })) {
    return FactKind::identifier;
  }
  std::size_t filled = 0;
  std::size_t numbers = 0;
  std::set<std::string> distinct;
  for (const Sample& sample : dataset.samples) {
    const std::string& cell = sample.facts.at(column);
    if (cell.empty()) continue;
    ++filled;
    numbers += text::number(cell) ? 1 : 0;
    distinct.insert(cell);
  }
  if (2 * numbers > filled) return FactKind::number;
  return filled > 0 && distinct.size() <= std::min<std::size_t>(20, filled / 2) ? FactKind::category
                                                                                : FactKind::text;
}

}  // namespace tiny_ortho::data
