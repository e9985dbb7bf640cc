// Builds the nodes that the typed trees of an elementwise rule stand for.
#pragma once

#include <loopgrad/ir/elementwise.hpp>
#include <loopgrad/trace/map_elements.hpp>
#include <loopgrad/tree/rule.hpp>

namespace loopgrad::detail {

/// What the leaves of a rule stand for.
struct RuleInputs {
  NodeId operands[3];
  NodeId output;
  NodeId cotangent;  // or the operand's tangent
  Int attribute;
  Type type;
  bool is_forward;
};

template <class Tree>
inline constexpr bool is_predicate = false;
template <HasTrait<trait::predicate> Op, class... Children>
inline constexpr bool is_predicate<Node<Op, Children...>> = true;

/// Whether operand `Position` of `Op` is a bool.
template <class Op, std::size_t Position>
inline constexpr bool takes_truth =
    std::same_as<Op, op::And> || std::same_as<Op, op::Or> || std::same_as<Op, op::Not> ||
    (std::same_as<Op, op::Where> && Position == op::Where::test);

/// `Context` says what to do with a user's operation.
template <class Context>
struct RuleBuilder {
  static constexpr NodeId build(Builder& /*g*/, const RuleInputs& in, Cotangent /*leaf*/) { return in.cotangent; }
  static constexpr NodeId build(Builder& /*g*/, const RuleInputs& in, Output /*leaf*/) { return in.output; }
  static constexpr NodeId build(Builder& g, const RuleInputs& in, Literal leaf) {
    return g.number(in.type, leaf.value);
  }

  template <int Position>
  static constexpr NodeId build(Builder& /*g*/, const RuleInputs& in, Operand<Position> /*leaf*/) {
    return in.operands[Position];
  }

  template <class Op, class... Children>
  static constexpr NodeId build(Builder& g, const RuleInputs& in, const Node<Op, Children...>& node) {
    return build_node<Op>(g, in, node.children);
  }

  template <class Op, std::size_t... Is, class... Children>
  static constexpr NodeId build_node(Builder& g, const RuleInputs& in,
                                     const ItemsAt<std::index_sequence<Is...>, Children...>& children) {
    NodeId operands[3] = {build(g, in, static_cast<const Item<Is, Children>&>(children).value)...};
    if constexpr (((takes_truth<Op, Is> != is_predicate<Children>) || ...))
      ((operands[Is] = convert(g, operands[Is], takes_truth<Op, Is> ? Type::boolean : in.type)), ...);
    if constexpr (HasTrait<Op, trait::on_demand>) load_rule<Op>(g);
    if constexpr (BuiltIn<Op>)
      return elementwise(g, code<Op>, HasTrait<Op, trait::predicate> ? Type::boolean : in.type, operands[0],
                         operands[1], operands[2]);
    else
      return Context::template apply<sizeof...(Children)>(Op{}, g, operands);
  }

  /// `where(p, x, 0)` at the top of a rule is a mask, which keeps what it hides from poisoning earlier operations.
  template <class P, class A>
  static constexpr Term term(Builder& g, const RuleInputs& in, const Node<op::Where, P, A, Literal>& tree) {
    if (item<op::Where::if_false>(tree.children).value != 0) return {build(g, in, tree), no_node};
    const NodeId value = build(g, in, item<op::Where::if_true>(tree.children));
    return {value, convert(g, build(g, in, item<op::Where::test>(tree.children)), Type::boolean)};
  }

  template <class Tree>
  static constexpr Term term(Builder& g, const RuleInputs& in, const Tree& tree) {
    return {build(g, in, tree), no_node};
  }
};

/// A built-in operation may state its rule as `trees(operands..., out, d_out)`, so that the compiler builds them only
/// in a program that needs them.
template <class Op>
concept HasLateRule = BuiltIn<Op> && !requires { Gradient<Op>::rule; };

template <class Op, int... Positions>
constexpr auto late_rule(std::integer_sequence<int, Positions...> /*operands*/) {
  return Gradient<Op>::trees(arg<Positions>..., result, dy);
}

template <class Op>
inline constexpr const auto& rule_of = Gradient<Op>::rule;
template <HasLateRule Op>
inline constexpr auto rule_of<Op> = late_rule<Op>(std::make_integer_sequence<int, Op::operand_count>{});

template <class Op>
inline constexpr int rule_length = static_cast<int>(decltype(hana::length(rule_of<Op>))::value);

template <class Op, int Length>
concept HasRuleOfLength = (HasLateRule<Op> || requires { Gradient<Op>::rule; }) && rule_length<Op> == Length;

/// The tree for one operand of `Op`.
template <class Op, int Position>
inline constexpr auto rule_tree = hana::at_c<Position>(rule_of<Op>);

template <class Op, int Position, class Context = void>
constexpr Term partial_from_rule(Builder& g, const RuleInputs& in) {
  return RuleBuilder<Context>::term(g, in, rule_tree<Op, Position>);
}

}  // namespace loopgrad::detail
