// The reverse sweep: each node is visited once, last first, and its rule hands its gradient on to its operands.
#pragma once

#include <loopgrad/derive/accumulate.hpp>
#include <loopgrad/derive/activity.hpp>
#include <loopgrad/derive/gates.hpp>
#include <loopgrad/derive/residuals.hpp>
#include <loopgrad/derive/rule_table.hpp>
#include <loopgrad/ir/products.hpp>

namespace loopgrad::detail {

class Reverse : public Mirror {
 public:
  /// The gradient of a capture, carried through one backward loop or branch.
  struct Carried {
    Id node;
    Adjoint before;
    int scope;
    int outer_mark;
    Id state;
  };

  Vector<bool> active;
  Vector<Adjoint> adjoints;
  bool drops_zeros = false;  // a constant 0 counts as nothing, which could change whether a gradient is sparse

  /// `inputs` are identity nodes, at which the sweep stops.
  constexpr Reverse(Graph& graph, const Vector<Id>& outputs, const Vector<Id>& inputs)
      : Mirror(graph, outputs),
        active(active_nodes(graph, live, inputs, outputs)),
        adjoints(size),
        gated_(gated_nodes(graph, active)),
        stops_(size),
        carried_to_(graph.regions.size == 1 ? 0 : size) {
    for (const Id input : inputs) stops_[input] = true;
  }

  /// A forward value, as the backward code sees it.
  constexpr Id primal(Id node) { return (*this)(node); }
  constexpr Id primal_shape(Id node) { return (*this)(g[node].shape); }
  constexpr IndexMap primal_map(Id node) { return unpack_map(g, primal(g[node].second), g[node].attribute); }

  [[nodiscard]] constexpr bool reached(Id node) const { return adjoints[node].kind != AdjointKind::zero; }

  /// The gradient that has arrived at `node`, or zeros.
  constexpr Id cotangent(Id node) {
    return reached(node) ? dense_value(g, adjoints[node]) : zeros(g, g[node].type, primal_shape(node));
  }

  /// A mask that is given must imply the gate of the node whose rule is running.
  constexpr void add(Id node, Id value, Id mask = 0) {
    if (!active.items[node] || (drops_zeros && g.is_number(value, 0))) return;
    if (g.nodes.items[node].op <= code<op::Sparse> || scope != Scope::none) node = prepare(node);
    if (g.nodes.items[node].shape != 0) value = relabel(g, value, primal_shape(node));
    adjoints.items[node] = mask == 0 && gate_ == 0
                               ? accumulate<Dense>(g, adjoints.items[node], Term{value, 0})
                               : accumulate<Masked>(g, adjoints.items[node], Term{value, mask != 0 ? mask : gate_});
  }

  /// Adds a value that is already 0 outside `mask`, or else outside the gate: a gradient that has only been moved.
  constexpr void pass_on(Id node, Id value, Id mask = 0) {
    if (!active[node] || (drops_zeros && g.is_number(value, 0))) return;
    node = prepare(node);
    value = relabel(g, value, primal_shape(node));
    mask = mask != 0 ? mask : gate_;
    const Adjoint old = adjoints[node];
    if (mask == 0 || !takes_mask(node) || (old.kind != AdjointKind::zero && old.mask == 0)) {
      adjoints[node] = accumulate<Dense>(g, old, Term{value, 0});
    } else {
      adjoints[node] = old.mask == 0 ? Adjoint{AdjointKind::cleared, value, mask} : add_cleared(g, old, {value, mask});
    }
  }

  /// Adds `value`, which is 0 outside the gate, to the part of `node` that `map` names.
  constexpr void add_part(Id node, const IndexMap& map, Id value) {
    if (!active[node]) return;
    node = prepare(node);
    const Adjoint sum = accumulate<Slices>(g, adjoints[node], Part{value, map, primal_shape(node)});
    replace(node, map.gather ? sum.kind : AdjointKind::dense, sum.value);
  }

  constexpr void add_product(Id node, ProductSide left, ProductSide right) {
    if (!active[node]) return;
    if (gate_ != 0) {
      // Whichever is smaller is cleared: the vectors of an outer product, or else the result.
      if (left.inner != ProductSide::absent) return add(node, product(g, left, right));
      left.value = materialise(g, {left.value, gate_});
      right.value = materialise(g, {right.value, gate_});
    }
    node = prepare(node);
    const Id sum = product(g, left, right, reached(node) ? dense_value(g, adjoints[node]) : 0);
    replace(node, AdjointKind::dense, relabel(g, sum, primal_shape(node)));
  }

