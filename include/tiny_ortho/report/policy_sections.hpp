// A learned augmentation policy, as part of a report, and a sheet of what it does.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "tiny_ortho/data/operations.hpp"
#include "tiny_ortho/report/marks.hpp"
#include "tiny_ortho/report/tables.hpp"
#include "tiny_ortho/train/policy_search.hpp"

namespace tiny_ortho::report {

struct OperationUse {
  double times = 0;       ///< that it is applied to an image, on average
  eval::Figure amount{};  ///< the mean, when it is
};

inline OperationUse use_of(const data::Operation& operation, const data::Policy& policy) {
  double chances = 0;
  double amounts = 0;
  for (const data::Policy::SubPolicy& sub_policy : policy.sub_policies) {
    for (const data::Policy::Stage& stage : sub_policy) {
      for (const auto& [name, amount, chance] : stage) {
        if (name == operation.name) chances += chance, amounts += chance * amount;
      }
    }
  }
  return {chances / static_cast<double>(policy.sub_policies.size()),
          operation.wide.low < operation.wide.high ? eval::ratio(amounts, chances) : std::nullopt};
}

/// Those that the search could choose from.
inline std::vector<data::Operation> operations_in(const train::PolicySearch& search) {
  std::vector<data::Operation> found;
  for (const data::Policy::Step& step : search.start.sub_policies.at(0).at(0))
    found.push_back(data::find_operation(step.operation));
  return found;
}

inline Rows policy_table(const train::PolicySearch& search) {
  Rows rows{{"Operation", "Uses per image at first", "Uses learned", "Mean amount", "Its range"}};
  for (const data::Operation& operation : operations_in(search)) {
    const auto [times, amount] = use_of(operation, search.policy);
    const auto [low, high] = operation.range(search.options.is_wide());
    rows.push_back({operation.name, shown(use_of(operation, search.start).times), shown(times),
                    amount ? shown(amount) : "",
                    low < high ? join_text("from ", low, " to ", high) : ""});
  }
  return rows;
}

inline void add_policy(Page& page, const train::PolicySearch& search) {
  page.paragraph(
      "The search saw only training images. It looks for changes that a critic cannot tell from "
      "real images, which need not be changes that help: compare the policy with none by "
      "cross-validation.");
  page.table("What the policy kept", policy_table(search));
  BarChart kept{"Uses per image", {}, {{"at the random start"}, {"learned"}}};
  for (const data::Operation& operation : operations_in(search)) {
    kept.categories.emplace_back(operation.name);
    kept.series[0].bars.push_back({use_of(operation, search.start).times});
    kept.series[1].bars.push_back({use_of(operation, search.policy).times});
  }
  page.chart("Operations before and after the search", svg_of(kept));

  const auto curve = [&](const char* name, double train::GameLosses::*field) {
    Series series{name, {}};
    for (const train::GameLosses& epoch : search.epochs)
      series.points.push_back({static_cast<double>(series.points.size() + 1), epoch.*field});
    return series;
  };
  page.chart("The critic's class loss",
             svg_of(LineChart{"Epoch",
                              "Cross-entropy",
                              {curve("real images", &train::GameLosses::real_class),
                               curve("augmented images", &train::GameLosses::augmented_class)}}));
  page.chart(
      "The critic's other losses",
      svg_of(LineChart{"Epoch",
                       "Mean",
                       {curve("distance from real to augmented", &train::GameLosses::distance),
                        curve("gradient penalty", &train::GameLosses::penalty)}}));

  page.table("Settings of the policy search", setting_rows(search.options));
}

/// A row for each of a few training images: itself, and then seven variants.
inline Image sample_sheet(const data::Policy& policy, const data::FittedImages& images) {
  constexpr Index columns = 8, side = 128, gap = 2;
  std::vector<Index> samples = images.dataset().members(data::Split::train);
  Random(0).shuffle(samples);
  samples.resize(std::min<std::size_t>(samples.size(), 6));
  const Preprocessing tile{.width = side, .height = side};
  Image sheet(columns * (side + gap), std::ssize(samples) * (side + gap), 3);
  for (Index i = 0; i < std::ssize(samples) * columns; ++i) {
    const Image original = images[samples[i / columns]];
    const Image shown = tile.fit(i % columns == 0 ? original : replay(policy, original, Random(i)));
    for (Index at = 0; at < side * side * 3; ++at) {
      const Index x = i % columns * (side + gap) + at / 3 % side;
      const Index y = i / columns * (side + gap) + at / 3 / side;
      sheet.samples()[(y * sheet.width() + x) * 3 + at % 3] =
          shown.samples()[shown.channels() == 1 ? at / 3 : at];
    }
  }
  return sheet;
}

}  // namespace tiny_ortho::report
