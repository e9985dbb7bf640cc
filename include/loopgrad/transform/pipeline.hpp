// Chains the passes. Each is its own constant expression, since compilers limit the steps of one; and each is a local
// variable, which no object file holds.
#pragma once

#include <loopgrad/plan/accumulators.hpp>
#include <loopgrad/plan/blocking.hpp>
#include <loopgrad/plan/simplify.hpp>
#include <loopgrad/plan/statements.hpp>
#include <loopgrad/transform/trace.hpp>

namespace loopgrad::detail {

template <Fault Found>
constexpr bool check_fault() {
  static_assert(Found != Fault::escaped_value,
                "loopgrad: a value escapes its loop, branch or transformation; return it from the lambda instead of "
                "assigning to a variable outside");
  static_assert(Found != Fault::constant_too_large,
                "loopgrad: a value that depends on no argument is too large; pass it as an argument");
  static_assert(Found != Fault::rank_too_high,
                "loopgrad: a tensor would have more than 10 axes, counting one for each loop round it; reshape it");
  static_assert(
      Found != Fault::gradient_by_constant,
      "loopgrad: gradients cannot differentiate by a value that depends on no argument; use grad on a lambda");
  static_assert(
      Found != Fault::custom_gradient_captures,
      "loopgrad: the function in custom_gradient captures a value that is differentiated; pass it as an argument");
  static_assert(Found != Fault::missing_rule,
                "loopgrad: an operation in apply has no derivative; specialise lg::Gradient<Op> before using it, or "
                "derive that from lg::NoGradient");
  static_assert(Found != Fault::too_large,
                "loopgrad: the graph is too large; write long repetition with for_loop instead of an unrolled for");
  return Found == Fault::none;
}

struct UserPointers {
  float (*single)(float, float, float);
  double (*twice)(double, double, double);
};

/// A plan cut to size, which is all that is left of the passes.
template <int PieceCount, int ChildCount, int SiteCount, int WordCount, int FunctionCount>
struct PlanTable {
  static constexpr bool valid = true;

  Piece pieces[PieceCount]{};
  int children[ChildCount + 1]{};
  Site sites[SiteCount + 1]{};
  Int words[WordCount + 1]{};
  UserPointers functions[FunctionCount + 1]{};
  SlotCounts counts;
  int root;
  int outputs;
  int stacks;
  int copies;

  constexpr PlanTable(const FrozenPlan& plan, const FrozenGraph& graph)
      : counts(plan.counts), root(plan.root), outputs(plan.outputs), stacks(plan.stacks), copies(plan.copies) {
    for (int k = 0; k < PieceCount; ++k) pieces[k] = plan.pieces.items[k];
    for (int k = 0; k < ChildCount; ++k) children[k] = plan.children.items[k];
    for (int k = 0; k < SiteCount; ++k) sites[k] = plan.sites.items[k];
    for (int k = 0; k < WordCount; ++k) words[k] = graph.words.items[k];
    for (int k = 0; k < FunctionCount; ++k)
      functions[k] = {graph.functions.items[k]->single, graph.functions.items[k]->twice};
  }
};

struct NoPlan {
  static constexpr bool valid = false;
};

/// With `LOOPGRAD_SHOW_REASON` the compiler gives its own account instead, which is long but names the line.
template <class F, class... Args>
inline constexpr bool traces_at_compile_time =
#ifdef LOOPGRAD_SHOW_REASON
    true;
#else
    requires { typename std::bool_constant<(trace_function<F, Args...>(), true)>; };
#endif

template <class F, class... Args>
constexpr bool check_traces() {
  constexpr bool traces = traces_at_compile_time<F, Args...>;
  static_assert(traces,
                "loopgrad: the function does not run at compile time; make its helpers and constants constexpr, pass "
                "run-time values as arguments, write long repetition with for_loop, and on clang capture a structured "
                "binding as [&, h = h]. -DLOOPGRAD_SHOW_REASON shows the line");
  return traces;
}

template <class F, class... Args>
consteval auto make_plan() {
  if constexpr (check_traces<F, Args...>()) {
    constexpr Trace recording = trace_function<F, Args...>();
    static_assert(recording.slip != Slip::no_such_axis,
                  "loopgrad: x.extent(k) names an axis that x does not have; axes run from 0 to its rank minus 1");
    constexpr FrozenGraph derived = derive_graph(recording);
    if constexpr (recording.slip != Slip::none) {
      return NoPlan{};
    } else if constexpr (check_fault<derived.fault>()) {
      constexpr FrozenGraph simple = simplified(derived);
      constexpr FrozenGraph graph = in_blocks(simple);
      constexpr Schedule schedule = Scheduler(graph).run();
      constexpr Uses uses = find_uses(graph, schedule);
      constexpr FrozenPlan plan = write_program(graph, schedule, uses, recording);
      constexpr PlanTable<plan.pieces.size, plan.children.size, plan.sites.size, graph.words.size, graph.functions.size>
          table(plan, graph);
      return table;
    } else {
      return NoPlan{};
    }
  } else {
    return NoPlan{};
  }
}

template <class F, class... Args>
struct Planned {
  static constexpr auto table = make_plan<F, Args...>();
};

/// The plan of `F` on traced arguments. Trees and frames name this small tag, never the table.
template <class F, class... Args>
struct Plan : Planned<F, Args...> {
  using Planned<F, Args...>::table;
  using Output = OutputOf<F, Args...>;
  static constexpr SlotCounts counts = table.counts;
  static constexpr int stacks = table.stacks;
};

template <class P>
using KernelsOf = typename TreeAt<P, P::table.root>::type;

/// The place and extents of output `Leaf`.
template <class P, int Leaf>
using OutputAt = typename TreeAt<P, P::table.children[P::table.pieces[P::table.outputs].children + Leaf]>::type;

}  // namespace loopgrad::detail
