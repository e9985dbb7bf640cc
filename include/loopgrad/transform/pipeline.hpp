// Chains the passes, and turns what they find wrong into compile errors.
#pragma once

#include <loopgrad/transform/passes.hpp>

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

struct PlanSizes {
  int pieces;
  int children;
  int sites;
  int words;
  int functions;
  bool fit;
};

constexpr PlanSizes sizes_of(const FrozenPlan& plan) {
  return {plan.pieces.size, plan.children.size, plan.sites.size, plan.words.size, plan.functions.size, plan.fits()};
}

/// A plan cut to size, which is all that is left of the passes.
template <PlanSizes Sizes>
struct PlanTable {
  static constexpr bool valid = true;

  Piece pieces[Sizes.pieces]{};
  int children[Sizes.children + 1]{};
  Site sites[Sizes.sites + 1]{};
  Int words[Sizes.words + 1]{};
  UserPointers functions[Sizes.functions + 1]{};
  SlotCounts counts;
  int root;
  int outputs;
  int stacks;
  int copies;

  constexpr explicit PlanTable(const FrozenPlan& plan)
      : counts(plan.counts), root(plan.root), outputs(plan.outputs), stacks(plan.stacks), copies(plan.copies) {
    for (int k = 0; k < Sizes.pieces; ++k) pieces[k] = plan.pieces.items[k];
    for (int k = 0; k < Sizes.children; ++k) children[k] = plan.children.items[k];
    for (int k = 0; k < Sizes.sites; ++k) sites[k] = plan.sites.items[k];
    for (int k = 0; k < Sizes.words; ++k) words[k] = plan.words.items[k];
    for (int k = 0; k < Sizes.functions; ++k)
      functions[k] = {plan.functions.items[k]->single, plan.functions.items[k]->twice};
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

template <bool Fits>
constexpr bool check_size() {
  return check_fault<(Fits ? Fault::none : Fault::too_large)>();
}

template <bool Tried, class First, class... Rest>
constexpr bool check_limits() {
  if constexpr (sizeof...(Rest) > 0 && pass::within_limit<Tried, First>) {
    return check_limits<Tried, Rest...>();
  } else {
    return check_size<pass::within_limit<Tried, First>>();
  }
}

/// Tensors and loops cost the passes several times the steps that scalars do.
constexpr bool is_large(const FrozenGraph& graph) {
  constexpr int few_tensors = 1000;
  constexpr int many_scalars = 6000;
  if (graph.nodes.size < few_tensors || graph.nodes.size > many_scalars) return graph.nodes.size > many_scalars;
  for (int k = 1; k < graph.nodes.size; ++k)
    if (graph.nodes.items[k].shape != 0) return true;
  return graph.regions.size > 1;
}

/// What the pipeline asks of a pass's result. It asks once, since g++ copies the whole result each time.
struct Outcome {
  Fault fault = Fault::none;
  bool is_large = false;
  bool is_finished = true;
  Slip slip = Slip::none;
};

constexpr Outcome outcome_of(const Trace& trace) {
  // A Jacobian or a higher derivative multiplies the entries.
  constexpr int few_entries = 100;
  return {.is_large = trace.entries.size > few_entries, .slip = trace.slip};
}

constexpr Outcome outcome_of(const FrozenGraph& graph) { return {.fault = graph.fault, .is_large = is_large(graph)}; }

constexpr Outcome outcome_of(const Draft& draft) {
  return {.fault = draft.fits() ? Fault::none : Fault::too_large, .is_finished = draft.is_finished};
}

template <class Pass>
inline constexpr Outcome outcome = outcome_of(pass::result_of<Pass>());

template <class Call>
consteval bool check_derived() {
  static_assert(outcome<Call>.slip != Slip::no_such_axis,
                "loopgrad: x.extent(k) names an axis that x does not have; axes run from 0 to its rank minus 1");
  if constexpr (outcome<Call>.slip == Slip::none) {
    if constexpr (check_limits<outcome<Call>.is_large, pass::Derive<Call>>())
      return check_fault<outcome<pass::Derive<Call>>.fault>();
  }
  return false;
}

template <class Call, bool Tried, int Part = 0>
consteval auto written_plan() {
  using Written = pass::Write<Call, Part>;
  if constexpr (!check_limits<Tried, Written>()) {
    return NoPlan{};
  } else if constexpr (!check_fault<outcome<Written>.fault>()) {
    return NoPlan{};
  } else if constexpr (!outcome<Written>.is_finished) {
    return written_plan<Call, Tried, Part + 1>();
  } else if constexpr (!check_limits<Tried, pass::Share<Written>>()) {
    return NoPlan{};
  } else if constexpr (constexpr PlanSizes sizes = sizes_of(pass::result_of<pass::Share<Written>>());
                       !check_size<sizes.fit>()) {
    return NoPlan{};
  } else {
    return PlanTable<sizes>(pass::result_of<pass::Share<Written>>());
  }
}

template <class F, class... Args>
consteval auto make_plan() {
  using Call = pass::Record<F, Args...>;
  if constexpr (!check_traces<F, Args...>()) {
    return NoPlan{};
  } else if constexpr (!check_derived<Call>()) {
    return NoPlan{};
  } else if constexpr (constexpr bool tried = outcome<pass::Derive<Call>>.is_large;
                       !check_limits<tried, pass::Simplify<Call>, pass::Mask<Call>, pass::Block<Call>,
                                     pass::Order<Call>, pass::Fuse<Call>>()) {
    return NoPlan{};
  } else {
    return written_plan<Call, tried>();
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
