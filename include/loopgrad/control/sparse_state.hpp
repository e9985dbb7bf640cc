// Finds out which states of a loop stay sparse, while its body is built.
#pragma once

#include <loopgrad/ir/sparse_values.hpp>

namespace loopgrad::detail {

/// A state is taken to be sparse if it starts so, until the body shows otherwise. One that starts as zeros is tried
/// only once the body has been seen to make sparse values, since each try builds the body again.
class SparseStates {
 public:
  constexpr SparseStates(Builder& graph, const Nodes& initial)
      : g_(graph), initial_(initial), is_sparse_(initial.size), made_before_(graph.derivation.sparse_values) {
    for (int k = 0; k < initial.size && made_before_ > 0; ++k) is_sparse_[k] = is_sparse_value(g_, initial[k]);
  }

  /// Before the loop is opened.
  constexpr Nodes initial_values() {
    Nodes values;
    for (int k = 0; k < initial_.size; ++k) values.push(is_sparse_[k] ? sparse_or_empty(g_, initial_[k]) : initial_[k]);
    return values;
  }

  /// `values`, which are one for each state, with their marks.
  constexpr Nodes marked(const Nodes& values) {
    Nodes found;
    for (int k = 0; k < values.size; ++k) found.push(is_sparse_[k] ? as_sparse_value(g_, values[k]) : values[k]);
    return found;
  }

  /// The same for the final values. Each becomes a table of its own, or a later read of all of it would make every
  /// trip work on all rows. Inside another loop that copy could cost more than the loop itself.
  constexpr Nodes results(const Nodes& finals) {
    Nodes found = marked(finals);
    for (int k = 0; k < found.size && g_.current == root_region; ++k)
      if (is_sparse_[k]) found[k] = sparse_value(g_, g_[found[k]].shape, rows_of(g_, found[k]));
    return found;
  }

  /// Whether the body, which gave `next`, bore out what was assumed. If not, the assumptions change.
  constexpr bool settle(const Nodes& next) {
    bool is_settled = true;
    const bool tries_zeros = !has_tried_zeros_ && g_.derivation.sparse_values > made_before_;
    has_tried_zeros_ = true;
    for (int k = 0; k < initial_.size; ++k) {
      const bool should_be =
          tries_zeros ? is_sparse_[k] || may_become_sparse(k, next[k]) : is_sparse_[k] && is_sparse_value(g_, next[k]);
      is_settled = is_settled && should_be == is_sparse_[k] && (!should_be || is_sparse_value(g_, next[k]));
      is_sparse_[k] = should_be;
    }
    return is_settled;
  }

 private:
  /// Rows that are added to a table leave it as the final value of a loop, which may then be scaled or passed on.
  constexpr bool may_become_sparse(int k, NodeId next) {
    while (is_relabelling(g_, next)) next = g_[next].in[op::View::base];
    return is_all_zeros(g_, initial_[k]) &&
           (is_sparse_value(g_, next) || g_.is<op::Final>(next) || g_.is<op::Merge>(next) || g_.is<op::State>(next) ||
            g_.has(next, trait::elementwise));
  }

  Builder& g_;
  const Nodes& initial_;
  Table<bool> is_sparse_;
  int made_before_;
  bool has_tried_zeros_ = false;
};

}  // namespace loopgrad::detail
