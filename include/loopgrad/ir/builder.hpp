// Adds nodes to a graph. Equal nodes are made once, and each is placed in a region as it is made.
#pragma once

#include <initializer_list>
#include <loopgrad/ir/graph.hpp>

namespace loopgrad::detail {

struct Rule;

/// How freely a builder may rewrite what it is asked for.
enum class Rewrites : unsigned char {
  differentiable,  // only in ways that keep every derivative
  optimising,      // also folds floating numbers, and moves invariants out of loops
};

/// What derivatives need while they are taken.
struct Derivation {
  Rule* rules = nullptr;  // by opcode
  int pending = 0;        // how many derivatives may yet be taken of what is being built
  int jacobians = 0;      // how many Jacobians are being taken of it
  int sparse_values = 0;  // how many have been made
};

/// A graph that is being built, and the place that new nodes go to.
class Builder : public Graph {
 public:
  const Rewrites rewrites;
  Derivation derivation;
  Nodes dense_forms;  // in pairs: a result of sparse arithmetic, and the same as an elementwise node
  RegionId current = root_region;
  int site = 0;
  NodeId insert_before = no_node;  // if set, new nodes go before this closed loop

  constexpr explicit Builder(Rewrites allowed) : rewrites(allowed) {
    nodes.push({});
    nodes.items[no_node].op = code<op::List>;
    regions.push({RegionKind::root, true, no_node, root_region, 0, no_node, no_node});
    integer(0);
    integer(1);
  }

  /// Goes on with a copy of `graph`.
  constexpr explicit Builder(const Graph& graph) : Graph(graph), rewrites(Rewrites::differentiable) {
    live = {};
    for (int k = 1; k < nodes.size; ++k)
      if (nodes.items[k].op == code<op::Constant>) constants_[bucket_of(nodes.items[k].attribute)] = NodeId{k};
  }

  /// An empty graph for an optimised copy of `source`.
  static constexpr Builder successor_of(const Graph& source) {
    Builder next(Rewrites::optimising);
    next.words = source.words;
    next.functions = source.functions;
    return next;
  }

  [[nodiscard]] constexpr bool is_optimising() const { return rewrites == Rewrites::optimising; }

  constexpr Vertex& edit(NodeId node) { return nodes.items[node]; }

  constexpr void report(Diagnostic found) {
    if (diagnostic == Diagnostic::none) diagnostic = found;
  }

  /// Makes `region` current, and returns the one that was.
  constexpr RegionId enter(RegionId region) {
    const RegionId before = current;
    current = region;
    return before;
  }

  /// Notes that `node` may work on `tensor` in place, and returns `node`.
  constexpr NodeId overwriting(NodeId tensor, NodeId node) {
    if (nodes.items[tensor].shape != no_axes) nodes.items[tensor].overwriter = node;
    return node;
  }

  /// A node that equals no other, in no region's order yet.
  constexpr NodeId detached(Opcode operation, Type type, NodeId shape, NodeId a = no_node, NodeId b = no_node,
                            NodeId c = no_node, Int attribute = 0) {
    return nodes.push({operation,
                       operations[operation].traits,
                       type,
                       shape,
                       {a, b, c},
                       attribute,
                       current,
                       site,
                       no_node,
                       no_node,
                       no_node,
                       no_node});
  }

  /// Puts a node at the end of its region. Terse, to save steps.
  constexpr NodeId link(NodeId node) {
    NodeId& last =
        insert_before != no_node ? nodes.items[insert_before].previous : regions.items[nodes.items[node].region].last;
    return nodes.items[node].previous = last, last = node;
  }

  /// A node that equals no other, in the current region.
  constexpr NodeId unique(Opcode operation, Type type, NodeId shape, NodeId a = no_node, NodeId b = no_node,
                          NodeId c = no_node, Int attribute = 0) {
    return link(detached(operation, type, shape, a, b, c, attribute));
  }

  /// Finds or makes a node, as far out as it may be computed.
  constexpr NodeId make(Opcode operation, Type type, NodeId shape, NodeId a, NodeId b = no_node, NodeId c = no_node,
                        Int attribute = 0) {
    const NodeId newest = a > b ? (a > c ? a : c) : (b > c ? b : c);
    for (NodeId node = nodes.items[newest].users; node != no_node; node = nodes.items[node].sibling)
      if (nodes.items[node].op == operation && is_at_hand(nodes.items[node], type, shape, a, b, c, attribute))
        return node;
    const RegionId region = current == root_region ? root_region : home(operation, type, shape, a, b, c);
    return nodes.items[newest].users = link(nodes.push({operation,
                                                        operations[operation].traits,
                                                        type,
                                                        shape,
                                                        {a, b, c},
                                                        attribute,
                                                        region,
                                                        site,
                                                        no_node,
                                                        no_node,
                                                        nodes.items[newest].users,
                                                        no_node}));
  }

