// Which of the folders at the top of a dataset are splits, and which are classes.
#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tiny_ortho/data/dataset.hpp"

namespace tiny_ortho::data::detail {

// How surely a name is a split's: "xray_test" (but also "test_positive"), "Test Set", "test".
enum class Sureness { hint, usual, exact };

struct SplitName {
  Split split;
  Sureness sureness;
};

// The runs of letters and of digits, in lower case. "XrayTrain_2" has three.
inline std::vector<std::string> words_in(const std::string& name) {
  std::vector<std::string> words;
  char last = ' ';
  for (const char c : name) {
    const bool goes_on = (is_digit(c) && is_digit(last)) || (is_upper(c) && is_upper(last)) ||
                         (is_letter(c) && !is_upper(c) && is_letter(last));
    last = c;
    if (std::string_view(" _-.()").find(c) != std::string_view::npos) continue;
    if (!goes_on) words.emplace_back();
    words.back() += lower_case({c});
  }
  return words;
}

inline std::optional<SplitName> split_spelt(std::string_view text) {
  constexpr std::pair<std::string_view, Split> stems[] = {
      {"train", Split::train},         {"training", Split::train},
      {"val", Split::validation},      {"valid", Split::validation},
      {"validate", Split::validation}, {"validation", Split::validation},
      {"test", Split::test},           {"testing", Split::test}};
  constexpr std::string_view endings[] = {"set", "data", "dataset", "images", "imgs", "split"};
  for (const auto& [stem, split] : stems) {
    if (text == stem) return SplitName{split, Sureness::exact};
    if (text.starts_with(stem) && std::ranges::count(endings, text.substr(stem.size())) > 0) {
      return SplitName{split, Sureness::usual};
    }
  }
  return std::nullopt;
}

inline std::optional<SplitName> split_named(const std::string& name) {
  const std::vector<std::string> words = words_in(name);
  std::string joined;
  for (const std::string& word : words) joined += word;
  if (const auto whole = split_spelt(joined)) return whole;
  for (const std::string& word : words) {
    if (const auto part = split_spelt(word)) return SplitName{part->split, Sureness::hint};
  }
  return std::nullopt;
}

struct TopFolder {
  std::string name;
  std::set<std::string> folders;  // as text::decomposed gives their names
  bool has_images = false;        // directly in it

  bool holds(const std::string& folder) const { return folders.contains(text::decomposed(folder)); }
};

// The names that several top folders have or hold.
inline std::set<std::string> recurring_names(const std::vector<TopFolder>& top) {
  std::set<std::string> seen;
  std::set<std::string> recurring;
  for (const TopFolder& folder : top) {
    std::set<std::string> own = folder.folders;
    own.insert(text::decomposed(folder.name));
    for (const std::string& name : own) {
      if (!seen.insert(name).second) recurring.insert(name);
    }
  }
  return recurring;
}

// A mere hint counts only on a folder of classes that recur elsewhere in the dataset.
inline std::optional<SplitName> split_shown(const TopFolder& folder,
                                            const std::set<std::string>& recurring) {
  const std::optional<SplitName> name = split_named(folder.name);
  if (!name || name->sureness != Sureness::hint) return name;
  const bool recurs = std::ranges::any_of(
      folder.folders, [&](const std::string& inner) { return recurring.contains(inner); });
  return recurs && !folder.has_images ? name : std::nullopt;
}

// A folder that is in neither list is left out.
struct Layout {
  std::map<std::string, Split> splits;
  std::set<std::string> classes;  // of training images, directly in the root
};

// Nothing, if the folders can be read in two ways.
inline std::optional<Layout> layout_of(const std::vector<TopFolder>& top) {
  Layout layout;
  const std::set<std::string> recurring = recurring_names(top);
  std::set<std::string> names;
  std::set<Split> mentioned;
  std::map<Split, std::multimap<Sureness, const TopFolder*>> candidates;
  for (const TopFolder& folder : top) {
    names.insert(folder.name);
    if (const auto name = split_named(folder.name)) mentioned.insert(name->split);
    const std::optional<SplitName> shown = split_shown(folder, recurring);
    if (!shown) layout.classes.insert(folder.name);
    if (shown && !folder.folders.empty())
      candidates[shown->split].emplace(shown->sureness, &folder);
  }

  // A class may be called "test" too. It then holds images, and has neighbours with other names.
  if (candidates.empty()) {
    if (layout.classes.empty()) return layout;
    return mentioned.size() > 1 ? std::nullopt : std::optional(Layout{{}, names});
  }

  bool names_classes_beside = false;
  for (const auto& [split, rivals] : candidates) {
    const auto& [sureness, folder] = *rivals.rbegin();
    const bool lone_hint = sureness == Sureness::hint && candidates.size() == 1;
    if (rivals.count(sureness) > 1 || (lone_hint && split == Split::train)) return std::nullopt;
    layout.splits[folder->name] = split;
    for (const std::string& name : layout.classes) names_classes_beside |= folder->holds(name);
  }
  if (candidates.contains(Split::train)) layout.classes.clear();
  if (!layout.classes.empty() && !names_classes_beside) return std::nullopt;
  return layout;
}

}  // namespace tiny_ortho::data::detail
