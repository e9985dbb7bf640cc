// Sets of column indices. A small set is listed. A large one is only noted as the union of two others until its
// members are asked for, so that a running sum over n terms costs n and not its square.
#pragma once

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <limits>
#include <loopgrad/data/extents.hpp>
#include <loopgrad/tree/node.hpp>
#include <span>
#include <vector>

namespace loopgrad::detail::sparsity {

/// An `Index` holds a column, or names a set. A union's name is higher than those of its parts.
template <class Index>
class IndexSets {
 public:
  static constexpr Index empty = 0;
  static constexpr Index every_column = 1;

  /// `columns` is well within the range of `Index`.
  IndexSets(Int columns, Int most_bytes)
      : columns_(columns), most_bytes_(std::min<Int>(most_bytes, std::numeric_limits<Index>::max())) {
    sets_.reserve(static_cast<std::size_t>(usual_sets_a_column * columns));
    members_.reserve(2 * sets_.capacity());
    sets_.push_back({.size = 0, .start = 0});
    sets_.push_back({.size = static_cast<Index>(columns), .start = 0});
    for (Index column = 0; column < columns; ++column) {
      members_.push_back(column);
      sets_.push_back({.size = 1, .start = column});
    }
  }

  static Index only(Int column) { return static_cast<Index>(column + 2); }

  /// Once it is, all further unions are `every_column`.
  [[nodiscard]] bool is_full() const {
    return static_cast<Int>((sets_.size() * sizeof(Set)) + (members_.size() * sizeof(Index))) > most_bytes_;
  }

  Index unite(Index a, Index b) {
    if (a == b || b == empty) return a;
    if (a == empty) return b;
    if (a == every_column || b == every_column || is_full()) return every_column;
    if (is_listed(a) && is_listed(b) && sets_[a].size + sets_[b].size <= most_listed_at_once) return merge(a, b);
    const auto [older, newer] = std::minmax(a, b);
    if (sets_[newer].left == older || sets_[newer].right == older) return newer;
    return add({.size = std::max(sets_[a].size, sets_[b].size), .left = a, .right = b});
  }

  /// In ascending order. The span lasts until the next call.
  std::span<const Index> members(Index set) {
    if (!is_listed(set)) {
      list_shared_parts(set);
      const Int work = list(set);
      credit_ += work - sets_[set].size;
    }
    return listed(set);
  }

  /// Lists each of `wanted`, unless they prove to have more than `most` members in all.
  bool list_all(std::vector<Index> wanted, Int most) {
    if (!std::is_sorted(wanted.begin(), wanted.end())) std::sort(wanted.begin(), wanted.end());
    std::size_t next_estimate = 0;
    for (const Index set : wanted) {
      if (members_.size() >= next_estimate) {
        if (is_full() || least_total(wanted) > most) return false;
        next_estimate = members_.size() + sets_.size() + wanted.size();
      }
      members(set);
    }
    return least_total(wanted) <= most;
  }

  /// A lower bound on the members of all of `wanted`, which is exact once they are listed.
  Int least_total(const std::vector<Index>& wanted) {
    for (Set& set : sets_)
      if (set.start == unlisted) set.size = std::max(sets_[set.left].size, sets_[set.right].size);
    Int total = 0;
    for (const Index set : wanted) total += sets_[set].size;
    return total;
  }

 private:
  static constexpr Int usual_sets_a_column = 4;
  static constexpr Index unlisted = -1;
  static constexpr Index most_listed_at_once = 48;

  struct Set {
    Index size;  // a lower bound while it is unlisted
    Index start = unlisted;
    Index left = empty;
    Index right = empty;
    Index visit = 0;  // the last search that met it
  };

  [[nodiscard]] bool is_listed(Index set) const { return sets_[set].start != unlisted; }

  [[nodiscard]] std::span<const Index> listed(Index set) const {
    return {members_.data() + sets_[set].start, static_cast<std::size_t>(sets_[set].size)};
  }

  Index add(const Set& set) {
    sets_.push_back(set);
    return static_cast<Index>(sets_.size() - 1);
  }

  Index merge(Index a, Index b) {
    Index merged[most_listed_at_once];
    const auto left = listed(a);
    const auto right = listed(b);
    const auto size =
        static_cast<Index>(std::set_union(left.begin(), left.end(), right.begin(), right.end(), merged) - merged);
    if (size == sets_[a].size) return a;
    if (size == sets_[b].size) return b;
    const auto start = static_cast<Index>(members_.size());
    members_.insert(members_.end(), merged, merged + size);
    return add({.size = size, .start = start});
  }

  /// Calls `enters(part, was_met_before)` once for `set` and its parts, as far down as it returns true.
  template <class Enters>
  void search(Index set, Enters enters) {
    ++visit_;
    pending_.push_back(set);
    while (!pending_.empty()) {
      const Index part = pending_.back();
      pending_.pop_back();
      const Index last_visit = sets_[part].visit;
      if (last_visit == visit_) continue;
      sets_[part].visit = visit_;
      if (!enters(part, last_visit != 0)) continue;
      pending_.push_back(sets_[part].right);
      pending_.push_back(sets_[part].left);
    }
  }

  /// Returns the work that it took.
  Int list(Index set) {
    Int work = 0;
    found_.clear();
    is_found_.resize(static_cast<std::size_t>(columns_));
    search(set, [&](Index part, bool /*was_met_before*/) {
      ++work;
      if (!is_listed(part)) return true;
      work += sets_[part].size;
      for (const Index column : listed(part)) {
        if (is_found_[column] == 0) found_.push_back(column);
        is_found_[column] = 1;
      }
      return false;
    });
    for (const Index column : found_) is_found_[column] = 0;
    if (!std::is_sorted(found_.begin(), found_.end())) std::sort(found_.begin(), found_.end());
    sets_[set].size = static_cast<Index>(found_.size());
    sets_[set].start = static_cast<Index>(members_.size());
    members_.insert(members_.end(), found_.begin(), found_.end());
    return work;
  }

  /// Each row of a recurrence would search its whole history. So parts that an earlier row met are listed first, for
  /// as long as that costs no more than searches have wasted.
  void list_shared_parts(Index set) {
    std::vector<Index> shared;
    search(set, [&](Index part, bool was_met_before) {
      if (is_listed(part)) return false;
      if (was_met_before && part != set) shared.push_back(part);
      return !was_met_before;
    });
    std::sort(shared.begin(), shared.end());
    for (const Index part : shared)
      if (credit_ > 0 && !is_full()) credit_ -= list(part);
  }

  Int columns_;
  Int most_bytes_;
  Int credit_ = 0;
  Index visit_ = 0;
  std::vector<Set> sets_;
  std::vector<Index> members_;
  std::vector<Index> pending_;
  std::vector<Index> found_;
  std::vector<Late<Index, char>> is_found_;
};

}  // namespace loopgrad::detail::sparsity
