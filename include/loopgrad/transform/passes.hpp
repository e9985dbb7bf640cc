// The compile-time passes, in order. Each is a constant expression of its own, since compilers limit the steps of one.
#pragma once

#include <loopgrad/emit/share.hpp>
#include <loopgrad/emit/write.hpp>
#include <loopgrad/passes/convert_ifs.hpp>
#include <loopgrad/passes/fuse.hpp>
#include <loopgrad/passes/fuse_loops.hpp>
#include <loopgrad/passes/fuse_rows.hpp>
#include <loopgrad/passes/scalarise.hpp>
#include <loopgrad/passes/simplify.hpp>
#include <loopgrad/passes/vectorise.hpp>
#include <loopgrad/transform/outcome.hpp>
#include <loopgrad/transform/trace.hpp>

namespace loopgrad::detail::pass {

template <class F, class... Args>
struct Record {
  using Recorded = Record;

  static consteval FrozenRecording run() { return trace_function<F, Args...>(); }
  static consteval SlotCounts inputs() { return result_of<Record>().inputs; }
};

/// From here on, `Call` is a `Record`, or has `Recorded` and `inputs` as one does.
template <class Call>
struct Derive {
  static consteval Graph run() { return derive_graph(result_of<Call>()); }
};

template <class Call>
struct Simplify {
  static consteval Graph run() { return finished(simplified(result_of<Derive<Call>>())); }
};

/// It needs the passes of the units, so transform/callees.hpp has it.
template <class Call>
struct Link;

template <class Call>
using Linked = std::conditional_t<outcome<Derive<Call>>.has_functions, Link<Call>, Simplify<Call>>;

template <class Call>
struct ConvertIfs {
  static consteval Graph run() {
    return rewritten_if(result_of<Linked<Call>>(), has_ifs_to_convert, with_ifs_converted);
  }
};

template <class Call>
struct FuseLoops {
  static consteval Graph run() {
    return rewritten_if(result_of<ConvertIfs<Call>>(), has_loops_to_fuse, with_loops_fused);
  }
};

template <class Call>
struct FuseRows {
  static consteval Graph run() { return rewritten_if(result_of<FuseLoops<Call>>(), has_rows_to_fuse, with_rows_fused); }
};

/// The first half of Scalarise, which costs as many steps as the second.
template <class Call>
struct FindRegisterLoops {
  static consteval RegisterLoops run() { return loops_for_registers(result_of<FuseRows<Call>>()); }
};

template <class Call>
struct Scalarise {
  static consteval Graph run() {
    if (result_of<FindRegisterLoops<Call>>().loops.size == 0) return passed_on(result_of<FuseRows<Call>>());
    return finished(scalarised(result_of<FuseRows<Call>>(), result_of<FindRegisterLoops<Call>>()));
  }
};

template <class Call>
struct Vectorise {
  static consteval Graph run() {
    return rewritten_if(result_of<Scalarise<Call>>(), has_loops_to_vectorise, vectorised);
  }
};

/// The passes that only make a program faster. If one would pass the compiler's limit, the program goes without them.
template <class Call>
using OptionalPasses =
    List<ConvertIfs<Call>, FuseLoops<Call>, FuseRows<Call>, FindRegisterLoops<Call>, Scalarise<Call>, Vectorise<Call>>;

template <class Call>
inline constexpr bool is_optimised = all_within_limit<outcome<Derive<Call>>.is_large>(OptionalPasses<Call>{});
template <class Call>
  requires(outcome<Derive<Call>>.is_straight_line)
inline constexpr bool is_optimised<Call> = false;

/// The last pass that gives a graph.
template <class Call>
using Optimised = std::conditional_t<is_optimised<Call>, Vectorise<Call>, Linked<Call>>;

template <class Call>
struct Schedule {
  static consteval detail::Schedule run() { return scheduled(result_of<Optimised<Call>>()); }
};

template <class Call>
struct Fuse {
  static consteval Uses run() { return fused(result_of<Optimised<Call>>(), result_of<Schedule<Call>>()); }
};

/// This costs many times the steps of any other, so it goes on in parts.
template <class Call>
struct Write {
  using State = writer::State;

  static consteval void resume(State& state) {
    if (state.step == 0) state.plan.counts = Call::inputs();
    writer::write_part(state, result_of<Optimised<Call>>(), result_of<Schedule<Call>>(), result_of<Fuse<Call>>(),
                       result_of<typename Call::Recorded>());
  }
};

/// `Written` is the last part of `Write`.
template <class Written>
struct Share {
  static consteval FrozenPlan run() {
    FrozenPlan plan = result_of<Written>().plan;
    share_patterns(plan);
    return plan;
  }
};

}  // namespace loopgrad::detail::pass