  /// Whether a mask on `node`'s gradient would be of any use.
  [[nodiscard]] constexpr bool takes_mask(Id node) const {
    node = resolve(node);
    return !stops_[node] && (has_trait(g[node].op, trait::elementwise) || is_gated(node));
  }

  [[nodiscard]] constexpr bool is_gated(Id node) const { return gated_.size != 0 && gated_[node]; }

  /// The bool that says whether any of `node`'s gradient counts; 0 if that is not in doubt, or not tracked.
  constexpr Id gate_of(Id node) {
    return adjoints[node].mask != 0 && is_gated(node) ? any_of(g, adjoints[node].mask) : 0;
  }

  /// The same for all the results of a construct together.
  constexpr Id gate_of(const Vector<Id>& results) {
    Id any = g.boolean(false);
    for (const Id node : results) {
      const Id gate = gate_of(node);
      if (gate == 0) return 0;
      any = compute<op::Or>(g, any, gate);
    }
    return any;
  }

  constexpr void sweep(int region) {
    const Vector<Id> nodes = members(region);
    for (int k = 0; k < nodes.size; ++k)
      if (const Id node = nodes.items[k]; adjoints.items[node].kind != AdjointKind::zero) {
        g.site = g.nodes.items[node].site;
        g.rules[g.nodes.items[node].op].form == Rule::Form::elementwise ? propagate(node) : apply_rule(node);
      } else if (g.nodes.items[node].type == Type::none && results_of(node).size > 0) {
        g.site = g[node].site;
        apply_rule(node);
      }
  }

  /// The results of a construct that a gradient has reached.
  [[nodiscard]] constexpr Vector<Id> results_of(Id construct) const {
    Vector<Id> found;
    for (Id node = construct + 1; node < size; ++node)
      if (g.nodes.items[node].first == construct && reached(node)) found.push(node);
    return found;
  }

  /// Starts undoing `forward` in the current region.
  constexpr void open_scope(int forward, int source, Id trip, int reader) {
    scope = scopes.push({forward, source, g.current, trip, scope, reader});
  }

  /// Ends the scope, and returns the captures whose gradients it changed.
  constexpr Vector<Carried> close_scope() {
    Vector<Carried> own;
    int remaining = 0;
    for (const Carried& entry : carried_) {
      if (entry.scope == scope) {
        own.push(entry);
        carried_to_[entry.node] = entry.outer_mark;
      } else {
        carried_[remaining++] = entry;
      }
    }
    carried_.size = remaining;
    scope = scopes[scope].parent;
    return own;
  }

 private:
  [[nodiscard]] constexpr Id resolve(Id node) const {
    while ((g.is<op::Identity>(node) || g.is<op::Sparse>(node)) && !stops_[node]) node = g[node].first;
    return node;
  }

  /// The node that really takes a contribution, with its gradient ready to be added to in the current scope.
  constexpr Id prepare(Id node) {
    node = resolve(node);
    carry(node, scope);
    return node;
  }

  [[nodiscard]] constexpr bool is_capture(Id node, int of) const {
    return of != Scope::none && !g.encloses(scopes[of].forward, g[node].region);
  }

  /// A capture has one accumulator for the whole backward pass, which becomes state of each loop that adds to it.
  constexpr void carry(Id node, int into) {
    if (!is_capture(node, into) || carried_to_[node] == into + 1) return;
    const Scope at = scopes[into];
    carry(node, at.parent);
    const Adjoint before = adjoints[node];
    Id state = 0;
    if (at.trip != 0) {
      const int current = g.enter(g.regions[at.backward].parent);
      const Id initial = cotangent(node);
      g.current = current;
      state = add_state(g, g.regions[at.backward].owner, initial);
      const bool sparse =
          before.kind == AdjointKind::slices || (before.kind == AdjointKind::zero && g[node].shape != 0);
      // The mask says where this one trip has added anything.
      adjoints[node] = takes_mask(node) && (before.kind == AdjointKind::zero || before.mask != 0)
                           ? Adjoint{AdjointKind::cleared, state, g.boolean(false)}
                           : Adjoint{sparse ? AdjointKind::slices : AdjointKind::dense, state, 0};
    }
    carried_.push({node, before, into, carried_to_[node], state});
    carried_to_[node] = into + 1;
  }

