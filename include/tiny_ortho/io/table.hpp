// Tables as spreadsheets save them. Link tiny_ortho::tables, which brings libcsv.
#pragma once

#include <csv.h>
#include <iconv.h>

#include <algorithm>
#include <clocale>
#include <cstdlib>
#include <cwctype>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tiny_ortho/core/shape.hpp"
#include "tiny_ortho/core/text.hpp"
#include "tiny_ortho/io/accents.hpp"
#include "tiny_ortho/io/file.hpp"
#include "tiny_ortho/io/limits.hpp"
#include "tiny_ortho/io/numerals.hpp"

namespace tiny_ortho {

/// How columns are named once read: "Patient ID " becomes "patient_id".
inline std::string column_key(const std::string& name) {
  std::string key;
  for (const char c : text::lower_case(text::trimmed(name))) {
    const bool is_gap = std::string_view(" \t\r\n-_").find(c) != std::string_view::npos;
    if (!is_gap || !key.ends_with('_')) key += is_gap ? '_' : c;
  }
  return key;
}

/// The same for every way to type one name: "CS 1" and "cs1.", or "MÜLLER" and "Müller".
inline std::wstring spelling_key(const std::string& name) {
  static const locale_t unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  require(unicode != nullptr, "this system lacks the locale C.UTF-8");
  // Turkish writes the capital of i with a dot.
  const std::string letters = text::replaced(text::decomposed(name), "I\u0307", "i");
  const std::string words = column_key(letters.substr(0, letters.find_last_not_of('.') + 1));
  std::string joined;
  for (std::size_t i = 0; i < words.size(); ++i) {
    const bool is_before_number =
        words[i] == '_' && i > 0 && !text::is_digit(words[i - 1]) && text::is_digit(words[i + 1]);
    if (!is_before_number) joined += words[i];
  }
  std::wstring key(joined.size(), 0);
  const locale_t before = uselocale(unicode);  // on this thread alone
  key.resize(std::min(std::mbstowcs(key.data(), joined.c_str(), key.size()), key.size()));
  uselocale(before);
  for (wchar_t& letter : key) letter = static_cast<wchar_t>(towlower_l(letter, unicode));
  return key;
}

namespace detail {

struct TableRow {
  Index line = 0;
  std::vector<std::string> cells;
};

inline std::string to_utf8(std::string bytes, const std::string& encoding) {
  iconv_t opened = iconv_open("UTF-8", encoding.c_str());
  require(reinterpret_cast<std::intptr_t>(opened) != -1, "there is no encoding named '", encoding,
          "'");
  const std::unique_ptr<void, int (*)(iconv_t)> converter(opened, iconv_close);
  std::string result(3 * bytes.size(), '\0');
  char* from = bytes.data();
  char* to = result.data();
  std::size_t left = bytes.size();
  std::size_t room = result.size();
  iconv(converter.get(), &from, &left, &to, &room);
  result.resize(result.size() - room);
  require(left == 0 && result.find('\0') == std::string::npos, "line ",
          std::ranges::count(result, '\n') * (left > 0 ? 1 : 0) + 1, " is not ", encoding,
          " text; save the table as CSV UTF-8, or name its encoding with "
          "--encoding, such as windows-1252 or UTF-16");
  return result.starts_with("\xEF\xBB\xBF") ? result.substr(3) : result;
}

// No-break spaces become plain ones. The text has no null, so one can mark the bytes to drop.
inline std::string with_plain_spaces(std::string text) {
  constexpr std::string_view no_break = "\u00A0";
  for (auto at = text.find(no_break); at != std::string::npos; at = text.find(no_break, at)) {
    text[at] = '\0';
    text[at + 1] = ' ';
  }
  std::erase(text, '\0');
  return text;
}

// The rows that hold anything, with each cell trimmed.
class CsvReader {
 public:
  CsvReader(std::string_view contents, char separator) {
    csv_parser parser{};
    csv_init(&parser, 0);
    const std::unique_ptr<csv_parser, void (*)(csv_parser*)> owner(&parser, csv_free);
    csv_set_delim(&parser, separator);
    csv_set_blk_size(&parser, 65536);  // what its buffer grows by
    csv_set_space_func(&parser, [](unsigned char c) { return c == ' ' ? 1 : 0; });
    for (Index line = 1; !contents.empty(); ++line) {  // one at a time, to know their numbers
      std::size_t end = std::min(contents.find_first_of("\r\n"), contents.size() - 1);
      if (contents.substr(end).starts_with("\r\n")) ++end;
      const std::string_view text = contents.substr(0, end + 1);
      if (row_.line == 0 && text.find_first_not_of("\r\n ") <= end) row_.line = line;
      if (csv_parse(&parser, text.data(), text.size(), add_cell, end_row, this) < text.size())
        throw Error("out of memory on line ", line);
      contents.remove_prefix(text.size());
    }
    csv_set_opts(&parser, CSV_STRICT | CSV_STRICT_FINI);
    if (csv_fini(&parser, add_cell, end_row, this) != 0) unclosed_line = row_.line;
    limits::table_cells.check(cells_);
  }

