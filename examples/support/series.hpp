// Reads a time series from a CSV file, as spreadsheets and people write one.
#pragma once

#include <algorithm>
#include <cctype>
#include <cmath>
#include <cstddef>
#include <cstdlib>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "files.hpp"

namespace support {
namespace csv {

struct Row {
  int line;
  std::vector<std::string> cells{""};
  bool starts_with_hash = false;
  bool has_open_quote = false;
};

inline std::string trimmed(const std::string& text) {
  const std::size_t first = text.find_first_not_of(" \t");
  return first == std::string::npos ? "" : text.substr(first, text.find_last_not_of(" \t") + 1 - first);
}

/// Whether the quote that starts `text` has a partner that ends a cell.
inline bool encloses_cell(std::string_view text, char separator) {
  const std::size_t after = text.find('"', 1) + 1;
  return after != 0 && (after == text.size() || std::string{separator, '"', '\r', '\n'}.find(text[after]) != text.npos);
}

/// Leaves out empty rows. Quotes protect separators and line ends.
inline std::vector<Row> split(std::string_view text, char separator) {
  std::vector<Row> rows;
  int line = 1;
  for (std::size_t at = 0; at < text.size(); ++at) {
    Row row{.line = line, .starts_with_hash = text[at] == '#'};
    for (; at < text.size() && (row.has_open_quote || (text[at] != '\n' && text[at] != '\r')); ++at) {
      if (text[at] == '\n') ++line;
      // A stray quote in a comment must not swallow the lines after it.
      const bool opens = text[at] == '"' && (trimmed(row.cells.back()).empty() || text[at - 1] == '"') &&
                         (!row.starts_with_hash || encloses_cell(text.substr(at), separator));
      if (opens || (text[at] == '"' && row.has_open_quote))
        row.has_open_quote = !row.has_open_quote;
      else if (text[at] == separator && !row.has_open_quote)
        row.cells.emplace_back();
      else
        row.cells.back() += text[at];
    }
    if (text.substr(at).starts_with("\r\n")) ++at;
    ++line;
    for (std::string& cell : row.cells) cell = trimmed(cell);
    while (!row.cells.empty() && row.cells.back().empty()) row.cells.pop_back();
    if (!row.cells.empty()) rows.push_back(row);
  }
  return rows;
}

/// Where each name is in `header`, whatever its case. It is shorter than `names` if one is absent.
inline std::vector<std::size_t> find_columns(Row header, const std::vector<std::string>& names) {
  // numpy.savetxt puts "# " before its header.
  if (header.starts_with_hash) header.cells[0] = trimmed(header.cells[0].substr(1));
  const auto lower = [](unsigned char c) { return std::tolower(c); };
  std::vector<std::size_t> columns;
  for (const std::string& name : names) {
    const auto matches = [&](const std::string& cell) { return std::ranges::equal(cell, name, {}, lower, lower); };
    const auto found = std::ranges::find_if(header.cells, matches);
    if (found == header.cells.end()) break;
    if (std::ranges::count_if(header.cells, matches) > 1) fail("line ", header.line, " has two columns called ", name);
    columns.push_back(static_cast<std::size_t>(found - header.cells.begin()));
  }
  return columns;
}

inline std::string cell_at(const Row& row, std::size_t column) {
  return column < row.cells.size() ? row.cells[column] : "";
}

inline std::optional<double> to_number(const std::string& cell) {
  char* end = nullptr;
  const double value = std::strtod(cell.c_str(), &end);
  if (cell.empty() || *end != '\0' || !std::isfinite(value)) return std::nullopt;
  return value;
}

/// A row can start with # and be data: its first cell may be a label such as #3, or a spreadsheet's #N/A or #REF!.
inline bool is_comment(const Row& row, const std::vector<std::size_t>& columns) {
  if (!row.starts_with_hash) return false;
  const std::string& first = row.cells[0];
  if (first == "#N/A" || (first.find(' ') == first.npos && (first.ends_with('!') || first.ends_with('?'))))
    return row.cells.size() == 1;
  const bool first_is_label = std::ranges::count(columns, 0U) == 0;
  const auto has_number = [&](std::size_t column) { return to_number(cell_at(row, column)).has_value(); };
  return !(first_is_label && std::ranges::any_of(columns, has_number));
}

inline double number_in(const Row& row, std::size_t column, const std::string& name, char separator) {
  const std::string cell = cell_at(row, column);
  const std::optional<double> number = to_number(cell);
  if (!number)
    fail("line ", row.line, ": ", name, " is '", cell, "'; write a number such as 1234.5, or leave the row out");
  const double value = *number;
  // Where spreadsheets separate cells by semicolons, a point marks thousands.
  const bool three_decimals = cell.size() > 4 && cell[cell.size() - 4] == '.' && cell.find_first_of("eE") == cell.npos;
  if (separator == ';' && three_decimals && std::abs(value) >= 1 && std::abs(value) < 1000)
    fail("line ", row.line, ": the point in '", cell, "' may mark thousands; remove it, or separate cells by commas");
  return value;
}

/// The numbers in the columns called `names`, of the rows after the first, which is the header.
inline std::vector<std::vector<double>> read_columns(std::span<const Row> rows, const std::vector<std::string>& names,
                                                     char separator) {
  const std::vector<std::size_t> columns = find_columns(rows[0], names);
  std::vector<std::vector<double>> series(names.size());
  for (const Row& row : rows.subspan(1)) {
    if (is_comment(row, columns)) continue;
    if (row.has_open_quote) fail("line ", row.line, " opens a quote that is never closed");
    if (row.cells.size() > rows[0].cells.size()) fail("line ", row.line, " has more cells than the header");
    for (std::size_t k = 0; k < names.size(); ++k) series[k].push_back(number_in(row, columns[k], names[k], separator));
    if (series[0].size() > 1 && series[0].back() <= series[0][series[0].size() - 2])
      fail("line ", row.line, ": ", names[0], " must be greater than in the row before");
  }
  return series;
}

inline std::vector<std::vector<double>> parse_series(std::string_view text, const std::vector<std::string>& names) {
  if (text.find('\0') != std::string_view::npos) fail("this is not UTF-8 text; save it as CSV in UTF-8");
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  // A comment may name the columns too, so a line with # is the header only when no other is.
  for (const bool with_hash : {false, true}) {
    for (const char separator : {',', ';', '\t', '|'}) {
      const std::vector<Row> rows = split(text, separator);
      const auto header = std::ranges::find_if(rows, [&](const Row& row) {
        return row.starts_with_hash == with_hash && find_columns(row, names).size() == names.size();
      });
      if (header != rows.end()) return read_columns({header, rows.end()}, names, separator);
    }
  }
  std::string header;
  for (const std::string& name : names) header += (header.empty() ? "" : ",") + name;
  fail("there is no header line with the columns ", header);
}

}  // namespace csv

/// The columns called `names`. The first is the time, which must increase.
inline std::vector<std::vector<double>> read_series(const std::string& path, const std::vector<std::string>& names,
                                                    std::size_t least_rows) {
  const std::string text = read_file(path);
  try {
    auto series = csv::parse_series(text, names);
    if (series[0].size() < least_rows) fail("a fit needs ", least_rows, " rows, and there are ", series[0].size());
    return series;
  } catch (const std::runtime_error& error) {
    fail(path, ": ", error.what());
  }
}

}  // namespace support
