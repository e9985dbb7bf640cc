// Checks traced operations against plain C++: their values, and two orders of derivative in every mix of modes.
#pragma once

#include <doctest/doctest.h>

#include <algorithm>
#include <limits>
#include <loopgrad/loopgrad.hpp>
#include <tuple>

#include "reference.hpp"
#include "unplanned.hpp"

namespace lg = loopgrad;

using plain::Array;
using plain::Arrays;
using plain::Index;
using plain::Real;
using plain::spread;

/// How a test's tensors are typed.
template <class T, bool Static>
struct Form {
  using Scalar = T;
  template <std::size_t... Extents>
  using Tensor = lg::Tensor<T, (Static ? Extents : lg::dyn)...>;
  template <std::size_t... Extents>
  using Ids = lg::Tensor<std::int64_t, (Static ? Extents : lg::dyn)...>;

  /// The extents to try. The first are the static ones.
  static std::vector<Index> sizes(std::vector<Index> all) {
    all.resize(Static ? 1 : all.size());
    return all;
  }
};

using DynDouble = Form<double, false>;
using DynFloat = Form<float, false>;
using StaticDouble = Form<double, true>;
using StaticFloat = Form<float, true>;

// Each test names one form, since compiling is the cost. The long sweep takes all four, in every mix of modes.
#if defined(LOOPGRAD_LONG_SWEEP)
#define FORMS(usual) DynDouble, DynFloat, StaticDouble, StaticFloat
#define LONG_SWEEP_TOO(type) , type
inline constexpr bool long_sweep = true;
#else
#define FORMS(usual) usual
#define LONG_SWEEP_TOO(type)
inline constexpr bool long_sweep = false;
#endif

/// Asks for reverse mode over both modes too, which is a second program to compile.
inline constexpr std::true_type every_mix{};

/// What a function gives at inputs x, with directions v and output weights w.
struct Derivatives {
  Arrays value;                 // for each output: y
  Arrays forward;               // J v
  Arrays forward_over_forward;  // vᵀ H v
  Arrays reverse;               // for each input: Jᵀ w
  Arrays forward_over_reverse;  // (w · H) v
  Arrays reverse_over_both;     // the same over forward mode plus the same over reverse mode, if asked for
};

/// A traced function that returns a tuple, with its types erased.
struct Operations {
  std::size_t differentiated;  // the leading inputs; the rest are only given
  bool is_float;
  Derivatives (*run)(const Arrays& inputs, const Arrays& directions, const Arrays& weights);
};

