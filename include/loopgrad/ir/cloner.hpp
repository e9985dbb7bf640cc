// Copies nodes and whole regions, within a graph or into another.
#pragma once

#include <loopgrad/ir/elementwise.hpp>
#include <loopgrad/ir/graph.hpp>
#include <loopgrad/ir/liveness.hpp>
#include <loopgrad/ir/products.hpp>
#include <loopgrad/ir/regions.hpp>
#include <loopgrad/ir/views.hpp>

namespace loopgrad::detail {

/// Starts a custom gradient and enters its rule, which never runs: it is only there to be copied.
constexpr Id open_rule(Graph& g) {
  const Id placeholder = g.detached(code<op::Custom>, Type::none, 0, 0, 0, 0, 0);
  g.current = open_region(g, RegionKind::rule, placeholder);
  return g.current;
}

constexpr Id close_rule(Graph& g, int rule, Id arguments, Id outputs, Id gradients) {
  g.regions[rule].open = false;
  g.current = g.regions[rule].parent;
  const Id custom = g.unique(code<op::Custom>, Type::none, 0, arguments, outputs, gradients, rule);
  return g.regions[rule].owner = custom;
}

class Cloner {
 public:
  Graph& g;
  Vector<bool> live;
  Vector<Id> copies;  // 0 where a node stands for itself
  int size;           // nodes made since are left alone

  /// May build a loop in another way. It then sets the copies of the loop's results, and lists those in `given`.
  bool (*replace_loop)(Cloner&, Id loop) = nullptr;
  bool replaces_loops = false;
  Vector<Id> given;

  /// Within `graph`, of what `roots` need.
  constexpr Cloner(Graph& graph, const Vector<Id>& roots)
      : g(graph),
        live(live_nodes(graph.nodes.items, graph.nodes.size, roots.items, roots.size)),
        copies(graph.nodes.size),
        size(graph.nodes.size) {}

  /// From the tables of a finished graph.
  constexpr Cloner(Graph& graph, const Vertex* nodes, int count, const Region* regions, const Vector<Id>& roots)
      : g(graph),
        live(live_nodes(nodes, count, roots.items, roots.size)),
        copies(count),
        size(count),
        other_nodes_(nodes),
        other_regions_(regions),
        from_other_(true) {}

  [[nodiscard]] constexpr const Vertex& source(Id node) const {
    return from_other_ ? other_nodes_[node] : g.nodes.items[node];
  }

  /// What stands for `node` now.
  constexpr Id operator()(Id node) {
    return node == 0 ? 0 : copies.items[node] != 0 ? copies.items[node] : uncopied(node);
  }

  /// The live nodes of a region, last first.
  [[nodiscard]] constexpr Vector<Id> members(int region) const {
    Vector<Id> found;
    const Vertex* const nodes = from_other_ ? other_nodes_ : g.nodes.items;
    for (Id node = (from_other_ ? other_regions_ : g.regions.items)[region].last; node != 0;
         node = nodes[node].previous)
      if (node < size && (live.items[node] || nodes[node].op == code<op::Counter>)) found.push(node);
    return found;
  }

  [[nodiscard]] constexpr Vector<Id> states(Id loop) const {
    Vector<Id> found;
    const Vector<Id> body = members(static_cast<int>(source(loop).attribute));
    for (int k = body.size - 1; k >= 0; --k)
      if (source(body[k]).op == code<op::State>) found.push(body[k]);
    return found;
  }

  constexpr void copy_region(int region) {
    const Vector<Id> nodes = members(region);
    for (int k = nodes.size - 1; k >= 0; --k) copy(nodes.items[k]);
  }

  /// Runs a body once in the current region, on whatever its state, counter and parameters now stand for.
  constexpr void inline_region(int region) {
    const Vector<Id> nodes = members(region);
    for (int k = nodes.size - 1; k >= 0; --k)
      if (const int op = source(nodes[k]).op;
          op != code<op::State> && op != code<op::Counter> && op != code<op::Parameter>)
        copy(nodes[k]);
  }

