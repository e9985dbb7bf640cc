// The kernels that move long sums of floats to their totals and back.
#pragma once

#include <loopgrad/exec/evaluate.hpp>
#include <loopgrad/runtime/simd/totals.hpp>
#include <loopgrad/runtime/sparse/sparse_totals.hpp>

namespace loopgrad {
namespace detail {

/// A scalar that a sweep of several axes sums into.
template <class T>
struct SpillingScalar {
  T& value;
  Totals<T>& totals;
};

}  // namespace detail

template <>
struct Kernel<op::Spilling> {
  template <class T, class Strides>
  LOOPGRAD_INLINE static constexpr auto value(detail::Totals<T>& first, detail::Walk<T*, Strides> target) {
    return detail::Spilling<detail::Walk<T*, Strides>, T>{target, &first};
  }

  template <class T>
  LOOPGRAD_INLINE static constexpr detail::SpillingScalar<T> value(detail::Totals<T>& first, T& target) {
    return {target, first};
  }
};

template <>
struct Kernel<op::Spill> {
  LOOPGRAD_INLINE static constexpr void value(double& total, float& sum) {
    total += static_cast<double>(sum);
    sum = 0;
  }

  template <class T, class Place>
  LOOPGRAD_INLINE static constexpr void value(detail::Totals<T>& totals, Place&& sums, detail::Int size,
                                              detail::Int additions) {
    totals.count(additions, detail::Axes<detail::Int>(size), detail::in_order(detail::elements(sums)));
  }

  template <class T, class Extents, class Strides>
  LOOPGRAD_INLINE static constexpr void value(detail::SparseTotals<T>& totals, detail::Walk<T*, Strides> sums,
                                              Extents extents, detail::Int additions, detail::Int part,
                                              detail::Int parts) {
    totals.count(additions, part, parts, extents, sums);
  }
};

template <>
struct Kernel<op::Unspill> {
  LOOPGRAD_INLINE static constexpr void value(double& total, float& sum, detail::Int /*size*/) {
    sum = static_cast<float>(total + static_cast<double>(sum));
    total = 0;
  }

  template <class T, class Place>
  LOOPGRAD_INLINE static constexpr void value(detail::Totals<T>& totals, Place&& sums, detail::Int size) {
    totals.unspill(detail::Axes<detail::Int>(size), detail::in_order(detail::elements(sums)));
  }

  template <class T, class Place>
  LOOPGRAD_INLINE static constexpr void value(detail::SparseTotals<T>& totals, Place&& sums, detail::Int size) {
    totals.unspill(detail::elements(sums), size);
  }
};

}  // namespace loopgrad
