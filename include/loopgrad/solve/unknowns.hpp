// What the solvers share: they work on vectors, whatever the shape of the user's unknowns.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <loopgrad/loopgrad.hpp>
#include <type_traits>
#include <utility>

namespace loopgrad {

/// A traceable scalar or tensor of `float` or `double`, or a group of them.
template <class V>
concept Unknowns = TraceableGroup<V> && detail::all_leaves<V, detail::IsFloating>;

namespace detail::solvers {

using Index = Expr<std::int64_t>;

template <class T>
inline constexpr T epsilon = std::numeric_limits<T>::epsilon();

template <class T>
inline constexpr T tiny = std::numeric_limits<T>::min();

/// A default that depends on the precision.
template <class T>
constexpr T by_precision(double in_double, float in_float) {
  return std::same_as<T, float> ? static_cast<T>(in_float) : static_cast<T>(in_double);
}

/// An option as a `T` that passes no gradient, or `fallback` if it was left out.
template <class T, class Given>
constexpr Expr<T> option_or(const Option<Given>& option, T fallback) {
  if (!option.given) return fallback;
  if (option.handle.form == Handle::Form::literal) return static_cast<T>(from_bits<Given>(option.handle.bits));
  return stop_gradient(cast<T>(Expr<Given>(option.handle)));
}

/// `values`, made part of the recording that `anchor` is in. Each use of a constant would copy all that led to it.
template <TraceableGroup Values, Traceable Anchor>
constexpr Lifted<Values> recorded_with(const Values& values, const Anchor& anchor) {
  return loopgrad::require(true, "", values, anchor);
}

template <class T, std::size_t... Extents>
constexpr auto as_vector(const Expr<T, Extents...>& x) {
  if constexpr (sizeof...(Extents) == 1)
    return x;
  else if constexpr (((Extents == dyn) || ...))
    return loopgrad::reshape<dyn>(x, x.size());
  else
    return loopgrad::reshape<(Extents * ... * 1)>(x);
}

template <class Group>
constexpr auto as_vector(const Group& group) {
  return loopgrad::flatten(group);
}

/// The inverse of `as_vector`.
template <class V, class Group>
constexpr Group shaped_like(const V& vector, const Group& like) {
  return loopgrad::unflatten(vector, like);
}

template <class V, class T, std::size_t... Extents>
constexpr Expr<T, Extents...> shaped_like(const V& vector, const Expr<T, Extents...>& like) {
  if constexpr (sizeof...(Extents) == 0) {
    return vector[0];
  } else if constexpr (sizeof...(Extents) == 1) {
    return vector;
  } else {
    return [&]<std::size_t... Axes>(std::index_sequence<Axes...>) {
      return loopgrad::reshape<(Axes * 0 + dyn)...>(vector, like.extent(Axes)...);
    }(std::make_index_sequence<sizeof...(Extents)>{});
  }
}

/// A matrix of rows from `as_vector`, with each row given the shape of `like`. A group gets rows in each leaf.
template <class Rows, class Group>
constexpr auto rows_like(const Rows& rows, const Group& like) {
  return loopgrad::vmap([&](auto row) { return solvers::shaped_like(row, like); })(rows);
}

template <class T, std::size_t Rows, std::size_t Columns, std::size_t... Extents>
constexpr Expr<T, Rows, Extents...> rows_like(const Expr<T, Rows, Columns>& rows, const Expr<T, Extents...>& like) {
  if constexpr (sizeof...(Extents) == 1) {
    return rows;
  } else {
    return [&]<std::size_t... Axes>(std::index_sequence<Axes...>) {
      return loopgrad::reshape<dyn, (Axes * 0 + dyn)...>(rows, rows.extent(0), like.extent(Axes)...);
    }(std::make_index_sequence<sizeof...(Extents)>{});
  }
}

/// The operands are some values, and as many whose extents they must have.
constexpr NodeId expand_conformed(Replay& replay, const Entry& entry) {
  Nodes values = replay.operands(entry, 0, entry.operand_count / 2);
  for (int k = 0; k < values.size; ++k)
    values[k] = conform(replay.g, values[k], replay.g[replay.operand(entry, values.size + k)].shape);
  return replay.give(entry, values);
}

/// What a user's function returned for `x`. Another shape is an error, even one that would broadcast.
template <class Returned, class X>
constexpr X checked_result(const Returned& returned, const X& x, Caller caller) {
  constexpr bool fits = Fit<X, Returned>::mismatch == Mismatch::none;
  static_assert(fits, "loopgrad: a solver's function must return the form, shape and element type of its unknowns");
  if constexpr (!fits) {
    return x;
  } else {
    const Site site = caller.in("a solver's function");
    const auto gather = [&](Construct& construct) {
      detail::intern_as<X>(construct.recording, returned, construct.operands, site);
      construct.take(x);
    };
    return detail::record_construct<X>(EntryKind::construct, expand_conformed, site, gather, returned, x);
  }
}

/// `f`, which maps values like `like` to such values, as a function of vectors. Leading arguments pass through.
template <class F, class X>
struct OnVectors {
  const F& f;
  const X& like;
  Caller caller;

  template <class V>
  constexpr V operator()(const V& vector) const {
    X x = solvers::shaped_like(vector, like);
    return solvers::as_vector(solvers::checked_result(f(x), x, caller));
  }

  template <class Time, class V>
  constexpr V operator()(Time t, const V& vector) const {
    X x = solvers::shaped_like(vector, like);
    return solvers::as_vector(solvers::checked_result(f(t, x), x, caller));
  }
};

/// A matrix of zeros with `count` rows like `row`. `Rows` is `count` or `dyn`.
template <std::size_t Rows, class T, std::size_t Size>
constexpr Expr<T, Rows, Size> zero_rows(const Index& count, const Expr<T, Size>& row) {
  return loopgrad::zeros<T, dyn, dyn>(count, row.size());
}

}  // namespace detail::solvers
}  // namespace loopgrad
