// Settings as text, by the names that flags and config files use.
#pragma once

#include <map>
#include <string>
#include <type_traits>
#include <vector>

#include "tiny_ortho/core/text.hpp"
#include "tiny_ortho/data/operations.hpp"
#include "tiny_ortho/models/registry.hpp"
#include "tiny_ortho/train/policy_options.hpp"
#include "tiny_ortho/train/settings.hpp"

namespace tiny_ortho::train {

/// A list, such as `classes`, has one item on each line.
using Choices = std::map<std::string, std::string>;

/// Where both have a setting, `changes` wins.
inline Choices operator|(Choices choices, const Choices& changes) {
  for (const auto& [name, value] : changes) choices[name] = value;
  return choices;
}

inline DType parse_precision(const std::string& name) {
  require(name == "fp32" || name == "bf16", "precision: expected fp32 or bf16, got '", name, "'");
  return name == "fp32" ? DType::fp32 : DType::bf16;
}

namespace detail {

template <class Number>
  requires std::is_arithmetic_v<Number>
void parse_into(Number& field, const std::string& written) {
  const std::optional<Number> number = text::number<Number>(written);
  require(number.has_value(), "expected a ", std::is_integral_v<Number> ? "whole" : "finite",
          " number, got '", written, "'");
  field = number.value_or(0);
}
inline void parse_into(std::string& field, const std::string& written) { field = written; }
inline void parse_into(std::vector<std::string>& field, const std::string& written) {
  field = text::split(written, '\n');
}
inline void parse_into(Size& field, const std::string& written) { field = parse_size(written); }
inline void parse_into(MicroBatch& field, const std::string& written) {
  parse_into(field.most, written);
}
inline void parse_into(Fit& field, const std::string& written) { field = parse_fit(written); }
inline void parse_into(DType& field, const std::string& written) {
  field = parse_precision(written);
}
inline void parse_into(Criterion& field, const std::string& written) {
  field = parse_criterion(written);
}
inline void parse_into(data::Factor& field, const std::string& written) {
  field = data::parse_factor(written);
}
inline void parse_into(data::Balance& field, const std::string& written) {
  field = data::parse_balance(written);
}
inline void parse_into(models::Trainable& field, const std::string& written) {
  field = models::parse_trainable(written);
}

}  // namespace detail

template <class AnySettings>
void apply_choices(AnySettings& settings, Choices choices) {
  for_each_setting(settings, [&](const std::string& name, auto& field, const char* /*meaning*/) {
    const auto choice = choices.extract(name);
    try {
      if (choice) detail::parse_into(field, choice.mapped());
    } catch (const Error& error) {
      const std::string reason = error.what();
      throw Error(reason.starts_with(name + ":") ? "" : name + ": ", reason);
    }
  });
  if (!choices.empty()) throw Error("there is no setting named '", choices.begin()->first, "'");
}

/// From a list of NAME=VALUE.
inline Choices parse_choices(const std::vector<std::string>& assignments) {
  Choices choices;
  for (const std::string& assignment : assignments) {
    const std::size_t sign = assignment.find('=');
    require(sign != std::string::npos, "expected NAME=VALUE, got '", assignment, "'");
    choices[text::trimmed(assignment.substr(0, sign))] = text::trimmed(assignment.substr(sign + 1));
  }
  return choices;
}

/// The defaults, changed by `choices`, and checked. A + also parts the `operations`.
inline PolicySearchOptions policy_search_from(Choices choices) {
  if (choices.contains("operations"))
    choices["operations"] = text::replaced(choices["operations"], "+", "\n");
  PolicySearchOptions options;
  apply_choices(options, choices);
  options.check();
  for (const std::string& name : options.operations) data::find_operation(name);
  return options;
}

/// The model's defaults, changed by `choices`, and checked.
inline Settings settings_from(const Choices& choices) {
  require(choices.contains("model"), "--model is required; `tiny-ortho models` lists them");
  Settings settings = default_settings(
      models::find(choices.at("model")),
      choices.contains("optimizer") ? choices.at("optimizer") : "",
      models::parse_trainable(choices.contains("trainable") ? choices.at("trainable") : "all"));
  const bool has_policy = choices.contains("policy");
  const bool replaces = has_policy && choices.at("policy") != "default";
  const data::Augmentation meant = replaces ? data::Augmentation::none() : data::Augmentation();
  settings.augmentation = meant;
  apply_choices(settings, choices);
  // A saved config spells out whichever of the two its own run had, and a new policy must still
  // win.
  if (has_policy &&
      settings.augmentation == (replaces ? data::Augmentation() : data::Augmentation::none()))
    settings.augmentation = meant;
  settings.check();
  policy_search_from(parse_choices(settings.policy_search));  // for its checks
  return settings;
}

}  // namespace tiny_ortho::train
