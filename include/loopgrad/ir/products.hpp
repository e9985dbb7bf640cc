// Builds matrix products. One node covers matrices and vectors in any orientation, so its gradients are the same node.
#pragma once

#include <loopgrad/ir/builder.hpp>
#include <loopgrad/ir/views.hpp>
#include <utility>

namespace loopgrad::detail {

/// One side of a product: which of its axes survives, and which is summed over. Either may be absent.
struct ProductSide {
  static constexpr int absent = -1;
  static constexpr int bit_count = 4;

  NodeId value;
  int outer;
  int inner;

  /// The same tensor with the roles of its axes exchanged.
  [[nodiscard]] constexpr ProductSide flipped() const { return {value, inner, outer}; }
  [[nodiscard]] constexpr ProductSide of(NodeId other) const { return {other, outer, inner}; }
  [[nodiscard]] constexpr Int pack() const { return (outer + 1) | ((inner + 1) << 2); }
  static constexpr ProductSide unpack(NodeId value, Int bits) {
    return {value, static_cast<int>(bits & 3) - 1, static_cast<int>((bits >> 2) & 3) - 1};
  }
};

constexpr ProductSide left_side(const Vertex& product) {
  return ProductSide::unpack(product.in[op::MatMul::left], product.attribute);
}
constexpr ProductSide right_side(const Vertex& product) {
  return ProductSide::unpack(product.in[op::MatMul::right], product.attribute >> ProductSide::bit_count);
}

/// The matrix that a `Pack` holds.
constexpr ProductSide packed_side(const Vertex& pack) {
  return ProductSide::unpack(pack.in[op::Pack::matrix], pack.attribute);
}

template <template <class, class> class Array>
constexpr NodeId side_extent(const GraphIn<Array>& g, ProductSide side, int axis) {
  return axis == ProductSide::absent ? g.one : g.extent(side.value, axis);
}

/// Reading through a transpose lets the gradient be added to the matrix itself.
constexpr ProductSide without_transpose(const Graph& g, ProductSide side) {
  if (!g.is<op::View>(side.value) || side.outer == ProductSide::absent || side.inner == ProductSide::absent)
    return side;
  const IndexMap map = map_of(g, side.value);
  const NodeId base = g[side.value].in[op::View::base];
  const bool is_transpose = map.whole && map.rank == 2 && map.driver[0] == 1 && map.driver[1] == 0 &&
                            map.guard == no_node && map.start[0] == g.zero && map.start[1] == g.zero &&
                            g[base].overwriter == no_node;
  return is_transpose ? side.flipped().of(base) : side;
}

/// Whether a matrix is the same on every trip of the current loop, and large enough to gain from packing.
constexpr bool is_worth_packing(const Builder& g, ProductSide side, ProductSide other) {
  constexpr Int tiny = 64;
  const Vertex& v = g[side.value];
  const Int size = g.static_size(v.shape);
  return g.is_optimising() && v.op != code<op::Pack> && g.is_loop(g.current) && v.region != g.current &&
         g[other.value].region == g.current && is_real(v.type) && side.outer != ProductSide::absent &&
         side.inner != ProductSide::absent && (size < 0 || size > tiny);
}

/// The node for a product. When optimising, an invariant matrix is packed once, before the loop.
constexpr NodeId placed_product(Builder& g, ProductSide left, ProductSide right, NodeId addend, NodeId shape) {
  if (right.outer == ProductSide::absent && is_worth_packing(g, left, right)) std::swap(left, right);
  if (is_worth_packing(g, right, left)) {
    const NodeId layout = g.list({g.extent(right.value, right.inner), g.extent(right.value, right.outer)});
    right = {g.make(code<op::Pack>, g[right.value].type, layout, right.value, no_node, no_node, right.pack()), 1, 0};
  }
  return g.make(code<op::MatMul>, g[left.value].type, shape, left.value, right.value, addend,
                left.pack() | (right.pack() << ProductSide::bit_count));
}

/// `addend + left · right`; the result has `left`'s outer axis and then `right`'s.
constexpr NodeId product(Builder& g, ProductSide left, ProductSide right, NodeId addend = no_node) {
  Shape shape;
  if (left.outer != ProductSide::absent) shape.add(g.extent(left.value, left.outer));
  if (right.outer != ProductSide::absent) shape.add(g.extent(right.value, right.outer));
  return placed_product(g, without_transpose(g, left), without_transpose(g, right), addend,
                        addend != no_node ? g[addend].shape : g.list(shape));
}

constexpr NodeId matrix_product(Builder& g, NodeId a, NodeId b) { return product(g, {a, 0, 1}, {b, 1, 0}); }

}  // namespace loopgrad::detail
