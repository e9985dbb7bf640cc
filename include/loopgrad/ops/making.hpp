// Tensors made from nothing but extents.
#pragma once

#include <cstddef>
#include <cstdint>
#include <loopgrad/runtime/math.hpp>
#include <loopgrad/runtime/random.hpp>
#include <loopgrad/trace/structure.hpp>

namespace loopgrad {
namespace detail {

template <Expand Single>
constexpr NodeId expand_single(Replay& replay, const Entry& entry) {
  Nodes value;
  value.push(Single(replay, entry));
  return replay.give(entry, value);
}

/// Records a call with one result and any number of operands.
template <class Result, Expand Single, TraceableGroup... Vs>
constexpr Result record_variadic(const Site& site, std::initializer_list<Int> numbers, const Vs&... operands) {
  const auto gather = [&](Construct& construct) {
    construct.take(operands...);
    construct.numbers.append(numbers.begin(), static_cast<int>(numbers.size()));
  };
  return detail::record_construct<Result>(EntryKind::construct, expand_single<Single>, site, gather, operands...);
}

/// A shape that the user gave, and the check that it is sound.
struct GivenShape {
  Shape shape;
  NodeId count;  // of its elements
  NodeId guard;
};

/// The numbers are the result's type and its static extents, or -1; the run-time ones are the operands from `next` on.
constexpr GivenShape given_shape(Replay& replay, const Entry& entry, int next) {
  Builder& g = replay.g;
  GivenShape given{{}, g.one, no_node};
  for (int k = 1; k < entry.number_count; ++k) {
    NodeId extent =
        replay.number(entry, k) >= 0 ? g.integer(replay.number(entry, k)) : index_operand(replay, entry, next++);
    given.guard = both_guards(g, given.guard, compute<op::CheckSize>(g, extent));
    // The check stays where it was written, and the extent must be free to leave a loop.
    extent = compute<op::Max>(g, extent, g.zero);
    given.count = compute<op::CheckProduct>(g, given.count, extent);
    given.shape.add(extent);
  }
  if (g.is<op::CheckProduct>(given.count)) given.guard = both_guards(g, given.guard, given.count);
  return given;
}

constexpr Type given_type(const Replay& replay, const Entry& entry) {
  return static_cast<Type>(replay.number(entry, 0));
}

constexpr NodeId guarded(Builder& g, NodeId value, NodeId guard) { return relabel(g, value, g[value].shape, guard); }

constexpr NodeId expand_full(Replay& replay, const Entry& entry) {
  Builder& g = replay.g;
  const GivenShape given = given_shape(replay, entry, 1);
  return relabel(g, convert(g, replay.operand(entry, 0), given_type(replay, entry)), g.list(given.shape), given.guard);
}

constexpr NodeId expand_filled_like(Replay& replay, const Entry& entry) {
  Builder& g = replay.g;
  return broadcast(g, g.number(entry.type, replay.small_number(entry, 0)), g[replay.operand(entry, 0)].shape);
}

constexpr NodeId expand_iota(Replay& replay, const Entry& entry) {
  const GivenShape given = given_shape(replay, entry, 0);
  return guarded(replay.g, iota(replay.g, given.shape[0]), given.guard);
}

constexpr NodeId identity_matrix(Builder& g, Type type, NodeId extent) {
  const NodeId shape = g.list({extent, extent});
  return convert(g, compute<op::Equal>(g, positions(g, shape, 0), positions(g, shape, 1)), type);
}

constexpr NodeId expand_eye(Replay& replay, const Entry& entry) {
  const GivenShape given = given_shape(replay, entry, 0);
  return guarded(replay.g, identity_matrix(replay.g, given_type(replay, entry), given.shape[0]), given.guard);
}

constexpr NodeId expand_uniform(Replay& replay, const Entry& entry) {
  Builder& g = replay.g;
  const GivenShape given = given_shape(replay, entry, 2);
  const NodeId places = guarded(g, flat_positions(g, g.list(given.shape)), given.guard);
  return elementwise(g, code<op::Random>, given_type(replay, entry), index_operand(replay, entry, 0),
                     index_operand(replay, entry, 1), places);
}

/// Records a call whose last operands are the `dyn` extents of its result.
template <Expand Single, std::size_t Leading, class T, std::size_t... Extents, Traceable... Vs>
constexpr Expr<T, Extents...> record_shaped(const Site& site, const Vs&... operands) {
  constexpr bool counted = sizeof...(Vs) == Leading + dyn_count<Extents...>;
  static_assert(counted, "loopgrad: give one run-time extent for each dyn, in order, and none for a static extent");
  return detail::record_variadic<Expr<T, Extents...>, Single>(
      site, {static_cast<Int>(type_of<T>), static_cast<Int>(Extents)...}, operands...);
}

constexpr Expr<std::int64_t> index_value(const LocatedIndex& index) { return Expr<std::int64_t>(index.handle); }

template <class T, Traceable V>
constexpr Expr<T> fill_value(const V& value) {
  static_assert(rank_in<V> == 0, "loopgrad: full takes a scalar; add a tensor to zeros to stretch it");
  return Expr<T>(value);
}

}  // namespace detail

/// `value` in every element. The further arguments are the `dyn` extents, in order.
template <Element T, std::size_t... Extents, Traceable V>
constexpr Expr<T, Extents...> full(V value) {
  if constexpr (detail::dyn_count<Extents...> == 0)
    return Expr<T, Extents...>(detail::fill_value<T>(value));
  else
    return detail::record_shaped<detail::expand_full, 1, T, Extents...>({"full", nullptr, 0}, value);
}

template <Element T, std::size_t... Extents, Traceable V, TraceableInteger... Is>
constexpr Expr<T, Extents...> full(V value, const detail::LocatedIndex& first, Is... rest) {
  return detail::record_shaped<detail::expand_full, 1, T, Extents...>(
      first.caller.in("full"), detail::fill_value<T>(value), detail::index_value(first), rest...);
}

/// 0 in every element. The arguments are the `dyn` extents, in order.
template <Element T, std::size_t... Extents>
constexpr Expr<T, Extents...> zeros() {
  return full<T, Extents...>(T{0});
}

template <Element T, std::size_t... Extents, TraceableInteger... Is>
constexpr Expr<T, Extents...> zeros(const detail::LocatedIndex& first, Is... rest) {
  return detail::record_shaped<detail::expand_full, 1, T, Extents...>(first.caller.in("zeros"), T{0},
                                                                      detail::index_value(first), rest...);
}

/// 1 in every element. The arguments are the `dyn` extents, in order.
template <Element T, std::size_t... Extents>
constexpr Expr<T, Extents...> ones() {
  return full<T, Extents...>(T{1});
}

template <Element T, std::size_t... Extents, TraceableInteger... Is>
constexpr Expr<T, Extents...> ones(const detail::LocatedIndex& first, Is... rest) {
  return detail::record_shaped<detail::expand_full, 1, T, Extents...>(first.caller.in("ones"), T{1},
                                                                      detail::index_value(first), rest...);
}

/// Zeros with the type and shape of `x`.
template <TraceableGroup V>
constexpr auto zeros_like(V x) {
  return detail::transform_leaves(x, []<class E>(const E& leaf) {
    return detail::record_call<E>(detail::expand_filled_like, {"zeros_like", nullptr, 0}, {0}, leaf);
  });
}

/// Ones with the type and shape of `x`.
template <TraceableGroup V>
constexpr auto ones_like(V x) {
  return detail::transform_leaves(x, []<class E>(const E& leaf) {
    return detail::record_call<E>(detail::expand_filled_like, {"ones_like", nullptr, 0}, {1}, leaf);
  });
}

/// 0, 1, ..., n - 1.
constexpr Expr<std::int64_t, dyn> iota(const detail::LocatedIndex& n) {
  return detail::record_shaped<detail::expand_iota, 0, std::int64_t, dyn>(n.caller.in("iota"), detail::index_value(n));
}

template <std::size_t N>
constexpr Expr<std::int64_t, N> iota() {
  return detail::record_shaped<detail::expand_iota, 0, std::int64_t, N>({"iota", nullptr, 0});
}

/// The identity matrix.
template <Element T, std::size_t N>
constexpr Expr<T, N, N> eye() {
  return Expr<T, N, N>(detail::record_shaped<detail::expand_eye, 0, T, N>({"eye", nullptr, 0}).handle);
}

/// `eye<T, dyn>(n)`.
template <Element T, std::size_t N>
constexpr Expr<T, N, N> eye(const detail::LocatedIndex& n) {
  return Expr<T, N, N>(
      detail::record_shaped<detail::expand_eye, 0, T, N>(n.caller.in("eye"), detail::index_value(n)).handle);
}

/// Uniform on (0, 1). The result depends only on the seed, the counter and each element's position.
template <std::floating_point T, std::size_t... Extents, TraceableInteger... Is>
constexpr Expr<T, Extents...> random_uniform(const detail::LocatedIndex& seed, const detail::LocatedIndex& counter,
                                             Is... extents) {
  return detail::record_shaped<detail::expand_uniform, 2, T, Extents...>(
      seed.caller.in("random_uniform"), detail::index_value(seed), detail::index_value(counter), extents...);
}

/// Standard normal: the quantile of `random_uniform` with the same arguments.
template <std::floating_point T, std::size_t... Extents, TraceableInteger... Is>
constexpr Expr<T, Extents...> random_normal(const detail::LocatedIndex& seed, const detail::LocatedIndex& counter,
                                            Is... extents) {
  return detail::map_real<op::NormalQuantile>(detail::record_shaped<detail::expand_uniform, 2, T, Extents...>(
      seed.caller.in("random_normal"), detail::index_value(seed), detail::index_value(counter), extents...));
}

template <>
struct Gradient<op::Random> : NoGradient {};

template <>
struct Kernel<op::Random> {
  template <class T>
  LOOPGRAD_INLINE static constexpr T value(T /*type*/, detail::Int seed, detail::Int counter, detail::Int index) {
    return detail::random_unit<T>(seed, counter, index);
  }
};

}  // namespace loopgrad
