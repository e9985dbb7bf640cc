// `check_gradient` and `check_second_order`: derived gradients against finite differences.
#pragma once

#include <cstddef>
#include <limits>
#include <loopgrad/data/leaf_access.hpp>
#include <loopgrad/transform/gradient_prober.hpp>
#include <loopgrad/transform/reverse_mode.hpp>
#include <loopgrad/transform/weighted_outputs.hpp>
#include <tuple>
#include <type_traits>
#include <utility>

namespace loopgrad {
namespace detail::differences {

template <class F, class... Traced>
inline constexpr bool is_loss = Call<F, Traced...>::has_aux || FloatingScalar<OutputOf<F, Traced...>>;

/// Whether anything is rounded to `float` on the way, which limits the precision of a `double` argument too.
template <class Table>
constexpr bool casts_to_float(const Table& table) {
  for (const Piece& piece : table.pieces)
    if (piece.kind == PieceKind::node && piece.value == code<op::Cast> &&
        table.pieces[table.children[piece.children]].type == Type::float32)
      return true;
  return false;
}

template <class Leaf>
constexpr auto dense_copy(const Leaf& leaf) {
  auto copy = leaf_access::zeros_shaped_as(leaf);
  Buffer<leaf_access::ElementType<Leaf>> scratch;
  detail::copy_elements(leaf_access::readable_elements(leaf, scratch), leaf_access::size_of(leaf),
                        leaf_access::elements(copy));
  return copy;
}

/// An argument that will be moved is copied; any other is read in place.
template <bool Moves, class A>
constexpr decltype(auto) working_copy(const A& argument) {
  if constexpr (Moves)
    return detail::map_leaves(argument, [](const auto& leaf) { return differences::dense_copy(leaf); });
  else
    return (argument);
}

/// A step may leave the function's domain, which is no fault of the derivative.
template <class Evaluation>
constexpr double or_not_a_number(Evaluation evaluation) {
#if defined(__cpp_exceptions)
  try {
    return evaluation();
  } catch (const Error&) {
    return std::numeric_limits<double>::quiet_NaN();
  }
#else
  return evaluation();
#endif
}

template <class F, std::size_t... Is, class Weights, class... Args>
constexpr auto derived_gradients(std::index_sequence<Is...> /*chosen*/, [[maybe_unused]] const Weights& weights,
                                 const Args&... args) {
  // For a loss this is the very program that `grad` runs.
  auto gradients = [&] {
    if constexpr (is_loss<F, TracedArgument<Args>...>)
      return detail::run_once<Grad<F, std::index_sequence<Is...>, false>>(args...);
    else
      return detail::run_once<Vjp<Flattened<F>, std::index_sequence<Is...>>>(args..., weights);
  }();
  if constexpr (sizeof...(Is) == 1)
    return std::tuple<decltype(gradients)>{std::move(gradients)};
  else
    return gradients;
}

template <class F, std::size_t... Is, std::size_t... All, class... Args>
constexpr GradientReport check_first_order(std::index_sequence<Is...> chosen, std::index_sequence<All...> /*all*/,
                                           const Args&... args) {
  std::tuple<decltype(differences::working_copy<rank_among<Is...>(All) < sizeof...(Is)>(args))...> point{
      differences::working_copy<rank_among<Is...>(All) < sizeof...(Is)>(args)...};
  Executor<Flattened<F>, TracedArgument<Args>...> run;
  const auto& outputs = run(args...);
  const auto weights = differences::weights_for(outputs);
  const Projection centre = differences::project(outputs, weights);
  const auto gradients = differences::derived_gradients<F>(chosen, weights, args...);

  const auto objective = [&] {
    return differences::or_not_a_number(
        [&] { return differences::project(run(std::get<All>(point)...), weights).value; });
  };
  Prober prober(objective, centre.value, centre.size);
  constexpr bool rounds = differences::casts_to_float(Planned<Flattened<F>, TracedArgument<Args>...>::table);
  const auto check_argument = [&](int position, auto& argument, const auto& gradient) {
    int member = 0;
    detail::for_each_leaf_pair(argument, gradient, [&]<class Leaf>(Leaf& leaf, const auto& slopes) {
      using T = leaf_access::ElementType<Leaf>;
      if constexpr (std::is_floating_point_v<T>) {
        Buffer<T> scratch;
        prober.check(leaf_access::elements(leaf), leaf_access::readable_elements(slopes, scratch),
                     leaf_access::size_of(leaf), rounds || std::same_as<T, float> ? single_precision : double_precision,
                     position, member);
      }
      ++member;
    });
  };
  (check_argument(static_cast<int>(Is), std::get<Is>(point), std::get<rank_among<Is...>(Is)>(gradients)), ...);
  prober.report.value_is_finite = prober.report.passed || is_usable(centre.value);
  return prober.report;
}

template <class F, class Chosen, class... Args>
constexpr bool can_check() {
  if constexpr (!check_captures_nothing<F>() || !check_data<Args...>()) {
    return false;
  } else if constexpr (!check_derivative<F, TracedArgument<Args>...>(Chosen{})) {
    return false;
  } else {
    constexpr bool has_slope = any_floating<OutputOf<F, TracedArgument<Args>...>>;
    static_assert(has_slope, "loopgrad: check_gradient needs a function that returns a floating value");
    if constexpr (has_slope) return can_plan<Flattened<F>, TracedArgument<Args>...>();
    return false;
  }
}

}  // namespace detail::differences

/// Compares the gradient of `f` with respect to the arguments at `Is`, the first by default, with finite differences.
/// Several outputs are summed with fixed weights.
template <std::size_t... Is, Transformable F, class... Args>
[[nodiscard]] constexpr GradientReport check_gradient(const F& /*f*/, const Args&... args) {
  if constexpr (detail::differences::can_check<F, detail::Positions<Is...>, Args...>()) {
    return detail::differences::check_first_order<F>(detail::Positions<Is...>{}, std::index_sequence_for<Args...>{},
                                                     args...);
  } else {
    return {};
  }
}

/// `check_gradient` of `f`, and then of its gradient.
template <std::size_t... Is, Transformable F, class... Args>
[[nodiscard]] constexpr GradientReport check_second_order(const F& f, const Args&... args) {
  namespace differences = detail::differences;
  GradientReport report = loopgrad::check_gradient<Is...>(f, args...);
  if constexpr (differences::can_check<F, detail::Positions<Is...>, Args...>()) {
    if (!report) return report;
    if constexpr (differences::is_loss<F, detail::TracedArgument<Args>...>) {
      report = loopgrad::check_gradient<Is...>(loopgrad::grad<Is...>(f), args...);
    } else {
      using Flat = differences::Flattened<F>;
      report = loopgrad::check_gradient<Is...>(loopgrad::vjp<Is...>(Flat{}), args...,
                                               differences::weights_for(detail::run_once<Flat>(args...)));
    }
    report.order = 2;
  }
  return report;
}

}  // namespace loopgrad
