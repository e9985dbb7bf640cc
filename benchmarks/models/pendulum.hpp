// A damped pendulum, q' = w and w' = -g sin q - c w, for any number type.
#pragma once

#include <cmath>
#include <tuple>

namespace pendulum {

inline constexpr double step = 0.001;
inline constexpr double end_time = 100;

/// One step of the classical Runge-Kutta method.
template <class T>
constexpr std::tuple<T, T> advance(const T& q, const T& w, const T& g, const T& c) {
  using std::sin;
  const T a1 = -g * sin(q) - c * w;
  const T w2 = w + step / 2 * a1;
  const T a2 = -g * sin(q + step / 2 * w) - c * w2;
  const T w3 = w + step / 2 * a2;
  const T a3 = -g * sin(q + step / 2 * w2) - c * w3;
  const T w4 = w + step * a3;
  const T a4 = -g * sin(q + step * w3) - c * w4;
  return {q + step / 6 * (w + 2.0 * (w2 + w3) + w4), w + step / 6 * (a1 + 2.0 * (a2 + a3) + a4)};
}

/// The loss from an ordinary C++ loop.
template <class T>
T plain_loss(const T& g, const T& c) {
  T q = 1.0;
  T w = 0.0;
  for (double t = 0; t < end_time; t += step) std::tie(q, w) = advance(q, w, g, c);
  return q * q + w * w;
}

}  // namespace pendulum
