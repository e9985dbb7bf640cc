// Traces a tree: its arguments go in for `arg<k>`, and each node records its operation.
#pragma once

#include <loopgrad/ops/apply.hpp>
#include <loopgrad/ops/logic.hpp>
#include <loopgrad/ops/require.hpp>
#include <loopgrad/tree/rule_operators.hpp>
#include <tuple>

namespace loopgrad::detail {

struct TracedLiteral {
  Expr<double> value;
  Expr<bool> is_integer;
};

/// Whether `Op` keeps integers as they are. Any other operation makes them floating.
template <class Op>
inline constexpr bool works_on_integers = [] {
  constexpr auto is_among = []<class... Ops>(Types<Ops...>) { return (std::same_as<Op, Ops> || ...); };
  return is_among(Types<op::Add, op::Sub, op::Mul, op::Div, op::Mod, op::Neg, op::Square, op::Abs, op::Sign, op::Floor,
                        op::Ceil, op::Round, op::Trunc, op::Relu, op::Clamp, op::Max, op::Min, op::Where>{});
}();

/// The floating type of these operands, or `Otherwise` if they have none.
template <class Otherwise, class... Vs>
using FloatingOr =
    std::conditional_t<std::is_floating_point_v<typename Common<Vs...>::type>, typename Common<Vs...>::type, Otherwise>;

/// A `V` as an operand. What is none gives way to any other, as `false` does.
template <class V, bool Counts = true>
using OperandOrNone = std::conditional_t<Counts && Traceable<V>, V, bool>;

template <class T>
constexpr Expr<T> literal_as(const Literal& literal) {
  if constexpr (std::is_floating_point_v<T>) {
    return literal.traced != nullptr ? loopgrad::cast<T>(literal.traced->value) : Expr<T>(literal.value);
  } else {
    if (literal.traced == nullptr && literal.is_integer && std::in_range<T>(static_cast<Int>(literal.value)))
      return static_cast<T>(literal.value);
    const TracedLiteral given =
        literal.traced != nullptr ? *literal.traced : TracedLiteral{literal.value, literal.is_integer};
    const Expr<T> integer = loopgrad::cast<T>(given.value);
    return loopgrad::require(given.is_integer && loopgrad::cast<double>(integer) == given.value,
                             "a tree computes in integers when all its arguments are, and its literal {} is not of "
                             "their type; pass a floating argument",
                             integer, given.value);
  }
}

template <class Tree, class... Args>
class TreeValue {
 public:
  constexpr explicit TreeValue(const Args&... args) : args_(args...) {}

  constexpr auto of(const Tree& tree) const {
    if constexpr (std::same_as<Tree, Literal>)
      return literal_as<RealFor<Real>>(tree);
    else
      return detail::lift(operand(tree));
  }

 private:
  template <std::size_t... Is>
  static auto real_type(std::index_sequence<Is...>)
      -> FloatingOr<FloatingOr<void, OperandOrNone<Args>...>, OperandOrNone<Args, mentions<Tree, Operand<Is>>>...>;

  /// What literals and quotients are, unless their neighbours say; `void` if no argument is floating.
  using Real = decltype(real_type(std::index_sequence_for<Args...>{}));

  static constexpr Site site{"tree", nullptr, 0};

  static constexpr Literal operand(const Literal& literal) { return literal; }

  template <int Position>
  constexpr auto operand(Operand<Position> /*leaf*/) const {
    return std::get<Position>(args_);
  }

  template <class Op, class... Children>
  constexpr auto operand(const Node<Op, Children...>& node) const {
    return detail::unpack_children(node, [this](const Children&... child) {
      // Braces order the calls.
      const std::tuple<decltype(this->operand(child))...> operands{this->operand(child)...};
      return detail::unpack_group(operands, [](const auto&... value) { return with_literals(Op{}, value...); });
    });
  }

  template <class T, class V>
  static constexpr auto typed(const V& value) {
    if constexpr (std::same_as<V, Literal>)
      return literal_as<T>(value);
    else
      return value;
  }

  /// The type of the literals among these operands of `Op`.
  template <class Op, class... Vs>
  using LiteralType =
      FloatingOr<std::conditional_t<std::is_void_v<Real> && works_on_integers<Op>,
                                    NumberFor<typename Common<OperandOrNone<Vs>...>::type>, RealFor<Real>>,
                 OperandOrNone<Vs, !is_literal<Vs>>...>;

  template <class Op, class... Vs>
  static constexpr auto with_literals(Op tag, const Vs&... values) {
    return record(tag, typed<LiteralType<Op, Vs...>>(values)...);
  }

  template <class P, class A, class B>
  static constexpr auto with_literals(op::Where /*tag*/, const P& p, const A& a, const B& b) {
    using T = LiteralType<op::Where, A, B>;
    return loopgrad::where(typed<double>(p), typed<T>(a), typed<T>(b), {});
  }

  template <class Op, class... Vs>
  static constexpr auto record(UserOperation<Op> /*tag*/, const Vs&... values) {
    return detail::record_apply<Op>({}, values...);
  }

  template <BuiltIn Op, class First, class... Rest>
  static constexpr auto record(Op /*tag*/, const First& first, const Rest&... rest) {
    // A derivative drops its ones, so `x * i / j` gives `i / j`, which must not round.
    if constexpr (std::same_as<Op, op::Div> && !std::is_void_v<Real> &&
                  std::is_void_v<FloatingOr<void, First, Rest...>>)
      return detail::map_elements<Op, Domain::real>(site, loopgrad::cast<Real>(first), rest...);
    else if constexpr (takes_truth<Op, 0>)
      return detail::map_elements<Op, Domain::truth>(site, first, rest...);
    else if constexpr (std::same_as<Op, op::Max> || std::same_as<Op, op::Min> ||
                       (HasTrait<Op, trait::predicate> && sizeof...(Rest) > 0))
      return detail::map_elements<Op, Domain::any>(site, first, rest...);
    else
      return detail::map_elements<Op, works_on_integers<Op> ? Domain::number : Domain::real>(site, first, rest...);
  }

  std::tuple<const Args&...> args_;
};

}  // namespace loopgrad::detail
