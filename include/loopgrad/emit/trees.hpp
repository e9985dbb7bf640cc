// Writes values as trees: scalars by their names, and tensors as cursors into the memory behind their views.
#pragma once

#include <loopgrad/emit/slots.hpp>
#include <loopgrad/ir/views.hpp>

namespace loopgrad::detail {

/// Where the elements of an index space lie in a stored tensor. The offset and strides are integer nodes.
struct Place {
  Id owner;
  Id offset;
  Id strides[max_rank + 1];
  bool whole;
};

class TreeWriter {
 public:
  Graph& g;
  Pieces pieces;
  Slots slots;
  Vector<Site> sites;
  int threaded_region = 0;  // the body being written, if threads may share it

  constexpr TreeWriter(Graph& graph, const Schedule& schedule, const Uses& uses, const FrozenRecording& recording)
      : g(graph),
        pieces(graph.nodes.size),
        slots(graph, schedule, uses, pieces, recording.inputs),
        uses_(uses.of.items),
        entries_(recording.entries.items),
        homes_(graph.nodes.size) {}

  template <class Archive>
  constexpr void carry(Archive& archive) {
    slots.carry(archive);
    archive(g.site, pieces.pieces, pieces.children, pieces.outlined, sites, threaded_region, homes_);
  }

  [[nodiscard]] constexpr const Use& use(Id node) const { return uses_[node]; }

  /// Nodes from here on are index arithmetic that planning has added.
  [[nodiscard]] constexpr int node_count() const { return homes_.size; }

  /// A scalar's piece, or a stored tensor's slot; 0 until it has one.
  constexpr int& home(Id node) { return homes_.items[node]; }

  /// A thread has buffers of its own, and reaches those from before its loop in the caller's memory.
  constexpr int ref(Id stored) {
    const Slot& slot = slots[home(stored)];
    if (threaded_region == 0 || slot.storage != Storage::heap || g.encloses(threaded_region, g[stored].region))
      return slot.ref;
    return pieces.leaf(PieceKind::ref, pieces.pieces[slot.ref].value, slot.type, Storage::shared);
  }

  constexpr int scalar(Id node) {
    return node < homes_.size && homes_.items[node] != 0    ? homes_.items[node]
           : g.nodes.items[node].op >= code<op::CheckIndex> ? scalar_operation(node)
                                                            : other_scalar(node);
  }

  constexpr int scalar_operation(Id node) {
    const Vertex& v = g.nodes.items[node];
    return operation(v, scalar(v.first), v.second == 0 ? 0 : scalar(v.second), v.third == 0 ? 0 : scalar(v.third));
  }

  /// An extent or stride, which is a type if it is known.
  constexpr int extent(Id node) {
    return g.is<op::Constant>(node) ? pieces.leaf(PieceKind::fixed, g[node].attribute) : scalar(node);
  }

  constexpr int site(Id node) { return pieces.leaf(PieceKind::site, sites.push(entries_[g[node].site].site)); }

  /// An elementwise node on the trees of its operands.
  constexpr int operation(const Vertex& v, int a, int b, int c) {
    const int lead = (OperationTable::traits[v.op] & (trait::throws | trait::typed)) != 0U || v.op == code<op::Apply>
                         ? leading(v)
                         : 0;
    const int children[] = {lead, a, b, c};
    return pieces.node(v.op, lead == 0 ? children + 1 : children,
                       (lead != 0 ? 2 : 1) + (b != 0 ? 1 : 0) + (c != 0 ? 1 : 0));
  }

  /// The place of what `map` names in a row-major tensor of `shape`, leaving out the axes before `first_axis`.
  constexpr Place row_major(Id shape, const IndexMap& map, int first_axis = 0) {
    Place place{0, g.zero, {}, map.whole};
    for (int axis = 0; axis <= max_rank; ++axis) place.strides[axis] = g.zero;
    const Shape extents = g.unpack(shape);
    Id stride = g.one;
    for (int a = extents.rank - 1; a >= first_axis; --a) {
      if (map.start[a] != g.zero)
        place.offset = compute<op::Add>(g, place.offset, compute<op::Mul>(g, map.start[a], stride));
      if (const int axis = map.driver[a]; axis != IndexMap::fixed)
        place.strides[axis] =
            elementwise(g, map.reversed[a] ? code<op::Sub> : code<op::Add>, Type::int64, place.strides[axis], stride);
      if (a > first_axis) stride = compute<op::Mul>(g, stride, extents[a]);
    }
    return place;
  }

  /// Follows views down to what is stored, to an `Iota`, or to what is the same everywhere.
  constexpr Place locate(Id node, const IndexMap& map) {
    node = resolved(g, node);
    if (use(node).lazy && g.is<op::View>(node)) return locate(g[node].first, through(node, map));
    Place place = row_major(g[node].shape, map);
    place.owner = node;
    if (g.is<op::Reshape>(node)) {
      const Place base = locate(g[node].first, all_of(g[node].first));
      place.owner = base.owner;
      place.offset = compute<op::Add>(g, base.offset, place.offset);
      place.whole = place.whole && base.whole;
    }
    return place;
  }

  /// `map` into a view, as a map into its base. Guards have their own statements.
  constexpr IndexMap through(Id view, const IndexMap& map) {
    IndexMap inner = map_of(g, view);
    inner.guard = 0;
    return inner.rank == 0 ? inner : compose(g, inner, map);
  }

  [[nodiscard]] constexpr IndexMap all_of(Id node) const {
    IndexMap map = same_axes(g, g.shape_of(node).rank);
    map.whole = true;
    return map;
  }

  /// The scalar that fills a place, or 0.
  constexpr Id filling(const Place& place) {
    if (g.is<op::Zeros>(place.owner) && use(place.owner).lazy) return g.constant(g[place.owner].type, 0);
    return g[place.owner].shape == 0 ? place.owner : 0;
  }

  constexpr int base(const Place& place) {
    return use(place.owner).lazy ? pieces.leaf(PieceKind::tag, code<op::Iota>) : ref(place.owner);
  }

  constexpr int cursor(int base_piece, Id offset, const Id* strides, int rank) {
    int children[max_rank + 3]{base_piece, scalar(offset)};
    for (int axis = 0; axis < rank; ++axis) children[2 + axis] = extent(strides[axis]);
    return pieces.node(code<op::Cursor>, children, 2 + rank);
  }

  /// One element of a tensor.
  constexpr int load(Id view) {
    const Place place = locate(g[view].first, map_of(g, view));
    if (const Id value = filling(place)) return scalar(value);
    return pieces.node(code<op::Load>, {base(place), scalar(place.offset)});
  }

 private:
  constexpr int other_scalar(Id node) {
    const Vertex& v = g[node];
    if (v.op == code<op::Identity>) return scalar(v.first);
    const int piece = v.op == code<op::Input> ? pieces.leaf(PieceKind::ref, v.attribute, v.type, Storage::input_scalar)
                                              : pieces.leaf(PieceKind::constant, v.attribute, v.type);
    return node < homes_.size ? homes_[node] = piece : piece;
  }

  /// What a kernel takes before its operands.
  constexpr int leading(const Vertex& v) {
    if (v.op == code<op::Apply>) return pieces.leaf(PieceKind::function, v.attribute, v.type);
    if (has_trait(v.op, trait::typed)) return pieces.leaf(PieceKind::constant, 0, v.type);
    return pieces.leaf(PieceKind::site, sites.push(entries_[v.site].site));
  }

  const Use* uses_;
  const Entry* entries_;
  Vector<int> homes_;
};

}  // namespace loopgrad::detail
