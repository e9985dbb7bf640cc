// Plans one pass over an index space: fuses the lazy nodes under each value into a tree, and orders and merges the
// axes.
#pragma once

#include <loopgrad/emit/trees.hpp>
#include <loopgrad/runtime/simd/joint_sweep.hpp>
#include <utility>

namespace loopgrad::detail {

/// `target = combine(target, value)` over the shape of `value`.
struct SweepLine {
  Id value;
  Id node;  // what the target is afterwards, or 0
  int combine;
  int slot;  // the target's; 0 for a scalar
  int base;  // the target's piece
  Place target;
  bool computes = false;  // `value` is the stored `node` itself, and so is computed rather than read
  bool is_tile = false;
  bool is_kept = true;  // otherwise only later lines of its pass read it
  int reserve = 0;      // 1 more than the position of the statement that makes room for it
  Id addend = 0;        // for a scalar sum, what it continues, which is not known until the pass is over
};

constexpr bool has_layout(const Graph& g, const Shape& space, const Place& place, const Place& other) {
  for (int axis = 0; axis < space.rank; ++axis)
    if (place.strides[axis] != other.strides[axis] && space[axis] != g.one) return false;
  return place.offset == other.offset;
}

constexpr bool moves_on_every_axis(const Graph& g, const Shape& space, const Place& place) {
  for (int axis = 0; axis < space.rank; ++axis)
    if (place.strides[axis] == g.zero && space[axis] != g.one) return false;
  return true;
}

class SweepPlan {
 public:
  Vector<Place> sources;

  /// Over the shape of `value`.
  constexpr SweepPlan(TreeWriter& writer, Id value)
      : w_(writer), g_(writer.g), space_(g_.shape_of(value)), type_(g_[value].type) {}

  constexpr void add(const SweepLine& line) {
    g_.site = g_[line.value].site;
    trees_.push(line.computes ? expand(line.value, w_.all_of(line.value)) : fuse(line.value, w_.all_of(line.value)));
    lines_.push(line);
  }

  /// Whether all of it runs on SIMD batches along the last axis, as the lines of a joint sweep must.
  [[nodiscard]] constexpr bool may_be_joint() const {
    constexpr Int shortest_line = 8;
    if (!is_real(type_) || !is_all_batches_ || space_.rank == 0) return false;
    const int last = space_.rank - 1;
    const auto suits = [&](const Place& place) {
      return place.strides[last] == g_.one || place.strides[last] == g_.zero;
    };
    for (const Place& source : sources)
      if (!suits(source) ||
          (source.strides[last] == g_.one && g_[source.owner].type != type_ && g_[source.owner].type != Type::boolean))
        return false;
    return suits(lines_[0].target) &&
           (!g_.is<op::Constant>(space_[last]) || g_[space_[last]].attribute >= shortest_line);
  }

  constexpr int statement() {
    arrange_axes();
    Vector<int> extents;
    for (const Axis& axis : axes_) extents.push(w_.extent(axis.extent));
    Vector<int> children;
    if (lines_.size == 1) {
      const SweepLine& line = lines_[0];
      for (const int child :
           {w_.pieces.leaf(PieceKind::tag, line.combine), trees_[0], w_.pieces.node(code<op::List>, extents),
            spilling(line, line.slot == 0 ? line.base : cursor(line.base, line.target))})
        children.push(child);
      add_sources(children);
      return w_.pieces.node(code<op::Sweep>, children);
    }
    const int nothing = w_.scalar(g_.constant(type_, 0));
    for (int k = 0; k < lines_.size; ++k)
      trees_[k] = w_.pieces.node(lines_[k].is_kept ? lines_[k].combine : code<op::Identity>, {trees_[k]});
    for (const int child : {nothing, w_.pieces.node(code<op::List>, trees_), w_.pieces.node(code<op::List>, extents)})
      children.push(child);
    add_sources(children);
    for (const SweepLine& line : lines_)
      children.push(line.is_kept ? spilling(line, cursor(line.base, line.target)) : nothing);
    return w_.pieces.node(code<op::JointSweep>, children);
  }

 private:
  struct Axis {
    Id extent;
    int strides;  // the axis of the space whose strides it has, or -1
  };

