// A program of many units is planned at the end of the file. Only there does g++ collect its garbage between one unit
// and the next, and g++ 12 slows down for good once it has had gigabytes of that.
#pragma once

#include <loopgrad/transform/machine.hpp>
#include <type_traits>
#include <utility>

namespace loopgrad::detail {

template <class Pass>
concept Succeeds = pass::succeeds<Pass> && (outcome<Pass>.diagnostic == Diagnostic::none);

/// Eight units and a derivative of each.
inline constexpr int many_callees = 16;

/// It reports no fault, but leaves those to the plan.
template <class Call>
concept PlannedLate = Succeeds<Call> && Succeeds<pass::Derive<Call>> && outcome<pass::Derive<Call>>.has_functions &&
                      Succeeds<pass::Simplify<Call>> && (recipe_table<pass::Simplify<Call>>.count >= many_callees);

/// Stands for the plan where only the types of the results are asked for.
template <class F, class... Traced>
struct Unplanned {
  using Output = OutputOf<F, Traced...>;

  static consteval Storage storage_of(int output) {
    const Graph& g = pass::result_of<pass::Simplify<pass::Record<F, Traced...>>>();
    return g.is<op::Sparse>(g.outputs[output]) ? Storage::rows : Storage::heap;
  }
};

template <class F, class... Traced, class T, std::size_t... Extents, int Output>
struct Result<Unplanned<F, Traced...>, Expr<T, Extents...>, Output>
    : LeafResult<Expr<T, Extents...>, Node<op::List, Ref<0, T, Unplanned<F, Traced...>::storage_of(Output)>>> {};

/// Does what a `Machine` does, and holds one without its type.
template <class F, class... Traced>
class LateMachine {
 public:
  using Results = WholeResult<Unplanned<F, Traced...>>;
  using Value = typename Results::type;

  constexpr void reserve(Value& value) {
    with_machine([&](auto& machine) { machine.reserve(value); }, Callees{});
  }
  constexpr void set_threads(int count) {
    with_machine([&](auto& machine) { machine.set_threads(count); }, Callees{});
  }
  constexpr void set_memory_limit(Int bytes) {
    with_machine([&](auto& machine) { machine.set_memory_limit(bytes); }, Callees{});
  }

  template <class... Wanted, class... Args>
  constexpr void call(Value& value, bool lasting, const Args&... args) {
    with_machine([&](auto& machine) { machine.template call<Wanted...>(value, lasting, args...); }, Callees{});
  }

 private:
  using Simplified = pass::Simplify<pass::Record<F, Traced...>>;
  using Callees = RecipeIndices<Simplified>;

  /// g++ instantiates functions in the order in which they are named, unless it gets to them while folding a call.
  template <class Use, int... Ks>
  constexpr void with_machine(const Use& use, std::integer_sequence<int, Ks...> /*callees*/) {
    pass::refuse_speculation();
    [[maybe_unused]] void (*const first[])() = {cut_callee<Ks>...};
    with_planned(use);
  }

  /// It is never called. To instantiate it is to work out what Link needs of one callee.
  template <int K>
  static void cut_callee() {
    using Callee = Linkable<typename CallAt<Simplified, K>::type>;
    if constexpr (Callee::is_ready()) [[maybe_unused]]
      constexpr KnownCut cut = Callee::cut(K);
  }

  template <class Use>
  constexpr void with_planned([[maybe_unused]] const Use& use) {
    if constexpr (Planned<F, Traced...>::table.valid) use(held_.as<Machine<Plan<F, Traced...>>>());
  }

  UnitMemory held_;
};

template <class F, class... Traced>
using MachineFor =
    std::conditional_t<PlannedLate<pass::Record<F, Traced...>>, LateMachine<F, Traced...>, Machine<Plan<F, Traced...>>>;

}  // namespace loopgrad::detail
