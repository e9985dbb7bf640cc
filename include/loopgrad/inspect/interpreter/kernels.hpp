// Each operation's `Kernel`, behind a function pointer that takes cells. Only those that a program uses are compiled.
#pragma once

#include <loopgrad/data/buffer.hpp>
#include <loopgrad/emit/values.hpp>
#include <loopgrad/inspect/interpreter/cells.hpp>
#include <loopgrad/ir/calls.hpp>
#include <loopgrad/runtime/array_ref.hpp>
#include <loopgrad/runtime/simd/walk.hpp>
#include <loopgrad/tree/rule.hpp>
#include <utility>

namespace loopgrad::detail::interpreter {

/// An operand of a call. Its kernel writes only to those that the call overwrites.
struct CallOperand {
  Cell* cells;
  Int rows;
  Int columns;
};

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

/// A tensor as a call's kernel takes it. With `IsResult`, the cells get what the kernel left.
template <class T, bool IsResult>
class ArrayArgument {
 public:
  explicit ArrayArgument(const CallOperand& operand) : operand_(operand) {
    T* const elements = buffer_.reserve(size());
    for (Int k = 0; k < size(); ++k) elements[k] = from_bits<T>(operand.cells[k].bits);
  }

  auto get() {
    return ArrayRef<std::conditional_t<IsResult, T, const T>, Int, Int>{buffer_.data(), operand_.rows,
                                                                        operand_.columns};
  }

  void finish() {
    for (Int k = 0; IsResult && k < size(); ++k) operand_.cells[k] = {to_bits(buffer_.data()[k])};
  }

 private:
  [[nodiscard]] Int size() const { return operand_.rows * operand_.columns; }

  CallOperand operand_;
  Buffer<T> buffer_;
};

/// `T` is a number's type, or the `Fixed` that stands for an integer constant.
template <class T>
struct ScalarArgument {
  CallOperand operand;

  [[nodiscard]] T get() const {
    if constexpr (std::is_arithmetic_v<T>)
      return from_bits<T>(operand.cells->bits);
    else
      return {};
  }

  void finish() const {}
};

template <class Op, class... Arguments>
void compute_call(const Site& site, const CallOperand* operands) {
  [&]<std::size_t... Is>(std::index_sequence<Is...>) {
    [&](Arguments&&... arguments) {
      Kernel<Op>::run(site, arguments.get()...);
      (arguments.finish(), ...);
    }(Arguments{operands[Is]}...);
  }(std::index_sequence_for<Arguments...>{});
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

  template <int Position>
  static constexpr auto argument() {
    constexpr Vertex operand = table.nodes[operand_of(table.view(), Id, Position)];
    constexpr bool is_result = Position < table.length_of(v.in[AnyCall::overwritten]);
    if constexpr (operand.shape != no_axes)
      return std::type_identity<ArrayArgument<ElementOf<operand.type>, is_result>>{};
    else if constexpr (operand.op == code<op::Constant> && !is_real(operand.type))
      return std::type_identity<ScalarArgument<Fixed<operand.attribute>>>{};
    else
      return std::type_identity<ScalarArgument<ElementOf<operand.type>>>{};
  }

  template <int... Positions>
  static constexpr NodeKernel call(std::integer_sequence<int, Positions...> /*operands*/) {
    return {nullptr, compute_call<OperationAt<v.op>, typename decltype(argument<Positions>())::type...>};
  }

 public:
  static constexpr NodeKernel kernel() {
    if constexpr ((v.traits & trait::elementwise) != 0U) {
      return elementwise(std::make_index_sequence < v.in[2] != no_node ? 3 : v.in[1] != no_node ? 2 : 1 > {});
    } else if constexpr (v.op == code<op::Print>) {
      // The compiled program has printed already.
      return {nullptr, [](const Site& /*site*/, const CallOperand* /*operands*/) {}};
    } else if constexpr ((v.traits & trait::call) != 0U) {
      constexpr int count = table.length_of(v.in[AnyCall::overwritten]) + table.length_of(v.in[AnyCall::read]);
      return call(std::make_integer_sequence<int, count>{});
    } else if constexpr (v.op == code<op::MatMul> || v.op == code<op::AddInto>) {
      return {add_element < T, v.op == code < op::MatMul >>, nullptr};
    } else {
      return {compute_element<OperationAt<combination(v)>, nullptr, T, T, T>, nullptr};
    }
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
