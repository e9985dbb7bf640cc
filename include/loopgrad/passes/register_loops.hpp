// Chooses the loops whose trips are to share SIMD registers. A value is then one register, with a lane for each trip,
// and costs no more to compile than a scalar. Longer strips suit the rest: their many lanes hide the latency of a
// recurrence, and make good matrix products.
#pragma once

#include <loopgrad/passes/lane_analysis.hpp>

namespace loopgrad::detail {

/// Tensors up to this size may become scalars.
inline constexpr Int most_scalars = 32;

constexpr bool is_few_scalars(const Graph& g, NodeId node) {
  const Int size = g.static_size(g[node].shape);
  return size > 0 && size <= most_scalars;
}

constexpr bool is_product_of_few_scalars(const Graph& g, NodeId node) {
  const Vertex& v = g[node];
  return is_few_scalars(g, node) && is_few_scalars(g, v.in[op::MatMul::left]) &&
         is_few_scalars(g, v.in[op::MatMul::right]) && !g.is<op::Pack>(v.in[op::MatMul::right]);
}

/// What a trip would do in registers.
struct RegisterWork {
  Int operations = 0;
  Int in_memory = 0;  // those of the operations that are on tensors too large for registers
  Int transfers = 0;  // numbers that go between registers and memory, roughly
  int lane_by_lane = 0;
  bool has_small_tensors = false;
  bool has_recurrence = false;

  constexpr RegisterWork(const Graph& g, const ByNode<bool>& live, const LaneAnalysis& analysis) {
    for (const NodeId node : analysis.contents()) {
      const Vertex& v = g.nodes.items[node];
      if (v.op == code<op::While>) has_recurrence = has_recurrence || !Independence(g, live.items).holds(node);
      if (!analysis.varies(node) || analysis.is_stepping(node)) continue;
      if (v.shape == no_axes && (v.traits & (trait::elementwise | trait::throws)) == trait::elementwise)
        ++operations;
      else
        add_structure(g, analysis, node);
    }
  }

 private:
  constexpr void add_structure(const Graph& g, const LaneAnalysis& analysis, NodeId node) {
    const Vertex& v = g[node];
    const Int size = g.static_size(v.shape);
    if (v.op == code<op::MatMul>) {
      const Int steps = 2 * size * g[side_extent(g, left_side(v), left_side(v).inner)].attribute;
      operations += steps;
      if (!is_product_of_few_scalars(g, node)) in_memory += analysis.is_small_product(node) ? steps : INT32_MAX;
    } else if (analysis.goes_lane_by_lane(node)) {
      ++lane_by_lane;
    } else if (g.has(node, trait::elementwise)) {
      has_small_tensors = true;
      in_memory += size > most_scalars ? size : 0;
      operations += size;
    } else if (g.has(node, trait::update)) {
      operations += g.static_size(g[v.in[AnyUpdate::value]].shape);
    } else if (v.op == code<op::View> && !analysis.varies(v.in[op::View::base])) {
      transfers += size;
    }
  }
};

/// `analysis` is that of the loop in registers. A loop that suits takes its work from `operations_left`.
constexpr bool suits_registers(const Graph& g, const ByNode<bool>& live, const LaneAnalysis& analysis,
                               Int& operations_left) {
  constexpr Int fewest_operations = 12;
  constexpr Int most_transfers = 150;
  if (!analysis.gains()) return false;
  const RegisterWork work(g, live, analysis);
  const bool is_jacobian = kind_of_loop(g, analysis.loop()) == RegionKind::directions;
  // What lies between two calls of a unit does little but move numbers.
  if (is_jacobian ? 4 * work.in_memory > work.operations || 3 * work.transfers > work.operations : work.in_memory > 0)
    return false;
  if (work.operations < fewest_operations * (1 + work.lane_by_lane) || work.operations > operations_left ||
      work.transfers > most_transfers)
    return false;
  const bool suits = is_jacobian || (work.has_small_tensors && !work.has_recurrence) ||
                     analysis.contents().size > LaneAnalysis::most_nodes_in_strips;
  if (suits) operations_left -= work.operations;
  return suits;
}

/// What a node is to the loop in registers around it.
enum class RegisterRole : unsigned char {
  outside,
  plain,
  sum,
  direction,  // it depends on the row or column of a Jacobian that is being computed
};

struct RegisterLoops {
  Nodes loops;
  ByNode<RegisterRole> roles;

  constexpr void add(const Graph& g, const LaneAnalysis& analysis) {
    loops.push(analysis.loop());
    const bool is_jacobian = kind_of_loop(g, analysis.loop()) == RegionKind::directions;
    for (const NodeId node : analysis.contents())
      roles.items[node] = analysis.is_sum(node) ? RegisterRole::sum
                          : (is_jacobian ? analysis.varies(node) : follows_inner_direction(g, g.nodes.items[node]))
                              ? RegisterRole::direction
                              : RegisterRole::plain;
  }

 private:
  /// Under vmap, a Jacobian's loop is an inner one.
  [[nodiscard]] constexpr bool follows_inner_direction(const Graph& g, const Vertex& v) const {
    return g.regions.items[v.region].kind == RegionKind::directions &&
           (v.op == code<op::Counter> || roles.items[v.in[0]] == RegisterRole::direction ||
            roles.items[v.in[1]] == RegisterRole::direction || roles.items[v.in[2]] == RegisterRole::direction);
  }
};

/// The outermost such loops, leaving out those inside a loop that runs in longer strips.
constexpr RegisterLoops register_loops(const Graph& g, const ByNode<bool>& live) {
  enum class Verdict : unsigned char { open, not_in_registers, taken };
  RegisterLoops found;
  // For all loops together, since the passes that follow must stay within the compiler's limits.
  Int operations_left = 5000;
  Table<Verdict, RegionId> verdicts(g.regions.size);
  for (RegionId region{1}; region < g.regions.size; ++region) {
    const RegionId parent = g.regions[region].parent;
    const NodeId owner = g.regions[region].owner;
    // Only a loop with something inside it need be asked about strips.
    if (verdicts[parent] == Verdict::not_in_registers)
      verdicts[parent] =
          LaneAnalysis(g, live, g.regions[parent].owner, Holding::in_strips).gains() ? Verdict::taken : Verdict::open;
    if (verdicts[parent] == Verdict::taken || !live[owner]) {
      verdicts[region] = Verdict::taken;
    } else if (g.is_loop(region)) {
      const LaneAnalysis analysis(g, live, owner, Holding::in_registers);
      const bool suits = suits_registers(g, live, analysis, operations_left);
      verdicts[region] = suits ? Verdict::taken : Verdict::not_in_registers;
      if (suits) found.add(g, analysis);
    }
  }
  return found;
}

}  // namespace loopgrad::detail
