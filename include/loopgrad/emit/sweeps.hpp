// Plans one sweep over an index space: fuses the lazy nodes under each value into a tree, and orders and merges the
// axes.
#pragma once

#include <loopgrad/emit/loop_order.hpp>
#include <loopgrad/emit/trees.hpp>
#include <loopgrad/runtime/simd/joint_sweep.hpp>

namespace loopgrad::detail::writer {

constexpr bool has_layout(const Shape& space, const Place& place, const Place& other) {
  for (int axis = 0; axis < space.rank; ++axis)
    if (place.strides[axis] != other.strides[axis] && space.extents[axis] != Graph::one) return false;
  return place.offset == other.offset && place.row == other.row;
}

constexpr bool moves_on_every_axis(const Shape& space, const Place& place) {
  for (int axis = 0; axis < space.rank; ++axis)
    if (place.strides[axis] == Graph::zero && space.extents[axis] != Graph::one) return false;
  return true;
}

class SweepPlan {
 public:
  /// Over the shape of `value`.
  constexpr SweepPlan(Writer& writer, NodeId value)
      : w_(writer), g_(writer.g), space_(g_.shape_of(value)), type_(g_[value].type) {}

  /// What it reads from memory.
  [[nodiscard]] constexpr const Vector<Place>& sources() const { return sources_; }

  constexpr void add(const SweepLine& line) {
    g_.site = g_[line.value].site;
    const IndexMap map = all_of(g_, line.value);
    trees_.push(line.computes ? expand(line.value, map) : fuse(line.value, map));
    lines_.push(line);
  }

  /// Whether all of it runs on SIMD batches along the last axis, as the lines of a joint sweep must.
  [[nodiscard]] constexpr bool may_be_joint() const {
    constexpr Int shortest_line = 8;
    if (!is_real(type_) || !arithmetic_.is_all_batches || space_.rank == 0) return false;
    const int last = space_.rank - 1;
    const auto suits = [&](const Place& place) {
      return place.strides[last] == g_.one || place.strides[last] == g_.zero;
    };
    for (const Place& source : sources_)
      if (!suits(source) ||
          (source.strides[last] == g_.one && g_[source.owner].type != type_ && g_[source.owner].type != Type::boolean))
        return false;
    return suits(lines_[0].target) &&
           (!g_.is<op::Constant>(space_[last]) || g_[space_[last]].attribute >= shortest_line);
  }

  constexpr PieceId statement() {
    arrange_axes();
    PieceList extents;
    for (const Axis& axis : axes_) extents.push(extent(w_, axis.extent));
    const PieceId space = w_.pieces.node(code<op::List>, extents);
    return lines_.size == 1 ? single_statement(space) : joint_statement(space);
  }

 private:
  struct Axis {
    NodeId extent;
    int strides;  // the axis of the space whose strides it has, or -1
  };

  constexpr PieceId single_statement(PieceId space) {
    const SweepLine& line = lines_[0];
    PieceList children;
    children.push(w_.pieces.leaf(PieceKind::tag, line.combine));
    children.push(trees_[0]);
    children.push(space);
    children.push(spilling(line, line.slot == no_slot ? line.base : cursor_at(line.base, line.target)));
    add_sources(children);
    return w_.pieces.node(code<op::Sweep>, children);
  }

  constexpr PieceId joint_statement(PieceId space) {
    const PieceId nothing = scalar(w_, g_.constant(type_, 0));
    for (int k = 0; k < lines_.size; ++k)
      trees_[k] = w_.pieces.node(lines_[k].is_kept ? lines_[k].combine : code<op::Identity>, {trees_[k]});
    PieceList children;
    children.push(nothing);
    children.push(w_.pieces.node(code<op::List>, trees_));
    children.push(space);
    add_sources(children);
    for (const SweepLine& line : lines_)
      children.push(line.is_kept ? spilling(line, cursor_at(line.base, line.target)) : nothing);
    return w_.pieces.node(code<op::JointSweep>, children);
  }

  [[nodiscard]] constexpr bool runs_on_batches(const Vertex& v) const {
    const Type works_in = g_[v.in[v.op == code<op::Where> ? int{op::Where::if_true} : 0]].type;
    const bool is_on_masks = v.op == code<op::And> || v.op == code<op::Or> || v.op == code<op::Not> ||
                             (v.op == code<op::Cast> && v.type == type_);
    return (v.traits & trait::lane_wise) == 0U &&
           (is_on_masks ? works_in == Type::boolean : works_in == type_ && v.op != code<op::Cast>);
  }

  constexpr PieceId expand(NodeId node, const IndexMap& map) {
    const Vertex v = g_[node];
    if (v.op == code<op::View>) return fuse(v.in[op::View::base], through(g_, node, map));
    if (v.op == code<op::After>) return fuse(v.in[op::After::value], map);
    if (v.op == code<op::Zeros>) return scalar(w_, g_.constant(v.type, 0));
    if ((v.traits & trait::elementwise) == 0U) refuse_unknown(v.op);
    const bool is_costly = (v.traits & (trait::costly | trait::lane_wise)) == trait::costly;
    arithmetic_ = {arithmetic_.cost + (is_costly ? cost_of_costly_function : 1),
                   arithmetic_.has_costly_function || is_costly, arithmetic_.is_all_batches && runs_on_batches(v)};
    const PieceId a = fuse(v.in[0], map);
    const PieceId b = v.in[1] == no_node ? no_piece : fuse(v.in[1], map);
    return operation_tree(w_, v, a, b, v.in[2] == no_node ? no_piece : fuse(v.in[2], map));
  }

