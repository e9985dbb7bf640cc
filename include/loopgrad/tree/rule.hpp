// The leaves from which a tree is written, as a function or as a derivative's rule.
#pragma once

#include <boost/hana/at.hpp>
#include <boost/hana/basic_tuple.hpp>
#include <boost/hana/length.hpp>
#include <boost/hana/tuple.hpp>
#include <cstddef>
#include <loopgrad/tree/node.hpp>
#include <type_traits>
#include <utility>

namespace loopgrad {

/// Boost.Hana, whose tuples hold the trees of a rule.
namespace hana = boost::hana;

namespace detail {
struct TracedLiteral;
}  // namespace detail

/// The derivative that arrives at an operation: from its result in reverse mode, from an operand in forward mode.
struct Cotangent {};

/// An argument of the function, or an operand of the operation.
template <int Position>
struct Operand {
  template <class... Args>
  constexpr auto operator()(const Args&... args) const {
    return detail::TreeCall<Operand, Args...>::run(*this, args...);
  }
};

/// The operation's own result.
struct Output {};

/// A number in a tree. It takes the operation's element type.
struct Literal {
  double value;
  bool is_integer;                                ///< it was written as one, and `value` holds it exactly
  const detail::TracedLiteral* traced = nullptr;  ///< stands for both, while they are a program's hidden operands

  template <class Number>
    requires std::is_arithmetic_v<Number>
  constexpr Literal(Number number)
      : value(static_cast<double>(number)), is_integer(std::is_integral_v<Number> && value<0x1p53 && value> - 0x1p53) {}

  template <class... Args>
  constexpr auto operator()(const Args&... args) const {
    return detail::TreeCall<Literal, Args...>::run(*this, args...);
  }
};

/// In a rule, the derivative that arrives.
inline constexpr Cotangent dy{};
/// In a tree, the argument or operand at that position.
template <int Position>
inline constexpr Operand<Position> arg{};
/// In a rule, the operation's own result.
inline constexpr Output result{};

namespace detail {

/// Stands for the user's operation `Op` in a rule.
template <class Op>
struct UserOperation {};

template <class T>
inline constexpr bool is_rule_tree =
    std::is_same_v<T, Cotangent> || std::is_same_v<T, Output> || std::is_same_v<T, Literal>;
template <int Position>
inline constexpr bool is_rule_tree<Operand<Position>> = true;
template <class Op, class... Children>
inline constexpr bool is_rule_tree<Node<Op, Children...>> = true;

template <class T>
using RuleChild = std::conditional_t<is_rule_tree<T>, T, Literal>;

template <class Op, class... Children>
using RuleNode = Node<Op, RuleChild<Children>...>;

template <class Op, class... Children>
constexpr RuleNode<Op, Children...> rule_node(Children... children) {
  return {{{children}...}};
}

template <class Op, class... Children, class F>
constexpr auto unpack_children(const Node<Op, Children...>& node, F f) {
  return [&]<std::size_t... Is>(std::index_sequence<Is...>) {
    return f(detail::item<Is>(node.children)...);
  }(std::index_sequence_for<Children...>{});
}

/// Whether `Leaf` stands anywhere in `Tree`.
template <class Tree, class Leaf>
inline constexpr bool mentions = std::is_same_v<Tree, Leaf>;
template <class Op, class... Children, class Leaf>
inline constexpr bool mentions<Node<Op, Children...>, Leaf> = (mentions<Children, Leaf> || ...);

}  // namespace detail
}  // namespace loopgrad
