// The running maximum.
#pragma once

#include <loopgrad/ops/call_operands.hpp>
#include <loopgrad/ops/reductions.hpp>

namespace loopgrad {

/// The largest element so far along `Axis`. A NaN stays to the end of its line.
template <int Axis = -1, Traceable V>
constexpr auto cummax(const detail::GivingWay<V>& x) {
  return detail::record_along<detail::build_running<op::Max>, Axis, detail::ElementIn<V>>("cummax", detail::as_expr(x));
}

}  // namespace loopgrad
