// Chains the passes, and turns what they find wrong into compile errors.
#pragma once

#include <loopgrad/transform/passes.hpp>

#ifdef LOOPGRAD_VERIFY
#include <loopgrad/transform/verification.hpp>
#endif

namespace loopgrad::detail {

template <Diagnostic Found>
constexpr bool check_diagnostic() {
  static_assert(Found != Diagnostic::no_such_axis,
                "loopgrad: x.extent(k) names an axis that x does not have; axes run from 0 to its rank minus 1");
  static_assert(Found != Diagnostic::escaped_value,
                "loopgrad: a value escapes its loop, branch or transformation; return it from the lambda instead of "
                "assigning to a variable outside");
  static_assert(Found != Diagnostic::constant_too_large,
                "loopgrad: a value that depends on no argument is too large; pass it as an argument");
  static_assert(Found != Diagnostic::rank_too_high,
                "loopgrad: a tensor would have more than 10 axes, counting one for each loop around it; reshape it");
  static_assert(
      Found != Diagnostic::gradient_by_constant,
      "loopgrad: gradients cannot differentiate by a value that depends on no argument; use grad on a lambda");
  static_assert(
      Found != Diagnostic::custom_gradient_captures,
      "loopgrad: the function in custom_gradient captures a value that is differentiated; pass it as an argument");
  static_assert(Found != Diagnostic::missing_rule,
                "loopgrad: an operation in apply has no derivative; specialise lg::Gradient<Op> before using it, or "
                "derive that from lg::NoGradient");
  static_assert(Found != Diagnostic::external_without_rule,
                "loopgrad: an external has no derivative; give it one with custom_gradient, and a forward rule too if "
                "that calls an external in forward mode, or pass its operands through stop_gradient");
  static_assert(Found != Diagnostic::search_differentiates,
                "loopgrad: the search of a linear_solution cannot differentiate multiply; only call it");
  static_assert(Found != Diagnostic::dense_as_slices,
                "loopgrad: as_slices needs a sparse value: the gradient of a table that is only gathered from, an "
                "IndexedSlices argument, or a sum or multiple of these");
  static_assert(Found != Diagnostic::too_large,
                "loopgrad: the graph is too large; write long repetition with for_loop instead of an unrolled for, or "
                "wrap the parts in function, which compiles each by itself");
  return Found == Diagnostic::none;
}

struct PlanSizes {
  int pieces;
  int children;
  int sites;
  int words;
  int functions;
  bool fit;
};

constexpr PlanSizes sizes_of(const FrozenPlan& plan) {
  return {plan.pieces.table.size, plan.pieces.children.size, plan.sites.size,
          plan.words.size,        plan.functions.size,       plan.fits()};
}

/// A plan cut to size, which is all that is left of the passes.
template <PlanSizes Sizes>
struct PlanTable {
  static constexpr bool valid = true;

  Piece pieces[Sizes.pieces]{};
  PieceId children[Sizes.children + 1]{};
  Site sites[Sizes.sites + 1]{};
  Int words[Sizes.words + 1]{};
  UserPointers functions[Sizes.functions + 1]{};
  SlotCounts counts;
  PieceId root;
  PieceId outputs;
  PieceId reservations;
  int copies;

  constexpr explicit PlanTable(const FrozenPlan& plan)
      : counts(plan.counts),
        root(plan.root),
        outputs(plan.outputs),
        reservations(plan.reservations),
        copies(plan.copies) {
    for (int k = 0; k < Sizes.pieces; ++k) pieces[k] = plan.pieces.table.items[k];
    for (int k = 0; k < Sizes.children; ++k) children[k] = plan.pieces.children.items[k];
    for (int k = 0; k < Sizes.sites; ++k) sites[k] = plan.sites.items[k];
    for (int k = 0; k < Sizes.words; ++k) words[k] = plan.words.items[k];
    for (int k = 0; k < Sizes.functions; ++k) functions[k] = static_cast<const UserPointers&>(*plan.functions.items[k]);
  }
};

/// The functions below return this in place of the table, which g++ would copy at each of them.
template <class Pass, PlanSizes Sizes>
struct PlanAfter {
  static constexpr PlanTable<Sizes> table{pass::result_of<Pass>()};
};

struct NoTable {
  static constexpr bool valid = false;
};

struct NoPlan {
  static constexpr NoTable table{};
};

/// With `LOOPGRAD_SHOW_REASON` the compiler gives its own account instead, which is long but names the line.
template <class F, class... Args>
inline constexpr bool traces_at_compile_time =
#ifdef LOOPGRAD_SHOW_REASON
    true;
#else
    pass::succeeds<pass::Record<F, Args...>>;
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
  return check_diagnostic<(Fits ? Diagnostic::none : Diagnostic::too_large)>();
}

