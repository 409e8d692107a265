// Lines of `name = value`, in TOML's syntax. A run records its settings and its data so, and
// refuses to resume if a line has changed.
#pragma once

#include <algorithm>
#include <charconv>
#include <map>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "tiny_ortho/core/error.hpp"
#include "tiny_ortho/data/inputs.hpp"
#include "tiny_ortho/train/options.hpp"

namespace tiny_ortho::train {

/// A TOML string. What simple parsers, CLI11's among them, take for syntax even within quotes is
/// written as an escape.
inline std::string toml_string(std::string_view text) {
  constexpr std::string_view syntax = "\"'\\#,=[]\x7F";
  constexpr std::string_view hex = "0123456789ABCDEF";
  std::string quoted = "\"";
  for (const char c : text) {
    const auto code = static_cast<unsigned char>(c);
    const bool plain = code >= ' ' && syntax.find(c) == std::string_view::npos;
    quoted += plain ? std::string(1, c) : join_text("\\u00", hex[code / 16], hex[code % 16]);
  }
  return quoted + '"';
}

/// Undoes those escapes, in a string that has lost its quotes.
inline std::string unescape(std::string text) {
  for (auto at = text.find("\\u00"); at != std::string::npos && at + 6 <= text.size();
       at = text.find("\\u00", at + 1)) {
    char code = 0;
    const auto read = std::from_chars(&text[at + 4], &text[at + 6], code, 16);
    if (read.ec == std::errc() && read.ptr == &text[at + 6]) text.replace(at, 6, 1, code);
  }
  return text;
}

template <class Value>
std::string record_line(std::string_view name, const Value& value) {
  if constexpr (std::is_arithmetic_v<Value>) {
    return join_text(name, " = ", value, "\n");
  } else if constexpr (std::is_same_v<Value, std::vector<std::string>>) {
    std::string list;
    for (const std::string& item : value) list += (list.empty() ? "" : ", ") + toml_string(item);
    return join_text(name, " = [", list, "]\n");
  } else {
    return join_text(name, " = ", toml_string(join_text(value)), "\n");
  }
}

/// The text that `record_line` wrote under this name, or nothing.
inline std::string recorded_text(const std::string& record, std::string_view name) {
  const std::string start = join_text("\n", name, " = \"");
  const std::size_t at = ("\n" + record).find(start);
  if (at == std::string::npos) return "";
  const std::size_t first = at + start.size() - 1;
  return unescape(record.substr(first, record.find('"', first) - first));
}

/// A line for each of `for_each_setting`. One that is empty, and so left to a default, gets none.
template <class Options>
std::string record_settings(Options options) {
  std::string record;
  for_each_setting(options, [&](const char* name, const auto& value, const char* /*meaning*/) {
    const std::string line = record_line(name, value);
    if (!line.ends_with("\"\"\n") && !line.ends_with("[]\n")) record += line;
  });
  return record;
}

/// A line for every image, so that a refusal to resume can name the one that changed.
inline std::string record_data(const data::Inputs& images) {
  const data::Dataset& dataset = images.dataset();
  std::string record;
  for (Index i = 0; i < std::ssize(dataset.samples); ++i) {
    const data::Sample& sample = dataset.samples[i];
    record += record_line(
        "image " + toml_string(sample.file),
        join_text(sample.split, ": class ", sample.label, ": pixels ", images.fingerprint(i)));
  }
  return record;
}

/// Nothing, if there is none.
inline std::string record_policy(const data::Policy* policy,
                                 const std::string& name = "the policy") {
  if (policy == nullptr) return "";
  std::uint64_t hash = 0;
  for (const char c : policy_json(*policy, {})) hash = random_bits(hash, c);
  return record_line(name + "'s hash", hash);
}

/// Names the first difference between two records, or returns nothing if they agree. As with
/// threads, the micro-batch is free to change, so that a run can go on with less memory.
inline std::string first_change(std::string_view before, std::string_view now) {
  const auto values_in = [](std::string_view record) {
    std::map<std::string, std::string> values;
    while (!record.empty()) {
      const std::string line(record.substr(0, record.find('\n')));
      record.remove_prefix(std::min(line.size() + 1, record.size()));
      const std::size_t sign = line.find(" = ");
      if (sign == std::string::npos || line.starts_with('#')) continue;
      values[line.substr(0, sign)] = line.substr(sign + 3);
    }
    values.erase("micro-batch");
    return values;
  };
  const auto old_values = values_in(before);
  const auto new_values = values_in(now);

  // Lines that came or went are named first, since other changes may only follow from them.
  for (const auto& [name, value] : old_values) {
    if (!new_values.contains(name)) return join_text(name, " was ", value, ", and is now absent");
  }
  for (const auto& [name, value] : new_values) {
    if (!old_values.contains(name)) return join_text(name, " was absent, and is now ", value);
  }
  for (const auto& [name, value] : new_values) {
    const std::string& old = old_values.at(name);
    if (old != value) return join_text(name, " was ", old, ", and is now ", value);
  }
  return "";
}

}  // namespace tiny_ortho::train