  /// Makes `sum`, to which nothing was added outside the gate, the gradient of `node`.
  constexpr void replace(Id node, AdjointKind kind, Id sum) {
    const Adjoint old = adjoints[node];
    const bool keeps_gate = gate_ != 0 && takes_mask(node) && (old.kind == AdjointKind::zero || old.mask != 0);
    adjoints[node] =
        keeps_gate ? Adjoint{AdjointKind::cleared, sum, compute<op::Or>(g, any_of(g, where_reached(g, old)), gate_)}
                   : Adjoint{kind, sum, 0};
  }

  constexpr void apply_rule(Id node) {
    const Rule& rule = g.rules[g[node].op];
    if (rule.form != Rule::Form::structural || stops_[node]) return;
    gate_ = gate_of(node);
    rule.reverse(*this, node);
    gate_ = 0;
  }

  constexpr void propagate(Id node) {
    const Vertex v = g.nodes.items[node];
    const RuleInputs in{{(*this)(v.first), (*this)(v.second), v.third == 0 ? 0 : (*this)(v.third)},
                        (*this)(node),
                        adjoints.items[node].value,
                        v.attribute,
                        v.op == code<op::Cast> ? g[v.first].type : v.type};
    if (active.items[v.first]) hand_on(node, v.first, g.rules[v.op].partial(g, in, 0));
    if (active.items[v.second]) hand_on(node, v.second, g.rules[v.op].partial(g, in, 1));
    if (active.items[v.third]) hand_on(node, v.third, g.rules[v.op].partial(g, in, 2));
  }

  constexpr void hand_on(Id node, Id operand, Term term) {
    if (const Id mask = adjoints.items[node].mask) {
      const bool is_moved = term.mask == 0 && term.value == adjoints[node].value && g[operand].shape == g[node].shape;
      if (is_moved && adjoints[node].kind == AdjointKind::cleared) return pass_on(operand, term.value, mask);
      term.mask = term.mask == 0 ? mask : compute<op::And>(g, mask, term.mask);
    }
    if (g.nodes.items[operand].shape != 0 || g.nodes.items[node].shape == 0) return add(operand, term.value, term.mask);
    const Id sum = total(g, broadcast(g, materialise(g, term), primal_shape(node)));
    add(operand, sum, term.mask != 0 && takes_mask(operand) ? any_of(g, term.mask) : 0);
  }

  Vector<bool> gated_;
  Id gate_ = 0;  // of the node whose rule is running
  Vector<bool> stops_;
  Vector<int> carried_to_;  // the innermost scope that carries a node's gradient, plus 1
  Vector<Carried> carried_;
};

/// The gradients by `inputs` of the sum of `outputs` times `seeds`. Those that only gathers reach are marked sparse.
/// Outputs beyond the seeds are computed in any case, and are not differentiated.
constexpr Vector<Id> reverse_sweep(Graph& g, const Vector<Id>& outputs, const Vector<Id>& seeds,
                                   const Vector<Id>& inputs, bool drops_zeros = false, Vector<Id>* repeats = nullptr) {
  const int site = g.site;
  Vector<Id> seeded;
  seeded.append(outputs.items, seeds.size);
  Reverse reverse(g, seeded, inputs);
  reverse.drops_zeros = drops_zeros;
  if (outputs.size > seeds.size && g.regions.size > 1)
    reverse.note_stacks(live_nodes(g.nodes.items, g.nodes.size, outputs.items, outputs.size));
  for (int k = 0; k < seeds.size; ++k)
    if (seeds[k] != 0) reverse.add(outputs[k], seeds[k]);
  for (int region = g.current;; region = g.regions[region].parent) {
    reverse.sweep(region);
    if (region == 0) break;
  }
  g.site = site;
  Vector<Id> gradients;
  for (const Id input : inputs) {
    const Id gradient = reverse.cotangent(input);
    const bool sparse = reverse.adjoints[input].kind == AdjointKind::slices;
    gradients.push(sparse ? g.make(code<op::Sparse>, g[gradient].type, g[gradient].shape, gradient) : gradient);
  }
  if (repeats != nullptr && g.regions.size > 1) repeats->append(reverse.copies.items, reverse.copies.size);
  return gradients;
}

/// Fresh identities, which keep one derivative apart from any other by the same values.
constexpr Vector<Id> watch(Graph& g, const Vector<Id>& values) {
  Vector<Id> watched;
  for (const Id value : values) watched.push(g.unique(code<op::Identity>, g[value].type, g[value].shape, value));
  return watched;
}

}  // namespace loopgrad::detail
