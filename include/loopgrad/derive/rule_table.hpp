// How the sweeps reach each operation's `Gradient`.
#pragma once

#include <concepts>
#include <loopgrad/ir/elementwise.hpp>
#include <loopgrad/ir/graph.hpp>
#include <loopgrad/tree/rule.hpp>

namespace loopgrad::detail {

class Reverse;
class Forward;

struct Rule {
  enum class Form : unsigned char { none, elementwise, structural };

  Form form;
  Partial partial;
  void (*reverse)(Reverse&, Id node);
  Id (*forward)(Forward&, Id node, int direction);
};

template <class Tree>
inline constexpr bool is_predicate = false;
template <class Op, class... Children>
  requires((Op::traits & trait::predicate) != 0U)
inline constexpr bool is_predicate<Node<Op, Children...>> = true;

/// Builds the nodes of a rule's tree. `Context` says what to do with a user's operation.
template <class Context>
struct RuleBuilder {
  Graph& g;
  const RuleInputs& in;

  constexpr Id operator()(Cotangent /*leaf*/) const { return in.cotangent; }
  constexpr Id operator()(Output /*leaf*/) const { return in.output; }
  constexpr Id operator()(Literal leaf) const { return g.number(in.type, leaf.value); }
  constexpr Id operator()(double number) const { return g.number(in.type, number); }

  template <int Position>
  constexpr Id operator()(Operand<Position> /*leaf*/) const {
    return in.operands[Position];
  }

  template <class Op, std::size_t... Is, class... Children>
  constexpr Id build(const ItemsAt<std::index_sequence<Is...>, Children...>& children) const {
    constexpr bool logical = std::same_as<Op, op::And> || std::same_as<Op, op::Or> || std::same_as<Op, op::Not>;
    const Id operands[3] = {operand<(logical || (std::same_as<Op, op::Where> && Is == 0))>(
        static_cast<const Item<Is, Children>&>(children).value)...};
    if constexpr (requires { Op::traits; }) {
      return elementwise(g, code<Op>, (Op::traits & trait::predicate) != 0U ? Type::boolean : in.type, operands[0],
                         operands[1], operands[2]);
    } else {
      return Context::template apply<sizeof...(Children)>(Op{}, g, operands);
    }
  }

  template <class Op, class... Children>
  constexpr Id operator()(const Node<Op, Children...>& node) const {
    return build<Op>(node.children);
  }

  /// `where(p, x, 0)` at the top of a rule is a mask, which keeps what it hides from poisoning earlier operations.
  template <class Tree>
  constexpr Term term(const Tree& tree) const {
    return {(*this)(tree), 0};
  }
  template <class P, class A, class B>
  constexpr Term term(const Node<op::Where, P, A, B>& tree) const {
    if constexpr (std::same_as<B, Literal>) {
      if (item<2>(tree.children).value == 0)
        return {(*this)(item<1>(tree.children)), operand<true>(item<0>(tree.children))};
    }
    return {(*this)(tree), 0};
  }

 private:
  template <bool AsTruth, class Tree>
  constexpr Id operand(const Tree& tree) const {
    if constexpr (AsTruth == is_predicate<Tree>) {
      return (*this)(tree);
    } else {
      return convert(g, (*this)(tree), AsTruth ? Type::boolean : in.type);
    }
  }
};

template <class Op, class Context = void>
constexpr Term partial_from_rule(Graph& g, const RuleInputs& in, int position) {
  constexpr auto& rule = Gradient<Op>::rule;
  constexpr std::size_t count = decltype(hana::length(rule))::value;
  return position == 0   ? RuleBuilder<Context>{g, in}.term(hana::at_c<0>(rule))
         : position == 1 ? RuleBuilder<Context>{g, in}.term(hana::at_c<(count > 1 ? 1 : 0)>(rule))
                         : RuleBuilder<Context>{g, in}.term(hana::at_c<count - 1>(rule));
}

template <class Op>
constexpr Rule rule_for() {
  if constexpr (requires { Gradient<Op>::partial; }) {
    return {Rule::Form::elementwise, Gradient<Op>::partial, nullptr, nullptr};
  } else if constexpr (requires { Gradient<Op>::rule; }) {
    return {Rule::Form::elementwise, partial_from_rule<Op>, nullptr, nullptr};
  } else if constexpr (requires { Gradient<Op>::reverse; }) {
    return {Rule::Form::structural, nullptr, Gradient<Op>::reverse, Gradient<Op>::forward};
  } else {
    if constexpr ((Op::traits & (trait::elementwise | trait::predicate | trait::throws | trait::planned)) ==
                  trait::elementwise)
      static_assert(std::derived_from<Gradient<Op>, NoGradient>, "loopgrad: an elementwise operation needs a Gradient");
    return {Rule::Form::none, nullptr, nullptr, nullptr};
  }
}

/// Instantiate it only once every `Gradient` has been declared.
template <class List>
struct RuleTable;
template <class... Ops>
struct RuleTable<hana::experimental::types<Ops...>> {
  Rule rules[sizeof...(Ops)] = {rule_for<Ops>()...};
};

}  // namespace loopgrad::detail
