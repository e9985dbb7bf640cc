// Schedule: lays the live nodes out in the order in which they run, as one flat list of steps.
#pragma once

#include <loopgrad/ir/early_reads.hpp>
#include <loopgrad/ir/liveness.hpp>
#include <loopgrad/ir/regions.hpp>
#include <utility>

namespace loopgrad::detail {

enum class StepKind : unsigned char {
  value,
  start,  // a state takes its initial value, before its loop
  open,   // a loop or `cond` begins
  end,    // a body or branch hands on its results
  close,  // the loop or `cond` is over
  push,   // a stack takes this trip's value
  output,
};

struct Step {
  StepKind kind;
  NodeId node;
  RegionId region;
};

/// A loop's states or a construct's results, and the stacks of a value, as linked lists.
struct Links {
  NodeId states;
  NodeId results;
  NodeId pushes;
  NodeId next;
  NodeId next_push;
  int close;  // a construct's last step
};

struct Schedule {
  Table<Step> steps;
  ByNode<Links> links;  // empty if there is no construct
  ByNode<bool> live;
};

class Scheduler {
 public:
  constexpr explicit Scheduler(const Graph& graph)
      : g_(graph),
        nodes_(graph.nodes.items),
        live_(live_nodes(graph)),
        links_(graph.regions.size == 1 ? 0 : graph.nodes.size) {}

  constexpr Schedule run() {
    for (int k = links_.size - 1; k > 0; --k)
      if (live_.items[k] && (nodes_[k].traits & trait::elementwise) == 0U) link(NodeId{k});
    add_region(root_region);
    for (const NodeId output : g_.outputs) steps_.push({StepKind::output, output, root_region});
    return {steps_, links_, live_};
  }

 private:
  constexpr void link(NodeId node) {
    const Vertex& v = nodes_[node];
    if (v.op == code<op::State>) links_[node].next = std::exchange(links_[g_.parent_of(node)].states, node);
    if ((v.traits & trait::projection) != 0U)
      links_[node].next = std::exchange(links_[v.in[AnyProjection::producer]].results, node);
    if (v.op == code<op::Stack>) links_[node].next_push = std::exchange(links_[v.in[op::Stack::value]].pushes, node);
  }

  constexpr void add_region(RegionId region) {
    Nodes members;
    for (NodeId node = g_.regions[region].last; node != no_node; node = nodes_[node].previous)
      if (live_.items[node]) members.push(node);
    Nodes early_reads;
    for (int k = 0; k < members.size; ++k)
      if (nodes_[members.items[k]].op == code<op::View> && is_early_read(members[k])) early_reads.push(members[k]);
    if (early_reads.size > 0) return add_with_early_reads(members, early_reads);
    for (int k = members.size - 1; k >= 0; --k) add(members.items[k]);
  }

  [[nodiscard]] constexpr NodeId update_before(NodeId view) const {
    return changer_in(g_, nodes_[view].in[op::View::base], nodes_[view].region);
  }

  [[nodiscard]] constexpr bool is_early_read(NodeId view) const {
    const Vertex& v = nodes_[view];
    if (nodes_[v.in[op::View::base]].overwriter == no_node) return false;
    const NodeId update = update_before(view);
    if (update == no_node || update > view || !live_[update] || is_whole(v)) return false;
    for (NodeId rest = v.shape; rest != no_axes; rest = g_.tail(rest))
      if (g_.head(rest) > update && !g_.is<op::Constant>(g_.head(rest))) return false;
    return can_read_early(g_, v.in[op::View::base], v.in[op::View::starts], v.region);
  }

  constexpr void add_with_early_reads(const Nodes& members, const Nodes& reads) {
    ByNode<bool> is_added(g_.nodes.size);
    for (int k = members.size - 1; k >= 0; --k) {
      if (g_.has(members[k], trait::update | trait::construct))
        for (const NodeId read : reads)
          if (update_before(read) == members[k]) add_before(members[k], read, is_added);
      if (!std::exchange(is_added[members[k]], true)) add(members[k]);
    }
  }

  /// Adds `node`, and first those of its operands that were made after `update`.
  constexpr void add_before(NodeId update, NodeId node, ByNode<bool>& is_added) {
    const Vertex& v = nodes_[node];
    if (node < update || v.region != nodes_[update].region || is_added[node]) return;
    is_added[node] = true;
    for (const NodeId operand : v.in) add_before(update, operand, is_added);
    if (v.op != code<op::List> && v.op != code<op::Constant>) add(node);
  }

  constexpr void add(NodeId node) {
    if ((nodes_[node].traits & trait::construct) != 0U) return add_construct(node);
    steps_.push({StepKind::value, node, nodes_[node].region});
    if (nodes_[node].region != root_region)
      for (NodeId stack = links_.items[node].pushes; stack != no_node; stack = links_[stack].next_push)
        steps_.push({StepKind::push, stack, nodes_[node].region});
  }

  constexpr void add_construct(NodeId node) {
    const Vertex& v = nodes_[node];
    if (v.op != code<op::While> && v.op != code<op::Cond>) refuse_unknown(v.op);
    for (NodeId state = links_[node].states; state != no_node; state = links_[state].next)
      steps_.push({StepKind::start, state, v.region});
    steps_.push({StepKind::open, node, v.region});
    add_inner(node, g_.region_of(node));
    if (v.op == code<op::Cond>) add_inner(node, g_.else_of(node));
    links_[node].close = steps_.push({StepKind::close, node, v.region});
  }

  constexpr void add_inner(NodeId construct, RegionId region) {
    add_region(region);
    steps_.push({StepKind::end, construct, region});
  }

  const Graph& g_;
  const TableItems<Vertex>& nodes_;
  ByNode<bool> live_;
  ByNode<Links> links_;
  Table<Step> steps_;
};

constexpr Schedule scheduled(const Graph& g) { return Scheduler(g).run(); }

}  // namespace loopgrad::detail
