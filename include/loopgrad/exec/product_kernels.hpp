// The kernels of matrix products.
#pragma once

#include <loopgrad/exec/evaluate.hpp>
#include <loopgrad/runtime/matrix/deferred_product.hpp>
#include <loopgrad/runtime/matrix/product.hpp>

namespace loopgrad {
namespace detail {

/// An empty matrix may have an offset that is outside its memory.
template <class T, class Strides>
LOOPGRAD_INLINE constexpr Strided<std::remove_const_t<T>> strided(Walk<T*, Strides> walk, Int rows, Int columns) {
  return {rows > 0 && columns > 0 ? walk.base + walk.offset : walk.base, walk.strides.first, walk.strides.rest.first};
}

}  // namespace detail

template <>
struct Kernel<op::MatMul> {
  template <class Adds, class M, class N, class K, class A, class B, class Place, class T, class... MaybeTotals>
  LOOPGRAD_INLINE static constexpr void value(Adds /*adds*/, M m, N n, K k, A a, B b, Place&& c,
                                              detail::Buffer<T>& scratch, MaybeTotals&... totals) {
    detail::multiply<Adds::value != 0>(m, n, k, detail::strided(a, m, k), detail::strided(b, k, n), detail::elements(c),
                                       scratch, totals...);
  }
};

template <>
struct Kernel<op::Pack> {
  template <class B, class T>
  static constexpr void value(detail::Int k, detail::Int n, B b, detail::Buffer<T>& packed) {
    detail::pack_right(k, n, detail::strided(b, k, n), packed.reserve(detail::packed_size<T>(k, n)));
  }
};

template <>
struct Kernel<op::PackedMatMul> {
  template <class Adds, class M, class N, class K, class A, class T, class Place, class... MaybeTotals>
  LOOPGRAD_INLINE static constexpr void value(Adds /*adds*/, M m, N n, K k, A a, const detail::Buffer<T>& packed,
                                              Place&& c, MaybeTotals&... totals) {
    detail::multiply_packed<Adds::value != 0>(m, n, k, detail::strided(a, m, k), packed.data(), detail::elements(c),
                                              totals...);
  }
};

template <>
struct Kernel<op::DeferMatMul> {
  template <class T, class M, class N, class K, class A, class B, class... MaybeTotals>
  LOOPGRAD_INLINE static constexpr void value(detail::DeferredProduct<T>& pending, M m, N n, K k, A a, B b,
                                              detail::Buffer<T>& c, MaybeTotals&... totals) {
    pending.add(m, n, k, detail::strided(a, m, k), detail::strided(b, k, n), c.data(), totals...);
  }
};

template <>
struct Kernel<op::FlushMatMul> {
  template <class T, class M, class N>
  static constexpr void value(detail::DeferredProduct<T>& pending, M /*m*/, N /*n*/, detail::Buffer<T>& c) {
    pending.template flush<M, N>(c.data());
  }
};

}  // namespace loopgrad
