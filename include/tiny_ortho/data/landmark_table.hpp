// Landmarks from a table, with NAME_x and NAME_y for each.
#pragma once

#include "tiny_ortho/data/label_table.hpp"
#include "tiny_ortho/data/landmarks.hpp"

namespace tiny_ortho::data {

/// It opens no image. The other columns are those of `read_label_table`, and `spacing`.
inline LandmarkSet read_landmark_table(const std::filesystem::path& path,
                                       const ReadOptions& options = {}) {
  const Table table(path, file_columns, options.encoding);
  LandmarkSet set;
  std::vector<std::array<Index, 2>> columns;
  for (Index column = 0; column < std::ssize(table.columns()); ++column) {
    const std::string& key = table.columns()[column];
    if (key.size() < 3 || key.starts_with("crop_") ||
        (!key.ends_with("_x") && !key.ends_with("_y")))
      continue;
    const std::string stem = key.substr(0, key.size() - 1);
    const Index other = table.column({stem + (key.ends_with('x') ? "y" : "x")});
    if (key.ends_with('y')) continue;
    const std::string& heading = table.heading(column);
    set.names.push_back(
        heading.substr(0, heading.find_last_not_of(" \t\r\n-_", heading.size() - 2) + 1));
    columns.push_back({column, other});
    require(std::ssize(columns) <= limits::landmarks.most, table.path(), " is over the limit of ",
            limits::landmarks.most, " landmarks");
  }
  require(!columns.empty(), table.path(),
          " has no landmarks; each needs two columns, such as ANS_x and ANS_y");

  set.images = detail::TableReader(table, options, true).read();
  set.has_labels = !set.images.classes.names.empty();
  if (!set.has_labels) set.images.classes.names = {"all"};
  set.images.notes.clear();

  const std::optional<Index> spacing =
      table.find({"spacing", "spacing_mm", "pixel_spacing", "mm_per_pixel"});
  for (Index row = 0; row < table.rows(); ++row) {
    require(!set.images.samples[row].box, table.place(row),
            ": landmarks are in the whole image, so it takes no crop");
    Annotation& annotation = set.annotations.emplace_back();
    for (const auto& [x, y] : columns) {
      const bool is_missing = table.is_missing(row, x) && table.is_missing(row, y);
      annotation.points.push_back(
          is_missing ? std::nullopt
                     : std::optional(Place{table.number(row, x), table.number(row, y)}));
    }
    if (spacing && !table.is_missing(row, *spacing))
      annotation.spacing = checked_spacing(table.number(row, *spacing), table.place(row));
  }
  return set;
}

}  // namespace tiny_ortho::data
