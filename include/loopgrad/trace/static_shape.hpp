// What types know about traced values: element types, static extents, and how they combine.
#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <loopgrad/data/extents.hpp>
#include <loopgrad/data/tensor.hpp>
#include <loopgrad/ir/vertex.hpp>
#include <loopgrad/tree/rule.hpp>
#include <type_traits>
#include <utility>

namespace loopgrad {

template <Element T, std::size_t... Extents>
class Expr;

namespace detail {

struct StaticShape {
  int rank = 0;
  std::size_t extents[max_rank + 1]{};
  bool valid = true;  // false once static extents have been found to differ

  [[nodiscard]] constexpr std::size_t operator[](int axis) const {
    return axis >= 0 && axis < rank ? extents[axis] : 1;
  }

  [[nodiscard]] constexpr StaticShape with(std::size_t extent) const {
    StaticShape longer = *this;
    if (rank <= max_rank) longer.extents[longer.rank++] = extent;
    return longer;
  }
  [[nodiscard]] constexpr StaticShape with(const StaticShape& other, int begin = 0, int end = max_rank + 1) const {
    StaticShape longer = *this;
    for (int axis = begin; axis < end && axis < other.rank; ++axis) longer = longer.with(other[axis]);
    longer.valid = valid && other.valid;
    return longer;
  }
  [[nodiscard]] constexpr StaticShape without(int axis) const {
    return StaticShape{}.with(*this, 0, axis).with(*this, axis + 1);
  }
  [[nodiscard]] constexpr StaticShape replacing(int axis, std::size_t extent) const {
    return StaticShape{}.with(*this, 0, axis).with(extent).with(*this, axis + 1);
  }
  [[nodiscard]] constexpr std::size_t size() const {
    std::size_t count = 1;
    for (int axis = 0; axis < rank; ++axis) count = count == dyn || extents[axis] == dyn ? dyn : count * extents[axis];
    return count;
  }
  /// The axes that broadcasting may stretch, one bit each.
  [[nodiscard]] constexpr Int unit_axes() const {
    Int axes = 0;
    for (int axis = 0; axis < rank; ++axis) axes |= extents[axis] == 1 ? Int{1} << axis : 0;
    return axes;
  }
  constexpr bool operator==(const StaticShape&) const = default;
};

constexpr bool may_match(std::size_t a, std::size_t b) { return a == b || a == dyn || b == dyn; }

constexpr bool may_match(const StaticShape& a, const StaticShape& b) {
  for (int axis = 0; axis < a.rank; ++axis)
    if (!may_match(a[axis], b[axis])) return false;
  return a.rank == b.rank;
}

constexpr StaticShape broadcast_shapes(const StaticShape& a, const StaticShape& b) {
  StaticShape both;
  for (int back = a.rank > b.rank ? a.rank : b.rank; back > 0; --back) {
    const std::size_t left = a[a.rank - back];
    const std::size_t right = b[b.rank - back];
    both = both.with(left == 1 || (left == dyn && right != 1) ? right : left);
    both.valid = both.valid && (left == 1 || right == 1 || may_match(left, right));
  }
  both.valid = both.valid && a.valid && b.valid;
  return both;
}

template <class T, StaticShape S, int... Axes>
Expr<T, S[Axes]...> expr_with_extents(std::integer_sequence<int, Axes...>);

template <class T, StaticShape S>
struct ExprWithShape {
  static constexpr int rank = S.rank;
  using type = decltype(expr_with_extents<T, S>(std::make_integer_sequence<int, rank>{}));
};

template <class T, StaticShape S>
using ExprOf = typename ExprWithShape<T, S>::type;

template <class V>
inline constexpr bool is_expr = false;
template <class T, std::size_t... Extents>
inline constexpr bool is_expr<Expr<T, Extents...>> = true;

template <class T, std::size_t... Extents>
struct Described {
  using value_type = T;
  using type = Expr<T, Extents...>;
  static constexpr StaticShape shape{sizeof...(Extents), {Extents...}};
};

template <class N>
using LiteralElement = std::conditional_t<std::same_as<N, bool> || std::same_as<N, float>, N,
                                          std::conditional_t<std::is_integral_v<N>, std::int64_t, double>>;

/// The `Expr` that a value becomes.
template <class V>
struct Traced {};
template <class T, std::size_t... Extents>
struct Traced<Expr<T, Extents...>> : Described<T, Extents...> {};
template <class N>
  requires std::is_arithmetic_v<N>
struct Traced<N> : Described<LiteralElement<N>> {};
template <class T, std::size_t... Extents>
struct Traced<Tensor<T, Extents...>> : Described<T, Extents...> {};
template <class N, std::size_t Count>
  requires std::is_arithmetic_v<N>
struct Traced<std::array<N, Count>> : Described<LiteralElement<N>, Count> {};

template <class V>
using ElementIn = typename Traced<V>::value_type;

template <class V>
inline constexpr StaticShape shape_in = Traced<V>::shape;

template <class V>
inline constexpr int rank_in = Traced<V>::shape.rank;

template <class V>
inline constexpr bool is_literal = std::is_arithmetic_v<V>;

/// The element type in which some operands meet. Literals give way to traced values.
template <class... Vs>
struct Common {
  template <class T>
  static constexpr bool traced = ((!is_literal<Vs> && std::same_as<ElementIn<Vs>, T>) || ...);
  template <class T>
  static constexpr bool any = (std::same_as<ElementIn<Vs>, T> || ...);
  static constexpr bool mixes_precisions = traced<float> && traced<double>;
  static constexpr bool is_narrow =
      traced<std::int32_t> && !traced<std::int64_t> && !traced<bool> && ((!is_literal<Vs> || sizeof(Vs) <= 4) && ...);

  using type = ElementOf<traced<double>                           ? Type::float64
                         : traced<float>                          ? Type::float32
                         : any<double>                            ? Type::float64
                         : any<float>                             ? Type::float32
                         : is_narrow                              ? Type::int32
                         : any<std::int64_t> || any<std::int32_t> ? Type::int64
                                                                  : Type::boolean>;
};

template <class T>
using RealFor = std::conditional_t<std::is_floating_point_v<T>, T, double>;

template <class T>
using NumberFor = std::conditional_t<std::same_as<T, bool>, std::int64_t, T>;

template <class...>
inline constexpr bool never = false;

}  // namespace detail

/// A traced value, or a number or constant tensor that can become one.
template <class V>
concept Traceable = requires { typename detail::Traced<V>::type; };

/// An operand of an elementwise operation: a `Traceable`, or part of a `Gradient`'s rule.
template <class V>
concept Elementwise = detail::is_rule_tree<V> || Traceable<V>;

/// An integer, traced or not.
template <class V>
concept TraceableInteger = Traceable<V> && detail::rank_in<V> == 0 && detail::Integer<detail::ElementIn<V>>;

}  // namespace loopgrad
