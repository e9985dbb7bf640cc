// Writes values as trees: scalars by their names, and tensors as cursors into the memory behind their views.
#pragma once

#include <loopgrad/emit/slots.hpp>
#include <loopgrad/ir/views.hpp>

namespace loopgrad::detail::writer {

/// A thread has buffers of its own, and reaches those from before its loop in the caller's memory.
constexpr PieceId ref_of(Writer& w, NodeId stored) {
  const Slot& slot = w.state.slots.items[w.state.homes.items[stored]];
  if (w.state.threaded_region == root_region || slot.storage != Storage::heap ||
      w.g.encloses(w.state.threaded_region, w.g[stored].region))
    return slot.ref;
  return w.pieces.leaf(PieceKind::ref, w.pieces[slot.ref].value, slot.type, Storage::shared);
}

/// The line that an error in `v` names.
constexpr PieceId site_of(Writer& w, const Vertex& v) {
  return w.pieces.leaf(PieceKind::site, w.state.plan.sites.push(w.entries[v.site].site));
}

/// What the kernel of an elementwise node takes before its operands.
constexpr PieceId leading_argument(Writer& w, const Vertex& v) {
  if (is_lanes(v.type)) return w.pieces.leaf(PieceKind::tag, v.op);
  if (v.op == code<op::Apply>) return w.pieces.leaf(PieceKind::function, v.attribute, v.type);
  if ((v.traits & trait::typed) != 0U) return w.pieces.leaf(PieceKind::constant, 0, v.type);
  return site_of(w, v);
}

/// An elementwise node on the trees of its operands.
constexpr PieceId operation_tree(Writer& w, const Vertex& v, PieceId a, PieceId b, PieceId c) {
  const bool has_lead =
      (v.traits & (trait::throws | trait::typed)) != 0U || v.op == code<op::Apply> || v.type > Type::float64;
  const PieceId children[] = {has_lead ? leading_argument(w, v) : no_piece, a, b, c};
  return w.pieces.node(v.type > Type::float64 ? code<op::InLanes> : v.op, has_lead ? children : children + 1,
                       (has_lead ? 2 : 1) + (b != no_piece ? 1 : 0) + (c != no_piece ? 1 : 0));
}

constexpr PieceId scalar_operation(Writer& w, NodeId node);
constexpr PieceId scalar_leaf(Writer& w, NodeId node);

constexpr PieceId scalar(Writer& w, NodeId node) {
  return w.state.names.items[node] != no_piece                       ? w.state.names.items[node]
         : (w.g.nodes.items[node].traits & trait::elementwise) != 0U ? scalar_operation(w, node)
                                                                     : scalar_leaf(w, node);
}

constexpr PieceId scalar_operation(Writer& w, NodeId node) {
  const Vertex& v = w.g.nodes.items[node];
  return operation_tree(w, v, scalar(w, v.in[0]), v.in[1] == no_node ? no_piece : scalar(w, v.in[1]),
                        v.in[2] == no_node ? no_piece : scalar(w, v.in[2]));
}

/// Any other scalar has its name by the time that it is read.
constexpr PieceId scalar_leaf(Writer& w, NodeId node) {
  const Vertex& v = w.g[node];
  if (v.op == code<op::Identity>) return scalar(w, v.in[op::Identity::value]);
  if (v.op != code<op::Input> && v.op != code<op::Constant>) refuse_unknown(v.op);
  const PieceId piece = v.op == code<op::Input>
                            ? w.pieces.leaf(PieceKind::ref, v.attribute, v.type, Storage::input_scalar)
                            : w.pieces.leaf(PieceKind::constant, v.attribute, v.type);
  return w.state.names.items[node] = piece;
}

/// An extent or stride, which is a type if it is known.
constexpr PieceId extent(Writer& w, NodeId node) {
  return w.g.nodes.items[node].op == code<op::Constant> ? w.pieces.fixed(w.g.nodes.items[node].attribute)
                                                        : scalar(w, node);
}

/// The number of elements of a tensor, leaving out the axes before `first_axis`.
constexpr PieceId size_of(Writer& w, NodeId node, int first_axis = 0) {
  return scalar(w, element_count(w.g, w.g.shape_of(node), first_axis));
}

constexpr IndexMap all_of(const Graph& g, NodeId node) {
  IndexMap map = same_axes(g.rank_of(node));
  map.whole = true;
  return map;
}

inline constexpr Place first_element = [] {
  Place place{no_node, Graph::zero, {}, false};
  for (NodeId& stride : place.strides) stride = Graph::zero;
  return place;
}();

/// The place of what `map` names in a row-major tensor of `shape`, leaving out the axes before `first_axis`.
constexpr Place row_major(Builder& g, NodeId shape, const IndexMap& map, int first_axis = 0) {
  Place place = first_element;
  place.whole = map.whole;
  const Shape extents = g.unpack(shape);
  NodeId stride = g.one;
  for (int a = extents.rank - 1; a >= first_axis; --a) {
    if (map.start[a] != g.zero)
      place.offset = compute<op::Add>(g, place.offset, compute<op::Mul>(g, map.start[a], stride));
    // The usual cases are spared the steps of folding.
    if (const int axis = map.driver[a]; axis != IndexMap::fixed && place.strides[axis] == g.zero && !map.reversed[a])
      place.strides[axis] = stride;
    else if (axis != IndexMap::fixed)
      place.strides[axis] =
          elementwise(g, map.reversed[a] ? code<op::Sub> : code<op::Add>, Type::int64, place.strides[axis], stride);
    if (a > first_axis) stride = stride == g.one ? extents[a] : compute<op::Mul>(g, stride, extents[a]);
  }
  return place;
}

/// The place of all of a tensor like `node`, in memory of its own.
constexpr Place own_place(Builder& g, NodeId node) { return row_major(g, g[node].shape, all_of(g, node)); }

/// `map` into a view, as a map into its base. Guards have their own statements.
constexpr IndexMap through(Builder& g, NodeId view, const IndexMap& map) {
  IndexMap inner = map_of(g, view);
  inner.guard = no_node;
  return inner.rank == 0 ? inner : compose(g, inner, map);
}

/// Follows views down to what is stored, to an `Iota`, or to what is the same everywhere.
constexpr Place locate(Writer& w, NodeId node, const IndexMap& map) {
  Builder& g = w.g;
  node = g.resolved(node);
  const NodeId base = g.nodes.items[node].in[op::View::base];
  if (w.use(node).is_lazy && g.is<op::View>(node)) return locate(w, base, through(g, node, map));
  Place place = row_major(g, g[node].shape, map, w.use(node).is_by_rows ? 1 : 0);
  place.owner = node;
  if (w.use(node).is_by_rows) place.row = map.start[0];
  if (g.is<op::Reshape>(node)) {
    const Place flat = locate(w, base, all_of(g, base));
    place.owner = flat.owner;
    place.offset = compute<op::Add>(g, flat.offset, place.offset);
    place.whole = place.whole && flat.whole;
  }
  return place;
}

constexpr Place locate_all(Writer& w, NodeId node) { return locate(w, node, all_of(w.g, node)); }

/// The place that a scalar view reads.
constexpr Place locate_element(Writer& w, NodeId view) {
  return locate(w, w.g[view].in[op::View::base], map_of(w.g, view));
}

/// The scalar that fills a place, or none.
constexpr NodeId filling(Writer& w, const Place& place) {
  if (w.g.is<op::Zeros>(place.owner) && w.use(place.owner).is_lazy) return w.g.constant(w.g[place.owner].type, 0);
  return w.g[place.owner].shape == no_axes ? place.owner : no_node;
}

constexpr PieceId base_of(Writer& w, const Place& place) {
  if (place.row != no_node) return w.pieces.node(code<op::FindRow>, {ref_of(w, place.owner), scalar(w, place.row)});
  return w.use(place.owner).is_lazy ? w.pieces.leaf(PieceKind::tag, code<op::Iota>) : ref_of(w, place.owner);
}

constexpr PieceId cursor(Writer& w, PieceId base, NodeId offset, const NodeId* strides, int rank) {
  PieceId children[max_rank + 3]{base, scalar(w, offset)};
  for (int axis = 0; axis < rank; ++axis) children[2 + axis] = extent(w, strides[axis]);
  return w.pieces.node(code<op::Cursor>, children, 2 + rank);
}

/// The one element at a place.
constexpr PieceId load(Writer& w, const Place& place) {
  if (const NodeId value = filling(w, place)) return scalar(w, value);
  return w.pieces.node(code<op::Load>, {base_of(w, place), scalar(w, place.offset)});
}

}  // namespace loopgrad::detail::writer
