// Code that is templated on its scalar asks `std::numeric_limits` for its guards.
#pragma once

#include <limits>
#include <loopgrad/trace/expr.hpp>

/// The limits of the element type, as traced values. They are scalars if the shape is not static.
template <loopgrad::Element T, std::size_t... Extents>
class std::numeric_limits<loopgrad::Expr<T, Extents...>> : public std::numeric_limits<T> {
  using Plain = std::numeric_limits<T>;
  using Value = std::conditional_t<loopgrad::detail::dyn_count<Extents...> == 0, loopgrad::Expr<T, Extents...>,
                                   loopgrad::Expr<T>>;

 public:
  static constexpr Value min() { return Plain::min(); }
  static constexpr Value max() { return Plain::max(); }
  static constexpr Value lowest() { return Plain::lowest(); }
  static constexpr Value epsilon() { return Plain::epsilon(); }
  static constexpr Value round_error() { return Plain::round_error(); }
  static constexpr Value infinity() { return Plain::infinity(); }
  static constexpr Value denorm_min() { return Plain::denorm_min(); }
  // NOLINTBEGIN(readability-identifier-naming)
  static constexpr Value quiet_NaN() { return Plain::quiet_NaN(); }
  static constexpr Value signaling_NaN() { return Plain::signaling_NaN(); }
  // NOLINTEND(readability-identifier-naming)
};
