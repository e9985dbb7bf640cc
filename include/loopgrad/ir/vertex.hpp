// The rows of the graph's tables.
#pragma once

#include <loopgrad/ir/element_type.hpp>
#include <loopgrad/ir/table.hpp>
#include <loopgrad/runtime/simd/batch.hpp>

namespace loopgrad::detail {

LOOPGRAD_ID(NodeId, no_node);
LOOPGRAD_ID(RegionId, root_region);

/// The empty list, as the shape of a scalar.
inline constexpr NodeId no_axes = no_node;

using Nodes = Table<NodeId>;

/// A table with one entry for each node.
template <class T>
using ByNode = Table<T, NodeId>;

/// Each loop around a value adds an axis to its stack, so this is well above what a user writes.
inline constexpr int max_rank = 10;

/// tree/graph_operations.inc names the operands of each operation, and says what its attribute means.
struct Vertex {
  Opcode op;
  Traits traits;  // those of `op`
  Type type;      // none for a list, a construct or a call
  NodeId shape;   // a list of extents
  NodeId in[3];
  Int attribute;
  RegionId region;
  int site;           // the recording's entry that made it
  NodeId previous;    // in its region's order
  NodeId users;       // the last node whose newest operand is this one
  NodeId sibling;     // the one before, with the same newest operand
  NodeId overwriter;  // the last node that may work on it in place, after which a read of it would force a copy
};

// The operands that all operations of one form have.

using AnyUpdate = op::Write;

struct AnyProjection {
  enum { producer };
};

struct AnyWrapper {
  enum { value };
};

/// Three lists; ir/calls.hpp explains them.
struct AnyCall {
  enum { overwritten, read, differentiated };
};

/// Turns a vertex into another operation that has the same operands.
constexpr void retag(Vertex& v, Opcode operation) {
  v.op = operation;
  v.traits = operations[operation].traits;
}

/// Turns a vertex into another operation, with the same type and shape.
constexpr void become(Vertex& v, Opcode operation, NodeId operand) {
  retag(v, operation);
  v.in[0] = operand;
  v.in[1] = v.in[2] = no_node;
  v.attribute = 0;
}

enum class RegionKind : unsigned char {
  root,
  loop,
  internal_loop,  // a part of one operation, so what it collects is a temporary and is not limited
  directions,     // such a loop over the rows or columns of a Jacobian
  rows,           // such a loop that FuseRows has made of a chain of operations
  fixed_point,
  branch,
  rule,
};

/// A loop's body, a branch, or a custom gradient's rule.
struct Region {
  RegionKind kind;
  bool is_open;  // it is still being built
  NodeId owner;
  RegionId parent;
  int depth;
  NodeId last;
  NodeId counter;
};

/// The value `where(mask, value, 0)`, or `value` if there is no mask.
struct Term {
  NodeId value;
  NodeId mask;
};

class Builder;
struct RuleInputs;

/// Builds what one operand of an elementwise operation contributes to a derivative.
using Partial = Term (*)(Builder&, const RuleInputs&);

/// How to compute a user's elementwise operation on one element type.
template <simd::Real T>
struct UserKernels {
  T (*of_numbers)(T, T, T);
  simd::Batch<T> (*of_batches)(simd::Batch<T>, simd::Batch<T>, simd::Batch<T>);
};

/// What a plan keeps of a user's elementwise operation.
struct UserPointers {
  UserKernels<float> in_float;
  UserKernels<double> in_double;
  bool takes_batches;
};

struct UserFunction : UserPointers {
  Partial partials[3];
  bool is_differentiable;
};

// Plain == on function and object pointers is not a constant expression under g++'s UBSan.
template <class P>
constexpr bool same_pointer(P a, P b) {
  return __builtin_constant_p(a == b) && a == b;
}

}  // namespace loopgrad::detail
