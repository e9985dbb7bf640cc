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
  bool is_lazy;       // it is computed inside its readers, and not stored
  bool is_in_chain;   // it has been looked at as a part of a longer sum
  bool is_tile;       // it is one of several parts that cover their tensor, so it stores instead of adding
  bool starts_blank;  // it is the first of those
  bool is_by_rows;    // it is a sparse accumulator
  bool is_deferred;   // it is a sum of products that nothing reads until its loop ends
  NodeId long_sum;    // the state of the long sum that it continues, if its additions are counted
  int additions;      // to each element of that, in a trip or in an update
};

struct Read {
  int step;
  int next;
};

struct Uses {
  ByNode<Use> of;
  Table<Read> reads;
};

/// Compilers slow down sharply on deeper trees.
inline constexpr int max_tree_depth = 8;

class UseFinder {
 public:
  constexpr UseFinder(const Graph& graph, const Schedule& schedule, Uses& found)
      : g_(graph), schedule_(schedule), steps_(schedule.steps.items), uses_(found.of.items), reads_(found.reads) {}

  constexpr void run() {
    reads_.push({});
    // Extents and indices appear in many statements, so they get names.
    for (int k = 1; k < g_.nodes.size; ++k)
      if (g_.nodes.items[k].op == code<op::List> && schedule_.live.items[k])
        uses_[g_.resolved(g_.head(NodeId{k}))].demand = Demand::computed;
    for (step_ = schedule_.steps.size - 1; step_ >= 0; --step_)
      if (const Step& step = steps_[step_]; step.kind != StepKind::value)
        visit_control(step);
      else if (g_.nodes.items[step.node].shape == no_axes &&
               (g_.nodes.items[step.node].traits & trait::elementwise) != 0U)
        visit_scalar(step.node);
      else
        visit_value(step.node);
  }

 private:
  constexpr void read_at(NodeId node, int step, Demand demand, int depth) {
    if ((g_.nodes.items[node].traits & trait::transparent) != 0U) node = g_.resolved(node);
    Use& use = uses_[node];
    ++use.reads;
    if (step > use.last_step) use.last_step = step;
    if (depth > use.depth) use.depth = depth;
    if (demand == Demand::any && steps_[step].region != g_.nodes.items[node].region) demand = Demand::computed;
    if (demand > use.demand) use.demand = demand;
    if (g_.nodes.items[node].shape != no_axes) use.newest_read = reads_.push({step, use.newest_read});
  }

  /// A scalar in a tensor's statement is computed once, before it.
  constexpr void read(NodeId node, Demand demand) {
    if (node != no_node) read_at(node, step_, g_[node].shape == no_axes ? Demand::computed : demand, 1);
  }

  constexpr void overwrite(NodeId node) {
    read(node, Demand::computed);
    if (g_[node].shape != no_axes) uses_[owner_of(g_, node)].overwritten_at = step_;
  }

  /// An operand of a lazy node is read wherever that node is.
  constexpr void pass_on(NodeId node, NodeId operand, Demand demand, int depth) {
    if (!uses_[node].is_lazy || g_[operand].shape == no_axes) return read(operand, demand);
    for (int k = uses_[node].newest_read; k != 0; k = reads_.items[k].next)
      read_at(operand, reads_.items[k].step, demand, depth);
  }

  /// Whether reading `operand` as late as `node` is read would keep an update from working in place.
  [[nodiscard]] constexpr bool is_overwritten_first(NodeId node, NodeId operand) const {
    const int at = g_[operand].shape == no_axes ? 0 : uses_[owner_of(g_, operand)].overwritten_at;
    return at != 0 && at <= uses_[node].last_step;
  }

  constexpr void visit_scalar(NodeId node) {
    const Vertex& v = g_.nodes.items[node];
    Use& use = uses_[node];
    use.is_lazy = use.reads == 1 && use.demand == Demand::any && use.depth < max_tree_depth;
    for (int k = 0; k < 3 && v.in[k] != no_node; ++k)
      read_at(v.in[k], use.is_lazy ? use.last_step : step_, Demand::any, use.is_lazy ? use.depth + 1 : 1);
  }

  /// A register goes straight to its place if that is all that becomes of it.
  constexpr void visit_from_lanes(NodeId node) {
    Use& use = uses_[node];
    const Step& reader = steps_[use.last_step];
    const bool is_update = reader.kind == StepKind::value && g_.has(reader.node, trait::update);
    const NodeId value = is_update                       ? g_[reader.node].in[AnyUpdate::value]
                         : reader.kind == StepKind::push ? g_[reader.node].in[op::Stack::value]
                                                         : no_node;
    use.is_lazy = use.reads == 1 && use.demand == Demand::any && g_.resolved(value) == node;
    read_at(g_[node].in[op::FromLanes::lanes], use.is_lazy ? use.last_step : step_, Demand::any, 1);
  }

  /// How many readers may each compute an elementwise node again.
  [[nodiscard]] constexpr int affordable_reads(const Vertex& v) const {
    // What runs lane by lane would stall a SIMD reader, and a mask is slow to store.
    if (v.op == code<op::Random>) return 0;
    if ((v.traits & trait::predicate) != 0U) return 24;
    const bool reads_one_tensor = v.in[2] == no_node && (g_[v.in[0]].shape == no_axes || g_[v.in[1]].shape == no_axes);
    return reads_one_tensor && (v.traits & (trait::costly | trait::typed)) == 0U && v.op != code<op::Div> ? 4 : 1;
  }

