// The kernels of run-time checks. Each gives an integer that the guarded work depends on, so it runs exactly when
// that work does.
#pragma once

#include <loopgrad/data/errors.hpp>
#include <loopgrad/data/extents.hpp>
#include <loopgrad/ops/require.hpp>
#include <loopgrad/tree/node.hpp>
#include <loopgrad/tree/rule.hpp>

namespace loopgrad {

template <>
struct Kernel<op::CheckIndex> {
  LOOPGRAD_INLINE static constexpr detail::Int value(const detail::Site* site, detail::Int index, detail::Int extent) {
    if (static_cast<std::uint64_t>(index) >= static_cast<std::uint64_t>(extent)) [[unlikely]]
      detail::raise<IndexError>(*site, "index {} is outside [0, {})", index, extent);
    return index;
  }
};

template <>
struct Kernel<op::CheckSlice> {
  LOOPGRAD_INLINE static constexpr detail::Int value(const detail::Site* site, detail::Int begin, detail::Int end,
                                                     detail::Int extent) {
    if (begin < 0 || end < begin || end > extent) [[unlikely]]
      detail::raise<IndexError>(*site, "[{}, {}) is not a range within [0, {})", begin, end, extent);
    return begin;
  }
};

template <>
struct Kernel<op::CheckSame> {
  LOOPGRAD_INLINE static constexpr detail::Int value(const detail::Site* site, detail::Int a, detail::Int b) {
    if (a != b) [[unlikely]]
      detail::raise<ShapeError>(*site, "the extents {} and {} differ", a, b);
    return 0;
  }
};

template <>
struct Kernel<op::CheckSize> {
  LOOPGRAD_INLINE static constexpr detail::Int value(const detail::Site* site, detail::Int extent) {
    if (extent < 0) [[unlikely]]
      detail::raise<ShapeError>(*site, "the extent {} is negative", extent);
    return 0;
  }
};

template <>
struct Kernel<op::CheckProduct> {
  LOOPGRAD_INLINE static constexpr detail::Int value(const detail::Site* site, detail::Int a, detail::Int b) {
    return detail::checked_product(a, b, *site);
  }
};

template <>
struct Kernel<op::CheckNotEmpty> {
  LOOPGRAD_INLINE static constexpr detail::Int value(const detail::Site* site, detail::Int count) {
    if (count == 0) [[unlikely]]
      detail::raise<ShapeError>(*site, "there are 0 elements to choose from");
    return 0;
  }
};

template <>
struct Kernel<op::CheckDivisor> {
  LOOPGRAD_INLINE static constexpr detail::Int value(const detail::Site* site, bool is_zero) {
    if (is_zero) [[unlikely]]
      detail::raise<DomainError>(*site, "an integer is divided by 0");
    return 0;
  }
};

template <>
struct Kernel<op::CheckLimit> {
  template <class V>
  LOOPGRAD_INLINE static constexpr V value(const detail::Site* site, V passed, detail::Int wanted, detail::Int limit) {
    if (wanted > limit && wanted > 0) [[unlikely]]
      detail::raise<LimitError>(*site, "the loop did not end within max_iterations = {}", limit);
    return passed;
  }
};

template <>
struct Kernel<op::CheckCheckpoints> {
  LOOPGRAD_INLINE static constexpr detail::Int value(const detail::Site* site, detail::Int count) {
    if (count < 1) [[unlikely]]
      detail::raise<LimitError>(*site, "checkpoints is {}, but a loop needs at least 1", count);
    return count;
  }
};

template <>
struct Gradient<op::After> : NoGradient {};

template <>
struct Kernel<op::After> {
  template <class V, class Guard>
  LOOPGRAD_INLINE static constexpr V value(V passed, Guard /*guard*/) {
    return passed;
  }
};

}  // namespace loopgrad
