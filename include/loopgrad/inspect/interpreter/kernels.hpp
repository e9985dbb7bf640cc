// Each operation's `Kernel`, behind a function pointer that takes cells. Only those that a program uses are compiled.
#pragma once

#include <loopgrad/inspect/interpreter/call_arguments.hpp>
#include <loopgrad/ir/callee.hpp>
#include <loopgrad/ops/arithmetic.hpp>
#include <loopgrad/runtime/simd/walk.hpp>
#include <loopgrad/tree/rule.hpp>
#include <utility>

namespace loopgrad::detail::interpreter {

/// A call has the second, and any other node that computes has the first.
struct NodeKernel {
  Int (*element)(const Site& site, const Cell* operands);
  void (*call)(const Site& site, const CallOperand* operands);
};

/// `Leading` is a user's function, for `Apply`.
template <class Op, auto Leading, class Result, class... Operands>
Int compute_element([[maybe_unused]] const Site& site, const Cell* operands) {
  return [&]<std::size_t... Is>(std::index_sequence<Is...>) {
    const auto value = [&](auto... leading) {
      return to_bits(static_cast<Result>(Kernel<Op>::value(leading..., from_bits<Operands>(operands[Is].bits)...)));
    };
    if constexpr (std::same_as<Op, op::Apply>)
      return value(Leading);
    else if constexpr (HasTrait<Op, trait::typed>)
      return value(Result{});
    else if constexpr (HasTrait<Op, trait::throws>)
      return value(&site);
    else
      return value();
  }(std::index_sequence_for<Operands...>{});
}

/// Adds the second operand, or with `Multiplies` its product with the third, to the first. A sum of floats keeps the
/// digits of a double, as long ones do when they are compiled, but overflows as a float.
template <class T, bool Multiplies>
Int add_element(const Site& /*site*/, const Cell* operands) {
  using Sum = std::conditional_t<std::same_as<T, float>, double, T>;
  using Add = std::conditional_t<std::same_as<T, bool>, op::Max, op::Add>;
  Sum term = from_bits<Sum>(operands[1].bits);
  if constexpr (Multiplies) term = Kernel<op::Mul>::value(term, from_bits<Sum>(operands[2].bits));
  const Sum sum = Kernel<Add>::value(from_bits<Sum>(operands[0].bits), term);
  const Int rounded = to_bits(static_cast<T>(sum));
  return is_finite(type_of<T>, rounded) ? to_bits(sum) : rounded;
}

/// Chooses the kernel of node `Id` of `Program::table`.
template <class Program, NodeId Id>
class KernelChoice {
  static constexpr const auto& table = Program::table;
  static constexpr Vertex v = table.nodes[Id];
  using T = ElementOf<v.type>;

  static constexpr auto user_function() {
    if constexpr (v.op != code<op::Apply>)
      return nullptr;
    else if constexpr (v.type == Type::float32)
      return table.in_float[v.attribute];
    else
      return table.in_double[v.attribute];
  }

  template <std::size_t... Is>
  static constexpr NodeKernel elementwise(std::index_sequence<Is...> /*operands*/) {
    return {compute_element<OperationAt<v.op>, user_function(), T, ElementOf<table.nodes[v.in[Is]].type>...>, nullptr};
  }

  static constexpr int result_count() { return table.length_of(v.in[AnyCall::overwritten]); }

  template <int Position>
  static constexpr auto argument() {
    constexpr Vertex operand = table.nodes[operand_of(table.view(), Id, Position)];
    constexpr bool is_external = v.op == code<op::External>;
    using Stored = ElementOf<operand.type>;
    using Seen = std::conditional_t<(Position < result_count()), Stored, const Stored>;
    if constexpr (operand.shape != no_axes && is_external)
      return std::type_identity<TensorArgument<Seen, table.length_of(operand.shape)>>{};
    else if constexpr (operand.shape != no_axes)
      return std::type_identity<ArrayArgument<Seen>>{};
    else if constexpr (operand.op == code<op::Constant> && !is_real(operand.type) && !is_external)
      return std::type_identity<ScalarArgument<Fixed<operand.attribute>>>{};
    else
      return std::type_identity<ScalarArgument<Stored>>{};
  }

  template <int... Positions>
  static constexpr NodeKernel call(std::integer_sequence<int, Positions...> /*operands*/) {
    return {nullptr, compute_call<Kernel<OperationAt<v.op>>, std::integer_sequence<int, Positions...>,
                                  typename decltype(argument<Positions>())::type...>};
  }

  /// The recipe, which follows the results, is not passed on.
  template <int... Ks>
  static constexpr NodeKernel external(std::integer_sequence<int, Ks...> /*arguments*/) {
    constexpr int results = result_count();
    using Runner =
        WithoutSite<KindOfCallee<table.callees[table.words[recipe_of(table.view(), Id) + Recipe::function]]>>;
    return {nullptr, compute_call<Runner, std::integer_sequence<int, (Ks < results ? Ks : Ks + 1)...>,
                                  typename decltype(argument<(Ks < results ? Ks : Ks + 1)>())::type...>};
  }

  static constexpr NodeKernel any_call() {
    constexpr int count = result_count() + table.length_of(v.in[AnyCall::read]);
    if constexpr (v.op == code<op::Print>)
      return {nullptr, skip_call};  // the compiled program has printed already
    else if constexpr (v.op == code<op::Unit>)
      return {nullptr, refuse_unit};
    else if constexpr (v.op == code<op::External>)
      return external(std::make_integer_sequence<int, count - 1>{});
    else
      return call(std::make_integer_sequence<int, count>{});
  }

 public:
  static constexpr NodeKernel kernel() {
    constexpr std::size_t operand_count = v.in[2] != no_node ? 3 : v.in[1] != no_node ? 2 : 1;
    constexpr bool is_product = v.op == code<op::MatMul>;
    if constexpr ((v.traits & trait::elementwise) != 0U)
      return elementwise(std::make_index_sequence<operand_count>{});
    else if constexpr ((v.traits & trait::call) != 0U)
      return any_call();
    else if constexpr (is_product || v.op == code<op::AddInto>)
      return {add_element<T, is_product>, nullptr};
    else
      return {compute_element<OperationAt<combination(v)>, nullptr, T, T, T>, nullptr};
  }
};

/// Whether `KernelChoice` has anything for the node.
constexpr bool has_kernel(const Vertex& v) {
  return (v.traits & (trait::elementwise | trait::call)) != 0U || v.op == code<op::MatMul> ||
         ((v.traits & trait::update) != 0U && combination(v) != code<op::Write>);
}

/// Whether two nodes that have kernels have the same.
constexpr bool share_kernel(const Graph& g, const Vertex& a, const Vertex& b) {
  if (a.op != b.op || a.type != b.type || (a.traits & trait::call) != 0U) return false;
  return g[a.in[0]].type == g[b.in[0]].type && g[a.in[1]].type == g[b.in[1]].type &&
         g[a.in[2]].type == g[b.in[2]].type && (a.op != code<op::Apply> || a.attribute == b.attribute);
}

}  // namespace loopgrad::detail::interpreter
