// How both modes reach each operation's `Gradient`.
#pragma once

#include <concepts>
#include <loopgrad/derive/rule_trees.hpp>
#include <utility>

namespace loopgrad {

/// Comparisons and checks give no floating value.
template <detail::HasTrait<detail::trait::predicate> Op>
struct Gradient<Op> : NoGradient {};
template <class Op>
  requires detail::HasTrait<Op, detail::trait::throws> && detail::HasTrait<Op, detail::trait::elementwise>
struct Gradient<Op> : NoGradient {};

// Leaves.
template <>
struct Gradient<op::Constant> : NoGradient {};
template <>
struct Gradient<op::Table> : NoGradient {};
template <>
struct Gradient<op::Input> : NoGradient {};
template <>
struct Gradient<op::Zeros> : NoGradient {};
template <>
struct Gradient<op::Iota> : NoGradient {};

namespace detail {

class Reverse;
class Forward;

/// A base for the `Gradient` of a node that both modes see through.
struct SeenThrough {};

/// A row of the table. A `Gradient` takes one of these forms:
///   elementwise  `rule`, a tuple with a tree for each operand; or `trees`, which returns that; or
///                `partial<Position>(g, inputs)`, which builds one
///   structural   `reverse(r, node)` and `forward(f, node, direction)`; a call's `forward` also takes which result
///   none         it derives from `NoGradient`
struct Rule {
  enum class Form : unsigned char { none, seen_through, unloaded, elementwise, structural };

  Form form;
  Partial partials[3];
  void (*reverse)(Reverse&, NodeId node);
  NodeId (*forward)(Forward&, NodeId node, int direction);
  NodeId (*forward_of_result)(Forward&, NodeId call, int position, int direction);
};

template <class Op>
concept HasGradient = sizeof(Gradient<Op>) != 0;

template <class Op>
concept PassesNothingBack = HasGradient<Op> && std::derived_from<Gradient<Op>, NoGradient>;

template <class Op, int Position>
constexpr Partial partial_for() {
  if constexpr (Position >= Op::operand_count) {
    return nullptr;
  } else if constexpr (requires { Gradient<Op>::template partial<Position>; }) {
    return Gradient<Op>::template partial<Position>;
  } else {
    static_assert(rule_length<Op> == Op::operand_count,
                  "loopgrad: a Gradient's rule needs one tree for each operand of its operation");
    return partial_from_rule<Op, Position>;
  }
}

/// The compiler prints `Op` with the error.
template <class Op>
constexpr Rule rule_for() {
  if constexpr (HasTrait<Op, trait::planned> || PassesNothingBack<Op>) {
    return {};
  } else if constexpr (!HasGradient<Op>) {
    static_assert(HasGradient<Op>,
                  "loopgrad: every built-in operation needs a Gradient; derive it from NoGradient if it has none");
    return {};
  } else if constexpr (std::derived_from<Gradient<Op>, SeenThrough>) {
    return {Rule::Form::seen_through, {}, nullptr, nullptr, nullptr};
  } else if constexpr (HasTrait<Op, trait::elementwise>) {
    return {Rule::Form::elementwise,
            {partial_for<Op, 0>(), partial_for<Op, 1>(), partial_for<Op, 2>()},
            nullptr,
            nullptr,
            nullptr};
  } else if constexpr (HasTrait<Op, trait::call>) {
    return {Rule::Form::structural, {}, Gradient<Op>::reverse, nullptr, Gradient<Op>::forward};
  } else {
    return {Rule::Form::structural, {}, Gradient<Op>::reverse, Gradient<Op>::forward, nullptr};
  }
}

/// Stands for a rule that is `on_demand` until it is loaded. It is not `constexpr`, so the compiler stops at a call.
[[noreturn]] inline Term loopgrad_made_an_operation_without_loading_its_rule(Builder& /*g*/, const RuleInputs& /*in*/) {
  raise<Error>({"derivative", nullptr, 0}, "an operation was made without load_rule");
}

inline constexpr Partial unloaded = loopgrad_made_an_operation_without_loading_its_rule;

template <class Op>
constexpr Rule first_rule_for() {
  if constexpr (HasTrait<Op, trait::on_demand> && HasGradient<Op>)
    return {Rule::Form::unloaded, {unloaded, unloaded, unloaded}, nullptr, nullptr, nullptr};
  else
    return rule_for<Op>();
}

template <class Op>
constexpr void load_rule(Builder& g) {
  if (Rule& rule = g.derivation.rules[code<Op>]; rule.form == Rule::Form::unloaded) rule = rule_for<Op>();
}

using GraphOpcodes = std::make_integer_sequence<int, graph_operation_count>;

/// Instantiate it only once every `Gradient` has been declared.
template <class Opcodes>
struct RuleTable;

template <int... Codes>
struct RuleTable<std::integer_sequence<int, Codes...>> {
  Rule rules[sizeof...(Codes)] = {first_rule_for<OperationAt<Codes>>()...};
};

}  // namespace detail

template <>
struct Gradient<op::List> : detail::SeenThrough {};
template <>
struct Gradient<op::Identity> : detail::SeenThrough {};

}  // namespace loopgrad
