// Every operation is a tag in `loopgrad::op`, such as `op::Add`. graph_operations.inc and statements.inc list them.
#pragma once

#include <concepts>
#include <loopgrad/config.hpp>
#include <loopgrad/tree/id.hpp>

namespace loopgrad {
namespace detail {

using Traits = unsigned;

/// What the passes know about an operation without naming it.
namespace trait {
inline constexpr Traits none = 0;

// Its form.
inline constexpr Traits elementwise = 1U << 0;  // one result for each element; a scalar operand stretches
inline constexpr Traits update = 1U << 1;       // its base with a part changed
inline constexpr Traits call = 1U << 2;         // a kernel on whole tensors, with any number of results
inline constexpr Traits wrapper = 1U << 3;      // its first operand, with another derivative; only that reads the rest
inline constexpr Traits construct = 1U << 4;    // it owns regions
inline constexpr Traits projection = 1U << 5;   // a result of the construct or call that is its first operand
inline constexpr Traits statement = 1U << 6;    // only a plan holds it

// What it does.
inline constexpr Traits costly = 1U << 7;        // dearer to compute again than to load
inline constexpr Traits predicate = 1U << 8;     // it gives bool
inline constexpr Traits throws = 1U << 9;        // and so stays in the region where it was written
inline constexpr Traits pinned = 1U << 10;       // it stays there for another reason
inline constexpr Traits transparent = 1U << 11;  // another name for its operand
inline constexpr Traits planned = 1U << 12;      // it is made after all derivatives are taken, and needs none

// How its kernel is called.
inline constexpr Traits typed = 1U << 13;      // it is told the result's type
inline constexpr Traits lane_wise = 1U << 14;  // it takes no SIMD batches
inline constexpr Traits by_columns =
    1U << 15;  // a call treats each column of its one result alike, so lanes can join them
inline constexpr Traits takes_frame = 1U << 16;  // it evaluates its own children

/// Only a user's call or a rule's tree makes it, so its rule is compiled only in programs that have one of those.
inline constexpr Traits on_demand = 1U << 17;

inline constexpr Traits check = elementwise | throws;

struct Listed {
  const char* name;
  const char* operands;  // their names, with commas between
  Traits traits;
};

#define LOOPGRAD_TAG(Name, traits, ...) {#Name, #__VA_ARGS__, traits},
inline constexpr Listed operations[] = {
#include <loopgrad/tree/graph_operations.inc>
#include <loopgrad/tree/statements.inc>
};
#undef LOOPGRAD_TAG
}  // namespace trait

using trait::operations;

/// These have the first codes.
inline constexpr int graph_operation_count = [] {
  int count = 0;
  while ((operations[count].traits & trait::statement) == 0U) ++count;
  return count;
}();

namespace opcode {
/// How tables hold a tag. Codes are only ever compared for equality.
enum Opcode : int {
#define LOOPGRAD_TAG(Name, ...) Name,
#include <loopgrad/tree/graph_operations.inc>
#include <loopgrad/tree/statements.inc>
#undef LOOPGRAD_TAG
};
}  // namespace opcode

using Opcode = LOOPGRAD_ID_TYPE(opcode::Opcode);

template <int Code>
struct TagOfCode;

}  // namespace detail

namespace op {
/// `op::State::next` is the position of that operand.
#define LOOPGRAD_TAG(Name, listed_traits, ...)                                \
  struct Name {                                                               \
    enum Operands { __VA_ARGS__ __VA_OPT__(, ) operand_count };               \
    static constexpr int code = detail::opcode::Name;                         \
    static constexpr detail::Traits traits = detail::operations[code].traits; \
  };
#include <loopgrad/tree/graph_operations.inc>
#include <loopgrad/tree/statements.inc>
#undef LOOPGRAD_TAG
}  // namespace op

namespace detail {

#define LOOPGRAD_TAG(Name, ...)    \
  template <>                      \
  struct TagOfCode<opcode::Name> { \
    using type = op::Name;         \
  };
#include <loopgrad/tree/graph_operations.inc>
#include <loopgrad/tree/statements.inc>
#undef LOOPGRAD_TAG

template <class Op>
inline constexpr Opcode code = static_cast<Opcode>(Op::code);

template <int Code>
using OperationAt = typename TagOfCode<Code>::type;

/// A tag of the library, as opposed to a user's operation.
template <class Op>
concept BuiltIn = requires { typename Op::Operands; } && std::same_as<OperationAt<Op::code>, Op>;

template <class Op, Traits Wanted>
concept HasTrait = BuiltIn<Op> && (Op::traits & Wanted) != 0U;

}  // namespace detail
}  // namespace loopgrad
