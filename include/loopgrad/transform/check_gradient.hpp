// `check_gradient` and `check_second_order`: derived gradients against finite differences.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <loopgrad/data/leaf_access.hpp>
#include <loopgrad/transform/finite_differences.hpp>
#include <loopgrad/transform/gradient_report.hpp>
#include <loopgrad/transform/reverse_mode.hpp>
#include <tuple>
#include <type_traits>
#include <utility>

namespace loopgrad {
namespace detail::differences {

/// A fixed, irregular number of either sign and of size 0.5 to 1.5, so that errors do not cancel in a weighted sum.
constexpr double weight(std::uint64_t k) {
  return k = (k + 1) * 0x9E3779B97F4A7C15U, k = (k ^ (k >> 29U)) * 0xBF58476D1CE4E5B9U,
         ((k >> 63U) != 0 ? -1 : 1) * (0.5 + (static_cast<double>((k >> 40U) & 0xFFFFFU) * 0x1p-20));
}

/// Moves the elements of one scalar or tensor, and keeps the worst comparison.
template <class Objective>
class Prober {
 public:
  GradientReport report;

  /// `objective()` reads the elements that are moved; `size` is that of the terms that it sums.
  constexpr Prober(Objective& objective, double value, double size)
      : objective_(objective), value_(value), size_(size) {}

  template <class T>
  constexpr void check(T* elements, const T* gradient, Int count, Precision precision, int argument, int member) {
    double terms = 0;
    for (Int k = 0; k < count; ++k)
      terms += is_usable(gradient[k]) && is_usable(elements[k]) ? magnitude(double{gradient[k]} * elements[k]) : 0;
    // Rounding errors add up as a random walk.
    for (Int rest = count; rest >= 4; rest /= 4) terms /= 2;
    const Leaf<T> leaf{elements, gradient, precision, 4 * precision.epsilon * (size_ + terms), argument, member};
    const Int blocks = count <= (thrifty_ ? 8 : 256) ? count : thrifty_ ? 2 : 32;
    for (Int block = 0; block < blocks && (report.passed || !thrifty_ || blocks == count); ++block)
      check_block(leaf, count * block / blocks, count * (block + 1) / blocks, true);
  }

 private:
  template <class T>
  struct Leaf {
    T* elements;
    const T* gradient;
    Precision precision;
    double rounding;
    int argument;
    int member;
  };

  /// A block that disagrees is halved until one element is to blame, or none is.
  template <class T>
  constexpr bool check_block(const Leaf<T>& leaf, Int begin, Int end, bool patient) {
    const Int count = end - begin;
    if (compare(leaf, begin, count, patient || count == 1)) return true;
    return count > 1 && check_block(leaf, begin, begin + (count / 2), !thrifty_) &&
           check_block(leaf, begin + (count / 2), end, !thrifty_);
  }

  template <class T>
  constexpr bool compare(const Leaf<T>& leaf, Int begin, Int count, bool patient) {
    T* const moved = leaf.elements + begin;
    const T* const gradient = leaf.gradient + begin;
    double* const origin = scratch_.reserve(2 * count);
    double* const direction = origin + count;
    Claim claim{leaf.precision, value_, 0, 0, leaf.rounding, 1};
    bool usable = is_usable(value_);
    for (Int k = 0; k < count && usable; ++k) {
      // An infinite element, such as a mask, stays where it is.
      const double size = is_usable(origin[k] = moved[k]) ? magnitude(origin[k]) : -1;
      direction[k] = size < 0 ? 0 : larger(size, 1) * (count == 1 ? 1 : weight(static_cast<std::uint64_t>(begin + k)));
      if ((usable = is_usable(gradient[k])))
        claim.slope += gradient[k] * direction[k],
            claim.room = size < 0 ? claim.room : smaller(claim.room, size),
            claim.scale = larger(claim.scale, magnitude(gradient[k] * direction[k]));
    }
    const auto line = [&](double distance) {
      for (Int k = 0; k < count; ++k) moved[k] = static_cast<T>(origin[k] + (distance * direction[k]));
      return objective_();
    };
    Verdict verdict{false, std::numeric_limits<double>::quiet_NaN(), 0};
    if (usable || (count == 1 && is_usable(value_))) {
      Judge judge(claim, line);
      verdict = judge.glance();
      if (usable && !verdict.passed && patient) verdict = judge.examine(verdict, count == 1);
      verdict.passed = verdict.passed && usable;
      for (Int k = 0; k < count; ++k) moved[k] = static_cast<T>(origin[k]);
    }
    if (verdict.passed || count == 1) {
      const double unit = count == 1 && is_usable(value_) && direction[0] != 0 ? direction[0] : 1;
      keep({verdict.passed, 1, leaf.argument, leaf.member, begin, count, count == 1 ? gradient[0] : claim.slope,
            is_usable(verdict.estimate) ? verdict.estimate / unit : verdict.estimate, verdict.tolerance / unit});
    }
    return verdict.passed;
  }

