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

constexpr PlanSizes sizes_of(const FrozenPlan& plan, const FrozenGraph& graph) {
  return {plan.pieces.size, plan.children.size, plan.sites.size, plan.words.size, graph.functions.size, plan.fits()};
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

  constexpr PlanTable(const FrozenPlan& plan, const FrozenGraph& graph)
      : counts(plan.counts), root(plan.root), outputs(plan.outputs), stacks(plan.stacks), copies(plan.copies) {
    for (int k = 0; k < Sizes.pieces; ++k) pieces[k] = plan.pieces.items[k];
    for (int k = 0; k < Sizes.children; ++k) children[k] = plan.children.items[k];
    for (int k = 0; k < Sizes.sites; ++k) sites[k] = plan.sites.items[k];
    for (int k = 0; k < Sizes.words; ++k) words[k] = plan.words.items[k];
    for (int k = 0; k < Sizes.functions; ++k)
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

template <bool Tried, class First, class... Rest>
constexpr bool check_limits() {
  if constexpr (!within_limit<Tried, First>) {
    return check_fault<(within_limit<Tried, First> ? Fault::none : Fault::too_large)>();
  } else if constexpr (sizeof...(Rest) > 0) {
    return check_limits<Tried, Rest...>();
  } else {
    return true;
  }
}

template <class F, class... Args>
struct Stages {
  using Recorded = Made<pass::Record<F, Args...>>;
  using Derived = Made<pass::Derive, Recorded>;
  using Simplified = Made<pass::Simplify, Derived>;
  using Blocked = Made<pass::Block, Simplified>;
  using Ordered = Made<pass::Order, Blocked>;
  using Fused = Made<pass::Fuse, Blocked, Ordered>;
  using Written = Made<pass::Write, Blocked, Ordered, Fused, Recorded>;
  using Shared = Made<pass::Share, Written>;

  static consteval bool check_derived() {
    constexpr Slip slip = Recorded::get().slip;
    static_assert(slip != Slip::no_such_axis,
                  "loopgrad: x.extent(k) names an axis that x does not have; axes run from 0 to its rank minus 1");
    if constexpr (slip == Slip::none) {
      if constexpr (check_limits<(Recorded::get().entries.size > 100), Derived>())
        return check_fault<Derived::get().fault>();
    }
    return false;
  }

  static consteval auto cut_to_size() {
    if constexpr (!check_limits<is_large(Derived::get()), Simplified, Blocked, Ordered, Fused, Written, Shared>()) {
      return NoPlan{};
    } else if constexpr (constexpr PlanSizes sizes = sizes_of(Shared::get(), Blocked::get());
                         !check_fault<(sizes.fit ? Fault::none : Fault::too_large)>()) {
      return NoPlan{};
    } else {
      return PlanTable<sizes>(Shared::get(), Blocked::get());
    }
  }

  static consteval auto make_plan() {
    if constexpr (!check_traces<F, Args...>()) {
      return NoPlan{};
    } else if constexpr (!check_derived()) {
      return NoPlan{};
    } else {
      return cut_to_size();
    }
  }
};

template <class F, class... Args>
struct Planned {
  static constexpr auto table = Stages<F, Args...>::make_plan();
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
