// The rows of the graph's tables.
#pragma once

#include <bit>
#include <cstdint>
#include <loopgrad/data/errors.hpp>
#include <loopgrad/tree/node.hpp>
#include <type_traits>

namespace loopgrad::detail {

/// A node's index. 0 is no node, and also the empty list, which is a scalar's shape.
using Id = int;

enum class Type : unsigned char { none, boolean, int32, int64, float32, float64 };

template <class T>
inline constexpr Type type_of = std::is_same_v<T, double>         ? Type::float64
                                : std::is_same_v<T, float>        ? Type::float32
                                : std::is_same_v<T, std::int64_t> ? Type::int64
                                : std::is_same_v<T, std::int32_t> ? Type::int32
                                                                  : Type::boolean;

template <Type Code>
using ElementOf = std::conditional_t<
    Code == Type::float64, double,
    std::conditional_t<Code == Type::float32, float,
                       std::conditional_t<Code == Type::int64, std::int64_t,
                                          std::conditional_t<Code == Type::int32, std::int32_t, bool>>>>;

constexpr bool is_real(Type type) { return type >= Type::float32; }

LOOPGRAD_INLINE constexpr std::int32_t saturated_int32(Int value) {
  return value > INT32_MAX ? INT32_MAX : value < INT32_MIN ? INT32_MIN : static_cast<std::int32_t>(value);
}

/// Tables and template arguments hold every number as an integer.
template <class T>
constexpr Int to_bits(T value) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::bit_cast<Int>(static_cast<double>(value));
  } else {
    return static_cast<Int>(value);
  }
}

template <class T>
constexpr T from_bits(Int bits) {
  if constexpr (std::is_floating_point_v<T>) {
    return static_cast<T>(std::bit_cast<double>(bits));
  } else {
    return static_cast<T>(bits);
  }
}

/// A mistake that only shows while the graph is built. It becomes a `static_assert` once the pass is over.
enum class Fault : unsigned char {
  none,
  escaped_value,
  constant_too_large,
  rank_too_high,
  gradient_by_constant,
  custom_gradient_captures,
  missing_rule,
  too_large,
};

/// Each loop round a value adds an axis to its stack, so this is well above what a user writes.
inline constexpr int max_rank = 10;

/// docs/architecture.md lists what the operands and the attribute mean for each operation.
struct Vertex {
  int op;
  Type type;
  Id overwriter;  // the last node that may work on it in place, after which a read of it would force a copy
  Id shape;
  Id first;
  Id second;
  Id third;
  Int attribute;
  int region;
  int site;     // the recording's entry that made it
  Id previous;  // in its region's order
  Id users;     // the last node whose newest operand is this one
  Id sibling;   // the one before, with the same newest operand
};

enum class RegionKind : unsigned char {
  root,
  loop,
  internal_loop,  // a part of one operation, so what it collects is a temporary and is not limited
  fixed_point,
  branch,
  rule,
};

/// A loop's body, a branch, or a custom gradient's rule.
struct Region {
  RegionKind kind;
  bool open;
  Id owner;
  int parent;
  int depth;
  Id last;
  Id counter;
};

class Graph;

/// What an elementwise rule is instantiated on.
struct RuleInputs {
  Id operands[3];
  Id output;
  Id cotangent;
  Int attribute;
  Type type;
  bool is_forward = false;
};

/// The value `where(mask, value, 0)`, or `value` if there is no mask.
struct Term {
  Id value;
  Id mask;
};

/// Builds the contribution of one operand.
using Partial = Term (*)(Graph&, const RuleInputs&, int position);

/// A user's elementwise operation.
struct UserFunction {
  float (*single)(float, float, float);
  double (*twice)(double, double, double);
  Partial partial;
  bool differentiable;
};

// Plain == on function and object pointers is not a constant expression under g++'s UBSan.
template <class P>
constexpr bool same_pointer(P a, P b) {
  return __builtin_constant_p(a == b) && a == b;
}

}  // namespace loopgrad::detail
