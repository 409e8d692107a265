// The names of the classes, and whether their order means something.
#pragma once

#include <algorithm>
#include <array>
#include <charconv>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tiny_ortho/core/error.hpp"
#include "tiny_ortho/core/shape.hpp"
#include "tiny_ortho/core/text.hpp"
#include "tiny_ortho/io/accents.hpp"

namespace tiny_ortho::data {

struct Classes {
  std::vector<std::string> names;  ///< a label is a position in this list
  bool ordered = false;            ///< stages or grades, where a near miss is a lesser mistake
};

namespace detail {

using text::is_digit, text::is_letter, text::is_upper, text::listed, text::lower_case;

// Text that sorts naturally: one letter case, and every number padded to one width.
inline std::string natural_key(const std::string& name) {
  constexpr std::size_t number_width = 32;
  std::string key;
  for (auto at = name.begin(); at != name.end();) {
    const auto past_number = std::find_if_not(at, name.end(), is_digit);
    const auto digits = static_cast<std::size_t>(past_number - at);
    if (digits > 0) key.append(number_width - std::min(digits, number_width), '0');
    const auto next = digits > 0 ? past_number : at + 1;
    key.append(at, next);
    at = next;
  }
  return lower_case(key);
}

// Each of these reads a rank from a name, if the name has that form.

// "2", "-1", "0.5", "CS3" or "2 Mild". Whatever precedes the number is the same in every name.
inline std::optional<double> number_in(std::string_view mark) {
  double value = 0;
  const bool starts_well = mark.find_first_of("0123456789") <= (mark.starts_with('-') ? 1U : 0U);
  const auto read =
      std::from_chars(mark.data(), mark.data() + mark.size(), value, std::chars_format::fixed);
  return starts_well && read.ec == std::errc() ? std::optional(value) : std::nullopt;
}

inline std::string first_word(std::string_view mark) {
  return lower_case({mark.begin(), std::find_if_not(mark.begin(), mark.end(), is_letter)});
}

inline std::optional<double> roman_numeral_in(std::string_view mark) {
  constexpr std::array<std::string_view, 12> numerals = {"i",   "ii",   "iii", "iv", "v",  "vi",
                                                         "vii", "viii", "ix",  "x",  "xi", "xii"};
  if (mark == "0") return 0;
  const auto* found = std::find(numerals.begin(), numerals.end(), first_word(mark));
  if (found == numerals.end()) return std::nullopt;
  return static_cast<double>(found - numerals.begin() + 1);
}

// Stages are lettered from A. Later letters are initials, such as L and R, or F and M.
inline std::optional<double> stage_letter_in(std::string_view mark) {
  const std::string word = first_word(mark);
  if (word.size() != 1 || word[0] > 'h') return std::nullopt;
  return word[0] - 'a';
}

// How many characters every name starts with, such as "CS" or "stage ".
inline std::size_t shared_length(const std::vector<std::string>& names) {
  const std::string first = lower_case(names.front());
  std::size_t length = first.size();
  for (const std::string& name : names) {
    while (lower_case(name.substr(0, length)) != first.substr(0, length)) --length;
  }
  return length;
}

// The names by rank, if each has a different one after the text that they share.
template <class ReadRank>
std::optional<std::vector<std::string>> sorted_by(const std::vector<std::string>& names,
                                                  std::string_view part_of_rank, ReadRank read) {
  // The shared text may have run into the ranks: "grade 1" of "grade 10" and "grade 11".
  const std::string shared = names.front().substr(0, shared_length(names));
  const std::size_t start = shared.find_last_not_of(part_of_rank) + 1;

  std::set<std::pair<double, std::string>> ranked;
  std::set<double> ranks;
  for (const std::string& name : names) {
    const std::optional<double> rank = read(std::string_view(name).substr(start));
    if (!rank || !ranks.insert(*rank).second) return std::nullopt;
    ranked.emplace(*rank, name);
  }
  std::vector<std::string> sorted;
  sorted.reserve(names.size());
  for (const auto& [rank, name] : ranked) sorted.push_back(name);
  return sorted;
}

}  // namespace detail

/// Finds the label of a name. Letter case and stray spaces count only where they tell two classes
/// apart, and "03" is "3".
class ClassFinder {
 public:
  explicit ClassFinder(const std::vector<std::string>& classes) {
    for (Index label = 0; label < std::ssize(classes); ++label) {
      const Keys keys = keys_of(classes[label]);
      for (std::size_t i = 0; i < keys.size(); ++i) labels_[i].emplace(keys[i], label);
    }
  }

  std::optional<Index> find(const std::string& name) const {
    if (const auto same = labels_[0].find(name); same != labels_[0].end()) return same->second;
    const Keys keys = keys_of(name);
    for (std::size_t i = 1; i < keys.size(); ++i) {
      if (const auto like = labels_[i].find(keys[i]); like != labels_[i].end()) return like->second;
    }
    return std::nullopt;
  }

 private:
  using Keys = std::array<std::string, 4>;  // from the strictest to the loosest

  static Keys keys_of(const std::string& name) {
    const std::string plain = text::folded(text::trimmed(name));
    const std::optional<double> number = text::number(name);
    return {name, text::decomposed(name), plain, number ? join_text(*number) : plain};
  }

  std::array<std::map<std::string, Index>, 4> labels_;
};

/// For one name. Many are found sooner by one `ClassFinder`.
inline std::optional<Index> find_class(const std::vector<std::string>& names,
                                       const std::string& name) {
  return ClassFinder(names).find(name);
}

/// Of names that differ only in how accents are written, the shortest stays: that is how people
/// type.
inline std::vector<std::string> without_look_alikes(const std::vector<std::string>& names) {
  std::map<std::string, std::size_t> places;
  std::vector<std::string> kept;
  for (const std::string& name : names) {
    const auto [entry, is_new] = places.try_emplace(text::decomposed(name), kept.size());
    if (is_new) kept.push_back(name);
    if (name.size() < kept[entry->second].size()) kept[entry->second] = name;
  }
  return kept;
}

/// Sorts as a person would: "2" before "10", whatever the letter case.
inline void sort_naturally(std::vector<std::string>& names) {
  std::vector<std::pair<std::string, std::string>> keyed;
  keyed.reserve(names.size());
  for (const std::string& name : names) keyed.emplace_back(detail::natural_key(name), name);
  std::sort(keyed.begin(), keyed.end());
  for (std::size_t i = 0; i < names.size(); ++i) names[i] = keyed[i].second;
}

/// Puts `names` in the order that numbers, Roman numerals or stage letters in them show. Other
/// names sort naturally, and do not count as ordered.
inline Classes order_classes(std::vector<std::string> names) {
  if (names.empty()) return {};
  auto sorted = detail::sorted_by(names, "0123456789.", detail::number_in);
  if (!sorted) sorted = detail::sorted_by(names, "IVXivx", detail::roman_numeral_in);
  if (!sorted) sorted = detail::sorted_by(names, "", detail::stage_letter_in);
  if (sorted) return {*sorted, true};
  sort_naturally(names);
  return {names, false};
}

/// Puts `names` in the `given` order, which must name each of them once.
inline Classes order_classes(std::vector<std::string> names, std::vector<std::string> given) {
  sort_naturally(names);
  const ClassFinder finder(names);
  for (std::string& name : given) {
    if (const std::optional<Index> label = finder.find(name)) name = names[*label];
  }
  require(std::is_permutation(names.begin(), names.end(), given.begin(), given.end()),
          "classes: the order given is ", detail::listed(given), ", but the data has ",
          detail::listed(names));
  return {given, true};
}

}  // namespace tiny_ortho::data
