// The derivatives of a branch: a second one on the same test, or the same one with tangents.
#pragma once

#include <loopgrad/derive/projections.hpp>

namespace loopgrad {
namespace detail {

class BackwardCond {
 public:
  constexpr BackwardCond(Reverse& reverse, NodeId cond)
      : r_(reverse), g_(reverse.g), cond_(cond), merges_(reverse.reached_results(cond)) {}

  constexpr void build() {
    for (const NodeId merged : merges_) seeds_.push({r_.cotangent(merged), r_.gate_of(merged)});
    const NodeId source = r_.primal(cond_);
    const ScopeId reader = r_.residuals().reader_for(cond_);
    const NodeId backward = open_cond(g_, r_.residuals().fetch(reader, g_[source].in[op::Cond::test]));
    undo_branch(0, source, reader);
    open_else(g_, backward);
    undo_branch(1, source, reader);
    for (Change& change : changes_) complete(change, backward);
    close_cond(g_, backward);

    for (const Change& change : changes_) {
      const NodeId sum = merge(g_, backward, change.values[0], change.values[1]);
      const NodeId mask =
          r_.takes_mask(change.node) ? merge(g_, backward, change.used[0], change.used[1]) : g_.boolean(true);
      // What only one branch adds is masked by the test.
      r_.set_adjoint(change.node, g_.is<op::Constant>(mask)
                                      ? accumulated(change.kinds[0], change.kinds[1], sum)
                                      : accumulated(r_.adjoint(change.node).kind, GradientKind::masked, sum, mask));
    }
  }

 private:
  /// A capture's gradient after each branch.
  struct Change {
    NodeId node;
    GradientKind kinds[2];
    NodeId values[2];
    NodeId used[2];  // where anything has been added to it
  };

  [[nodiscard]] constexpr RegionId branch_of(NodeId cond, int side) const {
    return side == 0 ? g_.region_of(cond) : g_.else_of(cond);
  }

  constexpr void note(Change& change, int side) {
    const Adjoint adjoint = r_.adjoint(change.node);
    change.kinds[side] = adjoint.kind;
    change.values[side] = r_.cotangent(change.node);
    change.used[side] = where_reached(g_, adjoint);
  }

  /// Gives a branch that left the gradient alone the one from before, and both masks one shape.
  constexpr void complete(Change& change, NodeId backward) {
    for (int side = 0; side < 2; ++side) {
      g_.current = branch_of(backward, side);
      if (change.values[side] == no_node) note(change, side);
    }
    for (int side = 0; side < 2 && r_.takes_mask(change.node); ++side) {
      g_.current = branch_of(backward, side);
      if (g_[change.used[1 - side]].shape != no_axes)
        change.used[side] = broadcast(g_, change.used[side], r_.primal_shape(change.node));
    }
  }

  constexpr void undo_branch(int side, NodeId source, ScopeId reader) {
    const RegionId branch = branch_of(cond_, side);
    r_.open_scope(branch, branch_of(source, side), no_node, reader);
    r_.residuals().provide();
    for (int k = 0; k < merges_.size; ++k)
      r_.pass_on(branch_value(g_, merges_[k], branch), seeds_[k].value, seeds_[k].mask);
    r_.visit_region(branch);
    for (const Table<Reverse::Carried> captures = r_.close_scope(); const Reverse::Carried& capture : captures) {
      int k = 0;
      while (k < changes_.size && changes_[k].node != capture.node) ++k;
      if (k == changes_.size) changes_.push({capture.node, {}, {}, {}});
      note(changes_[k], side);
      r_.set_adjoint(capture.node, capture.before);
    }
  }

  Reverse& r_;
  Builder& g_;
  NodeId cond_;
  Nodes merges_;
  Table<Term> seeds_;
  Table<Change> changes_;
};

}  // namespace detail

template <>
struct Gradient<op::Cond> {
  static constexpr void reverse(detail::Reverse& r, detail::NodeId cond) { detail::BackwardCond(r, cond).build(); }

  static constexpr detail::NodeId forward(detail::Forward& f, detail::NodeId cond, int /*direction*/) {
    using namespace detail;
    Builder& g = f.g;
    const NodeId copy = open_cond(g, f.primal(g[cond].in[op::Cond::test]));
    f.cloner().copies[cond] = copy;
    f.visit_region(g.region_of(cond));
    open_else(g, copy);
    f.visit_region(g.else_of(cond));
    close_cond(g, copy);
    return no_node;
  }
};

template <>
struct Gradient<op::Merge> : detail::ReversedByProducer {
  static constexpr detail::NodeId forward(detail::Forward& f, detail::NodeId node, int direction) {
    using namespace detail;
    Builder& g = f.g;
    const Vertex v = g[node];
    const NodeId cond = f.primal(v.in[op::Merge::cond]);
    const RegionId before = g.enter(g.region_of(cond));
    const NodeId if_true = f.dense_tangent(v.in[op::Merge::if_true], direction);
    g.current = g.else_of(cond);
    const NodeId if_false = f.dense_tangent(v.in[op::Merge::if_false], direction);
    g.current = before;
    return merge(g, cond, if_true, if_false);
  }
};

}  // namespace loopgrad
