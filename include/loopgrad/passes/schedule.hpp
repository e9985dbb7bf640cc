// Lays the live nodes out in the order in which they run, as one flat list of steps.
#pragma once

#include <loopgrad/ir/early_reads.hpp>
#include <loopgrad/ir/frozen.hpp>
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
  Id node;
  int region;
};

/// A loop's states or a construct's results, and the stacks of a value, as linked lists.
struct Links {
  Id states;
  Id results;
  Id pushes;
  Id next;
  Id next_push;
  int close;  // a construct's last step
};

struct Schedule {
  Frozen<Step, max_table_size> steps;
  Frozen<Links, max_table_size> links;  // by node; empty if there is no construct
  Frozen<bool, max_table_size> live;
};

class Scheduler {
 public:
  constexpr explicit Scheduler(const FrozenGraph& graph)
      : graph_(graph),
        nodes_(graph.nodes.items),
        live_(live_nodes(nodes_, graph.nodes.size, graph.outputs.items, graph.outputs.size)),
        links_(graph.regions.size == 1 ? 0 : graph.nodes.size) {}

  constexpr Schedule run() {
    for (Id node = links_.size - 1; node > 0; --node)
      if (live_.items[node] && nodes_[node].op < code<op::CheckIndex>) link(node);
    steps_.reserve(graph_.nodes.size);
    add_region(0);
    for (int k = 0; k < graph_.outputs.size; ++k) steps_.push({StepKind::output, graph_.outputs.items[k], 0});
    Schedule schedule;
    schedule.steps.fill(steps_);
    schedule.links.fill(links_);
    schedule.live.fill(live_);
    return schedule;
  }

 private:
  constexpr void link(Id node) {
    const Vertex& v = nodes_[node];
    if (v.op == code<op::State>)
      links_[node].next = std::exchange(links_[graph_.regions.items[v.region].owner].states, node);
    if (has_trait(v.op, trait::projection)) links_[node].next = std::exchange(links_[v.first].results, node);
    if (v.op == code<op::Stack>) links_[node].next_push = std::exchange(links_[v.second].pushes, node);
  }

  constexpr void add_region(int region) {
    Vector<Id> members;
    Vector<Id> early_reads;
    for (Id node = graph_.regions.items[region].last; node != 0; node = nodes_[node].previous)
      if (live_.items[node]) {
        members.push(node);
        if (nodes_[node].op == code<op::View> && is_early_read(node)) early_reads.push(node);
      }
    if (early_reads.size > 0) return add_with_early_reads(members, early_reads, region);
    for (int k = members.size - 1; k >= 0; --k) add_member(members.items[k], region);
  }

  constexpr void add_member(Id node, int region) {
    nodes_[node].type == Type::none ? add_construct(node, region) : add_value(node, region);
  }

  [[nodiscard]] constexpr bool is_shape_older(Id shape, Id update) const {
    for (; shape != 0; shape = nodes_[shape].second)
      if (const Id extent = nodes_[shape].first; extent > update && nodes_[extent].op != code<op::Constant>)
        return false;
    return true;
  }

  [[nodiscard]] constexpr bool is_early_read(Id view) const {
    const Vertex& v = nodes_[view];
    const Id update = nodes_[v.first].overwriter;
    return update != 0 && update < view && live_[update] && (v.attribute & whole_bit) == 0 &&
           is_shape_older(v.shape, update) && can_read_early(nodes_, v.first, v.second, v.region);
  }

  constexpr void add_with_early_reads(const Vector<Id>& members, const Vector<Id>& reads, int region) {
    Vector<bool> is_added(graph_.nodes.size);
    for (int k = members.size - 1; k >= 0; --k) {
      for (const Id read : reads)
        if (nodes_[nodes_[read].first].overwriter == members[k]) add_before(members[k], read, is_added);
      if (!is_added[members[k]]) add_member(members[k], region);
    }
  }

  /// Adds `node`, and first those of its operands that were made after `update`.
  constexpr void add_before(Id update, Id node, Vector<bool>& is_added) {
    const Vertex& v = nodes_[node];
    if (node < update || v.region != nodes_[update].region || is_added[node]) return;
    is_added[node] = true;
    for (const Id operand : {v.first, v.second, v.third}) add_before(update, operand, is_added);
    if (v.op != code<op::List> && v.op != code<op::Constant>) add_value(node, v.region);
  }

  constexpr void add_value(Id node, int region) {
    steps_.push({StepKind::value, node, region});
    for (Id stack = region == 0 ? 0 : links_.items[node].pushes; stack != 0; stack = links_[stack].next_push)
      steps_.push({StepKind::push, stack, region});
  }

  constexpr void add_construct(Id node, int region) {
    for (Id state = links_[node].states; state != 0; state = links_[state].next)
      steps_.push({StepKind::start, state, region});
    steps_.push({StepKind::open, node, region});
    const int first = static_cast<int>(nodes_[node].attribute);
    for (int inner = first; inner <= first + (nodes_[node].op == code<op::Cond> ? 1 : 0); ++inner) {
      add_region(inner);
      steps_.push({StepKind::end, node, inner});
    }
    links_[node].close = steps_.push({StepKind::close, node, region});
  }

  const FrozenGraph& graph_;
  const Vertex* nodes_;
  Vector<bool> live_;
  Vector<Links> links_;
  Vector<Step> steps_;
};

/// What a branch gives a result of its `cond`.
constexpr Id branch_value(const Graph& g, Id merge, int branch) {
  return branch == region_of(g, g[merge].first) ? g[merge].second : g[merge].third;
}

}  // namespace loopgrad::detail
