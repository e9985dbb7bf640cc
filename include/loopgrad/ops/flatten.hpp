// `flatten` and `unflatten` on traced values. Their operands are packs, so that a user's function of the same name
// wins.
#pragma once

#include <loopgrad/data/flatten.hpp>
#include <loopgrad/ops/joining.hpp>

namespace loopgrad {
namespace detail {

constexpr NodeId size_if_floating(Builder& g, NodeId leaf) {
  return is_real(g[leaf].type) ? element_count(g, g.shape_of(leaf)) : g.zero;
}

/// The operands are the leaves, and the number is the result's type.
constexpr NodeId expand_flatten(Replay& replay, const Entry& entry) {
  Builder& g = replay.g;
  const auto type = static_cast<Type>(replay.number(entry, 0));
  Nodes parts;
  for (const Nodes leaves = replay.operands(entry, 0); const NodeId leaf : leaves)
    if (is_real(g[leaf].type))
      parts.push(reshape(g, convert(g, leaf, type), g.list(Shape{}.add(size_if_floating(g, leaf)))));
  if (parts.size == 0) return broadcast(g, g.constant(type, 0), g.list(Shape{}.add(g.zero)));
  return joined(g, parts, 0, false);
}

/// The operands are the vector, and then the leaves whose shapes its parts take.
constexpr NodeId expand_unflatten(Replay& replay, const Entry& entry) {
  Builder& g = replay.g;
  Nodes leaves = replay.operands(entry, 1);
  NodeId total = g.zero;
  for (const NodeId leaf : leaves) total = compute<op::Add>(g, total, size_if_floating(g, leaf));
  const NodeId flat = replay.operand(entry, 0);
  const NodeId same_count = compute<op::CheckSame>(g, g.extent(flat, 0), total);
  NodeId start = g.zero;
  for (int k = 0; k < leaves.size; ++k) {
    const Vertex leaf = g[leaves[k]];
    if (!is_real(leaf.type)) continue;
    const NodeId count = size_if_floating(g, leaves[k]);
    leaves[k] = convert(g, reshape(g, sliced(g, flat, 0, start, count, same_count), leaf.shape), leaf.type);
    start = compute<op::Add>(g, start, count);
  }
  return replay.give(entry, leaves);
}

template <class V>
struct IsSingle : std::is_same<ElementIn<V>, float> {};
template <class V>
struct IsDouble : std::is_same<ElementIn<V>, double> {};

template <class G>
concept TracedGroup = TraceableGroup<G> && has_traced<G>;

template <class... Operands>
inline constexpr bool unflattens_traced = false;
template <Traceable Flat, TraceableGroup G>
inline constexpr bool unflattens_traced<Flat, G> = rank_in<Flat> == 1 && (is_expr<Flat> || has_traced<G>);

template <class G>
constexpr auto record_flatten(const G& group) {
  using T = std::conditional_t<any_leaf<G, IsSingle> && !any_leaf<G, IsDouble>, float, double>;
  return detail::record_variadic<Expr<T, dyn>, expand_flatten>({"flatten", nullptr, 0}, {static_cast<Int>(type_of<T>)},
                                                               group);
}

template <class Flat, class G>
constexpr auto record_unflatten(const Flat& flat, const G& like) {
  const auto gather = [&](Construct& construct) { construct.take(flat, like); };
  return detail::record_construct<Lifted<G>>(EntryKind::construct, expand_unflatten, {"unflatten", nullptr, 0}, gather,
                                             flat, like);
}

}  // namespace detail

/// `flatten(group)`: its floating leaves from left to right, as one `Expr<T, dyn>`; `float` if they all are.
template <detail::TracedGroup... G>
  requires(sizeof...(G) == 1)
constexpr auto flatten(const G&... group) {
  return detail::record_flatten(group...);
}

/// `unflatten(flat, like)`: the group `like`, with the elements of `flat` in its floating leaves.
template <class... Operands>
  requires detail::unflattens_traced<Operands...>
constexpr auto unflatten(const Operands&... operands) {
  return detail::record_unflatten(operands...);
}

}  // namespace loopgrad
