// A length has the slope 0 where it is 0. That is right for a smooth function of it, such as its square, but the second
// derivative of that function cannot be had by the chain rule. It is made NaN, where it would otherwise be a wrong 0.
#pragma once

#include <limits>
#include <loopgrad/derive/rule_table.hpp>
#include <loopgrad/runtime/math.hpp>

namespace loopgrad {
namespace detail {

/// A term of the gradient by the coordinate `x`, which is 0 and has a NaN for its own derivative. Where the gradient of
/// the length is not 0, this is a true kink and stays as it is.
constexpr Term cone_tip(Builder& g, NodeId x, NodeId length, NodeId gradient) {
  const NodeId zero = g.number(g[x].type, 0);
  const NodeId is_tip = compute<op::Equal>(g, length, zero);
  return {compute<op::ZeroOrNan>(g, x), compute<op::And>(g, is_tip, compute<op::Equal>(g, gradient, zero))};
}

}  // namespace detail

/// A direction that does not move the operand gets 0, as on the diagonal of a matrix of distances.
template <>
struct Gradient<op::ZeroOrNan> {
  static constexpr auto rule = hana::make_basic_tuple(detail::rule_node<op::ZeroOrNan>(dy));
};

template <>
struct Kernel<op::ZeroOrNan> {
  template <class V>
  LOOPGRAD_INLINE static constexpr V value(V x) {
    return detail::simd::select(x == V(0), V(0), V(std::numeric_limits<float>::quiet_NaN()));
  }
};

}  // namespace loopgrad
