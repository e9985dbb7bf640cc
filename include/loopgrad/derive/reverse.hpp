// Reverse mode: each node is visited once, last first, and its rule hands its gradient on to its operands.
#pragma once

#include <loopgrad/derive/accumulate.hpp>
#include <loopgrad/derive/activity.hpp>
#include <loopgrad/derive/gates.hpp>
#include <loopgrad/derive/residuals.hpp>
#include <loopgrad/derive/structural_zeros.hpp>

namespace loopgrad::detail {

/// Adds a contribution that is 0 outside its mask. `Kind` is its kind if it has no mask.
template <class Kind, Contribution C>
constexpr void add_cleared(Builder& g, Adjoint& sum, const C& contribution) {
  sum =
      contribution.mask != no_node ? accumulate<Masked>(g, sum, contribution) : accumulate<Kind>(g, sum, contribution);
}

/// What a rule's `reverse` works with. Nodes are those of the function as it was written.
class Reverse {
 public:
  Builder& g;

  /// `inputs` are identity nodes, at which it stops.
  constexpr Reverse(Builder& graph, const Nodes& outputs, const Nodes& inputs, SeedZeros zeros)
      : g(graph),
        cloner_(graph, outputs),
        residuals_(cloner_),
        active_(active_nodes(graph, cloner_.live, inputs, outputs)),
        gated_(gated_nodes(graph, active_)),
        is_input_(active_.size),
        adjoints_(active_.size),
        carried_to_(graph.regions.size == 1 ? 0 : active_.size),
        drops_zeros_(zeros == SeedZeros::structural) {
    for (const NodeId input : inputs) is_input_[input] = true;
    cloner_.is_recomputing = true;
  }

  /// A forward value, as the backward code sees it.
  constexpr NodeId primal(NodeId node) { return cloner_(node); }
  constexpr NodeId primal_shape(NodeId node) { return cloner_(g[node].shape); }
  constexpr IndexMap primal_map(NodeId node) { return cloner_.map(node); }

  [[nodiscard]] constexpr bool has_structural_zeros() const { return drops_zeros_; }
  [[nodiscard]] constexpr bool is_active(NodeId node) const { return active_[node]; }
  [[nodiscard]] constexpr bool is_reached(NodeId node) const {
    return adjoints_.items[node].kind != GradientKind::zero;
  }

  /// The gradient that has arrived at `node`, with its mask.
  [[nodiscard]] constexpr Adjoint adjoint(NodeId node) const { return adjoints_[node]; }

  /// The same as a plain value; zeros if nothing has arrived.
  constexpr NodeId cotangent(NodeId node) {
    return is_reached(node) ? dense_value(g, adjoints_[node]) : zeros(g, g[node].type, primal_shape(node));
  }

  /// Adds `value` to the gradient of `node`. A mask that is given must imply the gate of the node whose rule is
  /// running.
  constexpr void add(NodeId node, NodeId value, NodeId mask = no_node) {
    if (!active_.items[node] || (drops_zeros_ && g.is_number(value, 0))) return;
    if ((g.nodes.items[node].traits & trait::transparent) != 0U || residuals_.scope != no_scope) node = prepare(node);
    if (g.nodes.items[node].shape != no_axes) value = relabel(g, value, primal_shape(node));
    adjoints_.items[node] = mask == no_node && gate_ == no_node
                                ? accumulate<Dense>(g, adjoints_.items[node], WholeContribution{value, no_node, false})
                                : accumulate<Masked>(g, adjoints_.items[node],
                                                     WholeContribution{value, mask != no_node ? mask : gate_, true});
  }

  /// Starts from an output's seed.
  constexpr void seed(NodeId output, NodeId value) {
    const bool is_masked =
        drops_zeros_ && g[value].shape != no_axes && takes_mask(output) && needs_seed_masks(g, active_);
    add(output, value, is_masked ? relabel(g, seed_mask(g, value), primal_shape(output)) : no_node);
  }

  /// Adds a value that is already 0 outside `mask`, or else outside the gate: a gradient that has only been moved.
  constexpr void pass_on(NodeId node, NodeId value, NodeId mask = no_node) {
    if (!active_[node] || (drops_zeros_ && g.is_number(value, 0))) return;
    node = prepare(node);
    value = relabel(g, value, primal_shape(node));
    add_cleared<Dense>(g, adjoints_[node],
                       WholeContribution{value, useful_mask(node, mask != no_node ? mask : gate_), false});
  }

  /// Adds `value`, which is 0 outside the gate, to the part of `node` that `map` names.
  constexpr void add_part(NodeId node, const IndexMap& map, NodeId value) {
    if (!active_[node]) return;
    node = prepare(node);
    const PartContribution part{value, map, primal_shape(node), useful_mask(node, gate_)};
    if (map.gather) return add_cleared<Slices>(g, adjoints_[node], part);
    add_cleared<Dense>(g, adjoints_[node], part);
  }

