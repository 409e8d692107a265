// A dataset from a table: one row for each image, or for each case that an MLP is to classify.
#pragma once

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "tiny_ortho/data/file_finder.hpp"
#include "tiny_ortho/data/source.hpp"
#include "tiny_ortho/data/split_folders.hpp"
#include "tiny_ortho/io/image.hpp"
#include "tiny_ortho/io/resize.hpp"
#include "tiny_ortho/io/table.hpp"

namespace tiny_ortho::data {

inline const std::vector<std::string> file_columns = {"file", "filename", "file_name", "image",
                                                      "path"};

namespace detail {

// One column, with each value in one spelling: "3,0" is "3", and "Left" is "left" if most are.
inline std::vector<std::string> uniform_cells(const Table& table, Index column) {
  std::vector<std::string> cells(table.rows());
  std::map<std::string, std::map<std::string, Index>> spellings;
  for (Index row = 0; row < table.rows(); ++row) {
    if (table.is_missing(row, column)) continue;
    const std::optional<double> number = table.maybe_number(row, column);
    cells[row] = number ? join_text(*number) : table.cell(row, column);
    ++spellings[column_key(cells[row])][cells[row]];
  }
  for (std::string& cell : cells) {
    if (cell.empty() || text::number(cell)) continue;
    cell = std::ranges::max_element(spellings[column_key(cell)], {}, [](const auto& entry) {
             return entry.second;
           })->first;
  }
  return cells;
}

class TableReader {
 public:
  TableReader(const Table& table, const ReadOptions& options) : table_(table), options_(options) {
    dataset_.samples.resize(table.rows());
    for (Index row = 0; row < table.rows(); ++row)
      dataset_.samples[row].file = join_text("row ", row + 1);
    for (const std::string& name : options.ignore) taken_.insert(table.column({name}));
  }

  Dataset read() {
    if (options_.has_images) read_files();
    read_labels();
    read_patients();
    read_splits();
    for (Index column = 0; column < std::ssize(table_.columns()); ++column) {
      const std::string& name = table_.columns()[column];
      if (taken_.contains(column) || name.empty()) continue;
      if (name.starts_with("rater") && !dataset_.classes.names.empty()) {
        read_ratings(column);
      } else {
        read_facts(column);
      }
    }
    return dataset_;
  }

 private:
  std::optional<Index> take(const std::vector<std::string>& names) {
    const std::optional<Index> column = table_.find(names);
    return column && taken_.insert(*column).second ? column : std::nullopt;
  }

  std::string required_cell(Index row, Index column) const {
    require(!table_.cell(row, column).empty(), table_.place(row), ": the column '",
            table_.columns()[column], "' is empty");
    return table_.cell(row, column);
  }

  void read_files() {
    const Index column = take(file_columns).value_or(0);
    const std::filesystem::path folder = std::filesystem::path(table_.path()).parent_path();
    FileFinder finder(folder);
    std::vector<std::string> files;
    std::vector<std::string> places;
    for (Index row = 0; row < table_.rows(); ++row) {
      files.push_back(dataset_.samples[row].file = finder.find(required_cell(row, column)));
      places.push_back(table_.place(row));
    }
    dataset_.read = [folder, files, places, boxes = read_boxes()](Index sample) {
      try {
        const Image image = read_image(folder / files.at(sample));
        return boxes[sample] ? crop(image, *boxes[sample]) : image;
      } catch (const Error& error) {
        throw Error(places[sample], ": ", error.what());
      }
    };
  }

  std::vector<std::optional<Box>> read_boxes() {
    std::vector<std::optional<Box>> boxes(table_.rows());
    if (std::ranges::none_of(table_.columns(),
                             [](const std::string& name) { return name.starts_with("crop_"); }))
      return boxes;
    const Index columns[] = {
        table_.column({"crop_x", "crop_left"}), table_.column({"crop_y", "crop_top"}),
        table_.column({"crop_width", "crop_w"}), table_.column({"crop_height", "crop_h"})};
    taken_.insert(std::begin(columns), std::end(columns));
    for (Index row = 0; row < table_.rows(); ++row) {
      if (std::ranges::all_of(columns,
                              [&](Index column) { return table_.is_missing(row, column); }))
        continue;
      const auto pixels = [&](int i) -> Index {
        return std::llround(std::clamp(table_.number(row, columns[i]), -1e9, 1e9));
      };
      boxes[row] = Box{pixels(0), pixels(1), pixels(2), pixels(3)};
    }
    return boxes;
  }

