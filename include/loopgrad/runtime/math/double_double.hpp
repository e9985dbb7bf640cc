// A batch of doubles in twice the precision, as a number. It serves on SIMD lanes where long double serves one by one.
#pragma once

#include <concepts>
#include <loopgrad/runtime/math/power.hpp>

namespace loopgrad::detail::math {

/// For finite values only.
template <Value V>
struct DoubleDouble : fast::Twofold<V> {
  using Parts = fast::Twofold<V>;

  DoubleDouble(Parts parts) : Parts(parts) {}
  explicit DoubleDouble(V x) : Parts{x, V(0)} {}
  DoubleDouble(int constant) : DoubleDouble(V(constant)) {}

  LOOPGRAD_MATH_INLINE friend DoubleDouble operator+(const DoubleDouble& a, const DoubleDouble& b) {
    const Parts sum = fast::exact_sum(a.high, b.high);
    return fast::ordered_sum(sum.high, sum.low + (a.low + b.low));
  }
  LOOPGRAD_MATH_INLINE friend DoubleDouble operator-(const DoubleDouble& a, const DoubleDouble& b) {
    return a + Parts{-b.high, -b.low};
  }
  LOOPGRAD_MATH_INLINE friend DoubleDouble operator*(const DoubleDouble& a, const DoubleDouble& b) {
    return fast::product<V>(a, b);
  }
  LOOPGRAD_MATH_INLINE friend DoubleDouble operator/(const DoubleDouble& a, const DoubleDouble& b) {
    return fast::quotient<V>(a, b, math::divide(V(1), b.high));
  }
};

template <class Number>
inline constexpr bool is_double_double = false;
template <Value V>
inline constexpr bool is_double_double<DoubleDouble<V>> = true;

/// For a positive normal x. This and `exp` have ten more digits than a double.
template <Value V>
DoubleDouble<V> log(const DoubleDouble<V>& x) {
  return fast::fine_log(x.high) + DoubleDouble<V>(math::divide(x.low, x.high));
}

template <Value V>
DoubleDouble<V> log1p(const DoubleDouble<V>& x) {
  return math::log(x + 1);
}

/// One step of Newton's method on the logarithm corrects a double's exp.
template <Value V>
DoubleDouble<V> exp(const DoubleDouble<V>& x) {
  const V rough = fast::exp(fast::rounded(x));
  const V excess = simd::select(fast::is_positive_normal(rough), (x - fast::fine_log(rough)).high, V(0));
  return fast::ordered_sum(rough, rough * excess);
}

}  // namespace loopgrad::detail::math