  constexpr void add_product(NodeId node, ProductSide left, ProductSide right) {
    if (!active_[node]) return;
    if (gate_ != no_node) {
      // Whichever is smaller is cleared: the vectors of an outer product, or else the result.
      if (left.inner != ProductSide::absent) return add(node, product(g, left, right));
      left.value = materialise(g, {left.value, gate_});
      right.value = materialise(g, {right.value, gate_});
    }
    node = prepare(node);
    add_cleared<Dense>(g, adjoints_[node],
                       ProductContribution{left, right, primal_shape(node), useful_mask(node, gate_)});
  }

  /// Whether a mask on `node`'s gradient would be of any use.
  [[nodiscard]] constexpr bool takes_mask(NodeId node) const {
    node = resolve(node);
    return !is_input_[node] && (g.has(node, trait::elementwise) || is_gated(node));
  }

  /// The bool that says whether any of `node`'s gradient counts; none if that is not in doubt, or not tracked.
  constexpr NodeId gate_of(NodeId node) {
    return adjoints_[node].mask != no_node && is_gated(node) ? any_of(g, adjoints_[node].mask) : no_node;
  }

  // The rest is for constructs, which visit their own regions.

  /// The gradient of a capture, carried through one backward loop or branch.
  struct Carried {
    NodeId node;
    Adjoint before;
    ScopeId scope;
    int outer_mark;
    NodeId state;
  };

  constexpr Cloner& cloner() { return cloner_; }
  constexpr Residuals& residuals() { return residuals_; }

  [[nodiscard]] constexpr bool is_gated(NodeId node) const { return gated_.size != 0 && gated_[node]; }

  constexpr void set_adjoint(NodeId node, const Adjoint& sum) { adjoints_[node] = sum; }

  /// The results of a construct or a call that a gradient has reached.
  [[nodiscard]] constexpr Nodes reached_results(NodeId producer) const {
    Nodes found;
    // Those of a call are made right after it.
    const int end = g.has(producer, trait::call) ? producer + 1 + results_of_call(g, producer).size : active_.size;
    for (int k = producer + 1; k < end; ++k)
      if (g.nodes.items[k].in[AnyProjection::producer] == producer && is_reached(NodeId{k})) found.push(NodeId{k});
    return found;
  }

  /// The gate of all of `results` together.
  constexpr NodeId gate_of(const Nodes& results) {
    NodeId any = no_node;
    for (const NodeId node : results) {
      const NodeId gate = gate_of(node);
      if (gate == no_node) return no_node;
      any = any == no_node ? gate : compute<op::Or>(g, any, gate);
    }
    return any;
  }

  constexpr void visit_region(RegionId region) {
    const Nodes nodes = cloner_.members(region);
    for (int k = 0; k < nodes.size; ++k)
      if (const NodeId node = nodes.items[k]; (g.nodes.items[node].traits & trait::elementwise) == 0U)
        apply_rule(node);
      else if (adjoints_.items[node].kind != GradientKind::zero)
        propagate(node);
  }

  /// Starts undoing `forward` in the current region.
  constexpr void open_scope(RegionId forward, RegionId source, NodeId trip, ScopeId reader) {
    residuals_.scope = residuals_.scopes.push({forward, source, g.current, trip, residuals_.scope, reader});
  }

  /// Ends the scope, and returns the captures whose gradients it changed.
  constexpr Table<Carried> close_scope() {
    Table<Carried> own;
    int remaining = 0;
    for (const Carried& entry : carried_) {
      if (entry.scope == residuals_.scope) {
        own.push(entry);
        carried_to_[entry.node] = entry.outer_mark;
      } else {
        carried_[remaining++] = entry;
      }
    }
    carried_.size = remaining;
    residuals_.scope = residuals_.scopes[residuals_.scope].parent;
    return own;
  }

 private:
  [[nodiscard]] constexpr NodeId useful_mask(NodeId node, NodeId mask) const {
    return mask != no_node && takes_mask(node) ? mask : no_node;
  }

  [[nodiscard]] constexpr NodeId resolve(NodeId node) const {
    while ((g.nodes.items[node].traits & trait::transparent) != 0U && !is_input_.items[node])
      node = g[node].in[AnyWrapper::value];
    return node;
  }

  /// The node that really takes a contribution, with its gradient ready to be added to in the current scope.
  constexpr NodeId prepare(NodeId node) {
    node = resolve(node);
    carry(node, residuals_.scope);
    return node;
  }

  /// A capture has one accumulator for the whole backward pass, which becomes state of each loop that adds to it.
  constexpr void carry(NodeId node, ScopeId into) {
    if (into == no_scope || carried_to_.items[node] == into + 1) return;
    const Scope at = residuals_.scopes.items[into];
    if (g.encloses(at.forward, g.nodes.items[node].region)) return;
    carry(node, at.parent);
    const Adjoint before = adjoints_[node];
    NodeId state = no_node;
    if (at.trip != no_node) {
      const RegionId current = g.enter(g.regions[at.backward].parent);
      const NodeId initial = cotangent(node);
      g.current = current;
      state = add_state(g, g.regions[at.backward].owner, initial);
      // The trips are taken to add the kind that keeps the most, and the mask says where this one has added anything.
      const GradientKind added = takes_mask(node)           ? GradientKind::masked
                                 : g[node].shape != no_axes ? GradientKind::slices
                                                            : GradientKind::dense;
      adjoints_[node] = accumulated(before.kind, added, state, g.boolean(false));
    }
    carried_.push({node, before, into, carried_to_[node], state});
    carried_to_[node] = into + 1;
  }

