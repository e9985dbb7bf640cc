// `print`: shows a value each time that it is computed.
#pragma once

#include <cstdio>
#include <loopgrad/derive/rule_table.hpp>
#include <loopgrad/ops/require.hpp>
#include <loopgrad/runtime/array_ref.hpp>
#include <loopgrad/runtime/number_text.hpp>

namespace loopgrad {
namespace detail {

/// Equal nodes are made once, so this tells two prints of one value apart.
constexpr Int print_key(const LocatedText& label) {
  constexpr Int prime = 2'147'483'647;
  Int key = label.caller.line;
  for (const char* letter = label.text; *letter != '\0'; ++letter) key = ((key * 257) + *letter) % prime;
  return key;
}

/// The call is guarded as a check is, so that it runs in the forward pass whenever only a derivative is wanted.
constexpr NodeId expand_print(Replay& replay, const Entry& entry) {
  Builder& g = replay.g;
  const NodeId value = replay.operand(entry, 0);
  const NodeId token = new_result(g, Type::int64, Shape{}.add(g.one));
  const NodeId rank = g.integer(g.rank_of(value));
  const NodeId node = call<op::Print>(g, {token}, {value, rank, g.integer(replay.number(entry, 0))});
  IndexMap map = same_axes(g.rank_of(value));
  map.whole = g[value].shape != no_axes;
  map.guard = compute<op::CheckRequired>(g, row(g, result_of_call(g, node, op::Print::token), g.zero));
  const NodeId starts = map_operands(g, map);
  return g.make(code<op::Printed>, g[value].type, g[value].shape, value, starts, no_node, PackedMap::pack(map));
}

inline void print_text(const char* text) { static_cast<void>(std::fputs(text, stdout)); }

/// Prints "[a, b, c]", where `item(k)` prints one.
template <class Item>
void print_list(Int count, Item item) {
  print_text("[");
  for (Int k = 0; k < count; ++k) {
    print_text(k == 0 ? "" : ", ");
    item(k);
  }
  print_text("]");
}

template <class Value>
[[gnu::noinline]] void print_line(const char* label, Value value, [[maybe_unused]] Int rank) {
  print_text(label);
  print_text(": ");
  if constexpr (ArrayOperand<Value>) {
    const auto element = [&](Int row, Int column) { print_text(NumberText(value(row, column)).c_str()); };
    print_list(value.rows, [&](Int row) {
      if (rank == 1) return element(row, 0);
      print_list(value.columns, [&](Int column) { element(row, column); });
    });
  } else if constexpr (std::is_arithmetic_v<Value>) {
    print_text(NumberText(value).c_str());
  } else {
    print_text(NumberText(Value::value).c_str());
  }
  print_text("\n");
  static_cast<void>(std::fflush(stdout));
}

}  // namespace detail

/// `x`, which is written to standard output as "label: x" each time that it is computed. Derivatives pass through.
/// It takes `x` by its base class, so that a program's own `print` is the better match.
template <Element T, std::size_t... Extents>
[[nodiscard]] constexpr Expr<T, Extents...> print(const detail::LocatedText& label,
                                                  const detail::Operators<Expr<T, Extents...>>& x) {
  return detail::record_call<Expr<T, Extents...>>(detail::expand_print, label.caller.in(label.text),
                                                  {detail::print_key(label)},
                                                  static_cast<const Expr<T, Extents...>&>(x));
}

template <>
struct Gradient<op::Print> : NoGradient {};

template <>
struct Gradient<op::Printed> : detail::SeenThrough {};

template <>
struct Kernel<op::Print> {
  template <class Token, class Value, class Key>
  static constexpr void run(const detail::Site& site, Token /*token*/, Value value, detail::Int rank, Key /*key*/) {
    if (!std::is_constant_evaluated()) detail::print_line(site.operation, value, rank);
  }
};

}  // namespace loopgrad
