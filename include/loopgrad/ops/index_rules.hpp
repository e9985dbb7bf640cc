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
template <class Mode>
constexpr Term extremum_weights(Mode& mode, NodeId node) {
  Builder& g = mode.g;
  const Vertex v = g[node];
  const NodeId values = mode.primal(v.in[AnyUpdate::value]);
  const IndexMap map = mode.primal_map(node);
  const NodeId extremum = update(g, v.op, mode.primal(v.in[AnyUpdate::base]), map, values);
  const NodeId stretched = view(g, extremum, map, g[values].shape);
  const NodeId hit = compute<op::Or>(g, compute<op::Equal>(g, values, stretched), compute<op::IsNan>(g, stretched));
  const NodeId ties = update(g, code<op::AddInto>, zeros_like(g, extremum), map, convert(g, hit, v.type));
  return {compute<op::Div>(g, compute<op::OneOrNan>(g, extremum), ties), hit};
}

struct ExtremumGradient {
  static constexpr void reverse(Reverse& r, NodeId node) {
    Builder& g = r.g;
    const Term weights = extremum_weights(r, node);
    const NodeId share = compute<op::Mul>(g, r.cotangent(node), weights.value);
    const NodeId gate = r.gate_of(node);
    const NodeId mask = gate == no_node ? weights.mask : compute<op::And>(g, gate, weights.mask);
    const NodeId gradient = view(g, share, r.primal_map(node), g[weights.mask].shape);
    r.add(g[node].in[AnyUpdate::value], gradient, mask);
  }

  static constexpr NodeId forward(Forward& f, NodeId node, int direction) {
    Builder& g = f.g;
    const Term weights = extremum_weights(f, node);
    const NodeId chosen = materialise(g, {f.dense_tangent(g[node].in[AnyUpdate::value], direction), weights.mask});
    const NodeId sum = update(g, code<op::AddInto>, zeros_like(g, weights.value), f.primal_map(node), chosen);
    return compute<op::Mul>(g, sum, weights.value);
  }
};

struct ViewGradient {
  static constexpr void reverse(Reverse& r, NodeId node) {
    Builder& g = r.g;
    const NodeId base = g[node].in[op::View::base];
    const IndexMap map = r.primal_map(node);
    if (!map.whole) return r.add_part(base, map, r.cotangent(node));

    const IndexMap back = inverse(g, map, g.rank_of(node));
    const auto moved = [&](NodeId value) {
      return g[value].shape == no_axes ? value : view(g, value, back, r.primal_shape(base));
    };
    const Adjoint adjoint = r.adjoint(node);
    if (adjoint.mask == no_node || !r.takes_mask(base)) return r.pass_on(base, moved(r.cotangent(node)));
    if (adjoint.needs_clearing) return r.add(base, moved(adjoint.value), moved(adjoint.mask));
    r.pass_on(base, moved(adjoint.value), moved(adjoint.mask));
  }

  static constexpr NodeId forward(Forward& f, NodeId node, int direction) {
    const NodeId base = f.tangent(f.g[node].in[op::View::base], direction);
    return base == no_node ? no_node : view(f.g, base, f.primal_map(node), f.primal_shape(node));
  }
};

struct ReshapeGradient {
  static constexpr void reverse(Reverse& r, NodeId node) {
    const NodeId base = r.g[node].in[op::Reshape::base];
    r.pass_on(base, reshape(r.g, r.cotangent(node), r.primal_shape(base)));
  }

  static constexpr NodeId forward(Forward& f, NodeId node, int direction) {
    const NodeId base = f.tangent(f.g[node].in[op::Reshape::base], direction);
    return base == no_node ? no_node : reshape(f.g, base, f.primal_shape(node));
  }
};

struct AddIntoGradient {
  static constexpr void reverse(Reverse& r, NodeId node) {
    const Vertex v = r.g[node];
    const NodeId part = v.in[op::AddInto::value];
    const NodeId gradient = r.cotangent(node);
    // The mask of a scalar, such as a sum, holds for all that went into it.
    const NodeId mask = v.shape == no_axes ? r.adjoint(node).mask : no_node;
    if (r.is_active(part)) r.pass_on(part, view(r.g, gradient, r.primal_map(node), r.primal_shape(part)), mask);
    r.pass_on(v.in[op::AddInto::base], gradient);
  }

  static constexpr NodeId forward(Forward& f, NodeId node, int direction) {
    const Vertex v = f.g[node];
    const NodeId part = f.tangent(v.in[op::AddInto::value], direction);
    if (part == no_node) return f.tangent(v.in[op::AddInto::base], direction);
    return update(f.g, v.op, f.dense_tangent(v.in[op::AddInto::base], direction), f.primal_map(node), part);
  }
};

struct WriteGradient {
  static constexpr void reverse(Reverse& r, NodeId node) {
    Builder& g = r.g;
    const NodeId base = g[node].in[op::Write::base];
    const NodeId part = g[node].in[op::Write::value];
    const NodeId gradient = r.cotangent(node);
    const IndexMap map = r.primal_map(node);
    const NodeId shape = r.primal_shape(part);
    if (r.is_active(part)) r.pass_on(part, view(g, gradient, map, shape));
    if (r.is_active(base)) r.pass_on(base, update(g, code<op::Write>, gradient, map, zeros(g, g[node].type, shape)));
  }

  static constexpr NodeId forward(Forward& f, NodeId node, int direction) {
    const Vertex v = f.g[node];
    const NodeId base = f.dense_tangent(v.in[op::Write::base], direction);
    return update(f.g, v.op, base, f.primal_map(node), f.dense_tangent(v.in[op::Write::value], direction));
  }
};

}  // namespace detail

template <>
struct Gradient<op::View> : detail::ViewGradient {};
template <>
struct Gradient<op::Reshape> : detail::ReshapeGradient {};
template <>
struct Gradient<op::AddInto> : detail::AddIntoGradient {};
template <>
struct Gradient<op::Write> : detail::WriteGradient {};
template <>
struct Gradient<op::MaxInto> : detail::ExtremumGradient {};
template <>
struct Gradient<op::MinInto> : detail::ExtremumGradient {};

}  // namespace loopgrad
