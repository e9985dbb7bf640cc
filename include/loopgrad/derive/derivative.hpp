// `derivative<K>`: the reverse mode on types. It reads the rules that `grad` reads, and gives a tree.
#pragma once

#include <loopgrad/derive/rule_table.hpp>
#include <loopgrad/tree/rule_operators.hpp>

namespace loopgrad {
namespace detail::symbolic {

// What differentiation itself makes. They are types, so that they can be dropped.
struct Nought {};
template <int Sign>
struct One {};

constexpr Literal as_tree(Nought /*zero*/) { return 0.0; }
template <int Sign>
constexpr Literal as_tree(One<Sign> /*one*/) {
  return static_cast<double>(Sign);
}
template <RuleTree Tree>
constexpr Tree as_tree(Tree tree) {
  return tree;
}

template <class A, class B>
constexpr auto added(A a, B b) {
  if constexpr (std::same_as<A, Nought>)
    return b;
  else if constexpr (std::same_as<B, Nought>)
    return a;
  else
    return symbolic::as_tree(a) + symbolic::as_tree(b);
}

template <class Op, class... Children>
constexpr auto node(Op /*tag*/, Children... children) {
  return detail::rule_node<Op>(symbolic::as_tree(children)...);
}
template <int Sign>
constexpr One<-Sign> node(op::Neg /*tag*/, One<Sign> /*one*/) {
  return {};
}
template <int Sign, RuleTree Tree>
constexpr auto node(op::Mul /*tag*/, One<Sign> /*one*/, Tree tree) {
  if constexpr (Sign > 0)
    return tree;
  else
    return -tree;
}
template <RuleTree Tree, int Sign>
constexpr auto node(op::Mul tag, Tree tree, One<Sign> one) {
  return symbolic::node(tag, one, tree);
}

/// A part of the rule for `at`, with trees in place of its leaves.
template <class Part, class At, class Dy>
constexpr auto substituted(const Part& part, const At& at, const Dy& cotangent) {
  if constexpr (std::same_as<Part, Cotangent>)
    return cotangent;
  else if constexpr (std::same_as<Part, Output>)
    return at;
  else
    return Literal(part);
}
template <int Position, class At, class Dy>
constexpr auto substituted(const Operand<Position>& /*part*/, const At& at, const Dy& /*cotangent*/) {
  return detail::item<Position>(at.children);
}
template <class Op, class... Parts, class At, class Dy>
constexpr auto substituted(const Node<Op, Parts...>& part, const At& at, const Dy& cotangent) {
  return detail::unpack_children(part, [&](const Parts&... child) {
    return symbolic::node(Op{}, symbolic::substituted(child, at, cotangent)...);
  });
}

template <class Op>
struct Differentiated {
  using type = Op;
};
template <class Op>
struct Differentiated<UserOperation<Op>> {
  using type = Op;
};

/// `where(p, x, 0)` at the top of a rule.
template <class Rule>
constexpr bool is_mask(const Rule& /*rule*/) {
  return false;
}
template <class P, class X>
constexpr bool is_mask(const Node<op::Where, P, X, Literal>& rule) {
  return detail::item<op::Where::if_false>(rule.children).value == 0;
}

template <class Rule>
constexpr bool is_zero([[maybe_unused]] const Rule& rule) {
  if constexpr (std::is_arithmetic_v<Rule>)
    return rule == 0;
  else
    return false;
}

/// Sums what reaches each `arg<K>`, when `cotangent` arrives at the root of a tree.
template <int K>
struct PullBack {
  template <class Leaf, class Dy>
  static constexpr auto through(const Leaf& /*leaf*/, [[maybe_unused]] const Dy& cotangent) {
    if constexpr (std::same_as<Leaf, Operand<K>>)
      return cotangent;
    else
      return Nought{};
  }

  template <class Tag, class... Children, class Dy>
  static constexpr auto through([[maybe_unused]] const Node<Tag, Children...>& at,
                                [[maybe_unused]] const Dy& cotangent) {
    using Op = typename Differentiated<Tag>::type;
    if constexpr (!(mentions<Children, Operand<K>> || ...) || PassesNothingBack<Op>) {
      return Nought{};
    } else if constexpr (!HasRuleOfLength<Op, sizeof...(Children)>) {
      static_assert(PassesNothingBack<Op>,
                    "loopgrad: derivative needs a Gradient with a rule for this operation, of one tree an operand");
      return Nought{};
    } else {
      return from_operand<Op, sizeof...(Children) - 1>(at, cotangent);
    }
  }

 private:
  /// The sum over the operands up to `Position`.
  template <class Op, int Position, class At, class Dy>
  static constexpr auto from_operand(const At& at, const Dy& cotangent) {
    if constexpr (Position == 0)
      return through_operand<Op, 0>(at, cotangent);
    else
      return symbolic::added(from_operand<Op, Position - 1>(at, cotangent),
                             through_operand<Op, Position>(at, cotangent));
  }

  template <class Op, int Position, class At, class Dy>
  static constexpr auto through_operand(const At& at, [[maybe_unused]] const Dy& cotangent) {
    constexpr const auto& rule = rule_tree<Op, Position>;
    [[maybe_unused]] const auto& operand = detail::item<Position>(at.children);
    if constexpr (!mentions<std::remove_cvref_t<decltype(operand)>, Operand<K>> || symbolic::is_zero(rule)) {
      return Nought{};
    } else if constexpr (symbolic::is_mask(rule)) {
      // The mask goes round all that is below it, so that it hides an infinity or a NaN from there too.
      const auto test = symbolic::substituted(detail::item<op::Where::test>(rule.children), at, cotangent);
      const auto slope =
          through(operand, symbolic::substituted(detail::item<op::Where::if_true>(rule.children), at, cotangent));
      if constexpr (std::same_as<decltype(slope), const Nought>)
        return slope;
      else
        return symbolic::node(op::Where{}, test, slope, Nought{});
    } else {
      return through(operand, symbolic::substituted(rule, at, cotangent));
    }
  }
};

}  // namespace detail::symbolic

/// The derivative of a tree with respect to `arg<K>`, as another tree.
template <int K = 0, detail::RuleTree Tree>
constexpr auto derivative(const Tree& tree) {
  return detail::symbolic::as_tree(detail::symbolic::PullBack<K>::through(tree, detail::symbolic::One<1>{}));
}

}  // namespace loopgrad
