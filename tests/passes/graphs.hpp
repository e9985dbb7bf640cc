// Small graphs made by hand, and questions about what a pass has made of them.
#pragma once

#include <sys/resource.h>

#include <algorithm>
#include <loopgrad/ir/verify.hpp>
#include <loopgrad/loopgrad.hpp>

namespace graphs {

using namespace loopgrad::detail;
namespace op = loopgrad::op;

/// At run time each table of a pass takes all of its room, and most are on the call stack.
inline const bool has_deep_stack = [] {
  constexpr rlim_t bytes = rlim_t{120} << 20U;
  rlimit limit{};
  getrlimit(RLIMIT_STACK, &limit);
  limit.rlim_cur = std::max(limit.rlim_cur, std::min(bytes, limit.rlim_max));
  return setrlimit(RLIMIT_STACK, &limit) == 0;
}();

inline Builder empty_graph() { return Builder(Rewrites::differentiable); }

inline NodeId scalar_input(Builder& g, Int index, Type type = Type::float64) {
  return g.make(code<op::Input>, type, no_axes, no_node, no_node, no_node, index);
}

/// Every vector has the same run-time length.
inline NodeId vector_input(Builder& g, Int index, Type type = Type::float64) {
  const NodeId length = g.make(code<op::Input>, Type::int64, no_axes, g.one);
  return g.make(code<op::Input>, type, g.list({length}), no_node, no_node, no_node, index);
}

inline NodeId trip_count(Builder& g) { return scalar_input(g, 1, Type::int64); }

/// The last value of a state that `next(counter, state)` advances `count` times.
template <class Next>
NodeId loop(Builder& g, NodeId count, NodeId initial, Next next) {
  const NodeId node = open_loop(g, count);
  const NodeId state = add_state(g, node, initial);
  set_next(g, state, next(g.counter_of(node), state));
  close_loop(g, node);
  return final_value(g, state);
}

/// A loop that sums `term(element)` over a vector.
template <class Term>
NodeId sum_over(Builder& g, NodeId xs, Term term) {
  return loop(g, g.extent(xs, 0), g.number(g[xs].type, 0),
              [&](NodeId i, NodeId sum) { return compute<op::Add>(g, sum, term(row(g, xs, i))); });
}

template <class Then, class Else>
NodeId branch(Builder& g, NodeId test, Then if_true, Else if_false) {
  const NodeId cond = open_cond(g, test);
  const NodeId first = if_true();
  open_else(g, cond);
  const NodeId second = if_false();
  close_cond(g, cond);
  return merge(g, cond, first, second);
}

/// The nodes of `Op` that the outputs need.
template <class Op>
constexpr Nodes all_of(const Graph& g) {
  const ByNode<bool> live = live_nodes(g);
  Nodes found;
  for (NodeId node{1}; node < g.nodes.size; ++node)
    if (live[node] && g.is<Op>(node)) found.push(node);
  return found;
}

template <class Op>
constexpr int count_of(const Graph& g) {
  return all_of<Op>(g).size;
}

/// The first of them with the highest rank, or none.
template <class Op>
constexpr NodeId widest(const Graph& g) {
  NodeId found = no_node;
  for (const Nodes nodes = all_of<Op>(g); const NodeId node : nodes)
    if (found == no_node || g.rank_of(node) > g.rank_of(found)) found = node;
  return found;
}

/// What `question` says of the graph of `Fn` after `Pass`.
template <template <class> class Pass, class Fn, class... Args>
consteval auto ask(auto question) {
  using Call = pass::Record<typename Unwrapped<std::remove_const_t<Fn>>::type, TracedArgument<Args>...>;
  return question(pass::result_of<Pass<Call>>());
}

}  // namespace graphs
