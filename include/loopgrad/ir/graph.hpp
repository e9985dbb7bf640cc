// A program as tables of nodes and regions, and the questions that can be asked of them.
#pragma once

#include <loopgrad/ir/diagnostic.hpp>
#include <loopgrad/ir/vector.hpp>
#include <loopgrad/ir/vertex.hpp>

namespace loopgrad::detail {

/// A shape, unpacked. Extents are integer nodes.
struct Shape {
  int rank = 0;
  NodeId extents[max_rank + 1]{};

  constexpr Shape& add(NodeId extent) {
    if (rank <= max_rank) extents[rank++] = extent;
    return *this;
  }
  constexpr Shape& add(const Shape& other, int begin = 0, int end = max_rank + 1) {
    for (int axis = begin; axis < end && axis < other.rank; ++axis) add(other.extents[axis]);
    return *this;
  }
  constexpr NodeId operator[](int axis) const { return extents[axis]; }
};

/// docs/architecture.md lists the invariants, and ir/verify.hpp checks them. `Array` is `Table` or `Vector`.
template <template <class, class> class Array>
struct GraphIn {
  /// The integers 0 and 1, which every graph begins with.
  static constexpr NodeId zero{1};
  static constexpr NodeId one{2};

  Array<Vertex, NodeId> nodes;
  Array<Region, RegionId> regions;
  Array<Int, int> words;  // the elements of constant tensors
  Array<const UserFunction*, int> functions;
  Array<NodeId, int> outputs;
  Array<bool, NodeId> live;  // what the outputs need, once it is `finished`; whoever changes it clears this
  Diagnostic diagnostic = Diagnostic::none;
  bool is_passed_on = false;  // unchanged by the pass that gave it

  constexpr const Vertex& operator[](NodeId node) const { return nodes.items[node]; }

  template <class Op>
  [[nodiscard]] constexpr bool is(NodeId node) const {
    return nodes.items[node].op == code<Op>;
  }

  /// Whether the node's operation has any of `traits`.
  [[nodiscard]] constexpr bool has(NodeId node, Traits traits) const {
    return (nodes.items[node].traits & traits) != 0U;
  }

  [[nodiscard]] constexpr bool is_number(NodeId node, double value) const {
    return nodes.items[node].op == code<op::Constant> &&
           nodes.items[node].attribute == (is_real(nodes.items[node].type) ? to_bits(value) : static_cast<Int>(value));
  }

  // Regions are numbered as they are opened, so of two nested ones the inner has the higher number.

  [[nodiscard]] constexpr bool encloses(RegionId outer, RegionId inner) const {
    while (inner > outer) inner = regions.items[inner].parent;
    return inner == outer;
  }

  [[nodiscard]] constexpr bool is_loop(RegionId region) const { return regions.items[region].counter != no_node; }

  /// Whether two regions lie in different branches of one `cond`.
  [[nodiscard]] constexpr bool are_alternatives(RegionId a, RegionId b) const {
    while (a != b) {
      if (regions[a].owner == regions[b].owner) return true;
      RegionId& inner = regions[a].depth > regions[b].depth ? a : b;
      inner = regions[inner].parent;
    }
    return false;
  }

  /// A loop's body, a custom gradient's rule, or a `cond`'s first branch.
  [[nodiscard]] constexpr RegionId region_of(NodeId construct) const {
    return static_cast<RegionId>(nodes.items[construct].attribute);
  }

  /// A `cond`'s second branch.
  [[nodiscard]] constexpr RegionId else_of(NodeId cond) const {
    return static_cast<RegionId>(nodes.items[cond].attribute + 1);
  }

  [[nodiscard]] constexpr NodeId counter_of(NodeId loop) const {
    return regions.items[nodes.items[loop].attribute].counter;
  }

  /// The construct whose region holds `node`.
  [[nodiscard]] constexpr NodeId parent_of(NodeId node) const { return regions.items[nodes.items[node].region].owner; }

  /// A region's nodes, last first.
  [[nodiscard]] constexpr Nodes members(RegionId region) const {
    Nodes found;
    for (NodeId node = regions.items[region].last; node != no_node; node = nodes.items[node].previous) found.push(node);
    return found;
  }

  [[nodiscard]] constexpr NodeId head(NodeId list) const { return nodes.items[list].in[op::List::head]; }
  [[nodiscard]] constexpr NodeId tail(NodeId list) const { return nodes.items[list].in[op::List::tail]; }

  [[nodiscard]] constexpr Nodes elements(NodeId list) const {
    Nodes found;
    for (; list != no_node; list = nodes.items[list].in[op::List::tail])
      found.push(nodes.items[list].in[op::List::head]);
    return found;
  }

  [[nodiscard]] constexpr NodeId element(NodeId list, int position) const {
    for (; position > 0; --position) list = nodes.items[list].in[op::List::tail];
    return nodes.items[list].in[op::List::head];
  }

  /// Whether `marks` holds for an element of `node`, if that is a list.
  template <class Mark>
  [[nodiscard]] constexpr bool lists_marked(NodeId node, const TableItems<Mark>& marks) const {
    for (; node != no_node && nodes.items[node].op == code<op::List>; node = nodes.items[node].in[op::List::tail])
      if (marks[nodes.items[node].in[op::List::head]] != Mark{}) return true;
    return false;
  }

  /// Whether `marks` holds for an operand of `v`, or for what one lists.
  template <class Mark>
  [[nodiscard]] constexpr bool reads_marked(const Vertex& v, const TableItems<Mark>& marks) const {
    return marks[v.in[0]] != Mark{} || marks[v.in[1]] != Mark{} || marks[v.in[2]] != Mark{} ||
           ((v.traits & trait::elementwise) == 0U && (lists_marked(v.in[0], marks) || lists_marked(v.in[1], marks)));
  }

  [[nodiscard]] constexpr Shape unpack(NodeId shape) const {
    Shape found;
    for (; shape != no_axes; shape = nodes.items[shape].in[op::List::tail])
      found.extents[found.rank++] = nodes.items[shape].in[op::List::head];
    return found;
  }
  [[nodiscard]] constexpr Shape shape_of(NodeId node) const { return unpack(nodes.items[node].shape); }
  [[nodiscard]] constexpr int rank_of(NodeId node) const { return unpack(nodes.items[node].shape).rank; }
  [[nodiscard]] constexpr NodeId extent(NodeId node, int axis) const { return element(nodes.items[node].shape, axis); }

  /// Whether a list holds only constants.
  [[nodiscard]] constexpr bool is_static(NodeId list) const { return nodes.items[list].attribute == 0; }

  /// The number of elements if it is known and not huge, and otherwise -1.
  [[nodiscard]] constexpr Int static_size(NodeId shape) const {
    if (nodes.items[shape].attribute != 0) return -1;
    Int count = 1;
    for (; shape != no_axes; shape = nodes.items[shape].in[op::List::tail])
      if (__builtin_mul_overflow(count, nodes.items[nodes.items[shape].in[op::List::head]].attribute, &count))
        return -1;
    return count;
  }

  /// The value that `node` is another name for, or the node itself.
  [[nodiscard]] constexpr NodeId resolved(NodeId node) const {
    while ((nodes.items[node].traits & trait::transparent) != 0U) node = nodes.items[node].in[AnyWrapper::value];
    return node;
  }
};

using Graph = GraphIn<Table>;

/// What an interpreter reads at run time. It borrows tables that are cut to size.
using GraphView = GraphIn<Vector>;

}  // namespace loopgrad::detail