  /// The worst is a failure, and then whatever uses most of its tolerance.
  constexpr void keep(const GradientReport& found) {
    constexpr double most = 1e20;
    const double gap =
        is_usable(found.derived) && is_usable(found.numerical) ? magnitude(found.derived - found.numerical) : -1;
    const double share = gap == 0 ? 0 : gap < 0 || gap / most >= found.tolerance ? most : gap / found.tolerance;
    if (found.passed == report.passed ? share > worst_share_ : !found.passed) report = found, worst_share_ = share;
  }

  Objective& objective_;
  double value_;
  double size_;
  bool thrifty_ = std::is_constant_evaluated();  // a constant expression has few steps to spend
  double worst_share_ = -1;
  Buffer<double> scratch_;
};

template <TraceableGroup V>
constexpr auto floating_leaves(const V& value) {
  if constexpr (Traceable<V>) {
    if constexpr (std::is_floating_point_v<ElementIn<V>>)
      return std::tuple{detail::densified(value)};
    else
      return std::tuple{};
  } else {
    const auto join = [](const auto&... member) { return std::tuple_cat(differences::floating_leaves(member)...); };
    if constexpr (Group<V>)
      return detail::unpack_group(value, join);
    else
      return std::apply(join, value);
  }
}

/// The results of `F` that have a derivative, dense and in one flat tuple.
template <class F>
struct Flattened {
  template <class... Args>
  constexpr auto operator()(Args... args) const {
    if constexpr (Call<F, Args...>::has_aux)
      return std::tuple{std::get<0>(detail::call_plainly(make_empty<F>(), args...))};
    else
      return differences::floating_leaves(detail::call_plainly(make_empty<F>(), args...));
  }
};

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

/// One weight for each element of `outputs`; a lone scalar has 1.
template <class Outputs>
constexpr Outputs weights_for(Outputs outputs) {
  std::uint64_t next = 0;
  detail::for_each_leaf(outputs, [&]<class Leaf>(Leaf& leaf) {
    auto* const elements = leaf_access::elements(leaf);
    for (Int k = 0, count = leaf_access::size_of(leaf); k < count; ++k)
      elements[k] = static_cast<leaf_access::ElementType<Leaf>>(next++ == 0 ? 1 : weight(~next));
  });
  return outputs;
}

struct Projection {
  double value = 0;
  double size = 0;
};

/// NaN if an output is not finite or has changed its size.
template <class Outputs>
constexpr Projection project(const Outputs& outputs, const Outputs& weights) {
  Projection total;
  bool usable = true;
  detail::for_each_leaf_pair(outputs, weights, [&](const auto& output, const auto& factor) {
    const auto* const values = leaf_access::elements(output);
    const auto* const factors = leaf_access::elements(factor);
    const Int count = leaf_access::size_of(output);
    usable = usable && count == leaf_access::size_of(factor);
    for (Int k = 0; k < count && usable && (usable = is_usable(values[k])); ++k)
      total.value += double{values[k]} * factors[k], total.size += magnitude(values[k]);
  });
  return usable ? total : Projection{std::numeric_limits<double>::quiet_NaN(), 0};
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

/// Compares the gradient of `f` by the arguments at `Is`, the first by default, with finite differences. Several
/// outputs are summed with fixed weights.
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
