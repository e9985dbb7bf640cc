// Reductions, over everything or along one axis, and the running and normalising operations built like them.
#pragma once

#include <climits>
#include <loopgrad/derive/forward.hpp>
#include <loopgrad/derive/reverse.hpp>
#include <loopgrad/ops/cone_tip.hpp>
#include <loopgrad/ops/folds.hpp>
#include <loopgrad/ops/shape.hpp>

namespace loopgrad {
namespace detail {

inline constexpr int all_axes = INT_MIN;

using AlongAxis = NodeId (*)(Builder&, NodeId value, int axis);

/// The numbers are the axis and the type to work in.
template <AlongAxis Build>
constexpr NodeId expand_along(Replay& replay, const Entry& entry) {
  return Build(replay.g, convert(replay.g, replay.operand(entry, 0), static_cast<Type>(replay.number(entry, 1))),
               replay.small_number(entry, 0));
}

template <AlongAxis Build, int Axis, class Working, class T = Working, Traceable V>
constexpr auto record_reduction(const Site& site, const V& x) {
  if constexpr (Axis == all_axes) {
    return detail::record_call<Expr<T>>(expand_along<Build>, site, {every_axis, static_cast<Int>(type_of<Working>)}, x);
  } else {
    constexpr int axis = checked_axis<Axis, rank_in<V>>();
    return detail::record_call<ExprOf<T, shape_in<V>.without(axis)>>(expand_along<Build>, site,
                                                                     {axis, static_cast<Int>(type_of<Working>)}, x);
  }
}

/// For an operation that keeps the shape.
template <AlongAxis Build, int Axis, class T, Traceable V>
constexpr auto record_along(const Site& site, const V& x) {
  return detail::record_call<ExprOf<T, shape_in<V>>>(
      expand_along<Build>, site, {checked_axis<Axis, rank_in<V>>(), static_cast<Int>(type_of<T>)}, x);
}

/// With no line of its own.
template <AlongAxis Build, int Axis, class T, Traceable V>
constexpr auto record_along(const char* name, const V& x) {
  return detail::record_along<Build, Axis, T>(Site{name, nullptr, 0}, x);
}

constexpr NodeId reduced_count(Builder& g, NodeId value, int axis) {
  return axis == every_axis ? element_count(g, g.shape_of(value)) : g.extent(value, axis);
}

constexpr NodeId stopped(Builder& g, NodeId value) {
  return is_real(g[value].type) ? g.make(code<op::StopGradient>, g[value].type, g[value].shape, value) : value;
}

constexpr NodeId build_sum(Builder& g, NodeId x, int axis) { return total(g, nonzero_part(g, x, axis), axis); }

constexpr NodeId build_mean(Builder& g, NodeId x, int axis) {
  return compute<op::Div>(g, build_sum(g, x, axis), convert(g, reduced_count(g, x, axis), g[x].type));
}

template <class Into>
constexpr NodeId build_extremum(Builder& g, NodeId x, int axis) {
  const NodeId start = extreme_value(g, g[x].type, std::same_as<Into, op::MinInto>);
  return reduce(g, code<Into>, x, axis,
                compute<op::After>(g, start, compute<op::CheckNotEmpty>(g, reduced_count(g, x, axis))));
}

constexpr NodeId build_all(Builder& g, NodeId x, int axis) {
  return reduce(g, code<op::MinInto>, x, axis, g.boolean(true));
}

/// The first position of the extremum, or of a NaN.
template <class Into>
constexpr NodeId build_position(Builder& g, NodeId x, int axis) {
  const NodeId shape = g[x].shape;
  NodeId hit = compute<op::Equal>(g, x, unreduce(g, build_extremum<Into>(g, x, axis), shape, axis));
  if (is_real(g[x].type)) hit = compute<op::Or>(g, hit, compute<op::IsNan>(g, x));
  const NodeId places = axis == every_axis ? flat_positions(g, shape) : positions(g, shape, axis);
  const NodeId beyond = reduced_count(g, x, axis);
  const NodeId start = compute<op::After>(g, beyond, compute<op::CheckNotEmpty>(g, beyond));
  return reduce(g, code<op::MinInto>, select(g, hit, places, beyond), axis, start);
}

/// Scaled by the largest magnitude, so that the squares neither overflow nor underflow. Derivatives that went through
/// the scale still would, so the norm has a rule of its own.
constexpr NodeId build_norm(Builder& g, NodeId x, int axis) {
  x = nonzero_part(g, x, axis);
  const NodeId zero = g.number(g[x].type, 0);
  const NodeId values = stopped(g, x);
  const NodeId largest = reduce(g, code<op::MaxInto>, compute<op::Abs>(g, values), axis, zero);
  const NodeId usable = compute<op::And>(g, compute<op::Less>(g, zero, largest), compute<op::IsFinite>(g, largest));
  const NodeId scale = select(g, usable, largest, g.number(g[x].type, 1));
  const NodeId squares =
      total(g, compute<op::Square>(g, compute<op::Div>(g, values, unreduce(g, scale, g[x].shape, axis))), axis);
  const NodeId length = compute<op::Mul>(g, scale, compute<op::Sqrt>(g, squares));
  return g.make(code<op::Norm>, g[length].type, g[length].shape, length, x, no_node, axis);
}

/// What to subtract before an exponential, so that it cannot overflow.
constexpr NodeId safe_offset(Builder& g, NodeId x, int axis) {
  const NodeId largest = reduce(g, code<op::MaxInto>, stopped(g, x), axis, extreme_value(g, g[x].type, false));
  return select(g, compute<op::IsFinite>(g, largest), largest, g.number(g[x].type, 0));
}

constexpr NodeId shifted_down(Builder& g, NodeId x, int axis) {
  return compute<op::Sub>(g, x, unreduce(g, safe_offset(g, x, axis), g[x].shape, axis));
}

constexpr NodeId build_logsumexp(Builder& g, NodeId x, int axis) {
  const NodeId sum = total(g, compute<op::Exp>(g, shifted_down(g, x, axis)), axis);
  return select_ungated(g, compute<op::NotEqual>(g, sum, g.number(g[x].type, 0)),
                        compute<op::Add>(g, compute<op::Log>(g, sum), safe_offset(g, x, axis)),
                        extreme_value(g, g[x].type, false));
}

constexpr NodeId build_softmax(Builder& g, NodeId x, int axis) {
  const NodeId powers = compute<op::Exp>(g, shifted_down(g, x, axis));
  return compute<op::Div>(g, powers, unreduce(g, total(g, powers, axis), g[x].shape, axis));
}

constexpr NodeId build_log_softmax(Builder& g, NodeId x, int axis) {
  const NodeId shifted = shifted_down(g, x, axis);
  const NodeId log_sum = compute<op::Log>(g, total(g, compute<op::Exp>(g, shifted), axis));
  return compute<op::Sub>(g, shifted, unreduce(g, log_sum, g[x].shape, axis));
}

constexpr NodeId build_prod(Builder& g, NodeId x, int axis) {
  if (axis == every_axis) x = reshape(g, x, g.list({reduced_count(g, x, axis)}));
  return final_value(g, fold_along<op::Mul>(g, x, axis == every_axis ? 0 : axis, g[x].type));
}

template <class V>
using NumberIn = NumberFor<ElementIn<V>>;
template <class V>
using RealIn = RealFor<ElementIn<V>>;

}  // namespace detail

/// Declares `name<Axis>(x)`, which records its caller's line. It has two overloads for the reason that `LOOPGRAD_UNARY`
/// has.
#define LOOPGRAD_REDUCTION(name, default_axis, record, build, Working)                                               \
  template <int Axis = (default_axis), Traceable V>                                                                  \
  constexpr auto name(V x) {                                                                                         \
    return detail::record<build, Axis, detail::Working<V>>({#name, nullptr, 0}, x);                                  \
  }                                                                                                                  \
  template <int Axis = (default_axis), template <class, std::size_t...> class Kind, class T, std::size_t... Extents> \
    requires Traceable<Kind<T, Extents...>>                                                                          \
  constexpr auto name(Kind<T, Extents...> x, detail::Caller caller = detail::Caller::here()) {                       \
    return detail::record<build, Axis, detail::Working<Kind<T, Extents...>>>(caller.in(#name), x);                   \
  }

/// The sum, over everything or along `Axis`.
LOOPGRAD_REDUCTION(sum, detail::all_axes, record_reduction, detail::build_sum, NumberIn)

/// The mean, over everything or along `Axis`.
LOOPGRAD_REDUCTION(mean, detail::all_axes, record_reduction, detail::build_mean, RealIn)

/// The product, over everything or along `Axis`.
LOOPGRAD_REDUCTION(prod, detail::all_axes, record_reduction, detail::build_prod, NumberIn)

/// The largest element, over everything or along `Axis`. If there is none it throws `ShapeError`, as do `min`,
/// `argmax` and `argmin`.
template <int Axis = detail::all_axes, Traceable V>
constexpr auto max(V x, detail::Caller caller = detail::Caller::here()) {
  return detail::record_reduction<detail::build_extremum<op::MaxInto>, Axis, detail::ElementIn<V>>(caller.in("max"), x);
}

/// The smallest element, over everything or along `Axis`.
template <int Axis = detail::all_axes, Traceable V>
constexpr auto min(V x, detail::Caller caller = detail::Caller::here()) {
  return detail::record_reduction<detail::build_extremum<op::MinInto>, Axis, detail::ElementIn<V>>(caller.in("min"), x);
}

/// The first position of the maximum; over everything, in row-major order.
template <int Axis = detail::all_axes, Traceable V>
constexpr auto argmax(V x, detail::Caller caller = detail::Caller::here()) {
  return detail::record_reduction<detail::build_position<op::MaxInto>, Axis, detail::ElementIn<V>, std::int64_t>(
      caller.in("argmax"), x);
}

/// The first position of the minimum; over everything, in row-major order.
template <int Axis = detail::all_axes, Traceable V>
constexpr auto argmin(V x, detail::Caller caller = detail::Caller::here()) {
  return detail::record_reduction<detail::build_position<op::MinInto>, Axis, detail::ElementIn<V>, std::int64_t>(
      caller.in("argmin"), x);
}

/// Whether some element is true, over everything or along `Axis`.
template <int Axis = detail::all_axes, Traceable V>
constexpr auto any(V x) {
  return detail::record_reduction<detail::any_of, Axis, bool>({"any", nullptr, 0}, x);
}

/// Whether every element is true, over everything or along `Axis`.
template <int Axis = detail::all_axes, Traceable V>
constexpr auto all(V x) {
  return detail::record_reduction<detail::build_all, Axis, bool>({"all", nullptr, 0}, x);
}

/// The Euclidean norm.
LOOPGRAD_REDUCTION(norm, detail::all_axes, record_reduction, detail::build_norm, RealIn)

/// log(sum(exp(x))), without overflow.
LOOPGRAD_REDUCTION(logsumexp, detail::all_axes, record_reduction, detail::build_logsumexp, RealIn)

/// exp(x) divided by its sum along `Axis`, without overflow.
LOOPGRAD_REDUCTION(softmax, -1, record_along, detail::build_softmax, RealIn)

/// The logarithm of `softmax`, without underflow.
LOOPGRAD_REDUCTION(log_softmax, -1, record_along, detail::build_log_softmax, RealIn)

/// The running sum along `Axis`.
LOOPGRAD_REDUCTION(cumsum, -1, record_along, detail::build_cumsum, NumberIn)

/// The running product along `Axis`.
LOOPGRAD_REDUCTION(cumprod, -1, record_along, detail::build_running<op::Mul>, NumberIn)

#undef LOOPGRAD_REDUCTION

template <>
struct Gradient<op::Norm> {
  // Templates come first: clang 19 cannot evaluate one that is defined below its caller.
  /// A scalar stretches by itself.
  template <class Mode>
  static constexpr detail::NodeId stretched(Mode& mode, detail::NodeId node, detail::NodeId value) {
    const detail::Vertex v = mode.g[node];
    return mode.g[value].shape == detail::no_axes
               ? value
               : detail::unreduce(mode.g, value, mode.primal_shape(v.in[op::Norm::vector]),
                                  static_cast<int>(v.attribute));
  }

  /// `x` over its norm, where that is not 0.
  template <class Mode>
  static constexpr detail::Term direction_of(Mode& mode, detail::NodeId node) {
    detail::Builder& g = mode.g;
    const detail::NodeId length = stretched(mode, node, mode.primal(node));
    return {detail::compute<op::Div>(g, mode.primal(g[node].in[op::Norm::vector]), length),
            detail::compute<op::NotEqual>(g, length, g.number(g[node].type, 0))};
  }

  static constexpr void reverse(detail::Reverse& r, detail::NodeId node) {
    detail::Builder& g = r.g;
    const detail::NodeId mask = r.adjoint(node).mask;
    const detail::Term unit = direction_of(r, node);
    const auto add = [&](detail::Term term) {
      r.add(g[node].in[op::Norm::vector], term.value,
            mask == detail::no_node ? term.mask : detail::compute<op::And>(g, term.mask, stretched(r, node, mask)));
    };
    const detail::NodeId change = stretched(r, node, r.adjoint(node).value);
    add({detail::compute<op::Mul>(g, change, unit.value), unit.mask});
    if (g.derivation.pending > 0)
      add(detail::cone_tip(g, r.primal(g[node].in[op::Norm::vector]), stretched(r, node, r.primal(node)), change));
  }

  static constexpr detail::NodeId forward(detail::Forward& f, detail::NodeId node, int direction) {
    detail::Builder& g = f.g;
    const detail::Term unit = direction_of(f, node);
    const detail::NodeId change =
        detail::compute<op::Mul>(g, f.dense_tangent(g[node].in[op::Norm::vector], direction), unit.value);
    const detail::NodeId counted = detail::materialise(g, {change, unit.mask});
    return detail::total(g, counted, static_cast<int>(g[node].attribute));
  }
};

}  // namespace loopgrad
