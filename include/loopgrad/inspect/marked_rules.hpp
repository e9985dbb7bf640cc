// The derivative rules, wrapped so that they mark what they build. The marks ride in a node's `site`, which every copy
// of the node keeps. Only `check_finite` derives with these, so no other program pays for them.
#pragma once

#include <loopgrad/derive/forward.hpp>
#include <loopgrad/derive/reverse.hpp>
#include <loopgrad/inspect/interpreter/script.hpp>

namespace loopgrad::detail {

namespace site_mark {
inline constexpr int in_derivative = interpreter::entry_bits + 1;
inline constexpr int backward = in_derivative << 1;  // a loop whose first trip undoes the last of the user's
inline constexpr int internal = in_derivative << 2;  // a loop that undoes one which the user did not write
}  // namespace site_mark

/// Whether a region of this kind can be a loop that the user wrote.
constexpr bool is_users_kind(RegionKind kind) { return kind == RegionKind::loop || kind == RegionKind::fixed_point; }

/// Marks all that `build` makes. The mark stays on, for the sums that its result goes into.
template <class Build>
constexpr auto as_derivative(Builder& g, Build build) {
  const int first = g.nodes.size;
  const auto result = build();
  for (int k = first; k < g.nodes.size; ++k) g.nodes.items[k].site |= site_mark::in_derivative;
  g.site |= site_mark::in_derivative;
  return result;
}

template <class Op>
struct MarkedRule {
  /// These run the user's own operations again, among those of the derivative.
  static constexpr bool repeats_values = std::same_as<Op, op::While> || std::same_as<Op, op::Cond>;

  template <int Position>
  static constexpr Term partial(Builder& g, const RuleInputs& in) {
    return as_derivative(g, [&] { return rule_for<Op>().partials[Position](g, in); });
  }

  static constexpr void reverse(Reverse& r, NodeId node) {
    const auto build = [&] {
      rule_for<Op>().reverse(r, node);
      return node;
    };
    if constexpr (repeats_values) {
      r.g.site = (r.g.site ^ site_mark::backward) | site_mark::in_derivative;
      if (!is_users_kind(kind_of_loop(r.g, node))) r.g.site |= site_mark::internal;
      build();
    } else {
      r.g.site &= ~site_mark::backward;
      as_derivative(r.g, build);
    }
  }

  static constexpr NodeId forward(Forward& f, NodeId node, int direction) {
    const auto build = [&] { return rule_for<Op>().forward(f, node, direction); };
    return HasTrait<Op, trait::construct> ? build() : as_derivative(f.g, build);
  }

  static constexpr NodeId forward_of_result(Forward& f, NodeId call, int position, int direction) {
    return as_derivative(f.g, [&] { return rule_for<Op>().forward_of_result(f, call, position, direction); });
  }

  static constexpr Rule rule() {
    Rule marked = rule_for<Op>();
    if constexpr (HasTrait<Op, trait::elementwise>) {
      marked.partials[0] = partial<0>;
      marked.partials[1] = partial<1>;
      marked.partials[2] = partial<2>;
    } else {
      marked.reverse = reverse;
      marked.forward = forward;
      marked.forward_of_result = forward_of_result;
    }
    return marked;
  }
};

/// Stands for `Opcodes` where a table of rules is chosen.
template <class Opcodes>
struct Marked {};

template <int... Codes>
struct RuleTable<Marked<std::integer_sequence<int, Codes...>>> {
  Rule rules[sizeof...(Codes)] = {MarkedRule<OperationAt<Codes>>::rule()...};
};

}  // namespace loopgrad::detail
