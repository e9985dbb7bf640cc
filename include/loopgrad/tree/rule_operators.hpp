// C++ operators on trees. They call nothing, which keeps rules quick to compile.
#pragma once

#include <loopgrad/tree/rule.hpp>
#include <type_traits>

namespace loopgrad {
namespace detail {

template <class T>
concept RuleTree = is_rule_tree<T>;

template <class A, class B>
concept RuleOperands =
    (RuleTree<A> && (RuleTree<B> || std::is_arithmetic_v<B>)) || (RuleTree<B> && std::is_arithmetic_v<A>);

}  // namespace detail

/// On trees, each operator builds a larger tree.
template <class A, class B>
  requires detail::RuleOperands<A, B>
constexpr detail::RuleNode<op::Add, A, B> operator+(A a, B b) {
  return {{{a}, {b}}};
}

template <class A, class B>
  requires detail::RuleOperands<A, B>
constexpr detail::RuleNode<op::Sub, A, B> operator-(A a, B b) {
  return {{{a}, {b}}};
}

template <class A, class B>
  requires detail::RuleOperands<A, B>
constexpr detail::RuleNode<op::Mul, A, B> operator*(A a, B b) {
  return {{{a}, {b}}};
}

template <class A, class B>
  requires detail::RuleOperands<A, B>
constexpr detail::RuleNode<op::Div, A, B> operator/(A a, B b) {
  return {{{a}, {b}}};
}

template <class A, class B>
  requires detail::RuleOperands<A, B>
constexpr detail::RuleNode<op::Mod, A, B> operator%(A a, B b) {
  return {{{a}, {b}}};
}

template <class A, class B>
  requires detail::RuleOperands<A, B>
constexpr detail::RuleNode<op::Less, A, B> operator<(A a, B b) {
  return {{{a}, {b}}};
}

template <class A, class B>
  requires detail::RuleOperands<A, B>
constexpr detail::RuleNode<op::LessEqual, A, B> operator<=(A a, B b) {
  return {{{a}, {b}}};
}

template <class A, class B>
  requires detail::RuleOperands<A, B>
constexpr detail::RuleNode<op::Less, B, A> operator>(A a, B b) {
  return {{{b}, {a}}};
}

template <class A, class B>
  requires detail::RuleOperands<A, B>
constexpr detail::RuleNode<op::LessEqual, B, A> operator>=(A a, B b) {
  return {{{b}, {a}}};
}

template <class A, class B>
  requires detail::RuleOperands<A, B>
constexpr detail::RuleNode<op::Equal, A, B> operator==(A a, B b) {
  return {{{a}, {b}}};
}

template <class A, class B>
  requires detail::RuleOperands<A, B>
constexpr detail::RuleNode<op::NotEqual, A, B> operator!=(A a, B b) {
  return {{{a}, {b}}};
}

template <class A, class B>
  requires detail::RuleOperands<A, B>
constexpr detail::RuleNode<op::And, A, B> operator&&(A a, B b) {
  return {{{a}, {b}}};
}

template <class A, class B>
  requires detail::RuleOperands<A, B>
constexpr detail::RuleNode<op::Or, A, B> operator||(A a, B b) {
  return {{{a}, {b}}};
}

template <detail::RuleTree A>
constexpr Node<op::Not, A> operator!(A a) {
  return {{{a}}};
}

template <detail::RuleTree A>
constexpr Node<op::Neg, A> operator-(A a) {
  return {{{a}}};
}

template <detail::RuleTree A>
constexpr A operator+(A a) {
  return a;
}

}  // namespace loopgrad