  constexpr NodeId constant(Type type, Int bits) {
    NodeId& bucket = constants_[static_cast<unsigned long long>(bits) % constant_buckets];
    for (NodeId node = bucket; node != no_node; node = nodes.items[node].sibling)
      if (nodes.items[node].attribute == bits && nodes.items[node].type == type) return node;
    return bucket = nodes.push({code<op::Constant>,
                                op::Constant::traits,
                                type,
                                no_axes,
                                {no_node, no_node, no_node},
                                bits,
                                root_region,
                                0,
                                no_node,
                                no_node,
                                bucket,
                                no_node});
  }
  constexpr NodeId integer(Int value) { return constant(Type::int64, value); }
  constexpr NodeId boolean(bool value) { return constant(Type::boolean, value ? 1 : 0); }
  constexpr NodeId number(Type type, double value) {
    return constant(type, type == Type::float64   ? to_bits(value)
                          : type == Type::float32 ? to_bits(static_cast<float>(value))
                                                  : static_cast<Int>(value));
  }

  constexpr NodeId prepend(NodeId first, NodeId rest) {
    const NodeId newest = first > rest ? first : rest;
    for (NodeId node = nodes.items[newest].users; node != no_node; node = nodes.items[node].sibling)
      if (const Vertex& v = nodes.items[node];
          v.op == code<op::List> && v.in[op::List::head] == first && v.in[op::List::tail] == rest)
        return node;
    const RegionId region = inner(nodes.items[first].region, nodes.items[rest].region);
    const Int varies = nodes.items[first].op != code<op::Constant> || nodes.items[rest].attribute != 0 ? 1 : 0;
    const NodeId cell = nodes.push({code<op::List>,
                                    op::List::traits,
                                    Type::none,
                                    no_axes,
                                    {first, rest, no_node},
                                    varies,
                                    region,
                                    0,
                                    no_node,
                                    no_node,
                                    nodes.items[newest].users,
                                    no_node});
    return nodes.items[newest].users = cell;
  }

  constexpr NodeId list(const NodeId* items, int count) {
    NodeId rest = no_node;
    while (count > 0) rest = prepend(items[--count], rest);
    return rest;
  }
  constexpr NodeId list(std::initializer_list<NodeId> items) {
    return list(items.begin(), static_cast<int>(items.size()));
  }
  constexpr NodeId list(const Nodes& items) { return list(items.items, items.size); }
  constexpr NodeId list(const Shape& shape) {
    if (shape.rank > max_rank) report(Diagnostic::rank_too_high);
    return list(shape.extents, shape.rank > max_rank ? max_rank : shape.rank);
  }

 private:
  static constexpr unsigned long long constant_buckets = 251;

  static constexpr unsigned long long bucket_of(Int bits) {
    return static_cast<unsigned long long>(bits) % constant_buckets;
  }

  static constexpr RegionId inner(RegionId a, RegionId b) { return a > b ? a : b; }

  [[nodiscard]] constexpr bool is_at_hand(const Vertex& v, Type type, NodeId shape, NodeId a, NodeId b, NodeId c,
                                          Int attribute) const {
    return v.in[0] == a && v.in[1] == b && v.in[2] == c && v.attribute == attribute && v.shape == shape &&
           v.type == type && reaches(v.region);
  }

  /// Whether what is in `region` was computed before the current place. Outside a closed region that is not known.
  [[nodiscard]] constexpr bool reaches(RegionId region) const {
    RegionId from = current;
    while (from > region && regions.items[from].is_open) from = regions.items[from].parent;
    return from == region && insert_before == no_node;
  }

  /// Integers leave any region that they can, so that shapes show as invariant. When optimising, all else that is
  /// harmless leaves loops.
  [[nodiscard]] constexpr RegionId home(Opcode operation, Type type, NodeId shape, NodeId a, NodeId b, NodeId c) const {
    const Traits traits = operations[operation].traits;
    const bool is_index = shape == no_axes && type < Type::float32 && (traits & trait::elementwise) != 0U;
    if ((!is_index && rewrites != Rewrites::optimising) || insert_before != no_node ||
        (traits & (trait::throws | trait::projection | trait::pinned)) != 0U)
      return current;
    const RegionId limit = inner(inner(nodes.items[shape].region, nodes.items[a].region),
                                 inner(nodes.items[b].region, nodes.items[c].region));
    RegionId region = current;
    while (region > limit && regions.items[region].is_open && (is_index || is_loop(region)))
      region = regions.items[region].parent;
    return region;
  }

  NodeId constants_[constant_buckets]{};
};

}  // namespace loopgrad::detail