  constexpr int expand(Id node, const IndexMap& map) {
    const Vertex v = g_[node];
    if (v.op == code<op::View>) return fuse(v.first, w_.through(node, map));
    if (v.op == code<op::After>) return fuse(v.first, map);
    if (v.op == code<op::Zeros>) return w_.scalar(g_.constant(v.type, 0));
    const Type works_in = g_[v.op == code<op::Where> ? v.second : v.first].type;
    const bool on_masks = v.op == code<op::And> || v.op == code<op::Or> || v.op == code<op::Not> ||
                          (v.op == code<op::Cast> && v.type == type_);
    if (has_trait(v.op, trait::lane_wise) ||
        (on_masks ? works_in != Type::boolean : works_in != type_ || v.op == code<op::Cast>))
      is_all_batches_ = false;
    const int a = fuse(v.first, map);
    const int b = v.second == 0 ? 0 : fuse(v.second, map);
    return w_.operation(v, a, b, v.third == 0 ? 0 : fuse(v.third, map));
  }

  constexpr int fuse(Id node, const IndexMap& map) {
    node = resolved(g_, node);
    if (g_.is<op::Constant>(node)) return w_.scalar(node);
    if (g_[node].shape != 0 && w_.use(node).lazy && !g_.is<op::Reshape>(node) && !g_.is<op::Iota>(node))
      return expand(node, map);
    const Place place = w_.locate(node, map);
    for (int k = 0; k < lines_.size; ++k)
      if (lines_[k].node == place.owner) return w_.pieces.leaf(PieceKind::operand, first_joint_value + k);
    int position = 0;
    while (position < sources.size &&
           !(sources[position].owner == place.owner && has_layout(g_, space_, sources[position], place)))
      ++position;
    if (position == sources.size) sources.push(place);
    return w_.pieces.leaf(PieceKind::operand, position);
  }

  constexpr void add_sources(Vector<int>& children) {
    for (const Place& source : sources)
      children.push(g_[source.owner].shape == 0 ? w_.scalar(source.owner) : cursor(w_.base(source), source));
  }

  constexpr int cursor(int base, const Place& place) {
    Id strides[max_rank + 1]{};
    for (int k = 0; k < axes_.size; ++k) strides[k] = axes_[k].strides < 0 ? g_.one : place.strides[axes_[k].strides];
    return w_.cursor(base, place.offset, strides, axes_.size);
  }

  /// `target`, with totals for each outer axis if `line` sums many floats along those.
  constexpr int spilling(const SweepLine& line, int target) {
    if (line.combine != code<op::Add> || type_ != Type::float32) return target;
    int summed_axes = 0;
    double additions = 1;
    for (int k = 0; k < axes_.size; ++k) {
      if (axes_[k].strides < 0 || line.target.strides[axes_[k].strides] != g_.zero) continue;
      const Int extent = g_.is<op::Constant>(axes_[k].extent) ? g_[axes_[k].extent].attribute : INT64_MAX;
      const bool is_outer = k < axes_.size - 1;
      summed_axes += is_outer ? 1 : 0;
      additions *= static_cast<double>(is_outer || extent <= unrolled_length ? extent : 2);
    }
    if (additions <= most_additions) return target;
    const int first = w_.slots.new_ref(Storage::totals, type_);
    w_.slots.counts.add(Storage::totals, type_, summed_axes - 1);
    return w_.pieces.node(code<op::Spilling>, {first, target});
  }

  /// How well an axis suits the innermost loop.
  [[nodiscard]] constexpr int merit(const Axis& axis) const {
    const auto of = [&](const Place& place) {
      const Id stride = place.strides[axis.strides];
      return stride == g_.one ? 1 : stride == g_.zero ? 0 : -1;
    };
    int total = 2 * of(lines_[0].target);
    for (const Place& source : sources) total += of(source);
    return total;
  }

  /// Makes `axis` part of the one before it, if every place steps on from one to the other.
  constexpr bool merge_axis(int axis) {
    if (axes_.size == 0) return false;
    Axis& outer = axes_[axes_.size - 1];
    bool continues = true;
    bool moves = false;
    const auto look_at = [&](const Place& place) {
      const Id stride = place.strides[axis];
      moves = moves || stride != g_.zero;
      continues = continues && place.strides[outer.strides] ==
                                   (stride == g_.zero ? stride : compute<op::Mul>(g_, stride, space_[axis]));
    };
    for (const SweepLine& line : lines_) look_at(line.target);
    for (const Place& source : sources) look_at(source);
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
    Axis& innermost = axes_[axes_.size - 1];
    for (int k = axes_.size - 2; k >= 0 && lines_.size == 1; --k)
      if (merit(axes_[k]) > merit(innermost)) std::swap(axes_[k], innermost);
  }

  TreeWriter& w_;
  Graph& g_;
  Shape space_;
  Type type_;
  Vector<SweepLine> lines_;
  Vector<int> trees_;
  Vector<Axis> axes_;
  bool is_all_batches_ = true;
};

}  // namespace loopgrad::detail
