// Builds loops and branches, and their results, which are made on demand.
#pragma once

#include <loopgrad/ir/elementwise.hpp>
#include <loopgrad/ir/graph.hpp>
#include <loopgrad/ir/views.hpp>

namespace loopgrad::detail {

/// A state's attribute.
enum StateRole : Int { ordinary_state, offset_state, checkpoint_state, test_state };

/// A stack's attribute. In a block of trips, one axis of each row may run over the lanes.
enum StackLayout : Int { stack_of_rows, ragged_stack, stack_with_lanes_first, stack_with_lanes_last };

constexpr int open_region(Graph& g, RegionKind kind, Id owner) {
  const int parent = g[owner].region;
  return g.regions.push({kind, true, owner, parent, g.regions[parent].depth + 1, 0, 0});
}

/// A loop's body, a custom gradient's rule, or a `cond`'s first branch; the second branch is the next region.
constexpr int region_of(const Graph& g, Id construct) { return static_cast<int>(g[construct].attribute); }

/// Starts a loop of at most `count` trips, or of any number if that is missing, and enters its body.
constexpr Id open_loop(Graph& g, Id count, RegionKind kind = RegionKind::loop) {
  const Id loop = g.detached(code<op::While>, Type::none, 0, count, 0, 0, 0);
  g.current = open_region(g, kind, loop);
  g[loop].attribute = g.current;
  const Id counter = g.unique(code<op::Counter>, Type::int64, 0);
  g.regions[g.current].counter = counter;
  return loop;
}

constexpr Id counter_of(const Graph& g, Id loop) { return g.regions[region_of(g, loop)].counter; }

constexpr Id add_state(Graph& g, Id loop, Id initial, Id shape, Int role = ordinary_state) {
  const int before = g.enter(region_of(g, loop));
  const Id state = g.overwriting(initial, g.unique(code<op::State>, g[initial].type, shape, initial, 0, 0, role));
  g.current = before;
  return state;
}

constexpr Id add_state(Graph& g, Id loop, Id initial) { return add_state(g, loop, initial, g[initial].shape); }

constexpr void set_next(Graph& g, Id state, Id next) { g[state].second = next; }

/// Leaves the body. State that comes back as it went in turns out to be a capture.
constexpr void close_loop(Graph& g, Id loop) {
  const int body = region_of(g, loop);
  for (Id node = g.regions[body].last; node != 0; node = g[node].previous) {
    Vertex& v = g[node];
    if (v.op != code<op::State> || node == g[loop].second || v.shape != g[v.first].shape) continue;
    Id next = v.second;
    // An identity from before the loop may be what a derivative is taken by.
    while (next > node && g.is<op::Identity>(next)) next = g[next].first;
    if (next != node) continue;
    v.op = code<op::Identity>;
    v.second = 0;
  }
  g.regions[body].open = false;
  g.current = g[loop].region;
  g.link(loop);
}

constexpr Id project(Graph& g, Id construct, int operation, Type type, Id shape, Id first, Id second = 0, Id third = 0,
                     Int attribute = 0) {
  const int before = g.enter(g[construct].region);
  const Id node = g.make(operation, type, shape, first, second, third, attribute);
  g.current = before;
  return node;
}

constexpr Id final_value(Graph& g, Id state) {
  if (g.is<op::Identity>(state)) return g[state].first;
  const int body = g[state].region;
  Shape shape = g.shape_of(state);
  for (int axis = 0; axis < shape.rank; ++axis)
    if (g[shape[axis]].region == body) shape.extents[axis] = final_value(g, shape[axis]);
  const Id loop = g.regions[body].owner;
  return project(g, loop, code<op::Final>, g[state].type, g.list(shape), loop, state);
}

constexpr Id trips(Graph& g, Id loop) {
  return g[loop].second == 0 ? g[loop].first : project(g, loop, code<op::Trips>, Type::int64, 0, loop);
}

constexpr bool is_last_trip(const Graph& g, Id node, Id count) {
  if (g.is<op::Constant>(count)) return g.is<op::Constant>(node) && g[node].attribute == g[count].attribute - 1;
  return g.is<op::Sub>(node) && g[node].first == count && g[node].second == g.one;
}

/// The live results of a loop or a `cond`, last first.
constexpr Vector<Id> results_of(const Graph& g, const bool* live, Id construct) {
  Vector<Id> found;
  for (Id node = g.regions[g[construct].region].last; node != construct; node = g[node].previous)
    if (live[node] && g[node].first == construct) found.push(node);
  return found;
}

constexpr bool varies_in(const Graph& g, Id node, Id loop) { return g[node].region == region_of(g, loop); }

/// Where each trip's `value` starts in its ragged stack.
constexpr Id stack_offset(Graph& g, Id loop, Id value) {
  const int before = g.enter(region_of(g, loop));
  const Id size = element_count(g, g.shape_of(value));
  Id offset = g.regions[g.current].last;
  while (offset != 0 && !(g.is<op::State>(offset) && g[offset].attribute == offset_state &&
                          g.is<op::Add>(g[offset].second) && g[g[offset].second].second == size))
    offset = g[offset].previous;
  if (offset == 0) {
    offset = add_state(g, loop, g.zero, 0, offset_state);
    set_next(g, offset, compute<op::Add>(g, offset, size));
  }
  g.current = before;
  return offset;
}

constexpr Id stack_with_shape(Graph& g, Id loop, Id value, Id shape, Int layout) {
  if (!varies_in(g, value, loop)) {
    const int before = g.enter(region_of(g, loop));
    value = g.unique(code<op::Identity>, g[value].type, g[value].shape, value);
    g.current = before;
  }
  return project(g, loop, code<op::Stack>, g[value].type, shape, loop, value, 0, layout);
}

/// `value` from every trip: one row each if its shape is invariant, and otherwise flat, end to end.
constexpr Id stack_of(Graph& g, Id loop, Id value, StackLayout layout = stack_of_rows) {
  if (varies_in(g, g[value].shape, loop))
    return stack_with_shape(g, loop, value, g.list({final_value(g, stack_offset(g, loop, value))}), ragged_stack);
  return stack_with_shape(g, loop, value, g.list(Shape{}.add(trips(g, loop)).add(g.shape_of(value))), layout);
}

constexpr Id read_ragged(Graph& g, Id flat, Id offset, Id shape) {
  const Id size = element_count(g, g.unpack(shape));
  return reshape(g, view(g, flat, IndexMap{}.add(0, offset), g.list({size})), shape);
}

/// Starts a `cond` and enters its first branch.
constexpr Id open_cond(Graph& g, Id predicate) {
  const Id cond = g.detached(code<op::Cond>, Type::none, 0, predicate, 0, 0, 0);
  g.current = open_region(g, RegionKind::branch, cond);
  g[cond].attribute = g.current;
  open_region(g, RegionKind::branch, cond);
  return cond;
}

constexpr void open_else(Graph& g, Id cond) {
  g.regions[region_of(g, cond)].open = false;
  g.current = region_of(g, cond) + 1;
}

constexpr void close_cond(Graph& g, Id cond) {
  g.regions[region_of(g, cond) + 1].open = false;
  g.current = g[cond].region;
  g.link(cond);
}

/// `a` if the first branch ran, and otherwise `b`.
constexpr Id merge(Graph& g, Id cond, Id a, Id b) {
  if (a == b) return a;
  Shape shape = g.shape_of(a);
  const Shape other = g.shape_of(b);
  for (int axis = 0; axis < shape.rank; ++axis) shape.extents[axis] = merge(g, cond, shape[axis], other[axis]);
  return project(g, cond, code<op::Merge>, g[a].type, g.list(shape), cond, a, b);
}

constexpr Id zeros_in(Graph& g, int region, Type type, Id shape) {
  const int before = g.enter(region);
  const Id node = zeros(g, type, shape);
  g.current = before;
  return node;
}

/// A value from inside a branch, which is zeros if the other branch ran.
constexpr Id export_from_branch(Graph& g, Id value) {
  const int branch = g[value].region;
  const Id cond = g.regions[branch].owner;
  const bool is_first = branch == region_of(g, cond);
  for (Id node = g[value].users; node != 0; node = g[node].sibling)
    if (g.is<op::Merge>(node) && (is_first ? g[node].second : g[node].third) == value) return node;
  Shape shape = g.shape_of(value);
  for (int axis = 0; axis < shape.rank; ++axis)
    if (g[shape[axis]].region == branch) shape.extents[axis] = g.zero;
  const Id absent = zeros_in(g, is_first ? branch + 1 : branch - 1, g[value].type, g.list(shape));
  return is_first ? merge(g, cond, value, absent) : merge(g, cond, absent, value);
}

/// A loop of `count` trips that stacks what `body(counter)` makes.
template <class Body>
constexpr Id stack_rows(Graph& g, Id count, Body body) {
  const Id loop = open_loop(g, count, RegionKind::internal_loop);
  const Id value = body(counter_of(g, loop));
  close_loop(g, loop);
  return stack_of(g, loop, value);
}

}  // namespace loopgrad::detail
