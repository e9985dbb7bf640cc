// Decides, last step first, which values are stored and which are computed inside their readers, and notes where each
// stored tensor is read.
#pragma once

#include <loopgrad/passes/aliases.hpp>
#include <loopgrad/passes/schedule.hpp>

namespace loopgrad::detail {

/// What a reader needs of a value; each includes those before it.
enum class Demand : unsigned char {
  any,
  computed,  // reading it does no arithmetic
  strided,   // it is in memory
  consecutive,
};

struct Use {
  int reads;
  int newest_read;  // in `Uses::reads`, for a tensor
  int last_step;
  int overwritten_at;  // the first step so far that would work on it in place, or 0
  int depth;           // within the tree that would hold it
  Demand demand;
  bool lazy;
  bool in_chain;      // it has been looked at as a part of a longer sum
  bool is_tile;       // it is one of several parts that cover their tensor, so it stores instead of adding
  bool starts_blank;  // it is the first of those
  bool by_rows;       // it is a sparse accumulator
  bool deferred;      // it is a sum of products that nothing reads until its loop ends
  Id long_sum;        // the state of the long sum that it continues, if its additions are counted
  int additions;      // to each element of that, in a trip or in an update
};

struct Read {
  int step;
  int next;
};

struct Uses {
  Frozen<Use, max_table_size> of;
  Frozen<Read, max_table_size> reads;
};

/// Compilers slow down sharply on deeper trees.
inline constexpr int max_tree_depth = 8;

class Fusion {
 public:
  Vector<Use> uses;
  Vector<Read> reads;

  constexpr Fusion(const Graph& graph, const Schedule& schedule)
      : uses(graph.nodes.size), g_(graph), steps_(schedule.steps.items), links_(schedule.links.items) {
    reads.push({});
    // Extents and indices appear in many statements, so they get names.
    for (Id node = 1; node < uses.size; ++node)
      if (g_.nodes.items[node].op == code<op::List> && schedule.live.items[node])
        uses[resolved(g_, g_[node].first)].demand = Demand::computed;
    for (step_ = schedule.steps.size - 1; step_ >= 0; --step_)
      if (const Step& step = steps_[step_]; step.kind != StepKind::value) {
        visit_control(step);
      } else
        g_.nodes.items[step.node].shape == 0 && g_.nodes.items[step.node].op >= code<op::CheckIndex>
            ? visit_scalar(step.node)
            : visit_value(step.node);
  }

 private:
  constexpr void read_at(Id node, int step, Demand demand, int depth) {
    if (g_.nodes.items[node].op < code<op::View>) node = resolved(g_, node);
    Use& use = uses.items[node];
    ++use.reads,
        use.last_step = step > use.last_step ? step : use.last_step, use.depth = depth > use.depth ? depth : use.depth,
        demand =
            demand == Demand::any && steps_[step].region != g_.nodes.items[node].region ? Demand::computed : demand,
        use.demand = demand > use.demand ? demand : use.demand,
        use.newest_read = g_.nodes.items[node].shape == 0 ? 0 : reads.push({step, use.newest_read});
  }

  /// A scalar in a tensor's statement is computed once, before it.
  constexpr void read(Id node, Demand demand) {
    if (node != 0) read_at(node, step_, g_[node].shape == 0 ? Demand::computed : demand, 1);
  }

  constexpr void overwrite(Id node) {
    read(node, Demand::computed);
    if (g_[node].shape != 0) uses[owner_of(g_, node)].overwritten_at = step_;
  }

  /// An operand of a lazy node is read wherever that node is.
  constexpr void pass_on(Id node, Id operand, Demand demand, int depth) {
    if (!uses[node].lazy || g_[operand].shape == 0) return read(operand, demand);
    for (int k = uses[node].newest_read; k != 0; k = reads[k].next) read_at(operand, reads[k].step, demand, depth);
  }

  /// Whether reading `operand` as late as `node` is read would keep an update from working in place.
  [[nodiscard]] constexpr bool is_overwritten_first(Id node, Id operand) const {
    const int at = g_[operand].shape == 0 ? 0 : uses[owner_of(g_, operand)].overwritten_at;
    return at != 0 && at <= uses[node].last_step;
  }

