// A dataset from a table: one row for each image, or for each case that an MLP is to classify.
#pragma once

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "tiny_ortho/data/facts.hpp"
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
  std::map<std::wstring, std::map<std::string, Index>> spellings;
  for (Index row = 0; row < table.rows(); ++row) {
    if (table.is_missing(row, column)) continue;
    const std::optional<double> number = table.maybe_number(row, column);
    cells[row] = number ? join_text(*number) : table.cell(row, column);
    const bool is_name = !number && std::ssize(cells[row]) <= limits::name_bytes.most;
    if (is_name) ++spellings[spelling_key(cells[row])][cells[row]];
  }
  std::map<std::string, const std::string*> usual;  // for each spelling, its commonest rival
  for (const auto& [key, rivals] : spellings) {
    const auto commonest =
        std::ranges::max_element(rivals, {}, [](const auto& entry) { return entry.second; });
    for (const auto& [spelling, count] : rivals) usual[spelling] = &commonest->first;
  }
  for (std::string& cell : cells) {
    if (const auto found = usual.find(cell); found != usual.end()) cell = *found->second;
  }
  return cells;
}

// A table's labels are typed, so any spelling of a class counts too: "CS 1" is "cs1".
class TypedClassFinder {
 public:
  explicit TypedClassFinder(const std::vector<std::string>& classes) : names_(classes) {
    for (Index label = 0; label < std::ssize(classes); ++label)
      spellings_.emplace(spelling_key(classes[label]), label);
  }

  std::optional<Index> find(const std::string& typed) const {
    const std::optional<Index> label = names_.find(typed);
    if (label || text::number(typed)) return label;
    const auto spelt = spellings_.find(spelling_key(typed));
    return spelt == spellings_.end() ? std::nullopt : std::optional(spelt->second);
  }

 private:
  ClassFinder names_;
  std::map<std::wstring, Index> spellings_;
};

// Runs `check`, and starts its error with the row's place.
template <class Check>
void check_row(const Table& table, Index row, const Check& check) try {
  check();
} catch (const Error& error) {
  throw Error(table.place(row), ": ", error.what());
}

// "P 007" is "p7", and "7.0" is "7": it is safer to join two patients than to part one.
inline std::wstring patient_key(std::string typed) {
  const std::size_t point = typed.find_last_not_of('0');
  if (point != std::string::npos && point + 3 >= typed.size() &&
      (typed[point] == '.' || typed[point] == ','))
    typed.resize(point);
  return spelling_key(natural_key(typed));
}

class TableReader {
 public:
  TableReader(const Table& table, const ReadOptions& options, bool may_lack_labels)
      : table_(table), options_(options), may_lack_labels_(may_lack_labels) {
    dataset_.samples.resize(table.rows());
    for (Index row = 0; row < table.rows(); ++row) {
      dataset_.samples[row] = {.file = join_text("row ", row + 1), .place = table.place(row)};
    }
    for (const std::string& name : options.ignore) taken_.insert(table.column({name}));
  }

  Dataset read() && {
    if (options_.has_images && table_.find(file_columns)) read_files();
    read_labels();
    read_patients();
    read_splits();
    for (Index column = 0; column < std::ssize(table_.columns()); ++column) {
      const std::string& name = table_.columns()[column];
      if (taken_.contains(column) || name.empty()) continue;
      if (holds_ratings(column)) {
        read_ratings(column);
      } else {
        read_facts(column);
      }
    }
    choose_shown_facts();
    return std::move(dataset_);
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
    std::map<std::string, std::string> folders;  // the other computer's, of each file found here
    for (Index row = 0; row < table_.rows(); ++row) {
      check_row(table_, row, [&] { limits::check_path(table_.cell(row, column)); });
      const std::string typed = text::replaced(required_cell(row, column), "\\", "/");
      const std::string& file = dataset_.samples[row].file = finder.find(table_.cell(row, column));
      if (!FileFinder::is_whole_path(typed)) continue;
      const std::string from = text::lower_case(typed.substr(0, typed.rfind('/')));
      require(folders.try_emplace(file, from).first->second == from, table_.place(row), ": '",
              typed, "' and a path in another folder both lead to ", file,
              "; give paths relative to the table");
    }
    read_boxes();
    read_images_in(folder, dataset_);
  }

