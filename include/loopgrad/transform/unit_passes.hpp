// The passes that only units have. A unit itself is a `Record`; its derivatives and their halves stand for one too.
#pragma once

#include <loopgrad/derive/unit_derivative.hpp>
#include <loopgrad/emit/lend.hpp>
#include <loopgrad/passes/batches.hpp>
#include <loopgrad/passes/halves.hpp>
#include <loopgrad/passes/unit_summary.hpp>
#include <loopgrad/transform/pipeline.hpp>
#include <utility>

namespace loopgrad::detail {

template <class Call>
struct UnitOf;

template <class F, class... Args>
struct UnitOf<pass::Record<F, Args...>> {
  using Call = pass::Record<F, Args...>;
  static constexpr int argument_count = (0 + ... + leaves_in<Args>);
  static constexpr int result_count = leaves_in<OutputOf<F, Args...>>;

  static consteval UnitSummary<argument_count, result_count> summarise() {
    return UnitAnalysis(pass::result_of<pass::Derive<Call>>())
        .summary<argument_count, result_count>(pass::result_of<Call>());
  }
};

template <class Call>
inline constexpr auto unit_summary = UnitOf<Call>::summarise();

template <class Call>
inline constexpr Callee unit_callee{{},
                                    unit_summary<Call>.arguments,
                                    unit_summary<Call>.results,
                                    unit_summary<Call>.reaches,
                                    UnitOf<Call>::argument_count,
                                    unit_summary<Call>.operand_count,
                                    UnitOf<Call>::result_count,
                                    unit_summary<Call>.has_masks,
                                    unit_summary<Call>.forward_mode};

namespace pass {

/// The unit `Call` after the steps of a recipe.
template <class Call, Int... Steps>
struct Derivative {
  using Recorded = Call;

  static consteval SlotCounts inputs() { return Call::inputs(); }
};

template <class Call, Int... Steps>
struct Derive<Derivative<Call, Steps...>> {
  static consteval Graph run() {
    const FrozenRecording& recording = result_of<Call>();
    const Int steps[] = {Steps...};
    RuleTable<std::conditional_t<sizeof...(Steps) != 0, GraphOpcodes, Call>> table;
    Builder g(Rewrites::differentiable);
    g.derivation = {table.rules, recording.gradients_count};
    UnitDerivative(g, recording, unit_callee<Call>, steps, sizeof...(Steps)).build();
    return g;
  }
};

/// `Whole` is a `Derivative`.
template <class Whole>
struct FindCut {
  static consteval Cut run() {
    const SlotCounts early_inputs = Whole::inputs();
    return Cutter(result_of<Linked<Whole>>(), UnitOf<typename Whole::Recorded>::result_count, early_inputs)
        .cut(inputs_of(result_of<Derive<Whole>>(), early_inputs));
  }
};

/// `Batch` is the word of a `Batching`, or 0.
template <class Whole, Half Which, Int Batch>
struct HalfOf {
  using Recorded = typename Whole::Recorded;

  static consteval SlotCounts inputs() {
    return Which == late_half ? SlotCounts{result_of<FindCut<Whole>>().late_inputs} : Whole::inputs();
  }
};

template <class Whole, Half Which, Int Batch>
struct Simplify<HalfOf<Whole, Which, Batch>> {
  static consteval Graph run() {
    Graph graph = result_of<Linked<Whole>>();
    constexpr int value_count = UnitOf<typename Whole::Recorded>::result_count;
    if (Which == early_half)
      keep_early_half(graph, result_of<FindCut<Whole>>(), value_count);
    else
      keep_late_half(graph, result_of<FindCut<Whole>>(), value_count);
    if (Batch != 0) return finished(batched_half(graph, {Batch}));
    return finished(std::move(graph));
  }
};

/// A half is cut from a simplified graph, so one pass stands for both.
template <class Whole, Half Which, Int Batch>
struct Derive<HalfOf<Whole, Which, Batch>> : Simplify<HalfOf<Whole, Which, Batch>> {};

template <class Whole, Half Which, Int Batch, int Last>
struct Share<Part<Write<HalfOf<Whole, Which, Batch>>, Last>> {
  static consteval FrozenPlan run() {
    FrozenPlan plan = result_of<Part<Write<HalfOf<Whole, Which, Batch>>, Last>>().plan;
    lend_outputs(plan);
    share_patterns(plan);
    return plan;
  }
};

}  // namespace pass

template <class Whole, Half Which, Int Batch>
inline constexpr Outcome outcome<pass::Derive<pass::HalfOf<Whole, Which, Batch>>> =
    outcome<pass::Simplify<pass::HalfOf<Whole, Which, Batch>>>;

template <class Whole>
inline constexpr CutTable<pass::result_of<pass::FindCut<Whole>>().forms.size> cut_table{
    pass::result_of<pass::FindCut<Whole>>()};

}  // namespace loopgrad::detail