  std::vector<TableRow> rows;
  Index unclosed_line = 0;

 private:
  // An exception must not pass through libcsv, so past the limit this only counts.
  static void add_cell(void* bytes, std::size_t size, void* reader) {
    auto& self = *static_cast<CsvReader*>(reader);
    ++self.width_;
    if (size == 0) return;
    std::string cell = text::trimmed(with_plain_spaces({static_cast<const char*>(bytes), size}));
    if (cell.empty()) return;
    self.cells_ += self.width_ - std::exchange(self.filled_width_, self.width_);
    if (self.cells_ > limits::table_cells.most) return;
    self.row_.cells.resize(self.width_);
    self.row_.cells.back() = std::move(cell);
  }

  static void end_row(int /*ending*/, void* reader) {
    auto& self = *static_cast<CsvReader*>(reader);
    self.width_ = self.filled_width_ = 0;
    TableRow row = std::exchange(self.row_, {});
    if (!row.cells.empty()) self.rows.push_back(std::move(row));
  }

  TableRow row_;
  Index width_ = 0;         // of this row so far
  Index filled_width_ = 0;  // without the empty cells at its end
  Index cells_ = 0;
};

}  // namespace detail

/// Cells are parted by commas, semicolons or tabs. Empty rows, and whatever lies above the header,
/// are passed over.
class Table {
 public:
  /// The header is the first row that has a column with one of `key_names`.
  Table(const std::filesystem::path& path, const std::vector<std::string>& key_names,
        const std::string& encoding = "UTF-8")
      : path_(path.string()) {
    const MappedFile file = map_file(path);
    try {
      limits::table_bytes.check(std::ssize(file.bytes));
      require(!file.bytes.starts_with("PK\3\4") && !file.bytes.starts_with("\xD0\xCF\x11\xE0"),
              "it is a workbook; save it as CSV UTF-8");
      read_rows(detail::to_utf8(std::string(file.bytes), encoding), key_names);
      check_limits();
    } catch (const Error& error) {
      throw Error("cannot read ", path_, ": ", error.what());
    }
    tidy_rows();
  }

  const std::string& path() const { return path_; }
  /// Each as `column_key` gives it; empty for a column with no name.
  const std::vector<std::string>& columns() const { return columns_; }
  /// As it was typed.
  const std::string& heading(Index column) const { return headings_.at(column); }
  Index rows() const { return std::ssize(rows_); }

  /// The column with the earliest of these names that the table has.
  std::optional<Index> find(const std::vector<std::string>& names) const {
    for (const std::string& name : names) {
      const auto found =
          std::ranges::find(columns_, text::decomposed(column_key(name)), text::decomposed);
      if (found != columns_.end()) return found - columns_.begin();
    }
    return std::nullopt;
  }

  Index column(const std::vector<std::string>& names) const {
    const std::optional<Index> found = find(names);
    if (found) return *found;
    throw Error(path_, " has no column named '", names.front(), "'; it has ",
                text::listed(columns_));
  }

  const std::string& cell(Index row, Index column) const { return rows_.at(row).cells.at(column); }

  bool is_missing(Index row, Index column) const {
    static const std::set<std::string> blanks{"", "na", "n/a", "#n/a", "nan", "null", "-", "?"};
    return blanks.contains(text::lower_case(cell(row, column)));
  }

  /// Nothing, if the cell is not a number. It throws if the cell could be either of two.
  std::optional<double> maybe_number(Index row, Index column) const {
    const Numeral numeral(cell(row, column));
    if (!numeral.is_ambiguous()) return numeral.value;
    // Other columns may show that this mark is the decimal one, but only its own that it is not.
    const std::set<char>& own = marks_[column];
    const std::set<char>& shown = own.empty() ? all_marks_ : own;
    require(
        shown.size() == 1 && (!own.empty() || shown.contains(numeral.mark)), place(row), ": '",
        cell(row, column), "' in the column '", columns_[column],
        "' may have a decimal mark or a thousands separator; save the numbers without thousands "
        "separators, and with more or fewer than three decimals");
    return shown.contains(numeral.mark) ? numeral.value : numeral.as_thousands;
  }

