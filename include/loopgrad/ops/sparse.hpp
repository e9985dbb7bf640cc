// The marks of sparse values, and `as_slices`.
#pragma once

#include <loopgrad/derive/forward.hpp>
#include <loopgrad/ir/sparse_values.hpp>
#include <loopgrad/trace/lift.hpp>

namespace loopgrad {
namespace detail {

/// Reverse mode sees through a mark, and a tangent keeps it.
template <NodeId (*Mark)(Builder&, NodeId)>
struct MarkGradient {
  static constexpr void reverse(Reverse& /*r*/, NodeId /*node*/) {}

  static constexpr NodeId forward(Forward& f, NodeId node, int direction) {
    const NodeId rows = f.tangent(f.g[node].in[AnyWrapper::value], direction);
    return rows == no_node ? no_node : Mark(f.g, rows);
  }
};

constexpr NodeId marked_as_value(Builder& g, NodeId table) { return as_sparse_value(g, table); }

constexpr NodeId expand_as_slices(Replay& replay, const Entry& entry) {
  const NodeId value = replay.operand(entry, 0);
  if (!is_sparse_value(replay.g, value)) replay.g.report(Diagnostic::dense_as_slices);
  return marked_sparse(replay.g, value);
}

}  // namespace detail

/// `x`, which must be a sparse value; a function that returns it gives `IndexedSlices`.
template <Traceable... One>
  requires(sizeof...(One) == 1)
constexpr auto as_slices(const One&... x) {
  return (detail::record_call<detail::ExprOf<detail::ElementIn<One>, detail::shape_in<One>>>(
              detail::expand_as_slices, {"as_slices", nullptr, 0}, {}, x),
          ...);
}

template <>
struct Gradient<op::Sparse> : detail::MarkGradient<detail::marked_sparse> {};
template <>
struct Gradient<op::SparseValue> : detail::MarkGradient<detail::marked_as_value> {};
template <>
struct Gradient<op::RowCount> : NoGradient {};
template <>
struct Gradient<op::RowIds> : NoGradient {};

}  // namespace loopgrad
