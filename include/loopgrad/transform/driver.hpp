// How a pass is run. It is a type with `run()`; one that may outgrow a constant expression has instead a `State` with
// the member `is_finished`, and `resume(state)`.
#pragma once

#include <loopgrad/ir/builder.hpp>
#include <loopgrad/ir/liveness.hpp>
#include <type_traits>

namespace loopgrad::detail::pass {

template <class... Passes>
struct List {};

/// g++ evaluates what it can, to fold it or for its warnings, which would run each pass twice. It gives up at this.
constexpr bool refuse_speculation() { return std::is_constant_evaluated(); }

#if defined(__clang__)
// clang remembers no call, so each result is stored. A reference is a constant if its value turns out to be one, and
// otherwise no error, so one run both tries a pass and gives its result.
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wc++2b-extensions"
template <class Pass>
constexpr decltype(Pass::run()) attempt() {
  if consteval {
    return Pass::run();
  } else {
    return {};
  }
}
#pragma clang diagnostic pop

template <class Pass>
inline const auto& attempted = attempt<Pass>();

template <class Pass>
inline constexpr bool succeeds = requires { typename std::bool_constant<(static_cast<void>(&attempted<Pass>), true)>; };

/// It has the compiler say why a pass fails.
template <class Pass>
inline constexpr auto demanded = Pass::run();

template <class Pass>
consteval const auto& result_of() {
  if constexpr (succeeds<Pass>)
    return attempted<Pass>;
  else
    return demanded<Pass>;
}
#else
// g++ remembers calls, so a pass that was tried does not run again.
template <class Pass>
inline constexpr bool succeeds = requires { typename std::bool_constant<(Pass::run(), true)>; };

#ifdef __OPTIMIZE__
/// The address keeps g++ from spelling out the whole capacity in debug information.
template <class Result>
struct Kept {
  const int* address;
  Result result;
};

template <class Pass>
inline constexpr Kept<decltype(Pass::run())> kept{&max_table_size, Pass::run()};

template <class Pass>
consteval const auto& result_of() {
  refuse_speculation();
  return kept<Pass>.result;
}
#else
// Each call copies the result, but without optimisation g++ would write a variable into the object file, whole.
template <class Pass>
consteval auto result_of() {
  refuse_speculation();
  constexpr auto result = Pass::run();
  return result;
}
#endif
#endif

/// Whether a pass stays within the compiler's limit. Only a large graph is `Tried`, so that other faults show as such.
template <bool Tried, class Pass>
inline constexpr bool within_limit = true;
template <class Pass>
inline constexpr bool within_limit<true, Pass> = succeeds<Pass>;

/// Each is tried only if those before it are within the limit.
template <bool Tried, class First, class... Rest>
consteval bool all_within_limit(List<First, Rest...> /*passes*/) {
  if constexpr (sizeof...(Rest) > 0 && within_limit<Tried, First>)
    return all_within_limit<Tried>(List<Rest...>{});
  else
    return within_limit<Tried, First>;
}

/// The state of a resumable pass after `Index + 1` constant expressions.
template <class Pass, int Index>
struct Part {
  static consteval typename Pass::State run() {
    typename Pass::State state = result_of<Part<Pass, Index - 1>>();
    Pass::resume(state);
    return state;
  }
};

template <class Pass>
struct Part<Pass, 0> {
  static consteval typename Pass::State run() {
    typename Pass::State state;
    Pass::resume(state);
    return state;
  }
};

constexpr Graph passed_on(const Graph& graph) {
  Graph same = graph;
  same.is_passed_on = true;
  return same;
}

/// `graph` as it is unless `applies`, which spares copying it node by node.
constexpr Graph rewritten_if(const Graph& graph, bool (*applies)(const Graph&), Builder (*rewrite)(const Graph&)) {
  if (applies(graph)) return finished(rewrite(graph));
  return passed_on(graph);
}

}  // namespace loopgrad::detail::pass
