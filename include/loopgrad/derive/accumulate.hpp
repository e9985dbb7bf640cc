// How the contributions to one gradient are summed.
#pragma once

#include <concepts>
#include <loopgrad/ir/elementwise.hpp>
#include <loopgrad/ir/views.hpp>

namespace loopgrad {

/// Nothing has arrived. It stays symbolic until a result needs a tensor.
struct Zero {};
/// A value of the whole shape.
struct Dense {};
/// Some rows.
struct Slices {};
/// A value that counts only where a condition holds, and is exactly 0 elsewhere.
struct Masked {};
/// A masked value that is already 0 wherever its condition does not hold.
struct Cleared {};

namespace detail {

enum class AdjointKind : unsigned char { zero, dense, slices, masked, cleared };

/// A gradient so far. Slices are a chain of `AddInto` nodes from `Zeros`, which the planner stores by rows.
struct Adjoint {
  AdjointKind kind;
  Id value;
  Id mask;
};

/// A value to add through an index map, to a gradient of the shape `shape`.
struct Part {
  Id value;
  IndexMap map;
  Id shape;
};

constexpr Id dense_value(Graph& g, const Adjoint& adjoint) {
  return adjoint.kind == AdjointKind::masked ? materialise(g, {adjoint.value, adjoint.mask}) : adjoint.value;
}

/// Where anything has arrived: one bool, or one for each element.
constexpr Id where_reached(Graph& g, const Adjoint& adjoint) {
  return adjoint.mask != 0 ? adjoint.mask : g.boolean(adjoint.kind != AdjointKind::zero);
}

/// The sum of a masked or cleared gradient and a term that is already 0 outside `mask`.
constexpr Adjoint add_cleared(Graph& g, const Adjoint& old, Term term) {
  const Id sum = compute<op::Add>(g, dense_value(g, old), term.value);
  return {AdjointKind::cleared, sum, compute<op::Or>(g, old.mask, term.mask)};
}

constexpr Adjoint add_part(Graph& g, Id to, const Part& part, AdjointKind kind) {
  return {kind, update(g, code<op::AddInto>, to, part.map, part.value), 0};
}

}  // namespace detail

/// Adds a contribution of the kind `New` to a gradient of the kind `Old`; `type` is the kind of the sum.
template <class Old, class New>
struct Accumulate {
  using type = Dense;
  static constexpr detail::Adjoint sum(detail::Graph& g, const detail::Adjoint& old, detail::Term term) {
    return {detail::AdjointKind::dense,
            detail::compute<op::Add>(g, old.mask == 0 ? old.value : detail::dense_value(g, old),
                                     term.mask == 0 ? term.value : detail::materialise(g, term)),
            0};
  }
};

template <class New>
struct Accumulate<Zero, New> {
  using type = New;
  static constexpr detail::Adjoint sum(detail::Graph& /*g*/, const detail::Adjoint& /*old*/, detail::Term term) {
    return {std::same_as<New, Masked> ? detail::AdjointKind::masked : detail::AdjointKind::dense, term.value,
            term.mask};
  }
};

template <>
struct Accumulate<Masked, Masked> {
  using type = Masked;
  static constexpr detail::Adjoint sum(detail::Graph& g, const detail::Adjoint& old, detail::Term term) {
    if (old.mask == term.mask && old.kind == detail::AdjointKind::masked)
      return {old.kind, detail::compute<op::Add>(g, old.value, term.value), old.mask};
    return detail::add_cleared(g, old, {detail::materialise(g, term), term.mask});
  }
};

/// Rows go into the one dense buffer that is there.
template <class Old>
struct Accumulate<Old, Slices> {
  using type = Dense;
  static constexpr detail::Adjoint sum(detail::Graph& g, const detail::Adjoint& old, const detail::Part& rows) {
    return detail::add_part(g, detail::dense_value(g, old), rows, detail::AdjointKind::dense);
  }
};

template <>
struct Accumulate<Slices, Slices> {
  using type = Slices;
  static constexpr detail::Adjoint sum(detail::Graph& g, const detail::Adjoint& old, const detail::Part& rows) {
    return detail::add_part(g, old.value, rows, detail::AdjointKind::slices);
  }
};

template <>
struct Accumulate<Zero, Slices> {
  using type = Slices;
  static constexpr detail::Adjoint sum(detail::Graph& g, const detail::Adjoint& /*old*/, const detail::Part& rows) {
    return detail::add_part(g, detail::zeros(g, g[rows.value].type, rows.shape), rows, detail::AdjointKind::slices);
  }
};

template <class Old>
struct Accumulate<Old, Zero> {
  using type = Old;
};
template <>
struct Accumulate<Zero, Zero> {
  using type = Zero;
};

namespace detail {

template <class New, class Contribution>
constexpr Adjoint accumulate(Graph& g, const Adjoint& old, const Contribution& contribution) {
  return old.kind == AdjointKind::zero     ? Accumulate<Zero, New>::sum(g, old, contribution)
         : old.kind == AdjointKind::dense  ? Accumulate<Dense, New>::sum(g, old, contribution)
         : old.kind == AdjointKind::slices ? Accumulate<Slices, New>::sum(g, old, contribution)
                                           : Accumulate<Masked, New>::sum(g, old, contribution);
}

}  // namespace detail
}  // namespace loopgrad
