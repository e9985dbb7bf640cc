// The leaves from which a derivative's tree is written.
#pragma once

#include <boost/hana/at.hpp>
#include <boost/hana/basic_tuple.hpp>
#include <boost/hana/length.hpp>
#include <boost/hana/tuple.hpp>
#include <cstddef>
#include <loopgrad/tree/node.hpp>
#include <type_traits>

namespace loopgrad {

namespace hana = boost::hana;

/// The derivative that arrives at an operation: from its result in reverse mode, from an operand in forward mode.
struct Cotangent {};

template <int Position>
struct Operand {};

/// The operation's own result.
struct Output {};

/// A number in a rule. It takes the operation's element type.
struct Literal {
  double value;

  template <class Number>
    requires std::is_arithmetic_v<Number>
  constexpr Literal(Number number) : value(static_cast<double>(number)) {}
};

inline constexpr Cotangent dy{};
template <int Position>
inline constexpr Operand<Position> arg{};
inline constexpr Output result{};

namespace detail {

/// Stands for the user's operation `Op` in a rule.
template <class Op>
struct UserOperation {};

template <class T>
inline constexpr bool is_rule_tree = std::is_same_v<T, Cotangent> || std::is_same_v<T, Output>;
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

}  // namespace detail
}  // namespace loopgrad