  constexpr void visit_scalar(Id node) {
    const Vertex& v = g_.nodes.items[node];
    Use& use = uses.items[node];
    const int depth =
        (use.lazy = use.reads == 1 && use.demand == Demand::any && use.depth < max_tree_depth) ? use.depth + 1 : 1;
    read_at(v.first, step_, Demand::any, depth), v.second == 0 ? void() : read_at(v.second, step_, Demand::any, depth),
        v.third == 0 ? void() : read_at(v.third, step_, Demand::any, depth);
  }

  /// How many readers may each compute an elementwise node again.
  [[nodiscard]] constexpr int affordable_reads(const Vertex& v) const {
    // What runs lane by lane would stall a SIMD reader, and a mask is slow to store.
    if (v.op == code<op::Random>) return 0;
    if (has_trait(v.op, trait::predicate)) return 24;
    const bool reads_one_tensor = v.third == 0 && (g_[v.first].shape == 0 || g_[v.second].shape == 0);
    return reads_one_tensor && !has_trait(v.op, trait::costly | trait::typed) && v.op != code<op::Div> ? 4 : 1;
  }

  constexpr void visit_elementwise(Id node) {
    const Vertex& v = g_[node];
    Use& use = uses[node];
    const bool is_mask = has_trait(v.op, trait::predicate);
    use.lazy = use.demand == Demand::any && use.depth < max_tree_depth + (is_mask ? 3 : 0) &&
               use.reads <= affordable_reads(v) && !is_overwritten_first(node, v.first) &&
               !is_overwritten_first(node, v.second) && !is_overwritten_first(node, v.third);
    for (const Id operand : {v.first, v.second, v.third}) pass_on(node, operand, Demand::any, use.depth + 1);
  }

  constexpr void visit_view(Id node) {
    const Id base = g_[node].first;
    Use& use = uses[node];
    if (g_[node].shape == 0) return read(base, Demand::computed);
    use.lazy = is_alias(g_, node) ||
               (!is_overwritten_first(node, base) && (use.demand < Demand::strided || g_[base].shape != 0) &&
                (use.demand < Demand::consecutive || is_consecutive_view(g_, node)));
    Demand demand = use.lazy ? use.demand : Demand::any;
    if (demand == Demand::any && map_of(g_, node).stretches(g_.shape_of(node).rank)) demand = Demand::computed;
    pass_on(node, base, demand, use.depth);
  }

  constexpr void visit_value(Id node) {
    const Vertex& v = g_[node];
    Use& use = uses[node];
    if (has_trait(v.op, trait::elementwise)) return visit_elementwise(node);
    if (has_trait(v.op, trait::update)) return overwrite(v.first), read(v.third, Demand::any);
    if (has_trait(v.op, trait::routine)) {
      for (Id rest = v.second; rest != 0; rest = g_[rest].second) read(g_[rest].first, Demand::consecutive);
      return overwrite(v.first);
    }
    switch (v.op) {
      case code<op::View>:
        return visit_view(node);
      case code<op::Reshape>:
        use.lazy = true;
        return pass_on(node, v.first,
                       g_.is<op::Iota>(v.first) && use.demand < Demand::strided ? Demand::any : Demand::consecutive, 1);
      case code<op::Zeros>:
      case code<op::Iota>:
        use.lazy = use.demand < Demand::strided;
        return;
      case code<op::MatMul>:
      case code<op::Pack>:
        return read(v.first, Demand::strided), read(v.second, Demand::strided), overwrite(v.third);
      default:
        return;
    }
  }

  constexpr void visit_control(const Step& step) {
    const Vertex& v = g_[step.node];
    switch (step.kind) {
      case StepKind::start:
        return overwrite(v.first);
      case StepKind::open:
        return read(v.first, Demand::computed);
      case StepKind::push:
        return read(v.second, Demand::any);
      case StepKind::output:
        return read(step.node, Demand::computed);
      case StepKind::end:
        for (Id state = links_[step.node].states; state != 0; state = links_[state].next)
          read(g_[state].second, Demand::computed);
        for (Id merge = v.op == code<op::Cond> ? links_[step.node].results : 0; merge != 0; merge = links_[merge].next)
          read(branch_value(g_, merge, step.region), Demand::computed);
        return;
      default:
        return;
    }
  }

  const Graph& g_;
  const Step* steps_;
  const Links* links_;
  int step_ = 0;
};

}  // namespace loopgrad::detail
