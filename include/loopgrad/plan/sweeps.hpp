// Plans one sweep: fuses the lazy nodes under a value into a tree, and orders and merges the axes.
#pragma once

#include <loopgrad/plan/trees.hpp>

namespace loopgrad::detail {

class SweepPlan {
 public:
  Vector<Place> sources;

  /// Of `value` over its own shape. With `computes`, the node itself is computed even though it is stored.
  constexpr SweepPlan(TreeWriter& writer, Id value, bool computes)
      : w_(writer), g_(writer.g), space_(g_.shape_of(value)) {
    g_.site = g_[value].site;
    tree_ = computes ? expand(value, w_.all_of(value)) : fuse(value, w_.all_of(value));
  }

  [[nodiscard]] constexpr bool has_layout(const Place& place, const Place& other) const {
    for (int axis = 0; axis < space_.rank; ++axis)
      if (place.strides[axis] != other.strides[axis] && space_[axis] != g_.one) return false;
    return place.offset == other.offset;
  }

  /// The statement, for a target at `place` in `base`; with no `place`, `base` is a scalar.
  constexpr int statement(int combine, int base, const Place* place) {
    const Place nowhere = w_.row_major(0, {});
    const Place& target = place != nullptr ? *place : nowhere;
    arrange_axes(target);
    Vector<int> extents;
    for (const Axis& axis : axes_) extents.push(w_.extent(axis.extent));
    Vector<int> children;
    children.push(w_.pieces.leaf(PieceKind::tag, combine));
    children.push(tree_);
    children.push(w_.pieces.node(code<op::List>, extents));
    children.push(place != nullptr ? cursor(base, target) : base);
    for (const Place& source : sources)
      children.push(g_[source.owner].shape == 0 ? w_.scalar(source.owner) : cursor(w_.base(source), source));
    return w_.pieces.node(code<op::Sweep>, children);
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
    int position = 0;
    while (position < sources.size && !(sources[position].owner == place.owner && has_layout(sources[position], place)))
      ++position;
    if (position == sources.size) sources.push(place);
    return w_.pieces.leaf(PieceKind::operand, position);
  }

  constexpr int cursor(int base, const Place& place) {
    Id strides[max_rank + 1]{};
    for (int k = 0; k < axes_.size; ++k) strides[k] = axes_[k].strides < 0 ? g_.one : place.strides[axes_[k].strides];
    return w_.cursor(base, place.offset, strides, axes_.size);
  }

  constexpr bool continues(const Place& place, int outer, int inner) {
    const Id stride = place.strides[inner];
    return place.strides[outer] == (stride == g_.zero ? stride : compute<op::Mul>(g_, stride, space_[inner]));
  }

  /// How well an axis suits the innermost loop.
  [[nodiscard]] constexpr int merit(const Axis& axis, const Place& target) const {
    const auto of = [&](const Place& place) {
      const Id stride = place.strides[axis.strides];
      return stride == g_.one ? 1 : stride == g_.zero ? 0 : -1;
    };
    int total = 2 * of(target);
    for (const Place& source : sources) total += of(source);
    return total;
  }

  constexpr void arrange_axes(const Place& target) {
    for (int axis = 0; axis < space_.rank; ++axis) {
      if (space_[axis] == g_.one) continue;
      Axis* const last = axes_.size == 0 ? nullptr : &axes_[axes_.size - 1];
      bool merges = axes_.size != 0 && continues(target, last->strides, axis);
      for (const Place& source : sources) merges = merges && continues(source, last->strides, axis);
      if (merges) {
        // Only memory vouches for a product of extents.
        bool moves = target.strides[axis] != g_.zero;
        for (const Place& source : sources) moves = moves || source.strides[axis] != g_.zero;
        const int product = moves ? code<op::Mul> : code<op::CheckProduct>;
        *last = {elementwise(g_, product, Type::int64, last->extent, space_[axis]), axis};
      } else {
        axes_.push({space_[axis], axis});
      }
    }
    if (axes_.size == 0) axes_.push({g_.one, -1});
    Axis& innermost = axes_[axes_.size - 1];
    for (int k = axes_.size - 2; k >= 0; --k)
      if (merit(axes_[k], target) > merit(innermost, target)) std::swap(axes_[k], innermost);
  }

  TreeWriter& w_;
  Graph& g_;
  Shape space_;
  Vector<Axis> axes_;
  int tree_ = 0;
};

}  // namespace loopgrad::detail
