// Which elementwise operations keep a value sparse, and how. Any other works on the whole table.
#pragma once

#include <loopgrad/ir/sparse_values.hpp>

namespace loopgrad::detail {

/// The kinds of operand.
namespace kind {
struct Scalar;  // or none at all
struct Table;
struct Rows;
}  // namespace kind

/// `build` gives `Op` of operands of these kinds, or none.
template <class Op, class Left, class Right>
struct SparseRule {
  static constexpr NodeId build(Builder& /*g*/, NodeId /*left*/, NodeId /*right*/) { return no_node; }
};

/// For an operation that leaves 0 as it is, whatever the other operand.
template <class Op, bool LeftIsSparse>
struct OnRowsAlone {
  static constexpr NodeId build(Builder& g, NodeId left, NodeId right) {
    const NodeId sparse = LeftIsSparse ? left : right;
    const RowSet set = rows_of(g, sparse);
    NodeId other = LeftIsSparse ? right : left;
    if (g[other].shape != no_axes) other = other == sparse ? set.rows : rows_at(g, other, set.ids);
    return sparse_value(g, g[sparse].shape,
                        {set.ids, LeftIsSparse ? compute<Op>(g, set.rows, other) : compute<Op>(g, other, set.rows)});
  }
};

/// For a sum or a difference that changes some rows of its left operand.
template <class Op, bool StaysSparse>
struct AddsRows {
  static constexpr NodeId build(Builder& g, NodeId left, NodeId right) {
    ++g.derivation.sparse_values;  // `left` may be loop state that would stay sparse
    RowSet added = rows_of(g, right);
    if constexpr (std::same_as<Op, op::Sub>) added.rows = compute<op::Neg>(g, added.rows);
    if (!StaysSparse && !is_all_zeros(g, left)) return with_rows_added(g, left, added, false);
    return as_sparse_value(g, with_rows_added(g, sparse_or_empty(g, left), added, true));
  }
};

template <class Op>
concept KeepsZero =
    std::same_as<Op, op::Neg> || std::same_as<Op, op::Square> || std::same_as<Op, op::Abs> || std::same_as<Op, op::Div>;

template <class Op>
concept Additive = std::same_as<Op, op::Add> || std::same_as<Op, op::Sub>;

template <KeepsZero Op>
struct SparseRule<Op, kind::Rows, kind::Scalar> : OnRowsAlone<Op, true> {};
template <class Right>
struct SparseRule<op::Mul, kind::Rows, Right> : OnRowsAlone<op::Mul, true> {};
template <>
struct SparseRule<op::Mul, kind::Scalar, kind::Rows> : OnRowsAlone<op::Mul, false> {};
template <>
struct SparseRule<op::Mul, kind::Table, kind::Rows> : OnRowsAlone<op::Mul, false> {};

template <Additive Op>
struct SparseRule<Op, kind::Rows, kind::Rows> : AddsRows<Op, true> {};
template <Additive Op>
struct SparseRule<Op, kind::Table, kind::Rows> : AddsRows<Op, false> {};
template <>
struct SparseRule<op::Add, kind::Rows, kind::Table> {
  static constexpr NodeId build(Builder& g, NodeId left, NodeId right) {
    return AddsRows<op::Add, false>::build(g, right, left);
  }
};

template <class Op, class Left>
constexpr NodeId sparse_by_right(Builder& g, NodeId left, NodeId right) {
  if (is_sparse_value(g, right)) return SparseRule<Op, Left, kind::Rows>::build(g, left, right);
  return g[right].shape == no_axes ? SparseRule<Op, Left, kind::Scalar>::build(g, left, right)
                                   : SparseRule<Op, Left, kind::Table>::build(g, left, right);
}

template <class Op>
constexpr NodeId sparse_by_kinds(Builder& g, NodeId left, NodeId right) {
  if (is_sparse_value(g, left)) return sparse_by_right<Op, kind::Rows>(g, left, right);
  return g[left].shape == no_axes ? sparse_by_right<Op, kind::Scalar>(g, left, right)
                                  : sparse_by_right<Op, kind::Table>(g, left, right);
}

template <class... Ops>
constexpr NodeId sparse_among(Builder& g, Opcode operation, NodeId left, NodeId right) {
  using Build = NodeId (*)(Builder&, NodeId, NodeId);
  constexpr Opcode codes[] = {code<Ops>...};
  constexpr Build builds[] = {sparse_by_kinds<Ops>...};
  for (unsigned k = 0; k < sizeof...(Ops); ++k)
    if (codes[k] == operation) return builds[k](g, left, right);
  return no_node;
}

/// What an elementwise operation on whole tables reads for `node`. The mask of a `where` passes through elementwise
/// nodes, but not through a loop over rows.
constexpr NodeId dense_form(Builder& g, NodeId node) {
  NodeId base = node;
  while (is_relabelling(g, base)) base = g[base].in[op::View::base];
  for (int k = 0; k < g.dense_forms.size; k += 2)
    if (g.dense_forms[k] == base) {
      const NodeId form = g.dense_forms[k + 1];
      return base == node ? form : relabel(g, form, g[node].shape, map_of(g, node).guard);
    }
  return node;
}

/// An elementwise operation at the cost of a sparse operand's rows; or none.
constexpr NodeId sparse_elementwise(Builder& g, Opcode operation, NodeId left, NodeId right) {
  const NodeId result =
      sparse_among<op::Add, op::Sub, op::Mul, op::Div, op::Neg, op::Square, op::Abs>(g, operation, left, right);
  if (result != no_node && g.derivation.pending > 0) {
    const NodeId first = dense_form(g, left);
    const NodeId form = elementwise(g, operation, g[result].type, first, dense_form(g, right));
    g.dense_forms.push(result);
    g.dense_forms.push(form);
  }
  return result;
}

}  // namespace loopgrad::detail
