// The geometric rule for CVM stages, as one more rater of a dataset.
#pragma once

#include <optional>
#include <string>

#include "tiny_ortho/data/dataset.hpp"
#include "tiny_ortho/ortho/cvm.hpp"

namespace tiny_ortho::ortho {

/// If the dataset's table has the CVM points as columns, the geometric rule joins its raters.
inline data::Dataset with_cvm_rule(data::Dataset dataset) {
  if (dataset.classes.names.size() != 6 || !dataset.samples.at(0).facts.contains("c2p_x"))
    return dataset;
  dataset.raters.emplace_back("geometric rule");
  for (data::Sample& sample : dataset.samples) {
    bool is_whole = true;
    const auto take = [&](const char* point, const char* axis) {
      const auto cell = sample.facts.extract(text::lower_case(point) + axis);
      const std::optional<double> value = cell ? text::number(cell.mapped()) : std::nullopt;
      is_whole &= value.has_value();
      return value.value_or(0);
    };
    CvmPoints points;
    for (std::size_t i = 0; i < points.size(); ++i)
      points[i] = {take(cvm_point_names[i], "_x"), take(cvm_point_names[i], "_y")};
    try {
      sample.ratings.push_back(is_whole ? stage_cvm(points).stage - 1 : data::unrated);
    } catch (const Error& error) {
      throw Error(sample.file, ": ", error.what());
    }
  }
  return dataset;
}

}  // namespace tiny_ortho::ortho
