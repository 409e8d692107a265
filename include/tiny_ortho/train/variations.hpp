// The values that a setting takes in a comparison or a search.
#pragma once

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "tiny_ortho/train/config.hpp"

namespace tiny_ortho::train {

inline constexpr Index most_variants = 1000;

/// "batch=8,16,32" lists its values, and "lr=1e-6..1e-2" gives their range.
class Variation {
 public:
  explicit Variation(const std::string& written) {
    const std::size_t sign = written.find('=');
    require(sign != std::string::npos, "--vary: expected SETTING=A,B or SETTING=LOW..HIGH, got '",
            written, "'");
    setting_ = text::trimmed(written.substr(0, sign));
    for (const char* fixed :
         {"data", "model", "classes", "label", "patient", "groups", "ignore", "encoding"})
      require(setting_ != fixed, "--vary: '", fixed, "' cannot vary");
    const std::string rest = written.substr(sign + 1);
    for (const std::string& value : text::split(rest, ',')) values_.push_back(text::trimmed(value));

    const std::size_t dots = std::min(rest.find(".."), rest.size());
    const auto low = text::number(text::trimmed(rest.substr(0, dots)));
    const auto high = text::number(text::trimmed(rest.substr(std::min(dots + 2, rest.size()))));
    bool is_number = false;
    Settings any;
    for_each_setting(
        any, [&]<class Field>(const char* name, const Field& /*field*/, const char* /*meaning*/) {
          if (name != setting_) return;
          is_number = std::is_arithmetic_v<Field>;
          is_whole_ = std::is_integral_v<Field> || std::is_same_v<Field, Size> ||
                      std::is_same_v<Field, MicroBatch>;
        });
    require(rest.find("...") == std::string::npos &&
                (!is_number || rest.find(':') == std::string::npos),
            "--vary: write a range as LOW..HIGH, not ", rest);
    if (!low || !high) return;
    require(*low < *high, "--vary: the range of '", setting_, "' must rise, but is ", rest);
    range_ = {*low, *high};
  }

  /// One of some architectures, which `--vary` does not take.
  static Variation of_models(const std::vector<std::string>& names) {
    Variation variation;
    variation.setting_ = "model";
    variation.values_ = names;
    return variation;
  }

  const std::string& setting() const { return setting_; }
  bool is_range() const { return range_.has_value(); }
  /// A range that spans a factor of ten or more is even in its logarithm.
  bool is_logarithmic() const {
    return range_ && (*range_)[0] > 0 && (*range_)[1] >= 9.999 * (*range_)[0];
  }

  /// Those that are listed, or this many from one end of the range to the other.
  std::vector<std::string> values(Index steps = 5) const {
    if (!range_) return values_;
    std::vector<std::string> spread;
    for (Index i = 0; i < steps; ++i)
      spread.push_back(at(static_cast<double>(i) / static_cast<double>(steps - 1)));
    spread.erase(std::unique(spread.begin(), spread.end()), spread.end());
    return spread;
  }

  std::string draw(Random& random) const {
    return range_ ? at(random.uniform()) : values_[random.below(std::ssize(values_))];
  }

  /// For a config.toml, which must work from any folder.
  std::string with_absolute_paths() const {
    std::vector<std::string> all = values_;
    for (std::string& value : all) value = is_file(value) ? detail::absolute_if_path(value) : value;
    return setting_ + "=" + text::listed(all, ",");
  }

  /// For a report. A path could name a patient.
  std::string shown(const std::string& value) const {
    return is_file(value)
               ? join_text("file ", std::ranges::find(values_, value) - values_.begin() + 1)
               : value;
  }

 private:
  Variation() = default;

  bool is_file(const std::string& value) const {
    return (setting_ == "weights" || setting_ == "policy") && names_a_file(value);
  }

  // To three digits, which is all that a setting's effect can show.
  std::string at(double share) const {
    const auto [low, high] = range_.value_or(std::array<double, 2>());
    const double value =
        is_logarithmic() ? low * std::pow(high / low, share) : std::lerp(low, high, share);
    if (is_whole_) return join_text(std::llround(value));
    std::array<char, 32> digits{};
    const char* end = std::to_chars(digits.data(), digits.data() + digits.size(), value,
                                    std::chars_format::general, 3)
                          .ptr;
    return join_text(std::clamp(text::number({digits.data(), end}).value_or(value), low, high));
  }

  std::string setting_;
  std::vector<std::string> values_;
  std::optional<std::array<double, 2>> range_;
  bool is_whole_ = false;
};

using Variations = std::vector<Variation>;

inline Variations parse_variations(const std::vector<std::string>& written) {
  Variations variations;
  for (const std::string& each : written) {
    const Variation variation(each);
    require(std::ranges::count(variations, variation.setting(), &Variation::setting) == 0,
            "--vary: '", variation.setting(), "' is given twice");
    variations.push_back(variation);
  }
  return variations;
}

/// Every combination. The last variation changes fastest.
inline std::vector<Choices> grid_of(const Variations& variations, Index steps = 5) {
  std::vector<Choices> grid(1);
  for (const Variation& variation : variations) {
    for (const Choices& so_far : std::exchange(grid, {})) {
      for (const std::string& value : variation.values(steps))
        grid.push_back(so_far | Choices{{variation.setting(), value}});
      require(std::ssize(grid) <= most_variants, "--vary: over ", most_variants,
              " combinations are too many");
    }
  }
  return grid;
}

/// This many different combinations, or as many as there are. Asking for more keeps the first.
inline std::vector<Choices> random_draws(const Variations& variations, Index count, Random random) {
  require(count <= most_variants, "trials: over ", most_variants, " are too many");
  std::vector<Choices> drawn;
  for (Index attempt = 0; std::ssize(drawn) < count && attempt < 100 * count; ++attempt) {
    Choices choices;
    for (const Variation& variation : variations)
      choices[variation.setting()] = variation.draw(random);
    if (std::ranges::count(drawn, choices) == 0) drawn.push_back(choices);
  }
  return drawn;
}

/// Such as "resnet18, lr 0.001".
inline std::string name_of(const Choices& varied, const Variations& variations) {
  std::vector<std::string> parts;
  for (const Variation& variation : variations) {
    parts.push_back((variation.setting() == "model" ? "" : variation.setting() + " ") +
                    variation.shown(varied.at(variation.setting())));
  }
  return text::listed(parts);
}

}  // namespace tiny_ortho::train
