// Reads a time series from a CSV file, as spreadsheets and people write one.
#pragma once

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "files.hpp"

namespace support {
namespace csv {

struct Row {
  int line;
  std::vector<std::string> cells;
};

inline std::string trimmed(const std::string& text) {
  const std::size_t first = text.find_first_not_of(" \t");
  return first == std::string::npos ? "" : text.substr(first, text.find_last_not_of(" \t") + 1 - first);
}

/// Leaves out empty rows, and comments that start with #. Quotes protect separators and line ends.
inline std::vector<Row> split(std::string_view text, char separator) {
  std::vector<Row> rows;
  int line = 1;
  for (std::size_t at = 0; at < text.size(); ++at, ++line) {
    Row row{line, {""}};
    const bool comment = text[at] == '#';
    for (bool quoted = false; at < text.size() && (quoted || (text[at] != '\n' && text[at] != '\r')); ++at) {
      if (text[at] == '\n') ++line;
      if (text[at] == '"' && !comment &&
          (quoted || text[at - (at > 0 ? 1 : 0)] == '"' || trimmed(row.cells.back()).empty())) {
        quoted = !quoted;
      } else if (text[at] == separator && !quoted) {
        row.cells.emplace_back();
      } else {
        row.cells.back() += text[at];
      }
    }
    if (text.substr(at).starts_with("\r\n")) ++at;
    for (std::string& cell : row.cells) cell = trimmed(cell);
    while (!row.cells.empty() && row.cells.back().empty()) row.cells.pop_back();
    if (!comment && !row.cells.empty()) rows.push_back(row);
  }
  return rows;
}

/// Where each name is in `header`, whatever its case. It is shorter than `names` if one is absent.
inline std::vector<std::size_t> find_columns(const Row& header, const std::vector<std::string>& names) {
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

inline double number_in(const Row& row, std::size_t column, const std::string& name, char separator) {
  const std::string cell = column < row.cells.size() ? row.cells[column] : "";
  const char* last = cell.data() + cell.size();
  double value = 0;
  const auto [end, error] = std::from_chars(cell.data() + (cell.starts_with('+') ? 1 : 0), last, value);
  if (error != std::errc{} || end != last || !std::isfinite(value))
    fail("line ", row.line, ": ", name, " is '", cell, "'; write a number such as 1234.5, or leave the row out");
  // Where spreadsheets separate cells by semicolons, a point marks thousands.
  const bool three_decimals = cell.size() > 4 && cell[cell.size() - 4] == '.' && cell.find_first_of("eE") == cell.npos;
  if (separator == ';' && three_decimals && std::abs(value) >= 1 && std::abs(value) < 1000)
    fail("line ", row.line, ": the point in '", cell, "' may mark thousands; remove it, or separate cells by commas");
  return value;
}

inline std::vector<std::vector<double>> parse_series(std::string_view text, const std::vector<std::string>& names) {
  if (text.find('\0') != std::string_view::npos) fail("this is not UTF-8 text; save it as CSV in UTF-8");
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  for (const char separator : {',', ';', '\t', '|'}) {
    const std::vector<Row> rows = split(text, separator);
    const auto header =
        std::ranges::find_if(rows, [&](const Row& row) { return find_columns(row, names).size() == names.size(); });
    if (header == rows.end()) continue;

    const std::vector<std::size_t> columns = find_columns(*header, names);
    std::vector<std::vector<double>> series(names.size());
    for (auto row = header + 1; row != rows.end(); ++row) {
      if (row->cells.size() > header->cells.size()) fail("line ", row->line, " has more cells than the header");
      for (std::size_t k = 0; k < names.size(); ++k)
        series[k].push_back(number_in(*row, columns[k], names[k], separator));
      if (series[0].size() > 1 && series[0].back() <= series[0][series[0].size() - 2])
        fail("line ", row->line, ": ", names[0], " must be greater than in the row before");
    }
    return series;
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
