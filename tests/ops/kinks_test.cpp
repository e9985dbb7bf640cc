// The conventions at kinks, ties and singular points, for scalars and in every SIMD lane.
#include <optional>

#include "check_operations.hpp"

namespace {

constexpr Real inf = std::numeric_limits<Real>::infinity();
constexpr Real nan_value = std::numeric_limits<Real>::quiet_NaN();
constexpr std::nullopt_t unspecified = std::nullopt;

/// Whole batches of every width, and a tail.
constexpr std::int64_t lanes = 19;

/// The tolerance is relative, so a slope that has rounded to 0 fails.
template <class T>
bool matches(Real actual, Real exact) {
  const Real expected = static_cast<T>(exact);
  if (std::isnan(expected)) return std::isnan(actual);
  return actual == expected || (std::isfinite(expected) &&
                                fabsl(actual - expected) <= 64 * std::numeric_limits<T>::epsilon() * fabsl(expected));
}

template <class T>
void expect(const char* what, Real actual, Real exact) {
  if (!matches<T>(actual, exact)) FAIL_CHECK(doctest::String(what) << " is " << actual << ", not " << exact);
}

/// A function, by its place in `kinked`, at x with the parameter p.
struct Point {
  int function;
  Real x;
  Real p;
  Real value;
  Real slope;
  std::optional<Real> curvature;
};

enum : std::uint8_t {
  max_left,
  max_right,
  min_left,
  min_right,
  clamped,
  clamp_low,
  clamp_high,
  relu_of,
  abs_of,
  sign_of,
  floor_of,
  hypot_of,
  sqrt_of,
  log_of,
  guarded_sqrt,
  pow_base,
  pow_exponent,
  logaddexp_left,
  logaddexp_right,
  softplus_of,
  sigmoid_of,
  tanh_of,
  expm1_of,
  function_count
};

template <int Function>
constexpr auto kinked(auto x, [[maybe_unused]] auto p) {
  if constexpr (Function == max_left) return max(x, p);
  if constexpr (Function == max_right) return max(p, x);
  if constexpr (Function == min_left) return min(x, p);
  if constexpr (Function == min_right) return min(p, x);
  if constexpr (Function == clamped) return clamp(x, p, 3);
  if constexpr (Function == clamp_low) return clamp(p, x, 3);
  if constexpr (Function == clamp_high) return clamp(p, -3, x);
  if constexpr (Function == relu_of) return relu(x);
  if constexpr (Function == abs_of) return abs(x);
  if constexpr (Function == sign_of) return sign(x);
  if constexpr (Function == floor_of) return floor(x);
  if constexpr (Function == hypot_of) return hypot(x, p);
  if constexpr (Function == sqrt_of) return sqrt(x);
  if constexpr (Function == log_of) return log(x);
  if constexpr (Function == guarded_sqrt) return where(x > 0, sqrt(x), 0);
  if constexpr (Function == pow_base) return pow(x, p);
  if constexpr (Function == pow_exponent) return pow(p, x);
  if constexpr (Function == logaddexp_left) return logaddexp(x, p);
  if constexpr (Function == logaddexp_right) return logaddexp(p, x);
  if constexpr (Function == softplus_of) return softplus(x);
  if constexpr (Function == sigmoid_of) return sigmoid(x);
  if constexpr (Function == tanh_of) return tanh(x);
  if constexpr (Function == expm1_of) return expm1(x);
}

std::vector<Point> points() {
  const Real tiny = 1e-30F;
  const Real e40 = expl(-40);
  std::vector<Point> all{
      {clamped, 1, 1, 1, 1, 0},
      {clamped, 3, 1, 3, 1, 0},
      {clamped, 0, 1, 1, 0, 0},
      {clamped, inf, 1, 3, 0, 0},
      {clamped, 3, 3, 3, 1, 0},
      {clamp_low, 1, 1, 1, 0, 0},
      {clamp_low, 1, 0, 1, 1, 0},
      {clamp_low, 4, 0, 3, 0, 0},
      {clamp_high, 1, 1, 1, 0, 0},
      {clamp_high, 1, 2, 1, 1, 0},
      {relu_of, -inf, 0, 0, 0, 0},
      {floor_of, -2, 0, -2, 0, 0},
      {floor_of, -2.5, 0, -3, 0, 0},
      {sign_of, nan_value, 0, nan_value, 0, 0},
      {floor_of, nan_value, 0, nan_value, 0, 0},
      {hypot_of, tiny, 0, tiny, 1, unspecified},
      {hypot_of, 3 / tiny, 4 / tiny, 5 / tiny, 0.6L, unspecified},
      {guarded_sqrt, -1, 0, 0, 0, 0},
      {guarded_sqrt, 4, 0, 2, 0.25, -1.0L / 32},
      {pow_base, 0, 0, 1, 0, 0},
      {pow_base, 0, 0.5, 0, inf, -inf},
      {pow_base, 0, 1, 0, 1, 0},
      {pow_base, 0, 1.5, 0, 0, inf},
      {pow_base, 0, 2, 0, 0, 2},
      {pow_base, 0, 3, 0, 0, 0},
      {pow_base, -2, 3, -8, 12, -12},
      {pow_base, 2, 0, 1, 0, 0},
      {pow_exponent, 0.5, 0, 0, 0, 0},
      {pow_exponent, 2, 0, 0, 0, 0},
      {softplus_of, 0, 0, logl(2), 0.5, 0.25},
      {softplus_of, 1000, 0, 1000, 1, 0},
      {softplus_of, -1000, 0, 0, 0, 0},
      {sigmoid_of, 1000, 0, 1, 0, 0},
      {sigmoid_of, -1000, 0, 0, 0, 0},
      {tanh_of, 1000, 0, 1, 0, 0},
      {tanh_of, -1000, 0, -1, 0, 0},
      // The value has rounded to its limit, and the slope has not.
      {softplus_of, -40, 0, e40, e40, e40},
      {softplus_of, 40, 0, 40, 1, e40},
      {sigmoid_of, 40, 0, 1, e40, -e40},
      {tanh_of, 20, 0, 1, 4 * e40, -8 * e40},
      {expm1_of, -40, 0, -1, e40, e40},
  };
  for (const Real zero : {0.0L, -0.0L}) {
    for (const int f : {relu_of, abs_of, sign_of, floor_of, hypot_of, guarded_sqrt})
      all.push_back({f, zero, 0, 0, 0, 0});
    all.push_back({sqrt_of, zero, 0, 0, inf, -inf});
    all.push_back({log_of, zero, 0, -inf, inf, -inf});
  }
  for (const int f : {max_left, max_right, min_left, min_right}) {
    for (const Real tie : {2.0L, inf, -inf}) all.push_back({f, tie, tie, tie, 0.5, 0});
    all.push_back({f, 2, nan_value, nan_value, nan_value, unspecified});
  }
  for (const int f : {logaddexp_left, logaddexp_right}) {
    all.push_back({f, -inf, 2, 2, 0, 0});
    all.push_back({f, 2, -inf, 2, 1, 0});
    all.push_back({f, -inf, -inf, -inf, 0, 0});
    all.push_back({f, 1e10, 1e10, 1e10 + logl(2), 0.5, 0.25});
    all.push_back({f, 0, 40, 40, e40, e40});
  }
  for (int f = 0; f < function_count; ++f)
    if (f != sign_of && f != floor_of && f != guarded_sqrt)
      all.push_back({f, nan_value, 2, nan_value, nan_value, unspecified});
  return all;
}

template <class T, int>
using Repeated = T;

/// Each function has its own input, so that one's infinity cannot reach another's gradient.
template <class V, int First, int... Ks>
Operations kinked_operations(std::integer_sequence<int, Ks...> /*offsets*/) {
  using Traced = typename erasure::Convert<V>::Traced;
  return operations<std::tuple<Repeated<V, Ks>...>, V>(
      [](Repeated<Traced, Ks>... x, Traced p) { return std::tuple{kinked<First + Ks>(x, p)...}; }, every_mix);
}

template <class T>
void check_points(const Operations& traced, int first, const Index& shape) {
  const Arrays ones(traced.differentiated, plain::filled(shape, 1));
  const Arrays ordinary(traced.differentiated + 1, plain::filled(shape, 0.75));
  const Derivatives usual = traced.run(ordinary, ones, ones);
  for (const Point& point : points()) {
    const auto slot = static_cast<std::size_t>(point.function - first);
    for (std::size_t lane = 0; slot < traced.differentiated && lane < ones[0].values.size(); ++lane) {
      INFO("function ", point.function, " at ", point.x, " with ", point.p, " in lane ", lane);
      Arrays inputs = ordinary;
      inputs[slot].values[lane] = point.x;
      inputs.back().values[lane] = point.p;
      Derivatives found = traced.run(inputs, ones, ones);
      expect<T>("value", found.value[slot].values[lane], point.value);
      expect<T>("forward", found.forward[slot].values[lane], point.slope);
      expect<T>("reverse", found.reverse[slot].values[lane], point.slope);
      if (point.curvature) {
        expect<T>("forward over forward", found.forward_over_forward[slot].values[lane], *point.curvature);
        expect<T>("forward over reverse", found.forward_over_reverse[slot].values[lane], *point.curvature);
        expect<T>("reverse over both", found.reverse_over_both[slot].values[lane], 2 * *point.curvature);
      }
      found.reverse[slot].values[lane] = usual.reverse[slot].values[lane];
      CHECK(found.reverse[slot].values == usual.reverse[slot].values);
    }
  }
}

template <class T, class V>
void check_all_points(const Index& shape) {
  check_points<T>(kinked_operations<V, 0>(std::make_integer_sequence<int, hypot_of>{}), 0, shape);
  check_points<T>(kinked_operations<V, hypot_of>(std::make_integer_sequence<int, pow_exponent + 1 - hypot_of>{}),
                  hypot_of, shape);
  check_points<T>(
      kinked_operations<V, logaddexp_left>(std::make_integer_sequence<int, function_count - logaddexp_left>{}),
      logaddexp_left, shape);
}

}  // namespace

TEST_CASE_TEMPLATE("kinks of scalars", T, double LONG_SWEEP_TOO(float)) { check_all_points<T, T>({}); }

TEST_CASE_TEMPLATE("kinks in every lane", T, float LONG_SWEEP_TOO(double)) {
  check_all_points<T, lg::Tensor<T, lg::dyn>>({lanes});
}
