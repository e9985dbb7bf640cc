// The operations that give way to a user's function, for a first operand that is a constant. A pack gives way too, but
// cannot know its line.
#pragma once

#include <loopgrad/ops/linear_algebra/cholesky.hpp>
#include <loopgrad/ops/linear_algebra/cross.hpp>
#include <loopgrad/ops/linear_algebra/det.hpp>
#include <loopgrad/ops/linear_algebra/eigh.hpp>
#include <loopgrad/ops/linear_algebra/expm.hpp>
#include <loopgrad/ops/linear_algebra/inverse.hpp>
#include <loopgrad/ops/linear_algebra/qr.hpp>
#include <loopgrad/ops/linear_algebra/solve_tridiagonal.hpp>
#include <loopgrad/ops/linear_algebra/svd.hpp>
#include <loopgrad/ops/order/cummax.hpp>
#include <loopgrad/ops/order/shifting.hpp>
#include <loopgrad/ops/order/sort.hpp>
#include <loopgrad/ops/order/take_along.hpp>
#include <loopgrad/ops/tables/interp.hpp>
#include <loopgrad/ops/tables/searchsorted.hpp>

namespace loopgrad {
namespace detail {

/// `Count` operands, of which the first is not traced. Data of run-time size with nothing traced beside it is left to a
/// user's function, which may take it as a view.
template <std::size_t Count, class... Vs>
concept LedByConstant = sizeof...(Vs) == Count && !is_expr<std::tuple_element_t<0, std::tuple<Vs...>>> &&
                        ((is_expr<Vs> || ...) || ((shape_in<Vs>.size() != dyn) && ...));

}  // namespace detail

/// Each overload in this file is the operation of that name, for a first operand that is a constant.
template <Traceable... Vs>
  requires detail::LedByConstant<2, Vs...> &&
           (!detail::ConstantLike<Vs, std::tuple_element_t<1, std::tuple<Vs...>>> && ...)
constexpr auto cross(Vs... operands) {
  return loopgrad::cross(detail::lift(operands)...);
}

template <Traceable... Vs>
  requires detail::LedByConstant<1, Vs...>
constexpr auto inverse(Vs... operands) {
  return loopgrad::inverse(detail::lift(operands)...);
}

template <Traceable... Vs>
  requires detail::LedByConstant<1, Vs...>
constexpr auto det(Vs... operands) {
  return loopgrad::det(detail::lift(operands)...);
}

template <Traceable... Vs>
  requires detail::LedByConstant<1, Vs...>
constexpr auto expm(Vs... operands) {
  return loopgrad::expm(detail::lift(operands)...);
}

template <Traceable... Vs>
  requires detail::LedByConstant<4, Vs...>
constexpr auto solve_tridiagonal(Vs... operands) {
  return loopgrad::solve_tridiagonal(detail::lift(operands)...);
}

template <Traceable... Vs>
  requires detail::LedByConstant<1, Vs...>
constexpr auto try_cholesky(Vs... operands) {
  return loopgrad::try_cholesky(detail::lift(operands)...);
}

template <Traceable... Vs>
  requires detail::LedByConstant<1, Vs...>
constexpr auto qr(Vs... operands) {
  return loopgrad::qr(detail::lift(operands)...);
}

template <Traceable... Vs>
  requires detail::LedByConstant<1, Vs...>
constexpr auto eigh(Vs... operands) {
  return loopgrad::eigh(detail::lift(operands)...);
}

template <Traceable... Vs>
  requires detail::LedByConstant<1, Vs...>
constexpr auto svd(Vs... operands) {
  return loopgrad::svd(detail::lift(operands)...);
}

template <int Axis = -1, Traceable... Vs>
  requires detail::LedByConstant<1, Vs...>
constexpr auto sort(Vs... operands) {
  return loopgrad::sort<Axis>(detail::lift(operands)...);
}

template <int Axis = -1, Traceable... Vs>
  requires detail::LedByConstant<1, Vs...>
constexpr auto argsort(Vs... operands) {
  return loopgrad::argsort<Axis>(detail::lift(operands)...);
}

template <int Axis = -1, Traceable... Vs>
  requires detail::LedByConstant<1, Vs...>
constexpr auto cummax(Vs... operands) {
  return loopgrad::cummax<Axis>(detail::lift(operands)...);
}

template <int Axis = -1, Traceable... Vs>
  requires detail::LedByConstant<2, Vs...>
constexpr auto take_along(Vs... operands) {
  return loopgrad::take_along<Axis>(detail::lift(operands)...);
}

template <int Axis = 0, Traceable... Vs>
  requires detail::LedByConstant<3, Vs...>
constexpr auto pad(Vs... operands) {
  return loopgrad::pad<Axis>(detail::lift(operands)...);
}

template <int Axis = 0, Traceable... Vs>
  requires detail::LedByConstant<2, Vs...>
constexpr auto roll(Vs... operands) {
  return loopgrad::roll<Axis>(detail::lift(operands)...);
}

template <int Axis = 0, Traceable... Vs>
  requires detail::LedByConstant<3, Vs...>
constexpr auto update_slice(Vs... operands) {
  return loopgrad::update_slice<Axis>(detail::lift(operands)...);
}

template <Traceable... Vs>
  requires detail::LedByConstant<2, Vs...>
constexpr auto searchsorted(Vs... operands) {
  return detail::record_searchsorted({}, operands...);
}

template <Traceable... Vs>
  requires detail::LedByConstant<3, Vs...>
constexpr auto interp(Vs... operands) {
  return detail::record_interp({}, operands...);
}

}  // namespace loopgrad