  constexpr void apply_rule(NodeId node) {
    const Rule& rule = g.derivation.rules[g[node].op];
    if (rule.form != Rule::Form::structural || is_input_[node]) return;
    if (g[node].type != Type::none) {
      if (!is_reached(node)) return;
      gate_ = gate_of(node);
    } else {
      const Nodes results = reached_results(node);
      if (results.size == 0) return;
      // A construct gates each of its results by itself.
      if (g.has(node, trait::call)) gate_ = gate_of(results);
    }
    g.site = g[node].site;
    rule.reverse(*this, node);
    gate_ = no_node;
  }

  constexpr void propagate(NodeId node) {
    const Vertex v = g.nodes.items[node];
    g.site = v.site;
    const RuleInputs in{{cloner_(v.in[0]), cloner_(v.in[1]), v.in[2] == no_node ? no_node : cloner_(v.in[2])},
                        cloner_(node),
                        adjoints_.items[node].value,
                        v.attribute,
                        v.op == code<op::Cast> ? g[v.in[op::Cast::x]].type : v.type,
                        false};
    for (int k = 0; k < 3 && v.in[k] != no_node; ++k)
      if (active_.items[v.in[k]]) hand_on(node, v.in[k], g.derivation.rules[v.op].partials[k](g, in));
  }

  constexpr void hand_on(NodeId node, NodeId operand, Term term) {
    if (adjoints_.items[node].mask != no_node || g.nodes.items[operand].shape != g.nodes.items[node].shape)
      return hand_on_masked_or_stretched(node, operand, term);
    add(operand, term.value, term.mask);
  }

  constexpr void hand_on_masked_or_stretched(NodeId node, NodeId operand, Term term) {
    if (const Adjoint own = adjoints_[node]; own.mask != no_node) {
      const bool is_moved = term.mask == no_node && term.value == own.value && g[operand].shape == g[node].shape;
      if (is_moved && !own.needs_clearing) return pass_on(operand, term.value, own.mask);
      term.mask = term.mask == no_node ? own.mask : compute<op::And>(g, own.mask, term.mask);
    }
    if (g[operand].shape != no_axes || g[node].shape == no_axes) return add(operand, term.value, term.mask);
    const NodeId value = materialise(g, term);
    const NodeId sum = total(g, broadcast(g, value, primal_shape(node)));
    add(operand, sum, term.mask != no_node && takes_mask(operand) ? any_of(g, term.mask) : no_node);
  }

  Cloner cloner_;
  Residuals residuals_;
  ByNode<bool> active_;
  ByNode<bool> gated_;
  ByNode<bool> is_input_;
  ByNode<Adjoint> adjoints_;
  ByNode<int> carried_to_;  // the innermost scope that carries a node's gradient, plus 1
  Table<Carried> carried_;
  NodeId gate_ = no_node;  // of the node whose rule is running
  bool drops_zeros_;
};

/// The gradients by `inputs` of the sum of `outputs` times `seeds`. Those that only gathers reach are marked sparse.
/// Outputs beyond the seeds are computed in any case, and are not differentiated. `repeats` receives the checks of
/// loops and branches that the backward code makes again.
constexpr Nodes pull_back(Builder& g, const Nodes& outputs, const Nodes& seeds, const Nodes& inputs,
                          SeedZeros zeros = SeedZeros::numbers, Table<RepeatedCheck>* repeats = nullptr) {
  const int site = g.site;
  Nodes seeded;
  seeded.append(outputs.items, seeds.size);
  Reverse reverse(g, seeded, inputs, zeros);
  if (outputs.size > seeds.size && g.regions.size > 1) reverse.residuals().note_stacks(live_nodes(g, outputs));
  for (int k = 0; k < seeds.size; ++k)
    if (seeds[k] != no_node) reverse.seed(outputs[k], seeds[k]);
  for (RegionId region = g.current;; region = g.regions[region].parent) {
    reverse.visit_region(region);
    if (region == root_region) break;
  }
  g.site = site;

  Nodes gradients;
  for (const NodeId input : inputs) {
    const NodeId gradient = reverse.cotangent(input);
    gradients.push(reverse.adjoint(input).kind == GradientKind::slices ? marked_sparse(g, gradient) : gradient);
  }
  if (repeats == nullptr || g.regions.size == 1) return gradients;
  repeats->append(reverse.residuals().repeats.items, reverse.residuals().repeats.size);
  const ByNode<NodeId>& copies = reverse.cloner().copies;
  for (int k = 1; k < copies.size; ++k)
    if ((g.nodes.items[k].traits & trait::throws) != 0U) repeats->push({NodeId{k}, copies.items[k]});
  return gradients;
}

}  // namespace loopgrad::detail