template <bool Tried, class... Passes>
constexpr bool check_limits(pass::List<Passes...> /*passes*/) {
  return check_size<pass::all_within_limit<Tried>(pass::List<Passes...>{})>();
}

template <bool Tried, class Pass>
consteval bool check_pass() {
  if constexpr (pass::within_limit<Tried, Pass>)
    return check_diagnostic<outcome<Pass>.diagnostic>();
  else
    return check_size<pass::within_limit<Tried, Pass>>();
}

/// The part with which a resumable pass finishes, or `void` after an error.
template <bool Tried, class Pass, int Index = 0>
consteval auto last_part() {
  if constexpr (!check_pass<Tried, pass::Part<Pass, Index>>())
    return std::type_identity<void>{};
  else if constexpr (outcome<pass::Part<Pass, Index>>.is_finished)
    return std::type_identity<pass::Part<Pass, Index>>{};
  else
    return last_part<Tried, Pass, Index + 1>();
}

template <class Call, bool Tried>
consteval auto written_plan() {
  using Written = typename decltype(last_part<Tried, pass::Write<Call>>())::type;
  if constexpr (std::is_void_v<Written>)
    return NoPlan{};
  else if constexpr (!check_limits<Tried>(pass::List<pass::Share<Written>>{}))
    return NoPlan{};
  else if constexpr (constexpr PlanSizes sizes = sizes_of(pass::result_of<pass::Share<Written>>());
                     !check_size<sizes.fit>())
    return NoPlan{};
  else
    return PlanAfter<pass::Share<Written>, sizes>{};
}

/// What the graph of `Call` needs of its externals and units. transform/callees.hpp has the case in which it has any.
template <class Call, bool HasFunctions = outcome<pass::Derive<Call>>.has_functions>
struct CalleesOf {
  using List = NoCallees;

  static consteval bool can_link() { return true; }
};

template <class Call>
struct CalleesOf<Call, true>;

template <class Call, bool Tried>
consteval auto optimised_plan() {
  if constexpr (!CalleesOf<Call>::can_link()) {
    return NoPlan{};
  } else if constexpr (!check_limits<Tried>(pass::List<pass::Simplify<Call>, pass::Linked<Call>, pass::Schedule<Call>,
                                                       pass::Fuse<Call>>{})) {
    return NoPlan{};
  } else {
#ifdef LOOPGRAD_VERIFY
    verify_after(pass::List<pass::Derive<Call>, pass::Simplify<Call>, pass::Linked<Call>>{});
    if constexpr (pass::is_optimised<Call>) verify_after(pass::OptionalPasses<Call>{});
#endif
    return written_plan<Call, Tried>();
  }
}

template <class Call>
consteval bool can_derive() {
  using Recorded = typename Call::Recorded;
  if constexpr (check_diagnostic<outcome<Recorded>.diagnostic>())
    return check_pass<outcome<Recorded>.is_large, pass::Derive<Call>>();
  else
    return false;
}

template <class Call>
consteval auto plan_of() {
  if constexpr (can_derive<Call>())
    return optimised_plan<Call, outcome<pass::Derive<Call>>.is_large>();
  else
    return NoPlan{};
}

template <class F, class... Args>
consteval auto make_plan() {
  if constexpr (!check_traces<F, Args...>())
    return NoPlan{};
  else if constexpr (!can_derive<pass::Record<F, Args...>>())  // Asked here too, for a shorter error.
    return NoPlan{};
  else
    return plan_of<pass::Record<F, Args...>>();
}

template <class F, class... Args>
struct Planned : decltype(make_plan<F, Args...>()) {};

/// The plan of `F` on traced arguments. Trees and frames name this small tag, never the table.
template <class F, class... Args>
struct Plan : Planned<F, Args...> {
  using Planned<F, Args...>::table;
  using Output = OutputOf<F, Args...>;
  using Callees = typename CalleesOf<pass::Record<F, Args...>>::List;
  static constexpr SlotCounts counts = table.counts;
};

}  // namespace loopgrad::detail
