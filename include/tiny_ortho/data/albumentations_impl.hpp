// A policy in the JSON of Albumentations 2:
//   Compose[fitting, OneOf[Sequential[OneOf[steps, NoOp] for each stage] for each sub-policy],
//           Normalize, ToTensorV2]
#pragma once

#include <algorithm>
#include <cmath>
#include <string>

#include "tiny_ortho/data/operations.hpp"
#include "tiny_ortho/data/policy.hpp"
#include "tiny_ortho/io/json.hpp"

namespace tiny_ortho::data::albumentations {

using tiny_ortho::detail::Json;

inline constexpr int format_version = 1;
inline constexpr const char* class_key = "__class_fullname__";

// One operation's node holds `argument` as the range [n, n], where n = amount × factor + offset.
struct Spelling {
  const char* operation;
  const char* transform;
  const char* argument = nullptr;
  double factor = 1;
  double offset = 0;  // Albumentations adds 1 to a contrast or a scale
};

// clang-format off
inline constexpr Spelling spellings[] = {
    {"red",             "RGBShift",                 "r_shift_limit",    255},
    {"green",           "RGBShift",                 "g_shift_limit",    255},
    {"blue",            "RGBShift",                 "b_shift_limit",    255},
    {"brightness",      "RandomBrightnessContrast", "brightness_limit"},
    {"contrast",        "RandomBrightnessContrast", "contrast_limit",   1, -1},
    {"solarize",        "Solarize",                 "threshold_range"},
    {"horizontal-flip", "HorizontalFlip"},
    {"vertical-flip",   "VerticalFlip"},
    {"rotate",          "ShiftScaleRotate",         "rotate_limit"},
    {"shift-x",         "ShiftScaleRotate",         "shift_limit_x"},
    {"shift-y",         "ShiftScaleRotate",         "shift_limit_y"},
    {"scale",           "ShiftScaleRotate",         "scale_limit",      1, -1},
    {"hole-size",       "CoarseDropout",            "hole_height_range"},
    {"hole-count",      "CoarseDropout",            "num_holes_range"}};
// clang-format on

inline Json node(const char* transform, double chance, Json arguments = Json::object()) {
  arguments[class_key] = transform;
  arguments["p"] = chance;
  return arguments;
}

// Turns steps into nodes and back. Holes are in pixels, so it must know the images' size.
class Leaves {
 public:
  explicit Leaves(Index short_side) : short_side_(short_side) {}

  // Null for a step that does nothing, and that Albumentations would refuse or misread.
  Json write(const Policy::Step& step) const {
    const Spelling& spelling = spelling_of(step.operation);
    if (const Index most = whole_units(spelling); most > 0) {
      const Index count = part_of(most, step.amount);
      return count == 0 ? Json() : leaf(spelling, count, step.chance);
    }
    const double number = step.amount * spelling.factor + spelling.offset;
    // It would take one level or less for a share of white.
    return spelling.factor > 1 && std::abs(number) <= 1 ? Json()
                                                        : leaf(spelling, number, step.chance);
  }

  Policy::Step read(const Json& found) const {
    const double chance = found.at("p");
    for (const Spelling& spelling : spellings) {
      if (spelling.argument != nullptr && !found.contains(spelling.argument)) continue;
      const Json number =
          spelling.argument != nullptr ? found.at(spelling.argument).at(0) : Json(0);
      if (found != leaf(spelling, number, chance)) continue;
      const auto most = static_cast<double>(whole_units(spelling));
      const Operation& operation = find_operation(spelling.operation);
      const double amount =
          (number.get<double>() - spelling.offset) / (most > 0 ? most : spelling.factor);
      require(amount >= operation.wide.low - 1e-6 && amount <= operation.wide.high + 1e-6,
              "the amount of '", operation.name, "' must be from ", operation.wide.low, " to ",
              operation.wide.high, ", but is ", amount);
      // Half a unit more, so that rounding down gives the same count again.
      return {spelling.operation, most > 0 ? amount + 0.5 / most : amount, chance};
    }
    throw Error("this is none of the 14 operations with a fixed amount: ",
                found.dump().substr(0, 300));
  }

 private:
  static const Spelling& spelling_of(const std::string& operation) {
    return spellings[&find_operation(operation) - operations];
  }

  Index whole_units(const Spelling& spelling) const {
    const std::string_view name = spelling.operation;
    return name == "hole-size" ? short_side_ : name == "hole-count" ? most_holes : 0;
  }

  // The node's other arguments are set so as to change nothing.
  Json leaf(const Spelling& spelling, const Json& number, double chance) const {
    const Json none{0, 0};
    const Index side = small_hole_side(short_side_);
    const std::string_view transform = spelling.transform;
    Json arguments = Json::object();
    if (transform == "RGBShift")
      arguments = {{"r_shift_limit", none}, {"g_shift_limit", none}, {"b_shift_limit", none}};
    if (transform == "RandomBrightnessContrast")
      arguments = {{"brightness_limit", none}, {"contrast_limit", none}};
    if (transform == "ShiftScaleRotate") {
      constexpr int reflect_101 = 4;
      arguments = {{"rotate_limit", none},
                   {"shift_limit_x", none},
                   {"shift_limit_y", none},
                   {"scale_limit", none},
                   {"border_mode", reflect_101}};
    }
    if (transform == "CoarseDropout")
      arguments = {{"num_holes_range", {most_holes, most_holes}},
                   {"hole_height_range", {side, side}}};
    if (spelling.argument != nullptr) arguments[spelling.argument] = {number, number};
    if (transform == "CoarseDropout")
      arguments["hole_width_range"] = arguments["hole_height_range"];
    return node(spelling.transform, chance, arguments);
  }

