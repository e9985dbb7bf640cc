// What the operations on square matrices share.
#pragma once

#include <loopgrad/derive/projections.hpp>
#include <loopgrad/ops/making.hpp>
#include <loopgrad/ops/matmul.hpp>
#include <loopgrad/runtime/array_ref.hpp>
#include <loopgrad/runtime/simd/walk.hpp>

namespace loopgrad::detail {

template <class A>
constexpr std::size_t square_extent() {
  static_assert(rank_in<A> == 2 && may_match(shape_in<A>[0], shape_in<A>[1]),
                "loopgrad: this operation needs a square matrix; use vmap for a batch of them");
  return shape_in<A>[0] == dyn ? shape_in<A>[1] : shape_in<A>[0];
}

constexpr NodeId square_matrix(Builder& g, NodeId a) {
  const NodeId n = better_extent(g, g.extent(a, 0), g.extent(a, 1));
  return conform(g, a, g.list({n, n}));
}

constexpr NodeId triangle(Builder& g, NodeId a, bool lower) {
  const NodeId rows = positions(g, g[a].shape, 0);
  const NodeId columns = positions(g, g[a].shape, 1);
  return materialise(g, {a, compute<op::LessEqual>(g, lower ? columns : rows, lower ? rows : columns)});
}

template <class Size>
inline constexpr bool is_tiny_size = fixed_value<Size> >= 0 && fixed_value<Size> <= 8;

template <class Routine, class... Sizes>
[[gnu::flatten]] constexpr void run_unrolled(const Routine& routine, Sizes... sizes) {
  routine(sizes...);
}

/// A tiny static matrix gets its own copy of a routine, in which the sizes are constants.
template <class Routine, class... Sizes>
LOOPGRAD_INLINE constexpr void run_at_sizes(const Routine& routine, Sizes... sizes) {
  if constexpr ((is_tiny_size<Sizes> && ...))
    detail::run_unrolled(routine, sizes...);
  else
    routine(sizes...);
}

}  // namespace loopgrad::detail