  void read_boxes() {
    const auto is_of_a_box = [](const std::string& name) { return name.starts_with("crop_"); };
    if (std::ranges::none_of(table_.columns(), is_of_a_box)) return;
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
      dataset_.samples[row].box = Box{pixels(0), pixels(1), pixels(2), pixels(3)};
    }
  }

  void read_labels() {
    const std::vector<std::string> names = options_.label.empty()
                                               ? std::vector<std::string>{"label", "class"}
                                               : std::vector{options_.label};
    if (may_lack_labels_ && options_.label.empty() && !table_.find(names)) return;
    const Index column = table_.column(names);
    taken_.insert(column);
    std::vector<std::string> labels = uniform_cells(table_, column);
    const TypedClassFinder given_classes(options_.classes);
    for (Index row = 0; row < table_.rows(); ++row) {
      check_row(table_, row, [&] { limits::name_bytes.check(std::ssize(labels[row])); });
      // Beside "+", a "-" is a class.
      if (table_.cell(row, column) == "-") labels[row] = table_.cell(row, column);
      require(!labels[row].empty() || may_lack_labels_, table_.place(row), ": it has no label");
      if (labels[row].empty()) labels[row] = no_label;
      if (const auto given = given_classes.find(labels[row]))
        labels[row] = options_.classes[*given];
    }
    const std::set<std::string> found(labels.begin(), labels.end());
    dataset_.classes = classes_for(
        {found.begin(), found.end()},
        {options_.classes, may_lack_labels_ ? Use::looking : options_.use}, table_.path());
    classes_ = TypedClassFinder(dataset_.classes.names);
    for (Index row = 0; row < table_.rows(); ++row)
      dataset_.samples[row].label = label_of(labels[row], row, column);
  }

  Index label_of(const std::string& name, Index row, Index column) const {
    if (const std::optional<Index> label = classes_.find(name)) return *label;
    throw Error(table_.place(row), ": '", name, "' in the column '", table_.columns()[column],
                "' is none of the classes, which are ", text::listed(dataset_.classes.names));
  }

  // A column that is named only "id" may count the rows instead. It is the patient's if it repeats.
  std::optional<Index> patient_column() {
    if (!options_.patient.empty()) return *taken_.insert(table_.column({options_.patient})).first;
    std::vector<std::string> names;
    for (const char* ending : {"", "id", "no", "no.", "#", "number", "code", "name"}) {
      for (const char* stem : {"patient", "subject", "participant", "person", "pat"}) {
        names.insert(names.end(), {join_text(stem, ending), join_text(stem, "_", ending)});
      }
    }
    names.insert(names.end(), {"mrn", "pid"});
    if (const std::optional<Index> column = take(names)) return column;
    for (const char* name : {"id", "case_id", "case"}) {
      const std::optional<Index> column = table_.find({name});
      std::set<std::string> seen;
      for (Index row = 0; column && row < table_.rows(); ++row) {
        if (!table_.is_missing(row, *column) && !seen.insert(table_.cell(row, *column)).second)
          return take({name});
      }
    }
    return std::nullopt;
  }

  void read_patients() {
    const std::optional<Index> column = patient_column();
    std::map<std::wstring, std::size_t> numbers;
    std::string gap;
    for (Index row = 0; column && row < table_.rows(); ++row) {
      const std::string& cell = table_.cell(row, *column);
      if (cell.empty() && gap.empty()) gap = table_.place(row);
      if (table_.is_missing(row, *column)) continue;
      dataset_.samples[row].patient =
          join_text(numbers.try_emplace(patient_key(cell), numbers.size()).first->second);
    }
    if (gap.empty() || numbers.empty()) return;
    gap +=
        ": it has no patient, as merged cells leave it; fill that in, or write NA if it is unknown";
    require(options_.use == Use::looking, gap);
    dataset_.notes.push_back(gap);
  }

  // The one named so, or else any that holds only splits' names.
  std::optional<Index> split_column() {
    if (table_.find({"split"})) return take({"split"});
    for (Index column = 0; column < std::ssize(table_.columns()); ++column) {
      Index row = 0;
      while (row < table_.rows() &&
             table_.cell(row, column).find_first_of("./\\") == std::string::npos &&
             split_named(table_.cell(row, column)))
        ++row;
      if (row == table_.rows() && taken_.insert(column).second) return column;
    }
    return std::nullopt;
  }

  void read_splits() {
    const std::optional<Index> column = split_column();
    for (Index row = 0; column && row < table_.rows(); ++row) {
      const std::string& name = table_.cell(row, *column);
      const std::optional<SplitName> split = split_named(name);
      require(split.has_value(), table_.place(row),
              ": expected train, validation or test in the column 'split', got '", name, "'");
      if (split) dataset_.samples[row].split = split->split;
    }
  }

  // "Rater notes" has no class in it.
  bool holds_ratings(Index column) const {
    const auto starts = [&](const char* word) {
      return table_.columns()[column].starts_with(word);
    };
    if (std::ranges::none_of(std::array{"rater", "examiner", "observer", "reader"}, starts))
      return false;
    return std::ranges::any_of(uniform_cells(table_, column), [&](const std::string& cell) {
      return classes_.find(cell).has_value();
    });
  }

  void choose_shown_facts() {
    const std::map<std::string, std::string>& facts = dataset_.samples.at(0).facts;
    for (const std::string& name : options_.groups) {
      require(facts.contains(column_key(name)), "groups: '", name,
              "' is none of the other columns of ", table_.path());
      dataset_.shown_facts.push_back(column_key(name));
    }
    if (!options_.groups.empty()) return;
    std::vector<std::string> hidden;
    for (const auto& [name, cell] : facts)
      (describes_cohort(dataset_, name) ? dataset_.shown_facts : hidden).push_back(name);
    if (hidden.empty() || !dataset_.read) return;
    dataset_.notes.push_back(
        join_text("a report leaves out the columns ", text::listed(hidden),
                  ", in case they could name a patient; --groups names those to show",
                  dataset_.knows_patients() ? "" : ", and --patient the one with the patients"));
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
    }
  }

  const Table& table_;
  const ReadOptions& options_;
  bool may_lack_labels_;
  Dataset dataset_;
  TypedClassFinder classes_{{}};
  std::set<Index> taken_;
};

}  // namespace detail

/// Opens no image. `docs/data.md` lists the columns.
inline Dataset read_label_table(const std::filesystem::path& path,
                                const ReadOptions& options = {}) {
  std::vector<std::string> keys = options.has_images ? file_columns : std::vector<std::string>();
  if (!options.has_images || options.use == Use::looking)
    keys.push_back(options.label.empty() ? "label" : options.label);
  Dataset dataset =
      detail::TableReader(Table(path, keys, options.encoding), options, options.use == Use::looking)
          .read();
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
