// `function`: a part of a program that is compiled by itself, and called.
#pragma once

#include <loopgrad/transform/function.hpp>
#include <loopgrad/transform/opaque.hpp>

namespace loopgrad {
namespace detail {

constexpr NodeId expand_unit_call(Replay& replay, const Entry& entry, const Callee* unit) {
  Builder& g = replay.g;
  const Nodes operands = with_extents(g, *unit, replay.operands(entry, 0));
  const Nodes blanks = blank_results(g, *unit, operands);
  Nodes results = results_of_call(g, call_callee(g, code<op::Unit>, recipe_for(g, unit), blanks, operands));
  for (int k = 0; k < results.size; ++k)
    if (unit->results[k].rank == 0) results[k] = reshape(g, results[k], no_axes);
  return replay.give(entry, results);
}

template <class Call>
constexpr NodeId expand_unit(Replay& replay, const Entry& entry) {
  return expand_unit_call(replay, entry, NamedCallee<Call, &unit_callee<Call>>::address);
}

template <class F, class... Args>
constexpr bool check_unit() {
  if constexpr (check_traces<F, Args...>())
    return can_derive<pass::Record<F, Args...>>();
  else
    return false;
}

/// Calls `visit` with the recording of each leaf that has one.
template <class Visit, TraceableGroup... Args>
constexpr void visit_recordings([[maybe_unused]] Visit visit, const Args&... args) {
  [[maybe_unused]] const auto look = [&]<class Leaf>([[maybe_unused]] const Leaf& leaf) {
    if constexpr (is_expr<Leaf>)
      if (leaf.handle.form == Handle::Form::recorded) visit(*leaf.handle.recording);
  };
  (detail::for_each_leaf(args, look), ...);
}

/// A whole program `F` with no units, for what must see each of its operations.
template <class F>
struct WithUnitsInline {
  template <TraceableGroup... Args>
  constexpr auto operator()(Args... args) const {
    detail::visit_recordings([](Recording& recording) { recording.inlines_units = true; }, args...);
    return make_empty<F>()(args...);
  }
};

template <class F>
struct Unit {
  template <TraceableGroup... Args>
  constexpr auto operator()(Args... args) const {
    using Record = pass::Record<F, Args...>;
    if constexpr (!check_call<F, Args...>()) {
      return placeholder<Expr<double>>();
    } else if constexpr (Call<F, Args...>::has_aux) {
      return with_aux_again(Unit<Plain>{}(args...));
    } else if constexpr (!check_unit<F, Args...>()) {
      return placeholders<OutputOf<F, Args...>>();
    } else if constexpr (unit_summary<Record>.is_inlined) {
      return detail::lift_leaves(make_empty<F>()(args...));
    } else {
      bool is_inlined = false;
      detail::visit_recordings([&](const Recording& recording) { is_inlined = recording.inlines_units; }, args...);
      if (is_inlined) return detail::lift_leaves(make_empty<F>()(args...));
      const auto gather = [&](Construct& construct) { construct.take(args...); };
      return detail::record_construct<OutputOf<F, Args...>>(EntryKind::construct, expand_unit<Record>,
                                                            {"function", nullptr, 0}, gather, args...);
    }
  }

 private:
  /// `F`, with what `with_aux` returns as a plain tuple.
  struct Plain {
    template <class... Args>
    constexpr auto operator()(Args... args) const {
      return detail::call_plainly(make_empty<F>(), args...);
    }
  };

  template <class Tuple>
  static constexpr WithAux<Tuple> with_aux_again(const Tuple& results) {
    return {results};
  }
};

}  // namespace detail

/// `function(f)`: `f`, which captures nothing, as a unit. It is compiled once for each set of argument types, however
/// often a program calls it, and so is each derivative that is used.
template <Transformable... F>
  requires(sizeof...(F) == 1)
constexpr auto function([[maybe_unused]] F... f) {
  if constexpr (detail::check_captures_nothing<F...>())
    return detail::Function(detail::Unit<F...>{});
  else
    return loopgrad::compile(f...);
}

}  // namespace loopgrad
