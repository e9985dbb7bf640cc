// How the operations on whole tensors take their operands and give several results.
#pragma once

#include <loopgrad/ops/making.hpp>

namespace loopgrad::detail {

/// A parameter for the traced value `E`. To bind it is a conversion, so a user's function of the same name is the
/// better match. ops/constant_operands.hpp has the overloads for a constant in its place.
template <class E>
using GivingWay = Operators<E>;

/// A constant tensor with the element type and the shape of the traced `E`.
template <class V, class E>
concept ConstantLike = is_expr<E> && !is_expr<V> && std::same_as<Lifted<V>, E>;

template <class E>
struct ConstantAs {
  E value;

  template <ConstantLike<E> V>
  constexpr ConstantAs(const V& constant) : value(constant) {}
};

/// Takes such a constant through a conversion, as a user's function on two of `E` would, which then wins.
template <class E>
using ConvertedConstant = std::type_identity_t<ConstantAs<E>>;

/// Records an operation on `x` whose `expand` gives a value for each member of `Results`.
template <class Results, Traceable V>
constexpr Results record_results(Expand expand, const Site& site, const V& x) {
  const auto gather = [&](Construct& construct) { construct.take(x); };
  return detail::record_construct<Results>(EntryKind::construct, expand, site, gather, x);
}

/// The extents of a matrix, and the smaller of them.
template <Traceable A>
struct MatrixExtents {
  static_assert(rank_in<A> == 2, "loopgrad: this operation needs a matrix; use vmap for a batch of them");
  static constexpr std::size_t rows = shape_in<A>[0];
  static constexpr std::size_t columns = shape_in<A>[1];
  static constexpr std::size_t thin = rows == dyn || columns == dyn ? dyn : rows < columns ? rows : columns;
};

}  // namespace loopgrad::detail
