// What an `External` or a `Unit` call runs. The first operand that it reads is a constant: where its recipe starts in
// `Graph::words`. A recipe is the callee's index in `Graph::functions`, a `Half`, a `Batching` or 0, and the
// derivatives to take of it. Every result is a tensor, so a scalar comes back as one of one element.
#pragma once

#include <cstdint>
#include <loopgrad/ir/calls.hpp>
#include <loopgrad/ir/views.hpp>
#include <type_traits>

namespace loopgrad::detail {

/// A type and a shape that both sides of a call understand. An extent below 0 is -1 less the place of a 64-bit integer
/// among the scalar operands of that type.
struct Form {
  Type type;
  int rank;
  Int extents[max_rank];
};

/// Sets of a unit's results, in which result `k` has the bit `k % 64`.
using ResultSet = std::uint64_t;

constexpr ResultSet only_result(int position) { return ResultSet{1} << (static_cast<unsigned>(position) % 64U); }

/// The results whose gradients arrive at a value.
struct Reach {
  ResultSet at_all;
  ResultSet ungated;   // on a way with no `where` on a scalar test
  ResultSet unmasked;  // with no mask left
};

/// How a function can be differentiated in forward mode; each allows less than those before it.
enum class ForwardMode : unsigned char { any, by_forward_rules, none };

/// It shares the table of `apply`'s operations, which every pass hands on. Only a unit has any of these members.
struct Callee : UserFunction {
  const Form* arguments;  // each is an operand, and its run-time extents are the next ones
  const Form* results;
  const Reach* reaches;  // by operand
  int argument_count;
  int operand_count;
  int result_count;
  bool has_masks;
  ForwardMode forward_mode;
};

// A graph holds a callee's address, and the plan needs its type. `CalleeName` declares the function that leads from one
// to the other, and `NamedCallee` defines it. A pointer to code would do, but g++ would then emit that code.
#pragma GCC diagnostic push
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wnon-template-friend"
#endif
template <const Callee* Address>
struct CalleeName {
  friend constexpr auto kind_of_callee(CalleeName /*name*/);
};
#pragma GCC diagnostic pop

template <class Kind, const Callee* Address>
struct NamedCallee {
  static constexpr const Callee* address = Address;

  friend constexpr auto kind_of_callee(CalleeName<Address> /*name*/) { return std::type_identity<Kind>{}; }
};

template <const Callee* Address>
using KindOfCallee = typename decltype(kind_of_callee(CalleeName<Address>{}))::type;

/// A derivative of a unit runs in two halves: all that its own operands decide, and the rest.
enum Half : Int { both_halves, early_half, late_half };

/// One derivative in a recipe: its mode, two counts, whether it is a Jacobian's, and a role for each operand and result
/// of what is differentiated. Forward, it takes further operands for the tangents, and gives those of the results. In
/// reverse, it takes the results' gradients, and gives those of the operands. A mask follows its gradient.
struct DerivativeStep {
  enum Mode : Int { forward, reverse };
  enum Role : Int { unused, used, with_mask, with_gate };

  static constexpr int header = 4;

  const Int* words;

