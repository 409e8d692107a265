// Small jobs on text. <cctype> and streams would follow the host's locale, so none is used.
#pragma once

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tiny_ortho::text {

inline bool is_digit(char c) { return c >= '0' && c <= '9'; }
inline bool is_upper(char c) { return c >= 'A' && c <= 'Z'; }
inline bool is_letter(char c) { return is_upper(c) || (c >= 'a' && c <= 'z'); }

inline std::string lower_case(std::string text) {
  for (char& c : text) c = is_upper(c) ? static_cast<char>(c - 'A' + 'a') : c;
  return text;
}

inline std::string replaced(std::string text, std::string_view old, std::string_view with) {
  for (auto at = text.find(old); at != std::string::npos; at = text.find(old, at + with.size())) {
    text.replace(at, old.size(), with);
  }
  return text;
}

/// Without the spaces at its ends, which in "B, A" are no part of a name.
inline std::string trimmed(std::string name) {
  name.erase(name.find_last_not_of(" \t\r\n") + 1);
  return name.erase(0, name.find_first_not_of(" \t\r\n"));
}

inline std::string listed(const std::vector<std::string>& names, std::string_view between = ", ") {
  std::string list;
  for (const std::string& name : names)
    list.append(&name == names.data() ? "" : between).append(name);
  return list;
}

inline std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts(1);
  for (const char c : text) {
    if (c == separator) parts.emplace_back();
    if (c != separator) parts.back() += c;
  }
  return parts;
}

/// Only if all of the text is one finite number.
template <class Number = double>
std::optional<Number> number(std::string_view text) {
  Number value{};
  const auto [rest, failure] = std::from_chars(text.data(), text.data() + text.size(), value);
  const bool is_whole = failure == std::errc() && rest == text.data() + text.size();
  return is_whole && std::isfinite(static_cast<double>(value)) ? std::optional(value)
                                                               : std::nullopt;
}

inline std::string fixed(double value, int decimals) {
  std::array<char, 400> digits{};
  return {digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), value,
                                       std::chars_format::fixed, decimals)
                             .ptr};
}

/// 1234567 as 1,234,567
inline std::string with_commas(long long count) {
  std::string digits = std::to_string(count);
  for (auto at = std::ssize(digits) - 3; at > 0; at -= 3) digits.insert(at, 1, ',');
  return digits;
}

/// Safe as a file's name: "Loss, by epoch" becomes "loss-by-epoch".
inline std::string slug(const std::string& words) {
  std::string name;
  for (const char c : lower_case(words.substr(0, 80))) {
    const bool is_plain = is_letter(c) || is_digit(c) || c == '_';
    if (is_plain || (!name.empty() && !name.ends_with('-'))) name += is_plain ? c : '-';
  }
  return name.substr(0, name.find_last_not_of('-') + 1);
}

/// A cell of a CSV file. A spreadsheet runs one that starts like a formula, quoted or not, so
/// `guard` goes in front of that.
inline std::string csv_cell(std::string text, std::string_view guard = "'") {
  const bool is_number = text.find_first_not_of("0123456789.", 1) == std::string::npos &&
                         text.size() > 1 && text.starts_with('-');
  if (text.find_first_of("=+-@\t\r") == 0 && !is_number) text = std::string(guard) + text;
  if (text.find_first_of(",;\"\t\r\n") == std::string::npos) return text;
  return '"' + replaced(text, "\"", "\"\"") + '"';
}

}  // namespace tiny_ortho::text