  double number(Index row, Index column) const {
    const std::optional<double> value = maybe_number(row, column);
    if (value) return *value;
    throw Error(place(row), ": expected a number in the column '", columns_[column], "', got '",
                cell(row, column), "'");
  }

  /// For the start of an error message.
  std::string place(Index row) const { return join_text(path_, ", line ", rows_.at(row).line); }

 private:
  static std::vector<std::string> keys_of(std::vector<std::string> cells) {
    for (std::string& cell : cells) cell = column_key(cell);
    return cells;
  }

  // The right separator gives the header the most cells.
  void read_rows(const std::string& contents, const std::vector<std::string>& key_names) {
    limits::table_lines.check(
        std::max(std::ranges::count(contents, '\n'), std::ranges::count(contents, '\r')));
    std::set<std::string> wanted;
    for (const std::string& name : key_names) wanted.insert(column_key(name));
    Index unclosed_line = 0;
    for (const char separator : {',', ';', '\t'}) {
      detail::CsvReader reader(contents, separator);
      const auto is_header = [&](const detail::TableRow& row) {
        return std::ranges::any_of(
            row.cells, [&](const std::string& cell) { return wanted.contains(column_key(cell)); });
      };
      auto header = std::ranges::find_if(reader.rows, is_header);
      if (header == reader.rows.end()) continue;
      // A title may have that word too.
      const auto wider = std::find_if(header + 1, reader.rows.end(), is_header);
      if (wider != reader.rows.end() && wider->cells.size() > header->cells.size()) header = wider;
      if (header->cells.size() <= columns_.size()) continue;
      headings_ = header->cells;
      columns_ = keys_of(header->cells);
      rows_.assign(std::make_move_iterator(header + 1), std::make_move_iterator(reader.rows.end()));
      separator_ = separator;
      unclosed_line = reader.unclosed_line;
    }
    require(!columns_.empty(), "no row is a header with a column named '", key_names.front(), "'");
    require(unclosed_line == 0, "a quotation mark on line ", unclosed_line, " is never closed");
  }

  // Short rows are about to be filled up, so they count as whole ones.
  void check_limits() const {
    limits::table_columns.check(std::ssize(columns_));
    limits::table_cells.check(rows() * std::ssize(columns_));
    Index heading_bytes = 0;
    for (const std::string& heading : headings_) {
      limits::cell_bytes.check(std::ssize(heading));
      heading_bytes += std::ssize(heading);
    }
    limits::heading_bytes.check(rows() * heading_bytes);
    for (const detail::TableRow& row : rows_) {
      for (const std::string& cell : row.cells) limits::cell_bytes.check(std::ssize(cell));
    }
  }

  void tidy_rows() {
    std::erase_if(
        rows_, [&](const auto& row) { return keys_of(row.cells) == columns_; });  // of joined files
    require(!rows_.empty(), path_, " has a header, but no rows");
    std::set<std::string> seen;
    for (const std::string& name : columns_) {
      require(name.empty() || seen.insert(name).second, path_, " has two columns named '", name,
              "'");
    }
    marks_.resize(columns_.size());
    for (Index row = 0; row < rows(); ++row) {
      std::vector<std::string>& cells = rows_[row].cells;
      require(cells.size() <= columns_.size(), place(row), ": it has ", cells.size(),
              " cells, but the header has ", columns_.size(),
              separator_ == ',' ? "; put quotation marks round any cell with a comma in it" : "");
      cells.resize(columns_.size());
      for (std::size_t column = 0; column < cells.size(); ++column) {
        const Numeral numeral(cells[column]);
        if (numeral.mark == 0 || numeral.is_ambiguous()) continue;
        marks_[column].insert(numeral.mark);
        all_marks_.insert(numeral.mark);
      }
    }
    // Where decimals take a comma, spreadsheets part cells by semicolons.
    if (all_marks_.empty() && separator_ != '\t') all_marks_.insert(separator_ == ';' ? ',' : '.');
  }

  std::string path_;
  std::vector<std::string> headings_;
  std::vector<std::string> columns_;
  std::vector<detail::TableRow> rows_;
  char separator_ = ',';
  std::vector<std::set<char>> marks_;  // the decimal marks that each column shows
  std::set<char> all_marks_;
};

}  // namespace tiny_ortho
