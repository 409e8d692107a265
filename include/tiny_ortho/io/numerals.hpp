// Numbers as people write them: 1234.5, 1234,5, 1,234.5, 1.234,5 or 1 234,5.
#pragma once

#include <algorithm>
#include <optional>
#include <string>

#include "tiny_ortho/core/text.hpp"

namespace tiny_ortho {

struct Numeral {
  std::optional<double> value;         ///< empty if the text is no number
  char mark = 0;                       ///< the decimal mark that this reading takes; 0 if none
  std::optional<double> as_thousands;  ///< the other reading, of a text like "1,234"

  explicit Numeral(std::string written) {
    constexpr std::size_t longest = 400;  // the largest double has 309 digits
    if (written.size() > longest) return;
    written = text::replaced(text::replaced(written, "\u2212", "-"), "\u202F", " ");
    if (written.starts_with('+')) written.erase(0, 1);
    const std::size_t last = written.find_last_of(".,");
    if (last != std::string::npos && std::ranges::count(written, written[last]) == 1) {
      const std::string whole = without_groups(written.substr(0, last));
      value = text::number(whole + "." + written.substr(last + 1));
      if (value) mark = written[last];
      if (value && whole.size() == last) as_thousands = text::number(without_groups(written));
      if (as_thousands == value) as_thousands.reset();
    } else {
      value = text::number(without_groups(written));
    }
  }

  bool is_ambiguous() const { return as_thousands.has_value(); }

 private:
  // Takes out thousands separators, if they part the digits in threes.
  static std::string without_groups(const std::string& whole) {
    const std::size_t start = whole.starts_with('-') ? 1 : 0;
    const std::size_t first = whole.find_first_of(".,' ");
    if (first == std::string::npos || first == start || first > start + 3 || whole[start] == '0')
      return whole;
    for (std::size_t at = first; at < whole.size(); ++at) {
      if ((at - first) % 4 == 0 ? whole[at] != whole[first] : !text::is_digit(whole[at]))
        return whole;
    }
    return (whole.size() - first) % 4 == 0 ? text::replaced(whole, whole.substr(first, 1), "")
                                           : whole;
  }
};

}  // namespace tiny_ortho