  [[nodiscard]] constexpr bool is_forward() const { return words[0] == forward; }
  [[nodiscard]] constexpr int operand_count() const { return static_cast<int>(words[1]); }
  [[nodiscard]] constexpr int result_count() const { return static_cast<int>(words[2]); }
  [[nodiscard]] constexpr bool has_structural_zeros() const { return words[3] != 0; }
  [[nodiscard]] constexpr int length() const { return header + operand_count() + result_count(); }
  [[nodiscard]] constexpr Int of_operand(int k) const { return words[header + k]; }
  [[nodiscard]] constexpr Int of_result(int k) const { return words[header + operand_count() + k]; }
};

/// The positions in a recipe. The word before it is its length.
struct Recipe {
  enum { function, half, batching, steps };
};

constexpr bool has_callee(const Vertex& v) { return v.op == code<op::Unit> || v.op == code<op::External>; }

template <template <class, class> class Array>
constexpr int recipe_of(const GraphIn<Array>& g, NodeId call) {
  return static_cast<int>(g[g.head(g[call].in[AnyCall::read])].attribute);
}

constexpr int recipe_length(const Graph& g, int recipe) { return static_cast<int>(g.words[recipe - 1]); }

constexpr bool is_derivative(const Graph& g, int recipe) { return recipe_length(g, recipe) > Recipe::steps; }

constexpr const Callee& callee_of(const Graph& g, int recipe) {
  return static_cast<const Callee&>(*g.functions[static_cast<int>(g.words[recipe + Recipe::function])]);
}

constexpr Nodes operands_for_callee(const Graph& g, NodeId call) {
  return g.elements(g.tail(g[call].in[AnyCall::read]));
}

constexpr Table<Int> copy_of_recipe(const Graph& g, int recipe) {
  Table<Int> words;
  words.append(g.words.items + recipe, recipe_length(g, recipe));
  return words;
}

/// Finds or adds a recipe. From `at_least` to `end`, one that is found may have greater words than those `wanted`.
constexpr int recipe_for(Builder& g, const Table<Int>& wanted, int at_least = 0, int end = 0) {
  for (int start = 1; start < g.words.size; start += recipe_length(g, start) + 1) {
    if (g.words.items[start - 1] != wanted.size) continue;
    const Int* const known = g.words.items + start;
    int k = 0;
    while (k < wanted.size && (known[k] == wanted.items[k] || (k >= at_least && k < end && known[k] > wanted.items[k] &&
                                                               known[k] <= DerivativeStep::with_mask)))
      ++k;
    if (k == wanted.size) return start;
  }
  const int start = g.words.push(wanted.size) + 1;
  g.words.append(wanted.items, wanted.size);
  return start;
}

/// The recipe for the callee itself.
constexpr int recipe_for(Builder& g, const Callee* callee) {
  const UserFunction* const function = &static_cast<const UserFunction&>(*callee);
  int index = 0;
  while (index < g.functions.size && !same_pointer(g.functions.items[index], function)) ++index;
  if (index == g.functions.size) g.functions.push(function);
  Table<Int> words;
  words.push(index);
  words.push(both_halves);
  words.push(0);
  return recipe_for(g, words);
}

/// What to overwrite for a result of this type and shape.
constexpr NodeId blank_result(Builder& g, Type type, NodeId shape) {
  return broadcast(g, g.constant(type, 0), shape == no_axes ? g.list({g.one}) : shape);
}

constexpr NodeId call_callee(Builder& g, Opcode operation, int recipe, const Nodes& blanks, const Nodes& operands) {
  const NodeId overwritten = g.list(blanks);
  const NodeId rest = g.list(operands);
  return make_call(g, operation, overwritten, g.prepend(g.integer(recipe), rest), no_node);
}

/// The operands that a `Form` can name.
constexpr Nodes integers_among(const Graph& g, const Nodes& operands) {
  Nodes found;
  for (const NodeId operand : operands)
    if (g[operand].type == Type::int64 && g[operand].shape == no_axes) found.push(operand);
  return found;
}

constexpr Shape shape_from(Builder& g, const Form& form, const Nodes& integers) {
  Shape shape;
  for (int axis = 0; axis < form.rank; ++axis) {
    const Int extent = form.extents[axis];
    shape.add(extent >= 0 ? g.integer(extent) : integers[static_cast<int>(-1 - extent)]);
  }
  return shape;
}

/// Whether each extent of a node in a unit is a constant or an operand.
constexpr bool has_form(const Graph& g, NodeId node) {
  for (NodeId rest = g[node].shape; rest != no_axes; rest = g.tail(rest))
    if (const NodeId extent = g.resolved(g.head(rest)); !g.is<op::Constant>(extent) && !g.is<op::Input>(extent))
      return false;
  return true;
}

constexpr Form form_of(const Graph& g, NodeId node) {
  Form form{g[node].type, 0, {}};
  for (NodeId rest = g[node].shape; rest != no_axes; rest = g.tail(rest)) {
    const Vertex& extent = g[g.resolved(g.head(rest))];
    form.extents[form.rank++] = extent.op == code<op::Constant> ? extent.attribute : -1 - extent.attribute;
  }
  return form;
}

/// What to overwrite for the results of a unit itself.
constexpr Nodes blank_results(Builder& g, const Callee& unit, const Nodes& operands) {
  const Nodes integers = integers_among(g, operands);
  Nodes blanks;
  for (int k = 0; k < unit.result_count; ++k)
    blanks.push(blank_result(g, unit.results[k].type, g.list(shape_from(g, unit.results[k], integers))));
  return blanks;
}

/// The operands of a unit for its arguments.
constexpr Nodes with_extents(const Graph& g, const Callee& unit, const Nodes& arguments) {
  Nodes operands;
  for (int k = 0; k < arguments.size; ++k) {
    operands.push(arguments[k]);
    for (int axis = 0; axis < unit.arguments[k].rank; ++axis)
      if (unit.arguments[k].extents[axis] < 0) operands.push(g.extent(arguments[k], axis));
  }
  return operands;
}

/// What to overwrite for the results of a derivative, given the operands and results of what it differentiates.
constexpr Nodes blank_results(Builder& g, DerivativeStep step, const Nodes& operands, const Nodes& results) {
  Nodes blanks;
  const Nodes& values = step.is_forward() ? results : operands;
  for (int k = 0; k < (step.is_forward() ? step.result_count() : step.operand_count()); ++k) {
    const Int role = step.is_forward() ? step.of_result(k) : step.of_operand(k);
    if (role != DerivativeStep::unused) blanks.push(blank_result(g, g[values[k]].type, g[values[k]].shape));
    if (role == DerivativeStep::with_mask) blanks.push(blank_result(g, Type::boolean, g[values[k]].shape));
  }
  return blanks;
}

}  // namespace loopgrad::detail
