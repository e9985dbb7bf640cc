// Declares elementwise functions. Each takes several overloads, so that it records its caller's line and yet competes
// with a user's function of the same name only as intended.
#pragma once

#include <concepts>
#include <cstddef>
#include <loopgrad/runtime/simd/batch.hpp>
#include <loopgrad/trace/expr.hpp>

namespace loopgrad::detail {

template <class V>
concept Untraced = Elementwise<V> && !is_expr<V>;

/// Trees and constant tensors, perhaps with numbers among them.
template <std::size_t Count, class... Vs>
concept UntracedOperands = sizeof...(Vs) == Count && (Untraced<Vs> && ...) && !(is_literal<Vs> && ...);

template <class V>
concept NoNumber = Traceable<V> && !is_literal<V>;

template <class V>
concept ConstantTensor = NoNumber<V> && !is_expr<V>;

/// A number, which is a worse match as this than as any built-in type.
struct PlainNumber {
  double value;

  template <simd::Arithmetic Number>
  constexpr PlainNumber(Number number) : value(static_cast<double>(number)) {}
};

template <class Op, Elementwise... Vs>
constexpr auto map_reals(const Site& site, const Vs&... operands) {
  return detail::map_elements<Op, Domain::real>(site, operands...);
}

/// Integers stay integers.
template <class Op, Elementwise... Vs>
constexpr auto map_numbers(const Site& site, const Vs&... operands) {
  return detail::map_elements<Op, Domain::number>(site, operands...);
}

}  // namespace loopgrad::detail

// In each macro, `record` is called with the site and the operands.

/// A function that wins against a user's `name(auto)`, and loses to one on an `Expr`. With a defaulted parameter,
/// constraints no longer break that tie, so the second overload is more specialised by its form.
#define LOOPGRAD_UNARY(name, record)                                                           \
  template <Elementwise V>                                                                     \
  constexpr auto name(V x) {                                                                   \
    return record({#name, nullptr, 0}, x);                                                     \
  }                                                                                            \
  template <template <class, std::size_t...> class Kind, class T, std::size_t... Extents>      \
    requires Traceable<Kind<T, Extents...>>                                                    \
  constexpr auto name(Kind<T, Extents...> x, detail::Caller caller = detail::Caller::here()) { \
    return record(caller.in(#name), x);                                                        \
  }

// The rest yield to any function of the user's or of <cmath> that fits: an `Expr` is taken as its base class, plain
// numbers through a conversion, and all else as a pack.

#define LOOPGRAD_YIELDING_UNTRACED(name, record, count) \
  template <class... Vs>                                \
    requires detail::UntracedOperands<count, Vs...>     \
  constexpr auto name(Vs... operands) {                 \
    return record({#name, nullptr, 0}, operands...);    \
  }

#define LOOPGRAD_YIELDING_UNARY(name, record)                                                          \
  LOOPGRAD_YIELDING_UNTRACED(name, record, 1)                                                          \
  template <class E>                                                                                   \
  constexpr auto name(const detail::Operators<E>& x, detail::Caller caller = detail::Caller::here()) { \
    return record(caller.in(#name), detail::as_expr(x));                                               \
  }                                                                                                    \
  template <std::floating_point T = double>                                                            \
  constexpr auto name(detail::PlainNumber x) {                                                         \
    return record({#name, nullptr, 0}, static_cast<T>(x.value));                                       \
  }

/// For a name that <cmath> has too. It must take a number as it is, or C's function would be as good a match.
#define LOOPGRAD_STANDARD_BINARY(name, record) LOOPGRAD_BINARY_ON(name, record, Traceable, detail::Untraced)

#define LOOPGRAD_YIELDING_BINARY(name, record)                               \
  LOOPGRAD_BINARY_ON(name, record, detail::NoNumber, detail::ConstantTensor) \
  template <class E>                                                         \
  constexpr auto name(const detail::Operators<E>& a, detail::PlainNumber b,  \
                      detail::Caller caller = detail::Caller::here()) {      \
    return record(caller.in(#name), detail::as_expr(a), b.value);            \
  }                                                                          \
  template <class E>                                                         \
  constexpr auto name(detail::PlainNumber a, const detail::Operators<E>& b,  \
                      detail::Caller caller = detail::Caller::here()) {      \
    return record(caller.in(#name), a.value, detail::as_expr(b));            \
  }

#define LOOPGRAD_BINARY_ON(name, record, Second, First)                                                     \
  LOOPGRAD_YIELDING_UNTRACED(name, record, 2)                                                               \
  template <class E, Second B>                                                                              \
  constexpr auto name(const detail::Operators<E>& a, B b, detail::Caller caller = detail::Caller::here()) { \
    return record(caller.in(#name), detail::as_expr(a), b);                                                 \
  }                                                                                                         \
  template <First A, class E>                                                                               \
  constexpr auto name(A a, const detail::Operators<E>& b, detail::Caller caller = detail::Caller::here()) { \
    return record(caller.in(#name), a, detail::as_expr(b));                                                 \
  }                                                                                                         \
  template <std::floating_point T = double>                                                                 \
  constexpr auto name(detail::PlainNumber a, detail::PlainNumber b) {                                       \
    return record({#name, nullptr, 0}, static_cast<T>(a.value), static_cast<T>(b.value));                   \
  }
