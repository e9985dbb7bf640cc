// A pole on a cart with friction, for any number type. The state is position, angle, speed and spin.
#pragma once

#include <array>
#include <cmath>

namespace cart_pole {

inline constexpr double cart_mass = 1.0;
inline constexpr double pole_mass = 0.3;
inline constexpr double length = 0.5;
inline constexpr double gravity = 9.81;
inline constexpr double spring = 0.2;
inline constexpr double friction = 0.1;

/// The state's derivative by time.
template <class T>
constexpr std::array<T, 4> rates(const T& position, const T& angle, const T& speed, const T& spin) {
  using std::cos;
  using std::sin;
  const T sine = sin(angle);
  const T cosine = cos(angle);
  const T force = pole_mass * sine * (length * spin * spin + gravity * cosine) - spring * position - friction * speed;
  const T acceleration = force / (cart_mass + pole_mass * sine * sine);
  return {speed, spin, acceleration, (acceleration * cosine + gravity * sine) * (-1 / length)};
}

}  // namespace cart_pole
