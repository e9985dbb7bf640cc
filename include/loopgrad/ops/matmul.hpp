// Products of vectors and matrices, and diagonals.
#pragma once

#include <algorithm>
#include <loopgrad/derive/forward.hpp>
#include <loopgrad/derive/reverse.hpp>
#include <loopgrad/ir/products.hpp>
#include <loopgrad/ir/regions.hpp>
#include <loopgrad/trace/structure.hpp>

namespace loopgrad {
namespace detail {

/// Gives the two axes one extent, checked at run time.
constexpr void match_axes(Builder& g, NodeId& a, int a_axis, NodeId& b, int b_axis) {
  const NodeId extent = better_extent(g, g.extent(a, a_axis), g.extent(b, b_axis));
  a = conform_axis(g, a, a_axis, extent);
  b = conform_axis(g, b, b_axis, extent);
}

/// The outermost region that `value` could be computed in, if it is a view.
constexpr RegionId origin_of(const Graph& g, NodeId value) {
  if (!g.is<op::View>(value)) return g[value].region;
  return std::max(
      {origin_of(g, g[value].in[op::View::base]), g[g[value].in[op::View::starts]].region, g[g[value].shape].region});
}

/// A check on a matrix from outside a loop would tie it to the body, where it is not packed. The other operand takes
/// it.
constexpr void match_inner_axes(Builder& g, NodeId& a, NodeId& b) {
  const int a_axis = g.rank_of(a) - 1;
  if (a_axis == 1 && origin_of(g, a) < origin_of(g, b))
    b = conform_axis(g, b, 0, g.extent(a, 1));
  else if (g.rank_of(b) == 2 && origin_of(g, b) < origin_of(g, a))
    a = conform_axis(g, a, a_axis, g.extent(b, 0));
  else
    match_axes(g, a, a_axis, b, 0);
}

constexpr NodeId build_matmul(Builder& g, NodeId a, Int a_units, NodeId b, Int b_units) {
  const Shape left = g.shape_of(a);
  const Shape right = g.shape_of(b);
  if (right.rank <= 2 && left.rank > 2) {
    const Shape batch = Shape{}.add(left, 0, left.rank - 1);
    const NodeId rows = reshape(g, a, g.list({element_count(g, batch), left[left.rank - 1]}));
    return reshape(g, build_matmul(g, rows, 0, b, 0), g.list(Shape{batch}.add(right, 1)));
  }
  if (right.rank <= 2) {
    match_inner_axes(g, a, b);
    if (left.rank == 1 && right.rank == 1) return total(g, compute<op::Mul>(g, a, b));
    return product(g, {a, left.rank - 2, left.rank - 1}, {b, right.rank == 2 ? 1 : ProductSide::absent, 0});
  }
  // Here and not in the loop, which an empty batch never enters.
  match_axes(g, a, left.rank - 1, b, right.rank - 2);
  const bool a_has = left.rank >= right.rank;
  const bool b_has = right.rank >= left.rank;
  const bool a_steps = a_has && (a_units & 1) == 0;
  const bool b_steps = b_has && (b_units & 1) == 0;
  if (a_steps && b_steps) match_axes(g, a, 0, b, 0);
  return stack_rows(g,
                    a_steps   ? g.extent(a, 0)
                    : b_steps ? g.extent(b, 0)
                              : g.one,
                    [&](NodeId k) {
                      const NodeId a_part = a_has ? row(g, a, a_steps ? k : g.zero) : a;
                      const NodeId b_part = b_has ? row(g, b, b_steps ? k : g.zero) : b;
                      return build_matmul(g, a_part, a_has ? a_units >> 1 : a_units, b_part,
                                          b_has ? b_units >> 1 : b_units);
                    });
}

constexpr NodeId working_operand(Replay& replay, const Entry& entry, int k) {
  return convert(replay.g, replay.operand(entry, k), entry.type);
}

constexpr NodeId expand_matmul(Replay& replay, const Entry& entry) {
  const NodeId a = working_operand(replay, entry, 0);
  const NodeId b = working_operand(replay, entry, 1);
  Builder& g = replay.g;
  if ((is_sparse_value(g, a) || is_sparse_value(g, b)) && g.rank_of(a) == 1 && g.rank_of(b) == 1)
    return total(g, rows_of(g, sparse_elementwise(g, code<op::Mul>, a, conform(g, b, g[a].shape))).rows);
  return build_matmul(g, a, replay.number(entry, 0), b, replay.number(entry, 1));
}

constexpr NodeId expand_outer(Replay& replay, const Entry& entry) {
  const NodeId a = working_operand(replay, entry, 0);
  return product(replay.g, {a, 0, ProductSide::absent}, {working_operand(replay, entry, 1), 0, ProductSide::absent});
}

constexpr NodeId diagonal(Builder& g, NodeId matrix, NodeId length) {
  return view(g, matrix, IndexMap{}.add(0, g.zero).add(0, g.zero), g.list({length}));
}

constexpr NodeId expand_diag(Replay& replay, const Entry& entry) {
  Builder& g = replay.g;
  const NodeId value = replay.operand(entry, 0);
  const Shape shape = g.shape_of(value);
  if (shape.rank == 2) return diagonal(g, value, compute<op::Min>(g, shape[0], shape[1]));
  IndexMap map = IndexMap{}.add(0, g.zero).add(0, g.zero);
  map.fresh = true;
  return update(g, code<op::AddInto>, broadcast(g, g.constant(entry.type, 0), g.list({shape[0], shape[0]})), map,
                value);
}

constexpr NodeId expand_trace(Replay& replay, const Entry& entry) {
  return total(replay.g, convert(replay.g, expand_diag(replay, entry), entry.type));
}

constexpr StaticShape product_shape(const StaticShape& a, const StaticShape& b) {
  StaticShape shape = broadcast_shapes(StaticShape{}.with(a, 0, a.rank - 2), StaticShape{}.with(b, 0, b.rank - 2));
  if (a.rank > 1) shape = shape.with(a[a.rank - 2]);
  if (b.rank > 1) shape = shape.with(b[b.rank - 1]);
  shape.valid = shape.valid && a.rank > 0 && b.rank > 0 && may_match(a[a.rank - 1], b[b.rank > 1 ? b.rank - 2 : 0]);
  return shape;
}

template <Traceable A, Traceable B>
constexpr auto record_matmul(const Site& site, const A& a, const B& b) {
  require_one_precision<A, B>();
  constexpr StaticShape shape = product_shape(shape_in<A>, shape_in<B>);
  static_assert(shape.valid,
                "loopgrad: these shapes cannot be multiplied; the last extent on the left must equal the rows on the "
                "right, so transpose one or exchange them, and use * for a scalar");
  return detail::record_call<ExprOf<WorkingType<Domain::number, A, B>, shape>>(
      expand_matmul, site, {shape_in<A>.unit_axes(), shape_in<B>.unit_axes()}, a, b);
}

}  // namespace detail

/// NumPy's `matmul`: a vector is a row on the left and a column on the right, and leading axes are batches.
template <Traceable A, Traceable B>
constexpr auto matmul(A a, B b, detail::Caller caller = detail::Caller::here()) {
  return detail::record_matmul(caller.in("matmul"), a, b);
}

/// The inner product of two vectors.
template <Traceable A, Traceable B>
constexpr auto dot(A a, B b, detail::Caller caller = detail::Caller::here()) {
  static_assert(detail::rank_in<A> == 1 && detail::rank_in<B> == 1,
                "loopgrad: dot takes two vectors; use matmul for matrices, or sum(a * b)");
  if constexpr (detail::rank_in<A> == 1 && detail::rank_in<B> == 1)
    return detail::record_matmul(caller.in("dot"), a, b);
  else
    return detail::placeholder<Expr<detail::WorkingType<detail::Domain::number, A, B>>>();
}

/// The matrix of the products `a[i] * b[j]` of two vectors.
template <Traceable A, Traceable B>
constexpr auto outer(A a, B b) {
  detail::require_one_precision<A, B>();
  static_assert(detail::rank_in<A> == 1 && detail::rank_in<B> == 1,
                "loopgrad: outer takes two vectors; reshape them first");
  using Result =
      Expr<detail::WorkingType<detail::Domain::number, A, B>, detail::shape_in<A>[0], detail::shape_in<B>[0]>;
  return detail::record_call<Result>(detail::expand_outer, {"outer", nullptr, 0}, {}, a, b);
}

/// A matrix's diagonal, or the matrix that has a vector for its diagonal.
template <Traceable V>
constexpr auto diag(V x) {
  constexpr detail::StaticShape shape = detail::shape_in<V>;
  static_assert(shape.rank == 1 || shape.rank == 2, "loopgrad: diag takes a vector or a matrix; index a batch first");
  constexpr std::size_t shorter = shape[0] == dyn || shape[1] == dyn ? dyn : shape[0] < shape[1] ? shape[0] : shape[1];
  using T = detail::ElementIn<V>;
  return detail::record_call<std::conditional_t<shape.rank == 1, Expr<T, shape[0], shape[0]>, Expr<T, shorter>>>(
      detail::expand_diag, {"diag", nullptr, 0}, {}, x);
}

/// The sum of a matrix's diagonal.
template <Traceable V>
constexpr auto trace(V x) {
  static_assert(detail::rank_in<V> == 2, "loopgrad: trace takes a matrix; use sum for a vector");
  return detail::record_call<Expr<detail::NumberFor<detail::ElementIn<V>>>>(detail::expand_trace, {"trace", nullptr, 0},
                                                                            {}, x);
}

template <>
struct Gradient<op::MatMul> {
  static constexpr void reverse(detail::Reverse& r, detail::NodeId node) {
    using Side = detail::ProductSide;
    const detail::Vertex v = r.g[node];
    const Side left = detail::left_side(v).of(r.primal(v.in[op::MatMul::left]));
    const Side right = detail::right_side(v).of(r.primal(v.in[op::MatMul::right]));
    const int rows = left.outer == Side::absent ? Side::absent : 0;
    const Side gradient{r.cotangent(node), rows, right.outer == Side::absent ? Side::absent : rows + 1};
    r.pass_on(v.in[op::MatMul::addend], gradient.value);
    add_in_layout(r, v.in[op::MatMul::left], left, gradient, right.flipped());
    add_in_layout(r, v.in[op::MatMul::right], right, gradient.flipped(), left.flipped());
  }

  static constexpr detail::NodeId forward(detail::Forward& f, detail::NodeId node, int direction) {
    const detail::Vertex v = f.g[node];
    const detail::ProductSide left = detail::left_side(v).of(f.primal(v.in[op::MatMul::left]));
    const detail::ProductSide right = detail::right_side(v).of(f.primal(v.in[op::MatMul::right]));
    detail::NodeId sum = f.tangent(v.in[op::MatMul::addend], direction);
    if (const detail::NodeId tangent = f.tangent(v.in[op::MatMul::left], direction))
      sum = detail::product(f.g, left.of(tangent), right, sum);
    if (const detail::NodeId tangent = f.tangent(v.in[op::MatMul::right], direction))
      sum = detail::product(f.g, left, right.of(tangent), sum);
    return sum;
  }

 private:
  /// `for_outer` and `for_inner` give the gradient's two axes, which must come in the operand's own order.
  static constexpr void add_in_layout(detail::Reverse& r, detail::NodeId operand, detail::ProductSide layout,
                                      detail::ProductSide for_outer, detail::ProductSide for_inner) {
    if (layout.inner == 0) return r.add_product(operand, for_inner, for_outer);
    r.add_product(operand, for_outer, for_inner);
  }
};

}  // namespace loopgrad
