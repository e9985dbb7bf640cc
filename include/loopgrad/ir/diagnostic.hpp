// How compile-time code reports what is wrong.
#pragma once

#include <loopgrad/data/errors.hpp>
#include <loopgrad/tree/tags.hpp>
#include <type_traits>
#include <utility>

namespace loopgrad::detail {

/// A user's mistake that types do not show. It is carried to the end of its pass, and becomes a `static_assert`.
enum class Diagnostic : unsigned char {
  none,
  reported,  // by a `static_assert` already
  no_such_axis,
  escaped_value,
  constant_too_large,
  rank_too_high,
  gradient_by_constant,
  custom_gradient_captures,
  missing_rule,
  external_without_rule,
  search_differentiates,
  dense_as_slices,
  too_large,
};

/// It is not `constexpr`, so that the compiler stops at a call, and prints `Op`.
template <class Op>
void loopgrad_has_a_pass_that_does_not_know() {}

template <int... Codes>
constexpr void refuse_among(Opcode operation, std::integer_sequence<int, Codes...> /*all*/) {
  constexpr void (*refusals[])() = {loopgrad_has_a_pass_that_does_not_know<OperationAt<Codes>>...};
  refusals[operation]();
  if (!std::is_constant_evaluated())
    raise<Error>({operations[operation].name, nullptr, 0}, "a pass does not know this operation");
}

/// What a pass does with a node that it has no case for.
constexpr void refuse_unknown(Opcode operation) {
  refuse_among(operation, std::make_integer_sequence<int, graph_operation_count>{});
}

}  // namespace loopgrad::detail