namespace erasure {

template <class T>
struct Convert {
  using Traced = lg::Expr<T>;
  static T from(const Array& array) { return static_cast<T>(array.values.at(0)); }
};

template <class T, std::size_t... Extents>
struct Convert<lg::Tensor<T, Extents...>> {
  using Traced = lg::Expr<T, Extents...>;
  static lg::Tensor<T, Extents...> from(const Array& array) {
    std::array<std::int64_t, sizeof...(Extents)> shape{};
    for (std::size_t axis = 0; axis < shape.size(); ++axis) shape[axis] = array.shape.at(axis);
    auto tensor = lg::Tensor<T, Extents...>::with_shape(shape);
    std::size_t k = 0;
    for (T& element : tensor) element = static_cast<T>(array.values.at(k++));
    return tensor;
  }
};

template <class... Ts>
struct Convert<std::tuple<Ts...>> {
  static std::tuple<Ts...> from(const Arrays& arrays, std::size_t first = 0) {
    return [&]<std::size_t... Is>(std::index_sequence<Is...>) {
      return std::tuple<Ts...>{Convert<Ts>::from(arrays.at(first + Is))...};
    }(std::index_sequence_for<Ts...>{});
  }
};

template <class T>
T data_for(lg::Expr<T>);
template <class T, std::size_t First, std::size_t... Rest>
lg::Tensor<T, First, Rest...> data_for(lg::Expr<T, First, Rest...>);
template <class... Es>
std::tuple<decltype(data_for(std::declval<Es>()))...> data_for(std::tuple<Es...>);

template <class T>
void append(Arrays& arrays, const T& value) {
  if constexpr (std::is_arithmetic_v<T>) {
    arrays.push_back(plain::scalar(static_cast<Real>(value)));
  } else if constexpr (lg::is_sparse<T>) {
    append(arrays, lg::to_dense(value));
  } else if constexpr (requires { value.shape(); }) {
    const auto shape = value.shape();
    arrays.push_back({{shape.begin(), shape.end()}, {value.begin(), value.end()}});
  } else {
    std::apply([&](const auto&... member) { (append(arrays, member), ...); }, value);
  }
}

template <class T>
Arrays arrays_of(const T& value) {
  Arrays arrays;
  append(arrays, value);
  return arrays;
}

template <class F>
struct Unpacked {
  template <class... Xs, class... Given>
  constexpr auto operator()(const std::tuple<Xs...>& x, const Given&... given) const {
    return std::apply([&](const Xs&... each) { return F{}(each..., given...); }, x);
  }
};

template <class F>
struct BothModes {
  template <class X, class W, class... Given>
  constexpr auto operator()(const X& x, const X& v, const W& w, const Given&... given) const {
    return std::tuple{std::get<1>(lg::jvp(Unpacked<F>{})(x, given..., v)), lg::vjp(Unpacked<F>{})(x, given..., w)};
  }
};

template <class F>
struct ForwardOverBoth {
  template <class X, class W, class... Given>
  constexpr auto operator()(const X& x, const X& v, const W& w, const Given&... given) const {
    return std::tuple{Unpacked<F>{}(x, given...), lg::jvp(BothModes<F>{})(x, v, w, given..., v)};
  }
};

template <class F, bool EveryMix, class X, class W, class... Given>
Derivatives differentiate(const X& x, const X& v, const W& w, const Given&... given) {
  const auto [y, orders] = lg::compile(ForwardOverBoth<F>{})(x, v, w, given...);
  const auto& [first, second] = orders;
  Arrays reverse_over_both;
  if constexpr (EveryMix)
    reverse_over_both = arrays_of(lg::vjp(BothModes<F>{})(x, v, w, given..., std::tuple<W, X>{w, v}));
  return {arrays_of(y),
          arrays_of(std::get<0>(first)),
          arrays_of(std::get<0>(second)),
          arrays_of(std::get<1>(first)),
          arrays_of(std::get<1>(second)),
          reverse_over_both};
}

template <bool EveryMix, class... Xs, class... Given, class F>
Operations erase(F /*f*/, std::tuple<Xs...>* /*differentiated*/, std::tuple<Given...>* /*given*/) {
  using X = std::tuple<Xs...>;
  using W = decltype(data_for(
      F{}(std::declval<typename Convert<Xs>::Traced>()..., std::declval<typename Convert<Given>::Traced>()...)));
  return {sizeof...(Xs), (std::same_as<typename Convert<Xs>::Traced::value_type, float> || ...),
          [](const Arrays& inputs, const Arrays& v, const Arrays& w) {
            return std::apply(
                [&](const Given&... given) {
                  return differentiate<F, EveryMix>(Convert<X>::from(inputs), Convert<X>::from(v), Convert<W>::from(w),
                                                    given...);
                },
                Convert<std::tuple<Given...>>::from(inputs, sizeof...(Xs)));
          }};
}

}  // namespace erasure

/// `f` takes the members of the tuple `Differentiated`, and then `Given`.
template <class Differentiated, class... Given, class F, bool EveryMix = false>
Operations operations(F f, std::bool_constant<EveryMix> /*mixes*/ = {}) {
  return erasure::erase < EveryMix ||
         long_sweep > (f, static_cast<Differentiated*>(nullptr), static_cast<std::tuple<Given...>*>(nullptr));
}

