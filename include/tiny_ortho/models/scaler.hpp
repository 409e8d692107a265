// From a table's row to a network's input.
#pragma once

#include <algorithm>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "tiny_ortho/core/shape.hpp"
#include "tiny_ortho/core/text.hpp"
#include "tiny_ortho/io/accents.hpp"

namespace tiny_ortho {

/// A column of numbers gives one input, which its training values spread from 0 to 1. A column of
/// words gives a 0 or a 1 for each word.
struct ScaledColumn {
  std::string name;
  double low = 0;
  double high = 1;
  std::vector<std::string> words{};  ///< in lower case

  Index inputs() const { return std::max<Index>(std::ssize(words), 1); }
};

struct Scaler {
  std::vector<ScaledColumn> columns;

  Index inputs() const {
    Index count = 0;
    for (const ScaledColumn& column : columns) count += column.inputs();
    return count;
  }

  void write(const std::map<std::string, std::string>& row, std::span<float> input) const {
    auto next = input.begin();
    for (const auto& [name, low, high, words] : columns) {
      const auto cell = row.find(name);
      require(cell != row.end() && !cell->second.empty(), "the column '", name, "' has no value");
      auto typed = std::ranges::find(words, text::lower_case(cell->second));
      if (typed == words.end())
        typed = std::ranges::find(words, text::folded(cell->second), text::folded);
      if (!words.empty() && typed == words.end()) {
        throw Error("the column '", name, "' has '", cell->second, "', but the model knows only ",
                    text::listed(words));
      }
      for (const std::string& word : words) *next++ = word == *typed ? 1 : 0;
      if (!words.empty()) continue;
      const std::optional<double> value = text::number(cell->second);
      require(value.has_value(), "expected a number in the column '", name, "', got '",
              cell->second, "'");
      *next++ = static_cast<float>((value.value_or(0) - low) / (high > low ? high - low : 1));
    }
  }
};

}  // namespace tiny_ortho