  constexpr Id copy(Id node) {
    const Vertex v = from_other_ ? other_nodes_[node] : g.nodes.items[node];
    return g.site = v.site, copies.items[node] = (OperationTable::traits[v.op] & trait::elementwise) != 0U
                                                     ? elementwise(g, v.op, v.type, (*this)(v.first),
                                                                   v.second == 0 ? 0 : (*this)(v.second),
                                                                   v.third == 0 ? 0 : (*this)(v.third), v.attribute)
                                                     : copy_structure(node, v);
  }

  constexpr Id begin_loop(Id node) {
    const Vertex v = source(node);
    const RegionKind kind = (from_other_ ? other_regions_ : g.regions.items)[v.attribute].kind;
    const Id checkpoints = g.optimising ? 0 : (*this)(v.third);
    const Id loop = open_loop(g, (*this)(v.first), kind);
    g[loop].third = checkpoints;
    return copies[node] = loop;
  }

  constexpr Id end_loop(Id node) {
    for (const Vector<Id> all = states(node); const Id state : all)
      set_next(g, copies[state], (*this)(source(state).second));
    const Id test = (*this)(source(node).second);
    g[copies[node]].second = test;
    close_loop(g, copies[node]);
    return copies[node];
  }

 private:
  constexpr Id uncopied(Id node) {
    const Vertex v = source(node);
    if (v.op == code<op::Constant> && from_other_) return copies.items[node] = g.constant(v.type, v.attribute);
    if (v.op != code<op::List> || (v.attribute == 0 && !from_other_)) return node;
    Vector<Id> items;
    for (Id rest = node; rest != 0; rest = source(rest).second) items.push((*this)(source(rest).first));
    return v.attribute == 0 ? copies.items[node] = g.list(items) : g.list(items);
  }

  constexpr Id copy_structure(Id node, const Vertex& v) {
    Cloner& to = *this;
    const int region = static_cast<int>(v.attribute);
    for (int k = 0; k < given.size; ++k)
      if (given.items[k] == node) return copies[node];
    switch (v.op) {
      case code<op::Identity>:
        return to(v.first);
      case code<op::While>:
        if (replaces_loops && replace_loop(*this, node)) return 0;
        begin_loop(node);
        copy_region(region);
        return end_loop(node);
      case code<op::Counter>:
        return g.regions[g.current].counter;
      case code<op::State>:
        return add_state(g, g.regions[g.current].owner, to(v.first), to(v.shape), v.attribute);
      case code<op::Final>:
        return final_value(g, to(v.second));
      case code<op::Trips>:
        return trips(g, to(v.first));
      case code<op::Stack>:
        return stack_with_shape(g, to(v.first), to(v.second), to(v.shape), v.attribute);
      case code<op::Cond>: {
        const Id cond = open_cond(g, to(v.first));
        copy_region(region);
        open_else(g, cond);
        copy_region(region + 1);
        close_cond(g, cond);
        return cond;
      }
      case code<op::Merge>:
        return merge(g, to(v.first), to(v.second), to(v.third));
      case code<op::Custom>: {
        const int rule = open_rule(g);
        copy_region(region);
        return close_rule(g, rule, to(v.first), to(v.second), to(v.third));
      }
      case code<op::Zeros>:
      case code<op::Parameter>:
        return g.unique(v.op, v.type, to(v.shape), 0, 0, 0, v.attribute);
      case code<op::View>:
        return view(g, to(v.first), unpack_map(g, to(v.second), v.attribute), to(v.shape));
      case code<op::Reshape>:
        return reshape(g, g.optimising ? without_broadcast(g, to(v.first)) : to(v.first), to(v.shape));
      case code<op::MatMul>:
        return placed_product(g, left_side(v).of(to(v.first)), right_side(v).of(to(v.second)), to(v.third),
                              to(v.shape));
      default: {
        const Id made = g.make(v.op, v.type, to(v.shape), to(v.first), to(v.second), to(v.third), v.attribute);
        return has_trait(v.op, trait::update | trait::routine) ? g.overwriting(to(v.first), made) : made;
      }
    }
  }

  const Vertex* other_nodes_ = nullptr;
  const Region* other_regions_ = nullptr;
  bool from_other_ = false;
};

}  // namespace loopgrad::detail
