// The compile-time passes. Each is a constant expression of its own, since compilers limit the steps of one.
#pragma once

#include <loopgrad/plan/accumulators.hpp>
#include <loopgrad/plan/blocking.hpp>
#include <loopgrad/plan/patterns.hpp>
#include <loopgrad/plan/simplify.hpp>
#include <loopgrad/transform/trace.hpp>
#include <type_traits>

namespace loopgrad::detail {

/// What `Pass::run` makes of the results of earlier passes.
template <class Pass, class... Inputs>
struct Made {
#if defined(__clang__)
  // clang would compute a local variable again in every call.
  static constexpr auto value = Pass::run(Inputs::get()...);
  static consteval const auto& get() { return value; }
#else
  // g++ would write a static variable, at its whole capacity, into the object file.
  static consteval auto get() {
    constexpr auto value = Pass::run(Inputs::get()...);
    return value;
  }
#endif
};

/// Whether a pass stays within the compiler's limit. Finding out runs it once more, so only a large graph is `Tried`.
template <bool Tried, class Stage>
inline constexpr bool within_limit = true;
template <class Pass, class... Inputs>
inline constexpr bool within_limit<true, Made<Pass, Inputs...>> =
    requires { typename std::bool_constant<(Pass::run(Inputs::get()...), true)>; };

/// Tensors and loops cost the passes several times the steps that scalars do.
constexpr bool is_large(const FrozenGraph& graph) {
  if (graph.nodes.size < 500 || graph.nodes.size > 4000) return graph.nodes.size > 4000;
  for (int k = 1; k < graph.nodes.size; ++k)
    if (graph.nodes.items[k].shape != 0) return true;
  return graph.regions.size > 1;
}

/// Each is a template so that naming one instantiates nothing.
namespace pass {

template <class F, class... Args>
struct Record {
  static constexpr Trace run() { return trace_function<F, Args...>(); }
};

struct Derive {
  static constexpr FrozenGraph run(const auto& recording) { return derive_graph(recording); }
};

struct Simplify {
  static constexpr FrozenGraph run(const auto& graph) { return simplified(graph); }
};

struct Block {
  static constexpr FrozenGraph run(const auto& graph) { return in_blocks(graph); }
};

struct Order {
  static constexpr Schedule run(const auto& graph) { return Scheduler(graph).run(); }
};

struct Fuse {
  static constexpr Uses run(const auto&... earlier) { return find_uses(earlier...); }
};

struct Write {
  static constexpr FrozenPlan run(const auto&... earlier) { return write_program(earlier...); }
};

struct Share {
  static constexpr FrozenPlan run(const auto& plan) { return needs_patterns(plan) ? with_patterns(plan) : plan; }
};

}  // namespace pass
}  // namespace loopgrad::detail
