// Where a matrix may have non-zeros, and how that is found from a graph.
#pragma once

#include <algorithm>
#include <iterator>
#include <limits>
#include <loopgrad/data/errors.hpp>
#include <loopgrad/sparsity/interpreter.hpp>
#include <numeric>
#include <span>
#include <vector>

namespace loopgrad::detail::sparsity {

/// In compressed rows.
template <class Index>
struct Pattern {
  using Offsets = interpreter::LateVector<Index, Int>;

  Int columns = 0;
  Offsets starts{0};
  std::vector<Index> indices{};

  [[nodiscard]] Int rows() const { return static_cast<Int>(starts.size()) - 1; }
  [[nodiscard]] Int size() const { return starts.back(); }
  [[nodiscard]] Int length(Int r) const { return starts[r + 1] - starts[r]; }
  [[nodiscard]] std::span<const Index> row(Int r) const {
    return {indices.data() + starts[r], static_cast<std::size_t>(length(r))};
  }

  void end_row() { starts.push_back(static_cast<Int>(indices.size())); }

  /// The entries for which `keeps(row, column)` holds, transposed.
  template <class Keeps>
  [[nodiscard]] Pattern transposed(Keeps keeps) const {
    Pattern other{rows(), Offsets(static_cast<std::size_t>(columns + 1))};
    for (Int r = 0; r < rows(); ++r)
      for (const Index column : row(r)) other.starts[column + 1] += keeps(r, column) ? 1 : 0;
    std::partial_sum(other.starts.begin(), other.starts.end(), other.starts.begin());
    other.indices.resize(static_cast<std::size_t>(other.size()));
    Offsets ends = other.starts;
    for (Int r = 0; r < rows(); ++r)
      for (const Index column : row(r))
        if (keeps(r, column)) other.indices[ends[column]++] = static_cast<Index>(r);
    return other;
  }

  /// With the mirror image of each entry.
  [[nodiscard]] Pattern symmetrised() const {
    const Pattern mirror = transposed([](Int /*row*/, Int /*column*/) { return true; });
    Pattern both{columns};
    for (Int r = 0; r < rows(); ++r) {
      std::set_union(row(r).begin(), row(r).end(), mirror.row(r).begin(), mirror.row(r).end(),
                     std::back_inserter(both.indices));
      both.end_row();
    }
    return both;
  }
};

template <class Index>
class PatternFinder {
 public:
  /// `name` is the transformation's, for errors.
  PatternFinder(const Outline<Index>& outline, const InputBanks& arguments, Int rows, Int columns, Int memory_limit,
                const char* name)
      : outline_(outline),
        arguments_(arguments),
        rows_(rows),
        columns_(columns),
        memory_limit_(memory_limit),
        site_{name, nullptr, 0} {
    if (std::max(rows, columns) > std::numeric_limits<Index>::max() / 8) refuse();
  }

  /// Fills an empty `pattern`, if `mode` leads to one. `Mode::covering` always does, if only to a full matrix.
  bool find(Mode mode, Pattern<Index>& pattern) {
    IndexSets<Index> sets(columns_, memory_limit_);
    std::vector<Index> rows(static_cast<std::size_t>(rows_), sets.every_column);
    if (!interpret(mode, sets, rows) && mode != Mode::covering) return false;
    const Int most_entries = std::min<Int>(memory_limit_ / bytes_per_entry, std::numeric_limits<Index>::max() / 2);
    if (!sets.list_all(rows, most_entries)) refuse();
    pattern.starts.reserve(rows.size() + 1);
    pattern.indices.reserve(static_cast<std::size_t>(sets.least_total(rows)));
    for (const Index row : rows) {
      const std::span<const Index> members = sets.members(row);
      pattern.indices.insert(pattern.indices.end(), members.begin(), members.end());
      pattern.end_row();
    }
    return true;
  }

 private:
  /// For the result, its pattern, and what colours and fills it.
  static constexpr Int bytes_per_entry = 64;

  bool interpret(Mode mode, IndexSets<Index>& sets, std::vector<Index>& rows) const {
    Interpreter<Index> interpreter(outline_, arguments_, mode, sets);
    const Status status = interpreter.run();
    if (sets.is_full()) refuse();
    if (status != Status::running || interpreter.output().size() != rows_) return false;
    for (Int r = 0; r < rows_; ++r) rows[r] = interpreter.output()[r].columns;
    return true;
  }

  [[noreturn]] void refuse() const {
    raise<LimitError>(site_, "the pattern of this {} by {} matrix is too large for the memory limit of {} bytes", rows_,
                      columns_, memory_limit_);
  }

  const Outline<Index>& outline_;
  const InputBanks& arguments_;
  Int rows_;
  Int columns_;
  Int memory_limit_;
  Site site_;
};

}  // namespace loopgrad::detail::sparsity
