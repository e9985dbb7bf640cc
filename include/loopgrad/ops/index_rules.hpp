// The derivatives of reading and changing a tensor through an index map: each is the other's transpose.
#pragma once

#include <loopgrad/derive/forward.hpp>
#include <loopgrad/derive/reverse.hpp>
#include <loopgrad/ir/views.hpp>

namespace loopgrad {
namespace detail {

/// For a map that meets every element once, the map back.
constexpr IndexMap inverse(const Graph& g, const IndexMap& map, int space_rank) {
  IndexMap back;
  back.whole = true;
  back.guard = map.guard;
  for (int axis = 0; axis < space_rank; ++axis) back.add(IndexMap::fixed, g.zero);
  for (int a = 0; a < map.rank; ++a) {
    const int axis = map.driver[a];
    if (axis == IndexMap::fixed) continue;
    back.driver[axis] = a;
    back.reversed[axis] = map.reversed[a];
    back.start[axis] = map.start[a];
  }
  return back;
}

/// Which elements are the extremum, and the share of each. The extremum is found again from the very values that are
/// compared with it, since the one from the forward pass may have been rounded differently.
template <class Sweep>
constexpr Term extremum_weights(Sweep& sweep, Id node) {
  Graph& g = sweep.g;
  const Vertex v = g[node];
  const Id values = sweep.primal(v.third);
  const IndexMap map = sweep.primal_map(node);
  const Id extremum = update(g, v.op, sweep.primal(v.first), map, values);
  const Id stretched = view(g, extremum, map, g[values].shape);
  const Id hit = compute<op::Or>(g, compute<op::Equal>(g, values, stretched), compute<op::IsNan>(g, stretched));
  const Id ties = update(g, code<op::AddInto>, zeros_like(g, extremum), map, convert(g, hit, v.type));
  return {compute<op::Div>(g, compute<op::OneOrNan>(g, extremum), ties), hit};
}

struct ExtremumGradient {
  static constexpr void reverse(Reverse& r, Id node) {
    const Term weights = extremum_weights(r, node);
    const Id share = compute<op::Mul>(r.g, r.cotangent(node), weights.value);
    const Id gate = r.gate_of(node);
    const Id mask = gate == 0 ? weights.mask : compute<op::And>(r.g, gate, weights.mask);
    r.add(r.g[node].third, view(r.g, share, r.primal_map(node), r.g[weights.mask].shape), mask);
  }

  static constexpr Id forward(Forward& f, Id node, int direction) {
    Graph& g = f.g;
    const Term weights = extremum_weights(f, node);
    const Id chosen = materialise(g, {f.dense_tangent(g[node].third, direction), weights.mask});
    const Id sum = update(g, code<op::AddInto>, zeros_like(g, weights.value), f.primal_map(node), chosen);
    return compute<op::Mul>(g, sum, weights.value);
  }
};

}  // namespace detail

template <>
struct Gradient<op::View> {
  static constexpr void reverse(detail::Reverse& r, detail::Id node) {
    detail::Graph& g = r.g;
    const detail::Id base = g[node].first;
    const detail::IndexMap map = r.primal_map(node);
    const detail::Adjoint adjoint = r.adjoints[node];
    const bool keeps_mask = adjoint.mask != 0 && r.takes_mask(base);
    if (map.whole) {
      const detail::IndexMap back = detail::inverse(g, map, g.shape_of(node).rank);
      const auto moved = [&](detail::Id value) {
        return g[value].shape == 0 ? value : detail::view(g, value, back, r.primal_shape(base));
      };
      if (!keeps_mask) return r.pass_on(base, moved(r.cotangent(node)));
      if (adjoint.kind == detail::AdjointKind::cleared)
        return r.pass_on(base, moved(adjoint.value), moved(adjoint.mask));
      return r.add(base, moved(adjoint.value), moved(adjoint.mask));
    }
    r.add_part(base, map, r.cotangent(node));
  }

  static constexpr detail::Id forward(detail::Forward& f, detail::Id node, int direction) {
    const detail::Id base = f.tangent(f.g[node].first, direction);
    return base == 0 ? 0 : detail::view(f.g, base, f.primal_map(node), f.primal_shape(node));
  }
};

template <>
struct Gradient<op::Reshape> {
  static constexpr void reverse(detail::Reverse& r, detail::Id node) {
    const detail::Id base = r.g[node].first;
    r.pass_on(base, detail::reshape(r.g, r.cotangent(node), r.primal_shape(base)));
  }

  static constexpr detail::Id forward(detail::Forward& f, detail::Id node, int direction) {
    const detail::Id base = f.tangent(f.g[node].first, direction);
    return base == 0 ? 0 : detail::reshape(f.g, base, f.primal_shape(node));
  }
};

template <>
struct Gradient<op::AddInto> {
  static constexpr void reverse(detail::Reverse& r, detail::Id node) {
    const detail::Vertex v = r.g[node];
    const detail::Adjoint adjoint = r.adjoints[node];
    const detail::Id gradient = r.cotangent(node);
    // The mask of a scalar, such as a sum, holds for all that went into it.
    const detail::Id mask = v.shape == 0 && r.takes_mask(v.third) ? adjoint.mask : 0;
    if (r.active[v.third])
      r.pass_on(v.third, detail::view(r.g, gradient, r.primal_map(node), r.primal_shape(v.third)), mask);
    r.pass_on(v.first, gradient);
  }

  static constexpr detail::Id forward(detail::Forward& f, detail::Id node, int direction) {
    const detail::Vertex v = f.g[node];
    const detail::Id part = f.tangent(v.third, direction);
    if (part == 0) return f.tangent(v.first, direction);
    return detail::update(f.g, v.op, f.dense_tangent(v.first, direction), f.primal_map(node), part);
  }
};

template <>
struct Gradient<op::Write> {
  static constexpr void reverse(detail::Reverse& r, detail::Id node) {
    detail::Graph& g = r.g;
    const detail::Vertex v = g[node];
    const detail::Id gradient = r.cotangent(node);
    const detail::IndexMap map = r.primal_map(node);
    const detail::Id shape = r.primal_shape(v.third);
    if (r.active[v.third]) r.pass_on(v.third, detail::view(g, gradient, map, shape));
    if (r.active[v.first]) r.pass_on(v.first, detail::update(g, v.op, gradient, map, detail::zeros(g, v.type, shape)));
  }

  static constexpr detail::Id forward(detail::Forward& f, detail::Id node, int direction) {
    const detail::Vertex v = f.g[node];
    const detail::Id base = f.dense_tangent(v.first, direction);
    return detail::update(f.g, v.op, base, f.primal_map(node), f.dense_tangent(v.third, direction));
  }
};

template <>
struct Gradient<op::MaxInto> : detail::ExtremumGradient {};
template <>
struct Gradient<op::MinInto> : detail::ExtremumGradient {};

/// The reverse sweep sees through the mark.
template <>
struct Gradient<op::Sparse> {
  static constexpr void reverse(detail::Reverse& /*r*/, detail::Id /*node*/) {}

  static constexpr detail::Id forward(detail::Forward& f, detail::Id node, int direction) {
    const detail::Id rows = f.tangent(f.g[node].first, direction);
    return rows == 0 ? 0 : f.g.make(detail::code<op::Sparse>, f.g[rows].type, f.g[rows].shape, rows);
  }
};

}  // namespace loopgrad