  void read_labels() {
    const std::vector<std::string> names = options_.label.empty()
                                               ? std::vector<std::string>{"label", "class"}
                                               : std::vector{options_.label};
    if (options_.use == Use::looking && !table_.find(names)) return;
    const Index column = table_.column(names);
    taken_.insert(column);
    std::vector<std::string> labels = uniform_cells(table_, column);
    for (Index row = 0; row < table_.rows(); ++row) {
      // Beside "+", a "-" is a class.
      if (table_.cell(row, column) == "-") labels[row] = table_.cell(row, column);
      require(!labels[row].empty() || options_.use == Use::looking, table_.place(row),
              ": it has no label");
      if (labels[row].empty()) labels[row] = "(no label)";
    }
    const std::set<std::string> found(labels.begin(), labels.end());
    dataset_.classes = classes_for({found.begin(), found.end()}, options_, table_.path());
    for (Index row = 0; row < table_.rows(); ++row)
      dataset_.samples[row].label = label_of(labels[row], row, column);
  }

  Index label_of(const std::string& name, Index row, Index column) const {
    const std::optional<Index> label = find_class(dataset_.classes.names, name);
    require(label.has_value(), table_.place(row), ": '", name, "' in the column '",
            table_.columns()[column], "' is none of the classes, which are ",
            text::listed(dataset_.classes.names));
    return label.value_or(0);
  }

  void read_patients() {
    std::vector<std::string> names;
    for (const char* stem : {"patient", "subject"}) {
      for (const char* ending : {"", "_id", "id", "_no", "_no.", "_number", "_code", "_name"})
        names.push_back(join_text(stem, ending));
    }
    const std::optional<Index> column = take(names);
    for (Index row = 0; column && row < table_.rows(); ++row) {
      // "P007" is "p7": it is safer to join two patients than to part one.
      if (!table_.is_missing(row, *column))
        dataset_.samples[row].patient = natural_key(column_key(table_.cell(row, *column)));
    }
  }

  void read_splits() {
    const std::optional<Index> column = take({"split"});
    for (Index row = 0; column && row < table_.rows(); ++row) {
      const std::string& name = table_.cell(row, *column);
      const std::optional<SplitName> split = split_named(name);
      require(split.has_value(), table_.place(row),
              ": expected train, validation or test in the column 'split', got '", name, "'");
      if (split) dataset_.samples[row].split = split->split;
    }
  }

  void read_ratings(Index column) {
    const std::string& name = table_.columns()[column];
    dataset_.raters.push_back(name.starts_with("rater_") ? name.substr(6) : name);
    const std::vector<std::string> cells = uniform_cells(table_, column);
    for (Index row = 0; row < table_.rows(); ++row) {
      dataset_.samples[row].ratings.push_back(
          cells[row].empty() ? unrated : label_of(cells[row], row, column));
    }
  }

  void read_facts(Index column) {
    const std::vector<std::string> cells = uniform_cells(table_, column);
    for (Index row = 0; row < table_.rows(); ++row) {
      dataset_.samples[row].facts[table_.columns()[column]] = cells[row];
      if (!options_.has_images) dataset_.samples[row].place = table_.place(row);
    }
  }

  const Table& table_;
  const ReadOptions& options_;
  Dataset dataset_;
  std::set<Index> taken_;
};

}  // namespace detail

/// Opens no image. `docs/data.md` lists the columns.
inline Dataset read_label_table(const std::filesystem::path& path,
                                const ReadOptions& options = {}) {
  const std::vector<std::string> keys =
      options.has_images ? file_columns
                         : std::vector{options.label.empty() ? "label" : options.label};
  Dataset dataset = detail::TableReader(Table(path, keys, options.encoding), options).read();
  if (options.use == Use::training) check_trainable(dataset, path.string());
  return dataset;
}

/// Rows with no labels, for a model that reads these columns.
inline Dataset read_rows(const std::filesystem::path& path, const std::vector<std::string>& columns,
                         const std::string& encoding = "UTF-8") {
  const Table table(path, columns, encoding);
  Dataset dataset;
  for (Index row = 0; row < table.rows(); ++row) {
    dataset.samples.push_back({.file = join_text("row ", row + 1), .place = table.place(row)});
  }
  for (const std::string& name : columns) {
    const std::vector<std::string> cells = detail::uniform_cells(table, table.column({name}));
    for (Index row = 0; row < table.rows(); ++row) dataset.samples[row].facts[name] = cells[row];
  }
  return dataset;
}

}  // namespace tiny_ortho::data