  constexpr PieceId fuse(NodeId node, const IndexMap& map) {
    node = g_.resolved(node);
    const Vertex& v = g_.nodes.items[node];
    if (v.op == code<op::Constant>) return scalar(w_, node);
    if (v.shape != no_axes && w_.use(node).is_lazy && v.op != code<op::Reshape> && v.op != code<op::Iota>)
      return expand(node, map);
    const Place place = locate(w_, node, map);
    for (int k = 0; k < lines_.size; ++k)
      if (lines_.items[k].node == place.owner) return w_.pieces.leaf(PieceKind::operand, first_joint_value + k);
    int position = 0;
    while (position < sources_.size &&
           !(sources_.items[position].owner == place.owner && has_layout(space_, sources_[position], place)))
      ++position;
    if (position == sources_.size) sources_.push(place);
    return w_.pieces.leaf(PieceKind::operand, position);
  }

  constexpr void add_sources(PieceList& children) {
    for (const Place& source : sources_)
      children.push(g_[source.owner].shape == no_axes ? scalar(w_, source.owner)
                                                      : cursor_at(base_of(w_, source), source));
  }

  constexpr PieceId cursor_at(PieceId base, const Place& place) {
    NodeId strides[max_rank + 1]{};
    for (int k = 0; k < axes_.size; ++k)
      strides[k] = axes_.items[k].strides < 0 ? g_.one : place.strides[axes_.items[k].strides];
    return cursor(w_, base, place.offset, strides, axes_.size);
  }

  /// `target`, with totals for each outer axis if `line` sums many floats along those.
  constexpr PieceId spilling(const SweepLine& line, PieceId target) {
    if (line.combine != code<op::Add> || type_ != Type::float32) return target;
    int summed_axes = 0;
    double additions = 1;
    for (int k = 0; k < axes_.size; ++k) {
      if (axes_[k].strides < 0 || line.target.strides[axes_[k].strides] != g_.zero) continue;
      const Int length = g_.is<op::Constant>(axes_[k].extent) ? g_[axes_[k].extent].attribute : INT64_MAX;
      const bool is_outer = k < axes_.size - 1;
      summed_axes += is_outer ? 1 : 0;
      additions *= static_cast<double>(is_outer || length <= unrolled_length ? length : 2);
    }
    if (additions <= most_additions) return target;
    const Int size = line.slot == no_slot ? 0 : g_.static_size(g_[line.node].shape);
    const PieceId first = reserved(w_, new_ref(w_, Storage::totals, type_), size);
    for (int k = 1; k < summed_axes; ++k) reserved(w_, new_ref(w_, Storage::totals, type_), size);
    return w_.pieces.node(code<op::Spilling>, {first, target});
  }

  [[nodiscard]] constexpr double cost_as_innermost(const Axis& axis) const {
    InnerLoopCost cost(g_, axis.extent, arithmetic_);
    cost.add_target(lines_[0].target.strides[axis.strides]);
    for (const Place& source : sources_) cost.add_source(source.strides[axis.strides]);
    return cost.total();
  }

  /// Makes `axis` part of the one before it, if every place steps on from one to the other.
  constexpr bool merge_axis(int axis) {
    if (axes_.size == 0) return false;
    Axis& outer = axes_[axes_.size - 1];
    bool continues = true;
    bool moves = false;
    const auto look_at = [&](const Place& place) {
      const NodeId stride = place.strides[axis];
      moves = moves || stride != g_.zero;
      continues = continues && place.strides[outer.strides] ==
                                   (stride == g_.zero ? stride : compute<op::Mul>(g_, stride, space_[axis]));
    };
    for (const SweepLine& line : lines_) look_at(line.target);
    for (const Place& source : sources_) look_at(source);
    // Only memory vouches for a product of extents.
    if (continues)
      outer = {elementwise(g_, moves ? code<op::Mul> : code<op::CheckProduct>, Type::int64, outer.extent, space_[axis]),
               axis};
    return continues;
  }

  constexpr void arrange_axes() {
    for (int axis = 0; axis < space_.rank; ++axis)
      if (space_[axis] != g_.one && !merge_axis(axis)) axes_.push({space_[axis], axis});
    if (axes_.size == 0) axes_.push({g_.one, -1});
    if (axes_.size > 1 && lines_.size == 1) choose_innermost();
  }

  /// The others keep their order, which is that of memory.
  constexpr void choose_innermost() {
    constexpr double clear_gain = 0.8;
    int best = axes_.size - 1;
    double least = clear_gain * cost_as_innermost(axes_[best]);
    for (int k = axes_.size - 2; k >= 0; --k)
      if (const double cost = cost_as_innermost(axes_[k]); cost < least) {
        best = k;
        least = cost;
      }
    for (; best < axes_.size - 1; ++best) std::swap(axes_[best], axes_[best + 1]);
  }

  Writer& w_;
  Builder& g_;
  Shape space_;
  Type type_;
  Vector<SweepLine> lines_;
  Vector<Place> sources_;
  PieceList trees_;
  Table<Axis> axes_;
  Arithmetic arithmetic_;
};

}  // namespace loopgrad::detail::writer