  constexpr void visit_elementwise(NodeId node) {
    const Vertex& v = g_[node];
    Use& use = uses_[node];
    const bool is_mask = (v.traits & trait::predicate) != 0U;
    use.is_lazy = use.demand == Demand::any && use.depth < max_tree_depth + (is_mask ? 3 : 0) &&
                  use.reads <= affordable_reads(v) && !is_overwritten_first(node, v.in[0]) &&
                  !is_overwritten_first(node, v.in[1]) && !is_overwritten_first(node, v.in[2]);
    for (const NodeId operand : v.in) pass_on(node, operand, Demand::any, use.depth + 1);
  }

  /// Whether a view turns long lines of some arithmetic into columns, where that could not use SIMD.
  [[nodiscard]] constexpr bool makes_short_rows(NodeId view) const {
    constexpr Int longest = 4;
    const NodeId base = g_[view].in[op::View::base];
    if (!g_.has(base, trait::elementwise) || g_.rank_of(view) != 2 || g_.rank_of(base) != 2) return false;
    const Int length = g_.static_size(g_.tail(g_[view].shape));
    return length > 1 && length <= longest && !g_.is_static(g_[view].shape) && map_of(g_, view).driver[1] == 0 &&
           (g_.has(g_[base].in[0], trait::elementwise) || g_[g_[base].in[1]].shape != no_axes);
  }

  constexpr void visit_view(NodeId node) {
    const NodeId base = g_[node].in[op::View::base];
    Use& use = uses_[node];
    if (g_[node].shape == no_axes) return read(base, Demand::computed);
    use.is_lazy = is_alias(g_, node) ||
                  (!is_overwritten_first(node, base) && (use.demand < Demand::strided || g_[base].shape != no_axes) &&
                   (use.demand < Demand::consecutive || is_consecutive_view(g_, node)));
    Demand demand = use.is_lazy ? use.demand : Demand::any;
    if (demand == Demand::any && (map_of(g_, node).stretches(g_.rank_of(node)) || makes_short_rows(node)))
      demand = Demand::computed;
    pass_on(node, base, demand, use.depth);
  }

  constexpr void visit_reshape(NodeId node) {
    const NodeId base = g_[node].in[op::Reshape::base];
    uses_[node].is_lazy = true;
    pass_on(node, base,
            g_.is<op::Iota>(base) && uses_[node].demand < Demand::strided ? Demand::any : Demand::consecutive, 1);
  }

  constexpr void visit_call(const Vertex& v) {
    for (NodeId rest = v.in [AnyCall::read]; rest != no_node; rest = g_.tail(rest))
      read(g_.head(rest), Demand::consecutive);
    for (NodeId rest = v.in [AnyCall::overwritten]; rest != no_node; rest = g_.tail(rest)) overwrite(g_.head(rest));
  }

  constexpr void visit_value(NodeId node) {
    const Vertex& v = g_[node];
    if ((v.traits & trait::elementwise) != 0U) return visit_elementwise(node);
    if ((v.traits & trait::call) != 0U) return visit_call(v);
    if ((v.traits & trait::update) != 0U) {
      overwrite(v.in[AnyUpdate::base]);
      return read(v.in[AnyUpdate::value], Demand::any);
    }
    // What a result reads is read by the steps of its construct or call.
    if ((v.traits & (trait::projection | trait::transparent)) != 0U) return;
    switch (v.op) {
      case code<op::View>:
        return visit_view(node);
      case code<op::Reshape>:
        return visit_reshape(node);
      case code<op::Zeros>:
      case code<op::Iota>:
        uses_[node].is_lazy = uses_[node].demand < Demand::strided;
        return;
      case code<op::MatMul>:
        read(v.in[op::MatMul::left], Demand::strided);
        read(v.in[op::MatMul::right], Demand::strided);
        return overwrite(v.in[op::MatMul::addend]);
      case code<op::Pack>:
        return read(v.in[op::Pack::matrix], Demand::strided);
      case code<op::RowCount>:
        read(v.in[op::RowCount::extent], Demand::computed);
        return read(v.in[op::RowCount::table], Demand::computed);
      case code<op::RowIds>:
        return read(v.in[op::RowIds::table], Demand::computed);
      case code<op::ToLanes>:
        return read(v.in[op::ToLanes::line], Demand::computed);
      case code<op::FromLanes>:
        return visit_from_lanes(node);
      case code<op::Input>:
      case code<op::Table>:
      case code<op::Counter>:
      case code<op::State>:
        return;
      default:
        return refuse_unknown(v.op);
    }
  }

  constexpr void visit_end(const Step& step) {
    const TableItems<Links>& links = schedule_.links.items;
    for (NodeId state = links[step.node].states; state != no_node; state = links[state].next)
      read(next_of(g_, state), Demand::computed);
    if (!g_.is<op::Cond>(step.node)) return;
    for (NodeId merged = links[step.node].results; merged != no_node; merged = links[merged].next)
      read(branch_value(g_, merged, step.region), Demand::computed);
  }

  constexpr void visit_control(const Step& step) {
    const Vertex& v = g_[step.node];
    switch (step.kind) {
      case StepKind::start:
        return overwrite(v.in[op::State::initial]);
      case StepKind::open:
        return read(v.op == code<op::Cond> ? v.in[op::Cond::test] : v.in[op::While::count], Demand::computed);
      case StepKind::push:
        return read(v.in[op::Stack::value], Demand::any);
      case StepKind::output:
        return read(step.node, Demand::computed);
      case StepKind::end:
        return visit_end(step);
      case StepKind::value:
      case StepKind::close:
        return;
    }
  }

  const Graph& g_;
  const Schedule& schedule_;
  const TableItems<Step>& steps_;
  TableItems<Use>& uses_;
  Table<Read>& reads_;
  int step_ = 0;
};

}  // namespace loopgrad::detail
