// Scalarise: marks the loops that are to run in registers, and replaces their small tensors by one scalar an element.
#pragma once

#include <loopgrad/ir/cloner.hpp>
#include <loopgrad/passes/scalar_choice.hpp>
#include <loopgrad/passes/seed_tables.hpp>

namespace loopgrad::detail {

/// The position of one element in a static shape.
struct Position {
  Shape shape;
  Int index[max_rank + 1]{};

  constexpr Position(const Graph& g, NodeId extents, Int flat) : shape(g.unpack(extents)) {
    for (int axis = shape.rank - 1; axis >= 0; --axis) {
      index[axis] = flat % g[shape[axis]].attribute;
      flat /= g[shape[axis]].attribute;
    }
  }

  /// How far `map` takes it from the start of axis `a` of the base.
  [[nodiscard]] constexpr Int along(const IndexMap& map, int a) const {
    return map.driver[a] == IndexMap::fixed ? 0 : map.reversed[a] ? -index[map.driver[a]] : index[map.driver[a]];
  }
};

class Scalariser {
 public:
  constexpr Scalariser(Builder& graph, const Graph& from, const RegisterLoops& loops)
      : g_(graph), from_(from), to_(graph, from), choice_(from, to_.live, loops), firsts_(from.nodes.size) {
    scalars_.push(no_node);
  }

  constexpr void copy_all() {
    copy_region(root_region);
    for (const NodeId output : from_.outputs) g_.outputs.push(to_(output));
  }

 private:
  [[nodiscard]] constexpr int size_of(NodeId node) const {
    return static_cast<int>(from_.static_size(from_[node].shape));
  }

  /// Where the elements of `node` are in `scalars_`.
  constexpr int first_of(NodeId node) {
    if (firsts_.items[node] != 0) return firsts_.items[node];
    firsts_[node] = scalars_.size;
    for (int k = size_of(node); k > 0; --k) scalars_.push(no_node);
    return firsts_[node];
  }

  constexpr void set(NodeId node, int k, NodeId value) {
    if (from_.nodes.items[node].shape == no_axes) {
      to_.copies[node] = value;
    } else {
      const int first = first_of(node);
      scalars_.items[first + k] = value;
    }
  }

  /// `map` from the one element `k` of `space`.
  constexpr IndexMap at_element(IndexMap map, NodeId space, int k) {
    const Position position(from_, space, k);
    for (int a = 0; a < map.rank; ++a) {
      map.start[a] = compute<op::Add>(g_, map.start[a], g_.integer(position.along(map, a)));
      map.driver[a] = IndexMap::fixed;
      map.reversed[a] = false;
    }
    map.whole = false;
    return map;
  }

  /// Which element of `base` a map with constant starts takes element `k` of `space` to.
  [[nodiscard]] constexpr int mapped(const IndexMap& map, NodeId base, NodeId space, int k) const {
    const Position position(from_, space, k);
    Int flat = 0;
    NodeId rest = from_[base].shape;
    for (int a = 0; a < map.rank; ++a) {
      flat = (flat * from_[from_.head(rest)].attribute) + from_[map.start[a]].attribute + position.along(map, a);
      rest = from_.tail(rest);
    }
    return static_cast<int>(flat);
  }

  /// A scalar is its own every element.
  constexpr NodeId element(NodeId node, int k) {
    if (from_.nodes.items[node].shape == no_axes) return to_(node);
    const int first = first_of(node);
    const NodeId known = scalars_.items[first + k];
    if (known != no_node && (choice_.is_split(node) || g_.encloses(g_[known].region, g_.current))) return known;
    const NodeId whole = without_broadcast(g_, to_(node));
    const NodeId value =
        g_[whole].shape == no_axes ? whole
        : g_.is<op::Iota>(whole)
            ? g_.integer(k)
            : view(g_, whole, at_element(same_axes(from_.rank_of(node)), from_[node].shape, k), no_axes);
    return scalars_[first + k] = value;
  }

  [[nodiscard]] constexpr bool is_zero(NodeId node) const {
    return g_.nodes.items[node].op == code<op::Constant> && (g_.nodes.items[node].attribute & INT64_MAX) == 0;
  }

  /// Whether its reciprocal is as accurate as itself.
  [[nodiscard]] constexpr bool is_ordinary_constant(NodeId node) const {
    constexpr double large = 1e15;
    if (!g_.is<op::Constant>(node) || !is_real(g_[node].type)) return false;
    const auto size = from_bits<double>(g_[node].attribute & INT64_MAX);
    return size > 1 / large && size < large;
  }