namespace comparison {

inline void check_close(const char* what, const Array& actual, const Array& expected, Real tolerance) {
  INFO(doctest::String(what));
  REQUIRE(actual.shape == expected.shape);
  for (std::size_t k = 0; k < expected.values.size(); ++k) {
    const Real got = actual.values[k];
    const Real wanted = expected.values[k];
    if (got == wanted || (std::isnan(got) && std::isnan(wanted)) ||
        (std::isfinite(wanted) && std::abs(got - wanted) <= tolerance * (1 + std::abs(wanted))))
      continue;
    FAIL_CHECK("element " << k << " is " << got << ", not " << wanted);
    return;
  }
}

inline Arrays moved(Arrays x, const Arrays& direction, Real step) {
  for (std::size_t i = 0; i < direction.size(); ++i)
    for (std::size_t k = 0; k < direction[i].values.size(); ++k) x[i].values[k] += step * direction[i].values[k];
  return x;
}

using Reference = std::function<Arrays(const Arrays&)>;

/// The central difference of `f` in a direction.
inline Reference slope(const Reference& f, const Arrays& direction) {
  constexpr Real step = 0x1p-18L;
  return [=](const Arrays& x) {
    Arrays difference = moved(f(moved(x, direction, step)), f(moved(x, direction, -step)), -1);
    for (Array& array : difference)
      for (Real& value : array.values) value /= 2 * step;
    return difference;
  };
}

inline Real inner(const Array& a, const Array& b) {
  Real total = 0;
  for (std::size_t k = 0; k < a.values.size(); ++k) total += a.values[k] * b.values.at(k);
  return total;
}

inline Arrays zeros_like(Arrays arrays) {
  for (Array& array : arrays) array = plain::filled(array.shape, 0);
  return arrays;
}

}  // namespace comparison

/// Compares each output by itself with `reference` and with finite differences of that.
inline void check_operations(const Operations& traced, const comparison::Reference& reference, const Arrays& inputs) {
  using namespace comparison;
  const Real value_tolerance = traced.is_float ? 1e-5L : 1e-13L;
  const Real first_tolerance = traced.is_float ? 1e-4L : 1e-8L;
  const Real second_tolerance = traced.is_float ? 1e-3L : 1e-5L;
  const Arrays values = reference(inputs);
  Arrays v;
  Arrays w;
  for (std::size_t i = 0; i < traced.differentiated; ++i)
    v.push_back(spread(inputs[i].shape, 20.0 + static_cast<double>(i)));
  for (const Array& value : values) w.push_back(spread(value.shape, 40.0 + static_cast<double>(w.size())));
  const Reference along_v = slope(reference, v);
  const Arrays forward = along_v(inputs);
  const Arrays forward_twice = slope(along_v, v)(inputs);

  std::vector<Derivatives> by_output;
  for (std::size_t output = 0; output < values.size(); ++output) {
    CAPTURE(output);
    Arrays weights = zeros_like(w);
    weights[output] = w[output];
    const Derivatives& found = by_output.emplace_back(traced.run(inputs, v, weights));
    REQUIRE(found.value.size() == values.size());
    check_close("value", found.value[output], values[output], value_tolerance);
    check_close("forward", found.forward[output], forward[output], first_tolerance);
    check_close("forward over forward", found.forward_over_forward[output], forward_twice[output], second_tolerance);
  }

  // A gradient is probed in directions that touch every element, so one wrong element shows.
  for (std::size_t input = 0; input < traced.differentiated; ++input)
    for (const double seed : {60.0, 61.0}) {
      CAPTURE(input);
      Arrays probe = zeros_like(v);
      probe[input] = spread(v[input].shape, seed, seed == 60.0 ? 0.5 : -1, 1);
      const Arrays first = slope(reference, probe)(inputs);
      const Arrays second = slope(along_v, probe)(inputs);
      for (std::size_t output = 0; output < values.size(); ++output) {
        CAPTURE(output);
        const auto check = [&](const char* what, const Arrays& gradient, Real expected, Real tolerance) {
          REQUIRE(gradient[input].shape == v[input].shape);
          check_close(what, plain::scalar(inner(gradient[input], probe[input])), plain::scalar(expected), tolerance);
        };
        const Derivatives& found = by_output[output];
        const Real curvature = inner(w[output], second[output]);
        check("reverse", found.reverse, inner(w[output], first[output]), first_tolerance);
        check("forward over reverse", found.forward_over_reverse, curvature, second_tolerance);
        if (!found.reverse_over_both.empty())
          check("reverse over both", found.reverse_over_both, 2 * curvature, second_tolerance);
      }
    }
}