  Index short_side_;
};

inline Json stage_node(const Policy::Stage& stage, const Leaves& leaves) {
  Json choices = Json::array();
  double rest = 1;
  for (const Policy::Step& step : stage) {
    const Json leaf = leaves.write(step);
    if (leaf.is_null()) continue;
    choices.push_back(leaf);
    rest -= step.chance;
  }
  choices.push_back(node("NoOp", std::max(rest, 0.0)));
  return node("OneOf", 1, {{"transforms", choices}});
}

inline Json file_of(const Policy& policy, const Preprocessing& input) {
  const Index width = input.inner_width > 0 ? input.inner_width : input.width;
  const Index height = input.inner_width > 0 ? input.inner_height : input.height;
  const auto padding = [](Index across, Index down) {
    return node("PadIfNeeded", 1,
                {{"min_height", down}, {"min_width", across}, {"border_mode", 0}});
  };
  Json steps = Json::array();
  if (input.fit_mode == Fit::stretch)
    steps.push_back(node("Resize", 1, {{"height", height}, {"width", width}}));
  if (input.fit_mode == Fit::pad)
    steps = {node("LongestMaxSize", 1, {{"max_size_hw", {height, width}}}), padding(width, height)};
  if (input.fit_mode == Fit::crop) {
    const auto frame = [&](Index side) {
      return static_cast<Index>(static_cast<double>(side) / input.crop_fraction);
    };
    steps = {node("SmallestMaxSize", 1, {{"max_size_hw", {frame(height), frame(width)}}}),
             node("CenterCrop", 1, {{"height", height}, {"width", width}})};
  }

  const Index short_side = std::min(width, height);
  Json sub_policies = Json::array();
  for (const Policy::SubPolicy& sub_policy : policy.sub_policies) {
    Json stages = Json::array();
    for (const Policy::Stage& stage : sub_policy)
      stages.push_back(stage_node(stage, Leaves(short_side)));
    sub_policies.push_back(node("Sequential", 1 / static_cast<double>(policy.sub_policies.size()),
                                {{"transforms", stages}}));
  }
  steps.push_back(node("OneOf", 1, {{"transforms", sub_policies}}));
  if (input.inner_width > 0) steps.push_back(padding(input.width, input.height));
  steps.push_back(node("Normalize", 1, {{"mean", input.mean}, {"std", input.deviation}}));
  steps.push_back(node("ToTensorV2", 1));
  return {{"__version__", "2.0.8"},
          {"tiny_ortho", {{"format_version", format_version}, {"short_side", short_side}}},
          {"transform", node("Compose", 1, {{"transforms", steps}})}};
}

inline const Json& parts_of(const Json& found, const char* transform, double chance) {
  if (found.at(class_key) == transform && found.at("p") == chance &&
      found.at("transforms").is_array() && !found.at("transforms").empty())
    return found.at("transforms");
  throw Error("expected a ", transform, " with some transforms and p = ", chance, ", got ",
              found.dump().substr(0, 200));
}

// As in Albumentations, a stage's chances count only against each other.
inline Policy::Stage stage_in(const Json& found, const Leaves& leaves) {
  Policy::Stage stage;
  double total = 0;
  const Json& choices = parts_of(found, "OneOf", 1);
  limits::policy_choices.check(std::ssize(choices));
  for (const Json& choice : choices) {
    const double chance = choice.at("p");
    require(chance >= 0 && chance <= 1, "expected a p from 0 to 1, got ", chance);
    total += chance;
    if (choice.at(class_key) != "NoOp") stage.push_back(leaves.read(choice));
  }
  require(total > 0, "every p of a stage is 0");
  for (Policy::Step& step : stage) step.chance /= total;
  return stage;
}

inline Policy policy_in(const Json& file) {
  require(file.contains("tiny_ortho"), "it is not a policy that `tiny-ortho autoaugment` saved");
  const Json& own = file.at("tiny_ortho");
  const Index version = tiny_ortho::detail::whole_number(own.at("format_version"));
  require(version <= format_version, "it has format version ", version,
          ", and this tiny_ortho reads up to version ", format_version, "; use a newer tiny_ortho");
  const Index short_side = tiny_ortho::detail::whole_number(own.at("short_side"));
  Image::check_size(short_side, short_side);

  Policy policy;
  const Json not_ours{"Resize",      "LongestMaxSize", "SmallestMaxSize", "CenterCrop",
                      "PadIfNeeded", "Normalize",      "ToTensorV2"};
  for (const Json& step : parts_of(file.at("transform"), "Compose", 1)) {
    // The model has its own fitting and normalisation.
    if (std::ranges::count(not_ours, step.at(class_key)) > 0) continue;
    require(policy.sub_policies.empty(), "only its sub-policies can be replayed, not ",
            step.at(class_key).dump());
    const Json& sub_policies = parts_of(step, "OneOf", 1);
    limits::sub_policies.check(std::ssize(sub_policies));
    for (const Json& sub_policy : sub_policies) {
      const Json& stages = parts_of(sub_policy, "Sequential", sub_policies[0].at("p"));
      limits::policy_stages.check(std::ssize(stages));
      policy.sub_policies.emplace_back();
      for (const Json& stage : stages)
        policy.sub_policies.back().push_back(stage_in(stage, Leaves(short_side)));
    }
  }
  require(!policy.sub_policies.empty(), "it has no sub-policies");
  return policy;
}

}  // namespace tiny_ortho::data::albumentations