  /// An operation of `node` on scalars. In a Jacobian a zero that is known here is structural, and stays exactly 0.
  constexpr NodeId operation(NodeId node, Opcode what, NodeId a, NodeId b, NodeId c = no_node) {
    const Vertex& v = from_.nodes.items[node];
    if (choice_.is_direction(node) && (is_zero(a) || is_zero(b)) && is_real(v.type)) {
      if (what == code<op::Mul> || what == code<op::Neg> || (what == code<op::Div> && is_zero(a)))
        return g_.constant(v.type, 0);
      if (what == code<op::Sub> && is_zero(a)) return operation(node, code<op::Neg>, b, no_node);
    }
    if (what == code<op::Div> && choice_.is_direction(node) && is_ordinary_constant(b))
      return operation(node, code<op::Mul>, a, g_.number(v.type, 1 / from_bits<double>(g_[b].attribute)));
    if (choice_.is_direction(node) &&
        (g_.nodes.items[a].op == code<op::View> || g_.nodes.items[b].op == code<op::View> || what == code<op::Cast>))
      if (const NodeId read = seeds_.folded(what, v.type, a, b)) return read;
    return elementwise(g_, what, v.type, a, b, c, what == v.op ? v.attribute : 0);
  }

  constexpr void split_elementwise(NodeId node, const Vertex& v) {
    for (int k = 0, size = v.shape == no_axes ? 1 : size_of(node); k < size; ++k) {
      const NodeId a = element(v.in[0], k);
      const NodeId b = element(v.in[1], k);
      set(node, k, operation(node, v.op, a, b, element(v.in[2], k)));
    }
  }

  constexpr void split_view(NodeId node, const Vertex& v) {
    const IndexMap map = map_of(from_, node);
    const NodeId base = v.in[op::View::base];
    for (int k = 0, size = size_of(node); k < size; ++k) set(node, k, element(base, mapped(map, base, v.shape, k)));
  }

  constexpr void copy_elements(NodeId node, NodeId source) {
    for (int k = 0, size = size_of(node); k < size; ++k) set(node, k, element(source, k));
  }

  constexpr void split_update(NodeId node, const Vertex& v) {
    copy_elements(node, v.in[AnyUpdate::base]);
    const IndexMap map = map_of(from_, node);
    const NodeId value = v.in[AnyUpdate::value];
    const Opcode combine = combination(v);
    for (int k = 0, size = size_of(value); k < size; ++k) {
      const int target = mapped(map, node, from_[value].shape, k);
      const NodeId part = element(value, k);
      set(node, target, combine == code<op::Write> ? part : operation(node, combine, element(node, target), part));
    }
  }

  /// An update of a tensor that stays whole, by one that does not.
  constexpr void update_by_elements(NodeId node, const Vertex& v) {
    const NodeId value = v.in[AnyUpdate::value];
    const IndexMap map = to_.map(node);
    NodeId whole = to_(v.in[AnyUpdate::base]);
    for (int k = 0, size = size_of(value); k < size; ++k) {
      const NodeId part = element(value, k);
      if (v.op == code<op::AddInto> && is_zero(part) && k > 0) continue;
      whole = update(g_, v.op, whole, at_element(map, from_[value].shape, k), part);
    }
    to_.copies[node] = whole;
  }

  [[nodiscard]] constexpr int length(ProductSide side, int axis) const {
    return static_cast<int>(from_[side_extent(from_, side, axis)].attribute);
  }

  constexpr NodeId factor(ProductSide side, int outer, int inner) {
    return element(side.value, side.outer == 0 ? (outer * length(side, side.inner)) + inner
                                               : (inner * length(side, side.outer)) + outer);
  }

  constexpr void split_product(NodeId node, const Vertex& v) {
    const ProductSide left = left_side(v);
    const ProductSide right = right_side(v);
    const int columns = length(right, right.outer);
    const int depth = length(left, left.inner);
    for (int k = 0, size = size_of(node); k < size; ++k) {
      NodeId sum = element(v.in[op::MatMul::addend], k);
      for (int step = 0; step < depth; ++step) {
        const NodeId a = factor(left, k / columns, step);
        const NodeId term = operation(node, code<op::Mul>, a, factor(right, k % columns, step));
        sum = sum == no_node ? term : operation(node, code<op::Add>, sum, term);
      }
      set(node, k, sum);
    }
  }

