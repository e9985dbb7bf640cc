// Runs the verifier after each pass that gives a graph. The tests ask for that, with `LOOPGRAD_VERIFY`.
#pragma once

#include <loopgrad/ir/verify.hpp>
#include <loopgrad/transform/driver.hpp>

namespace loopgrad::detail {

/// The compiler prints the pass, the invariant and the operation with the error.
template <class Pass, Invariant Broken, class Op, int Node>
constexpr void check_invariant() {
  static_assert(Broken == Invariant::holds, "loopgrad: a pass has broken an invariant of the graph");
}

constexpr Violation verify_if_new(const Graph& graph) { return graph.is_passed_on ? Violation{} : verify(graph); }

/// A pass that gives no graph has broken none.
template <class Result>
constexpr Violation verify_if_new(const Result& /*result*/) {
  return {};
}

template <class Pass>
inline constexpr Violation violation_after = verify_if_new(pass::result_of<Pass>());

template <class... Passes>
constexpr void verify_after(pass::List<Passes...> /*passes*/) {
  (check_invariant<Passes, violation_after<Passes>.invariant, OperationAt<violation_after<Passes>.operation>,
                   violation_after<Passes>.node>(),
   ...);
}

}  // namespace loopgrad::detail
