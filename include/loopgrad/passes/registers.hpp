// The part of copying a loop's body that keeps its scalars in SIMD registers. A bool is 1 or 0 there.
#pragma once

#include <loopgrad/ir/cloner.hpp>
#include <loopgrad/passes/lane_analysis.hpp>

namespace loopgrad::detail {

constexpr NodeId register_width(Builder& g, const LaneAnalysis& analysis) {
  return g.integer(analysis.real_type() == Type::float32 ? simd::width<float> : simd::width<double>);
}

/// How many groups of at most `length` hold `count`, which may be the largest integer.
constexpr NodeId groups_of(Builder& g, NodeId count, NodeId length) {
  const NodeId whole = compute<op::Div>(g, count, length);
  return compute<op::Add>(g, whole, compute<op::Min>(g, compute<op::Mod>(g, count, length), g.one));
}

class Registers {
 public:
  constexpr Registers(Cloner& cloner, const LaneAnalysis& analysis, NodeId lane_count)
      : to_(cloner),
        g_(cloner.g),
        from_(cloner.from),
        analysis_(analysis),
        lane_count_(lane_count),
        real_(analysis.real_type()) {}

  /// Whether a varying scalar has a form in registers.
  [[nodiscard]] constexpr bool takes(const Vertex& v) const {
    if (v.type != real_ && v.type != Type::boolean) return false;
    if ((v.traits & trait::elementwise) == 0U) return v.op == code<op::State>;
    if ((v.traits & (trait::throws | trait::lane_wise)) != 0U) return false;
    const Type given = from_.nodes.items[v.in[0]].type;
    return given == real_           ? v.op != code<op::Cast>
           : given == Type::boolean ? takes_bools(v)
                                    : compares_with_the_lane(v);
  }

  /// A varying scalar of the loop in registers, or any other as it is.
  constexpr NodeId held(NodeId node) {
    const NodeId copy = to_(node);
    if (g_.nodes.items[copy].type > Type::float64 || copy == no_node) return copy;
    return analysis_.varies(node) ? loaded(copy) : convert(g_, copy, real_);
  }

  /// `line` has one element for each lane.
  constexpr NodeId loaded(NodeId line) { return g_.make(code<op::ToLanes>, lanes_of(real_), no_axes, line); }

  /// The line of what `value` holds. Each use has its own, which can then go straight to its place.
  constexpr NodeId stored(NodeId value, Type type) {
    return g_.unique(code<op::FromLanes>, type, g_.list({lane_count_}), value);
  }

  constexpr NodeId operation(Opcode what, NodeId a, NodeId b = no_node, NodeId c = no_node) {
    return g_.make(what, lanes_of(real_), no_axes, a, b, c);
  }

  constexpr NodeId copy(const Vertex& v) {
    if (from_.nodes.items[v.in[0]].type == Type::int64) return compared_with_the_lane(v);
    const NodeId a = held(v.in[0]);
    const NodeId b = held(v.in[1]);
    switch (v.op) {
      case code<op::Cast>:
        return a;
      case code<op::And>:
        return operation(code<op::Mul>, a, b);
      case code<op::Or>:
        return operation(code<op::Max>, a, b);
      case code<op::Not>:
        return operation(code<op::Sub>, g_.number(real_, 1), a);
      default:
        return operation(v.op, a, b, held(v.in[2]));
    }
  }

 private:
  static constexpr bool takes_bools(const Vertex& v) {
    return v.op == code<op::And> || v.op == code<op::Or> || v.op == code<op::Not> || v.op == code<op::Where> ||
           v.op == code<op::Cast> || v.op == code<op::Max>;
  }

  /// This is how a Jacobian's seeds are made.
  [[nodiscard]] constexpr bool compares_with_the_lane(const Vertex& v) const {
    return v.op == code<op::Equal> && !analysis_.varies(v.in[op::Equal::left]) &&
           analysis_.spread(v.in[op::Equal::right]) == Spread::rising;
  }

  /// No rounding turns an integer that is not a lane's number into one.
  constexpr NodeId compared_with_the_lane(const Vertex& v) {
    const NodeId lane = compute<op::Sub>(g_, to_(v.in[op::Equal::left]), to_(v.in[op::Equal::right]));
    const NodeId wanted = convert(g_, lane, real_);
    return operation(code<op::Equal>, wanted, loaded(iota(g_, lane_count_)));
  }

  Cloner& to_;
  Builder& g_;
  const Graph& from_;
  const LaneAnalysis& analysis_;
  NodeId lane_count_;
  Type real_;
};

}  // namespace loopgrad::detail