  constexpr void split_state(NodeId state) {
    const NodeId loop = g_.regions[g_.current].owner;
    for (int k = 0, size = size_of(state); k < size; ++k) {
      const RegionId body = g_.enter(g_[loop].region);
      const NodeId initial = element(initial_of(from_, state), k);
      g_.current = body;
      set(state, k, add_state(g_, loop, initial));
    }
  }

  constexpr void split(NodeId node, const Vertex& v) {
    if ((v.traits & trait::elementwise) != 0U) return split_elementwise(node, v);
    if ((v.traits & trait::update) != 0U) return split_update(node, v);
    switch (v.op) {
      case code<op::View>:
        return split_view(node, v);
      case code<op::Identity>:
      case code<op::Reshape>:
        return copy_elements(node, v.in[op::Reshape::base]);
      case code<op::MatMul>:
        return split_product(node, v);
      case code<op::State>:
        return split_state(node);
      case code<op::Final>:
        for (int k = 0, size = size_of(node); k < size; ++k)
          set(node, k, final_value(g_, element(v.in[op::Final::state], k)));
        return;
      default:
        return refuse_unknown(v.op);
    }
  }

  constexpr NodeId assembled(NodeId node) {
    const int size = size_of(node);
    NodeId flat = broadcast(g_, g_.constant(from_[node].type, 0), g_.list({g_.integer(size)}));
    IndexMap map;
    map.add(IndexMap::fixed, g_.zero).fresh = true;
    for (int k = 0; k < size; ++k) {
      map.start[0] = g_.integer(k);
      flat = update(g_, code<op::AddInto>, flat, map, element(node, k));
    }
    return reshape(g_, flat, to_(from_[node].shape));
  }

  constexpr void copy_loop(NodeId loop) {
    g_.site = from_[loop].site;
    const NodeId copy = to_.begin_loop(loop);
    if (choice_.loops().contains(loop)) g_.edit(copy).in[op::While::settings] = held_in_registers;
    copy_region(from_.region_of(loop));
    for (const Nodes states = to_.states(loop); const NodeId state : states) {
      if (!choice_.is_split(state)) set_next(g_, to_(state), to_(next_of(from_, state)));
      for (int k = 0; choice_.is_split(state) && k < size_of(state); ++k) {
        const NodeId next = element(next_of(from_, state), k);
        set_next(g_, element(state, k), next);
      }
    }
    to_.close_copy(loop);
  }

  constexpr void copy_region(RegionId region) {
    const Nodes nodes = to_.members(region);
    for (int k = nodes.size - 1; k >= 0; --k) {
      const NodeId node = nodes.items[k];
      const Vertex& v = from_.nodes.items[node];
      if (choice_.is_split(node)) {
        g_.site = v.site;
        split(node, v);
        if (v.shape != no_axes && choice_.is_read_whole(node)) to_.copies[node] = assembled(node);
      } else if ((v.traits & (trait::update | trait::construct)) == 0U) {
        to_.copy(node);
      } else {
        copy_whole(node, v);
      }
    }
  }

  constexpr void copy_whole(NodeId node, const Vertex& v) {
    g_.site = v.site;
    if (v.op == code<op::While>)
      copy_loop(node);
    else if ((v.traits & trait::construct) != 0U)
      to_.copy_construct(node, [this](RegionId inner) { copy_region(inner); });
    else if (choice_.updates_by_elements(node))
      update_by_elements(node, v);
    else
      to_.copy(node);
  }

  Builder& g_;
  const Graph& from_;
  Cloner to_;
  ScalarChoice choice_;
  ByNode<int> firsts_;
  Nodes scalars_;
  SeedTables seeds_{g_};
};

constexpr RegisterLoops loops_for_registers(const Graph& g) {
  // Scalars must leave the passes that follow within the compiler's limits.
  constexpr int most_nodes = 7000;
  if (!simd::has_lanes || g.regions.size == 1 || g.nodes.size > most_nodes) return {};
  return register_loops(g, live_nodes(g));
}

constexpr Builder scalarised(const Graph& from, const RegisterLoops& loops) {
  Builder g = Builder::successor_of(from);
  Scalariser(g, from, loops).copy_all();
  return g;
}

}  // namespace loopgrad::detail
