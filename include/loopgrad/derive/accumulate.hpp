// How the contributions to one gradient are summed.
#pragma once

#include <concepts>
#include <loopgrad/ir/products.hpp>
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

namespace detail {

/// One of those four, as a table holds it.
enum class GradientKind : unsigned char { zero, dense, slices, masked };

template <class Kind>
inline constexpr GradientKind kind_of = std::same_as<Kind, Zero>     ? GradientKind::zero
                                        : std::same_as<Kind, Dense>  ? GradientKind::dense
                                        : std::same_as<Kind, Slices> ? GradientKind::slices
                                                                     : GradientKind::masked;

/// A gradient so far. Slices are a chain of `AddInto` nodes from `Zeros`, which the planner stores by rows.
struct Adjoint {
  GradientKind kind;
  bool needs_clearing;  // the value is not yet 0 outside the mask
  NodeId value;
  NodeId mask;
};

constexpr NodeId dense_value(Builder& g, const Adjoint& adjoint) {
  return adjoint.needs_clearing ? materialise(g, {adjoint.value, adjoint.mask}) : adjoint.value;
}

/// Where anything has arrived: one bool, or one for each element.
constexpr NodeId where_reached(Builder& g, const Adjoint& adjoint) {
  return adjoint.mask != no_node ? adjoint.mask : g.boolean(adjoint.kind != GradientKind::zero);
}

// A contribution has a `mask`, which may be none, and can be had `alone` or `added_to` a sum.

/// A value of the gradient's whole shape.
struct WholeContribution {
  static constexpr bool is_whole = true;

  NodeId value;
  NodeId mask;
  bool needs_clearing;

  constexpr NodeId alone(Builder& /*g*/) const { return value; }
  constexpr NodeId added_to(Builder& g, NodeId sum) const {
    return elementwise(g, code<op::Add>, g.nodes.items[sum].type, sum,
                       needs_clearing ? materialise(g, {value, mask}) : value);
  }
};

/// A value to add through an index map, to a gradient of the shape `shape`.
struct PartContribution {
  static constexpr bool is_whole = false;
  static constexpr bool needs_clearing = false;

  NodeId value;
  IndexMap map;
  NodeId shape;
  NodeId mask;

  constexpr NodeId alone(Builder& g) const { return added_to(g, zeros(g, g[value].type, shape)); }
  constexpr NodeId added_to(Builder& g, NodeId sum) const { return update(g, code<op::AddInto>, sum, map, value); }
};

/// A matrix product, which takes the sum as its addend.
struct ProductContribution {
  static constexpr bool is_whole = false;
  static constexpr bool needs_clearing = false;

  ProductSide left;
  ProductSide right;
  NodeId shape;
  NodeId mask;

  constexpr NodeId alone(Builder& g) const { return added_to(g, no_node); }
  constexpr NodeId added_to(Builder& g, NodeId sum) const { return relabel(g, product(g, left, right, sum), shape); }
};

template <class C>
concept Contribution = requires(const C& contribution, Builder& g, NodeId sum) {
  { contribution.alone(g) } -> std::same_as<NodeId>;
  { contribution.added_to(g, sum) } -> std::same_as<NodeId>;
};

/// The sum that forgets any mask.
template <class Kind>
struct UnmaskedSum {
  using type = Kind;

  template <Contribution C>
  static constexpr Adjoint sum(Builder& g, const Adjoint& old, const C& contribution) {
    return {kind_of<type>, false, contribution.added_to(g, old.needs_clearing ? dense_value(g, old) : old.value),
            no_node};
  }
};

}  // namespace detail

/// Adds a contribution of the kind `New` to a gradient of the kind `Old`; `type` is the kind of the sum.
template <class Old, class New>
struct Accumulate : detail::UnmaskedSum<Dense> {};

template <>
struct Accumulate<Slices, Slices> : detail::UnmaskedSum<Slices> {};

template <class New>
struct Accumulate<Zero, New> {
  using type = New;

  template <detail::Contribution C>
  static constexpr detail::Adjoint sum(detail::Builder& g, const detail::Adjoint& /*old*/, const C& contribution) {
    return {detail::kind_of<type>, contribution.needs_clearing, contribution.alone(g), contribution.mask};
  }
};

template <>
struct Accumulate<Masked, Masked> {
  using type = Masked;

  template <detail::Contribution C>
  static constexpr detail::Adjoint sum(detail::Builder& g, const detail::Adjoint& old, const C& contribution) {
    using namespace detail;
    if constexpr (C::is_whole) {
      if (old.mask == contribution.mask && old.needs_clearing && contribution.needs_clearing)
        return {kind_of<type>, true, compute<op::Add>(g, old.value, contribution.value), old.mask};
    }
    const NodeId value = contribution.added_to(g, dense_value(g, old));
    // A part must not cost a pass over a mask of the whole shape.
    const NodeId reached = C::is_whole ? old.mask : any_of(g, old.mask);
    return {kind_of<type>, false, value, compute<op::Or>(g, reached, contribution.mask)};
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

template <class New, Contribution C>
constexpr Adjoint accumulate(Builder& g, const Adjoint& old, const C& contribution) {
  return old.kind == GradientKind::zero     ? Accumulate<Zero, New>::sum(g, old, contribution)
         : old.kind == GradientKind::dense  ? Accumulate<Dense, New>::sum(g, old, contribution)
         : old.kind == GradientKind::slices ? Accumulate<Slices, New>::sum(g, old, contribution)
                                            : Accumulate<Masked, New>::sum(g, old, contribution);
}

template <class Old>
inline constexpr GradientKind kinds_of_sums_with[] = {
    kind_of<typename Accumulate<Old, Zero>::type>, kind_of<typename Accumulate<Old, Dense>::type>,
    kind_of<typename Accumulate<Old, Slices>::type>, kind_of<typename Accumulate<Old, Masked>::type>};

/// The gradient `value` that a loop or a branch has summed from gradients of the kinds `a` and `b`. It is masked only
/// if it has a mask.
constexpr Adjoint accumulated(GradientKind a, GradientKind b, NodeId value, NodeId mask = no_node) {
  const GradientKind* const rows[] = {kinds_of_sums_with<Zero>, kinds_of_sums_with<Dense>, kinds_of_sums_with<Slices>,
                                      kinds_of_sums_with<Masked>};
  const GradientKind kind = rows[static_cast<int>(a)][static_cast<int>(b)];
  if (kind != GradientKind::masked) return {kind, false, value, no_node};
  return {mask != no_node ? kind : kind_of<Accumulate<Masked, Dense>::type>, false, value, mask};
}

}  // namespace detail
}  // namespace loopgrad
