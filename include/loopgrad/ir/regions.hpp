// Builds loops and branches, and their results, which are made on demand.
#pragma once

#include <loopgrad/ir/views.hpp>

namespace loopgrad::detail {

/// A state's attribute.
enum StateRole : Int { ordinary_state, offset_state, checkpoint_state, test_state, column_for_each_lane };

/// A stack's attribute. In a strip of trips, one axis of each row may run over the lanes.
enum StackLayout : Int { stack_of_rows, ragged_stack, stack_with_lanes_first, stack_with_lanes_last };

// The settings of a loop once Simplify has dropped those of its derivative.
inline constexpr NodeId held_in_registers = Graph::one;  // Scalarise has made it ready for that
inline constexpr NodeId overlapping_strips =
    Graph::zero;  // its trips may write the same rows, so threads must not share it

constexpr RegionId open_region(Builder& g, RegionKind kind, NodeId owner) {
  const RegionId parent = g[owner].region;
  return g.regions.push({kind, true, owner, parent, g.regions[parent].depth + 1, no_node, no_node});
}

/// Starts a loop of at most `count` trips, or of any number if that is missing, and enters its body.
constexpr NodeId open_loop(Builder& g, NodeId count, RegionKind kind = RegionKind::loop) {
  const NodeId loop = g.detached(code<op::While>, Type::none, no_axes, count);
  g.current = open_region(g, kind, loop);
  g.edit(loop).attribute = g.current;
  const NodeId counter = g.unique(code<op::Counter>, Type::int64, no_axes);
  g.regions[g.current].counter = counter;
  return loop;
}

constexpr RegionKind kind_of_loop(const Graph& g, NodeId loop) { return g.regions[g.region_of(loop)].kind; }

constexpr bool is_internal(const Graph& g, NodeId loop) {
  const RegionKind kind = kind_of_loop(g, loop);
  return kind == RegionKind::internal_loop || kind == RegionKind::directions || kind == RegionKind::rows;
}

/// Whether a loop runs for its count, with no test.
template <template <class, class> class Array>
constexpr bool is_counted(const GraphIn<Array>& g, NodeId loop) {
  return g[loop].in[op::While::test] == no_node;
}

constexpr NodeId add_state(Builder& g, NodeId loop, NodeId initial, NodeId shape, Int role = ordinary_state) {
  const RegionId before = g.enter(g.region_of(loop));
  const NodeId state =
      g.overwriting(initial, g.unique(code<op::State>, g[initial].type, shape, initial, no_node, no_node, role));
  g.current = before;
  return state;
}

constexpr NodeId add_state(Builder& g, NodeId loop, NodeId initial) {
  return add_state(g, loop, initial, g[initial].shape);
}

template <template <class, class> class Array>
constexpr NodeId initial_of(const GraphIn<Array>& g, NodeId state) {
  return g[state].in[op::State::initial];
}
template <template <class, class> class Array>
constexpr NodeId next_of(const GraphIn<Array>& g, NodeId state) {
  return g[state].in[op::State::next];
}
constexpr void set_next(Builder& g, NodeId state, NodeId next) { g.edit(state).in[op::State::next] = next; }

/// Leaves the body. State that comes back as it went in turns out to be a capture.
constexpr void close_loop(Builder& g, NodeId loop) {
  const RegionId body = g.region_of(loop);
  for (NodeId node = g.regions[body].last; node != no_node; node = g.nodes.items[node].previous) {
    if (g.nodes.items[node].op != code<op::State>) continue;
    if (node == g[loop].in[op::While::test] || g[node].shape != g[initial_of(g, node)].shape) continue;
    NodeId next = next_of(g, node);
    // An identity from before the loop may be what a derivative is taken by.
    while (next > node && g.is<op::Identity>(next)) next = g[next].in[op::Identity::value];
    if (next == node) become(g.edit(node), code<op::Identity>, initial_of(g, node));
  }
  g.regions[body].is_open = false;
  g.current = g[loop].region;
  g.link(loop);
}

/// A result of `construct`, in the region of that construct.
constexpr NodeId project(Builder& g, Opcode operation, Type type, NodeId shape, NodeId construct, NodeId b = no_node,
                         NodeId c = no_node, Int attribute = 0) {
  const RegionId before = g.enter(g[construct].region);
  const NodeId node = g.make(operation, type, shape, construct, b, c, attribute);
  g.current = before;
  return node;
}

constexpr NodeId final_value(Builder& g, NodeId state) {
  if (g.is<op::Identity>(state)) return g[state].in[op::Identity::value];
  Shape shape = g.shape_of(state);
  for (int axis = 0; axis < shape.rank; ++axis)
    if (g[shape[axis]].region == g[state].region) shape.extents[axis] = final_value(g, shape[axis]);
  const NodeId extents = g.list(shape);
  return project(g, code<op::Final>, g[state].type, extents, g.parent_of(state), state);
}

/// The one of `results` that is the final value of `state`, or none.
constexpr NodeId final_among(const Graph& g, const Nodes& results, NodeId state) {
  for (const NodeId node : results)
    if (g.is<op::Final>(node) && g[node].in[op::Final::state] == state) return node;
  return no_node;
}

constexpr NodeId trips(Builder& g, NodeId loop) {
  return is_counted(g, loop) ? g[loop].in[op::While::count] : project(g, code<op::Trips>, Type::int64, no_axes, loop);
}

constexpr bool is_last_trip(const Graph& g, NodeId node, NodeId count) {
  if (g.is<op::Constant>(count)) return g.is<op::Constant>(node) && g[node].attribute == g[count].attribute - 1;
  return g.is<op::Sub>(node) && g[node].in[op::Sub::left] == count && g[node].in[op::Sub::right] == g.one;
}

/// Whether `node` is the trip that the backward `loop` is undoing.
constexpr bool is_undone_trip(const Graph& g, NodeId node, NodeId loop) {
  const Vertex& v = g.nodes.items[node];
  return v.op == code<op::Sub> && v.in[op::Sub::right] == g.counter_of(loop) &&
         is_last_trip(g, v.in[op::Sub::left], g[loop].in[op::While::count]);
}

/// The live results of a loop or a `cond`, last first.
constexpr Nodes results_of(const Graph& g, const ByNode<bool>& live, NodeId construct) {
  Nodes found;
  for (NodeId node = g.regions[g[construct].region].last; node != construct; node = g.nodes.items[node].previous)
    if (live.items[node] && g.nodes.items[node].in[AnyProjection::producer] == construct) found.push(node);
  return found;
}

constexpr bool varies_in(const Graph& g, NodeId node, NodeId loop) { return g[node].region == g.region_of(loop); }

/// Where each trip's `value` starts in its ragged stack.
constexpr NodeId stack_offset(Builder& g, NodeId loop, NodeId value) {
  const RegionId before = g.enter(g.region_of(loop));
  const NodeId size = element_count(g, g.shape_of(value));
  const auto steps_by_size = [&](NodeId node) {
    return g.is<op::State>(node) && g[node].attribute == offset_state && g.is<op::Add>(next_of(g, node)) &&
           g[next_of(g, node)].in[op::Add::right] == size;
  };
  NodeId offset = g.regions[g.current].last;
  while (offset != no_node && !steps_by_size(offset)) offset = g[offset].previous;
  if (offset == no_node) {
    offset = add_state(g, loop, g.zero, no_axes, offset_state);
    set_next(g, offset, compute<op::Add>(g, offset, size));
  }
  g.current = before;
  return offset;
}

constexpr NodeId stack_with_shape(Builder& g, NodeId loop, NodeId value, NodeId shape, Int layout) {
  if (!varies_in(g, value, loop)) {
    const RegionId before = g.enter(g.region_of(loop));
    value = fresh_identity(g, value);
    g.current = before;
  }
  return project(g, code<op::Stack>, g[value].type, shape, loop, value, no_node, layout);
}

/// `value` from every trip: one row each if its shape is invariant, and otherwise flat, end to end.
constexpr NodeId stack_of(Builder& g, NodeId loop, NodeId value, StackLayout layout = stack_of_rows) {
  if (varies_in(g, g[value].shape, loop))
    return stack_with_shape(g, loop, value, g.list({final_value(g, stack_offset(g, loop, value))}), ragged_stack);
  return stack_with_shape(g, loop, value, g.list(Shape{}.add(trips(g, loop)).add(g.shape_of(value))), layout);
}

constexpr NodeId read_ragged(Builder& g, NodeId flat, NodeId offset, NodeId shape) {
  const NodeId size = element_count(g, g.unpack(shape));
  return reshape(g, view(g, flat, IndexMap{}.add(0, offset), g.list({size})), shape);
}

/// A loop of `count` trips that stacks what `body(counter)` makes.
template <class Body>
constexpr NodeId stack_rows(Builder& g, NodeId count, Body body) {
  const NodeId loop = open_loop(g, count, RegionKind::internal_loop);
  const NodeId value = body(g.counter_of(loop));
  close_loop(g, loop);
  return stack_of(g, loop, value);
}

/// Starts a `cond` and enters its first branch.
constexpr NodeId open_cond(Builder& g, NodeId test) {
  const NodeId cond = g.detached(code<op::Cond>, Type::none, no_axes, test);
  g.current = open_region(g, RegionKind::branch, cond);
  g.edit(cond).attribute = g.current;
  open_region(g, RegionKind::branch, cond);
  return cond;
}

constexpr void open_else(Builder& g, NodeId cond) {
  g.regions[g.region_of(cond)].is_open = false;
  g.current = g.else_of(cond);
}

constexpr void close_cond(Builder& g, NodeId cond) {
  g.regions[g.else_of(cond)].is_open = false;
  g.current = g[cond].region;
  g.link(cond);
}

/// `a` if the first branch ran, and otherwise `b`.
constexpr NodeId merge(Builder& g, NodeId cond, NodeId a, NodeId b) {
  if (a == b) return a;
  Shape shape = g.shape_of(a);
  const Shape other = g.shape_of(b);
  for (int axis = 0; axis < shape.rank; ++axis) shape.extents[axis] = merge(g, cond, shape[axis], other[axis]);
  const NodeId extents = g.list(shape);
  return project(g, code<op::Merge>, g[a].type, extents, cond, a, b);
}

/// What a branch gives a result of its `cond`.
template <template <class, class> class Array>
constexpr NodeId branch_value(const GraphIn<Array>& g, NodeId merged, RegionId branch) {
  const Vertex& v = g[merged];
  return v.in[branch == g.region_of(v.in[op::Merge::cond]) ? op::Merge::if_true : op::Merge::if_false];
}

/// A value from inside a branch, which is zeros if the other branch ran.
constexpr NodeId export_from_branch(Builder& g, NodeId value) {
  const RegionId branch = g[value].region;
  const NodeId cond = g.parent_of(value);
  const bool is_first = branch == g.region_of(cond);
  for (NodeId node = g[value].users; node != no_node; node = g[node].sibling)
    if (g.is<op::Merge>(node) && g[node].in[is_first ? op::Merge::if_true : op::Merge::if_false] == value) return node;

  Shape shape = g.shape_of(value);
  for (int axis = 0; axis < shape.rank; ++axis)
    if (g[shape[axis]].region == branch) shape.extents[axis] = g.zero;
  const NodeId extents = g.list(shape);
  const RegionId before = g.enter(is_first ? g.else_of(cond) : g.region_of(cond));
  const NodeId absent = zeros(g, g[value].type, extents);
  g.current = before;
  return is_first ? merge(g, cond, value, absent) : merge(g, cond, absent, value);
}

/// Starts a custom gradient and enters its rule, which never runs: it is only there to be copied.
constexpr RegionId open_rule(Builder& g) {
  const NodeId placeholder = g.detached(code<op::Custom>, Type::none, no_axes);
  g.current = open_region(g, RegionKind::rule, placeholder);
  return g.current;
}

constexpr NodeId close_rule(Builder& g, RegionId rule, NodeId arguments, NodeId outputs, NodeId gradients) {
  g.regions[rule].is_open = false;
  g.current = g.regions[rule].parent;
  const NodeId custom = g.unique(code<op::Custom>, Type::none, no_axes, arguments, outputs, gradients, rule);
  return g.regions[rule].owner = custom;
}

}  // namespace loopgrad::detail
